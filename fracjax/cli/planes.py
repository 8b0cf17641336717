"""``fracjax planes``."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from fracjax.cli import options
from fracjax.cli.options import Number, Text
from fracjax.cli.output import Output
from fracjax.cli.running import Device, running


def planes(
    context: typer.Context,
    file: Annotated[
        str,
        typer.Argument(help="Points as text, LAS, LAZ or PLY, or 3D lines in a DXF or GIS file."),
    ],
    out: Annotated[Path | None, Option(help="The results' folder. Default: NAME_planes.")] = None,
    patch_column: options.PatchColumn = None,
    neighbours: Annotated[
        int | None, Option(help="Fit a plane at every point, through so many nearest ones.")
    ] = None,
    radius: Annotated[Number, Option(help="The same, through all within this distance.")] = None,
    precision: Annotated[
        Number, Option(help="The points' precision. Patches under six times as broad are rejected.")
    ] = None,
    min_breadth: Annotated[Number, Option(help="Reject if λ2 is under the square of this.")] = None,
    max_variance: Annotated[Number, Option(help="Reject if λ3 is over this.")] = None,
    min_ratio: Annotated[Number, Option(help="Reject if λ2/λ3 is under this. Default: 10.")] = None,
    robust: Annotated[bool, Option("--robust", help="Leave out and mark outliers.")] = False,
    tolerance: Annotated[
        Number, Option(help="Robust: the largest distance of an inlier. Default: from the data.")
    ] = None,
    seed: Annotated[int, Option(min=0, help="The seed of a robust fit.")] = 0,
    method: Annotated[Text, Option(help="tls, or ols for comparison only. Default: tls.")] = None,
    weight_column: Annotated[Text, Option(help="The field of the points' weights.")] = None,
    errors: Annotated[
        Text, Option(help="Errors in x, y and z, between commas: numbers or fields. Or one field.")
    ] = None,
    columns: options.Columns = None,
    decimal: options.Decimal = None,
    crs: options.Crs = None,
    unit: options.Unit = None,
    point_format: options.PointFormat = None,
    figures: options.Figures = True,
    figure_format: options.FigureFormat = None,
    show_patch: Annotated[Text, Option(help="The patch to draw. Default: the largest.")] = None,
    overwrite: options.Overwrite = False,
    device: Device = None,
) -> None:
    """Fit planes to picked points, 3D lines or a point cloud."""
    with running(device) as show:
        import fracjax as fj
        from fracjax.io.points.files import output_format

        drawing = options.drawing(figures, figure_format)
        output = Output(context, out, options.files([file], None), overwrite=overwrite)
        show("Reading")
        cloud = fj.read_cloud(
            file, columns=options.names(columns), decimal=decimal, crs=crs, unit=unit
        )
        point_format = output_format(cloud, point_format)
        chosen = {
            "neighbours": neighbours,
            "radius": radius,
            "precision": precision,
            "min_breadth": min_breadth,
            "max_variance": max_variance,
            "min_ratio": min_ratio,
            "robust": robust or None,
            "tolerance": tolerance,
            "seed": seed,
            "method": method,
            "weight_column": weight_column,
            "errors": errors and [_number_or_name(part) for part in errors.split(",")],
        }
        show("Fitting planes")
        given = options.given(**chosen)
        analysis = fj.analyse_planes(cloud, patch_column, **given)
        show("Writing tables and figures")
        analysis = output.recorded(analysis)
        analysis.save(
            output.folder,
            point_format=point_format,
            figures=drawing,
            patch=show_patch,
            overwrite=overwrite,
        )
    typer.echo(f"{analysis}\n\nThe results are in {output.folder}")


def _number_or_name(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text.strip()
