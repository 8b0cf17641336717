"""``fracjax network``."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from fracjax.cli import options
from fracjax.cli.options import Number, Text
from fracjax.cli.output import Output
from fracjax.cli.running import reporting


def network(
    context: typer.Context,
    traces: options.Traces,
    boundary: options.Boundary = None,
    out: Annotated[Path | None, Option(help="The results' folder. Default: NAME_network.")] = None,
    set_column: options.SetColumn = None,
    sets: options.Sets = None,
    domains: Annotated[Text, Option(help="A GIS file of polygons, to analyse one by one.")] = None,
    domain_column: Annotated[Text, Option(help="The column that names each domain.")] = None,
    cell: Annotated[Number, Option(help="The size of the intensity map's cells.")] = None,
    radius: Annotated[
        Number, Option(help="That of the circle about each cell. Default: 1.5 cells.")
    ] = None,
    circles: Annotated[
        Number, Option(help="Give Mauldon's estimates, in circles of this radius.")
    ] = None,
    tolerance: options.Tolerance = None,
    crs: options.Crs = None,
    join: options.Join = False,
    figures: options.Figures = True,
    figure_format: options.FigureFormat = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Find a trace map's topology, sets and intensity, and its flaws."""
    with reporting() as show:
        import fracjax as fj

        drawing = options.drawing(figures, figure_format)
        files = options.files(traces, boundary, domains)
        output = Output(context, out, files, overwrite=overwrite)
        show("Reading")
        mapped = options.read_map(traces, boundary, set_column, sets, tolerance, crs, join)
        show("Finding nodes and intensity")
        analysis = fj.analyse_network(
            mapped, domains, domain_column, cell=cell, radius=radius, circles=circles
        )
        show("Writing tables and figures")
        analysis = output.recorded(analysis)
        analysis.save(output.folder, figures=drawing, overwrite=overwrite)
        summary = str(analysis)
    typer.echo(f"{summary}\n\nThe results are in {output.folder}")
