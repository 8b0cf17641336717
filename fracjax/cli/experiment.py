"""``fracjax experiment``."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from fracjax.cli import options
from fracjax.cli.output import Output
from fracjax.cli.running import Device, running


def experiment(
    context: typer.Context,
    specification: Annotated[
        str, Argument(help="A TOML file of settings, or study for the manual's study of bias.")
    ],
    out: Annotated[
        Path | None, Option(help="The folder to fill, or to resume. Default: NAME_experiment.")
    ] = None,
    scheduler: Annotated[
        str | None, Option(help="The address of a Dask scheduler, whose workers run the cells.")
    ] = None,
    check: Annotated[bool, Option("--check", help="List the cells, and run nothing.")] = False,
    figures: options.Figures = True,
    figure_format: options.FigureFormat = None,
    overwrite: options.Overwrite = False,
    device: Device = None,
) -> None:
    """Simulate outcrops over a grid of settings, and score each way to treat censoring."""
    with running(device) as show:
        import fracjax as fj

        drawing = options.drawing(figures, figure_format)
        path = Path(specification)
        show("Planning")
        plan = fj.Experiment.study() if specification == "study" else fj.Experiment.read(path)
        summary = str(plan)
        if not check:
            show("Simulating (a first run also compiles)")
            output = Output(context, out, [path], overwrite=overwrite)
            results = plan.run(output.folder, scheduler=scheduler)
            show("Writing tables and figures")
            results = output.recorded(results)
            results.save(output.folder, figures=drawing, overwrite=overwrite)
            summary = f"{results}\n\nThe results are in {output.folder}"
    typer.echo(summary)
