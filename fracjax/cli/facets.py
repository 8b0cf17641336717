"""``fracjax facets``."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from fracjax.cli import options
from fracjax.cli.options import Number, Text
from fracjax.cli.output import Output
from fracjax.cli.running import Device, running


def facets(
    context: typer.Context,
    cloud: Annotated[str, Argument(help="A point cloud, as text, LAS, LAZ or PLY.")],
    out: Annotated[Path | None, Option(help="The results' folder. Default: NAME_facets.")] = None,
    noise: Annotated[
        Number, Option(help="The points' scatter about a facet. Default: from the cloud.")
    ] = None,
    angle: Annotated[float, Option(help="The most by which parts of a facet may differ.")] = 15,
    min_points: Annotated[int, Option(help="Smaller facets are left out.")] = 50,
    sets: Annotated[int | None, Option(help="The number of sets. Default: from the data.")] = None,
    outcrop: Annotated[
        Text, Option(help="The outcrop's attitude, such as 120/80, for Terzaghi's weights.")
    ] = None,
    shape: options.Shape = "polygon",
    seed: options.Seed = 0,
    columns: options.Columns = None,
    decimal: options.Decimal = None,
    crs: options.Crs = None,
    unit: options.Unit = None,
    point_format: options.PointFormat = None,
    figures: options.Figures = True,
    figure_format: options.FigureFormat = None,
    overwrite: options.Overwrite = False,
    device: Device = None,
) -> None:
    """Find a point cloud's planar facets and their orientation sets."""
    with running(device) as show:
        import fracjax as fj
        from fracjax.io.points.files import output_format

        drawing = options.drawing(figures, figure_format)
        files, attitude = (
            options.files([cloud], None),
            outcrop and options.attitude(outcrop, "--outcrop"),
        )
        output = Output(context, out, files, overwrite=overwrite)
        show("Reading")
        points = fj.read_cloud(
            cloud, columns=options.names(columns), decimal=decimal, crs=crs, unit=unit
        )
        point_format = output_format(points, point_format)
        show("Finding facets")
        analysis = fj.analyse_facets(
            points,
            sets=sets,
            outcrop=attitude or None,
            seed=seed,
            noise=noise,
            angle=angle,
            min_points=min_points,
        )
        show("Writing the cloud, tables and figures")
        analysis = output.recorded(analysis)
        analysis.save(
            output.folder,
            point_format=point_format,
            shape=shape,
            figures=drawing,
            overwrite=overwrite,
        )
    typer.echo(f"{analysis}\n\nThe results are in {output.folder}")
