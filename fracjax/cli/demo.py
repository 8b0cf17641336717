"""``fracjax demo``."""

from pathlib import Path
from typing import Annotated

import typer

from fracjax.cli import options
from fracjax.cli.output import Output
from fracjax.cli.running import Device, running


def demo(
    context: typer.Context,
    out: Annotated[Path, typer.Option(help="The folder for the outcrop and the results.")] = Path(
        "fracjax-demo"
    ),
    seed: Annotated[int, typer.Option(min=0, help="Another seed draws another outcrop.")] = 0,
    overwrite: options.Overwrite = False,
    device: Device = None,
) -> None:
    """Analyse a synthetic outcrop, and compare with its true law."""
    with running(device) as show:
        from fracjax.report.demo import run_demo

        output = Output(context, out, [], overwrite=overwrite)
        show("Drawing an outcrop and fitting models (a first run also compiles them)")
        result = run_demo(seed)
        show("Writing tables and figures")
        result = output.recorded(result)
        result.save(output.folder, overwrite=overwrite)
    typer.echo(f"{result}\n\nThe outcrop, tables and figures are in {output.folder}")
