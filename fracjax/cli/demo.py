"""``fracjax demo``."""

from pathlib import Path
from typing import Annotated

import typer

from fracjax.cli.running import Device, running


def demo(
    out: Annotated[Path, typer.Option(help="The folder for the outcrop and the results.")] = Path(
        "fracjax-demo"
    ),
    seed: Annotated[int, typer.Option(min=0, help="Another seed draws another outcrop.")] = 0,
    device: Device = None,
) -> None:
    """Analyse a synthetic outcrop, and compare with its true law."""
    with running(device) as show:
        from fracjax.report.demo import run_demo

        show("Drawing an outcrop and fitting models (a first run also compiles them)")
        result = run_demo(out.expanduser(), seed)
        show("Writing tables and figures")
        result.analysis.save(out)
    typer.echo(f"{result}\n\nThe outcrop, tables and figures are in {out}")
