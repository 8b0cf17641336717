"""``fracjax spacing``."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from fracjax.cli import options
from fracjax.cli.options import Number, Text
from fracjax.cli.output import Output
from fracjax.cli.running import Device, running
from fracjax.errors import InputError


def spacing(
    context: typer.Context,
    traces: Annotated[
        list[str],
        Argument(help="Files of traces, one for each set, or one table of positions on a tape."),
    ],
    boundary: options.Boundary = None,
    out: Annotated[Path | None, Option(help="The results' folder. Default: NAME_spacing.")] = None,
    set_column: options.SetColumn = None,
    sets: options.Sets = None,
    only: Annotated[Text, Option("--set", help="Measure this set alone.")] = None,
    step: options.Step = None,
    azimuth: Annotated[
        Number, Option(help="Maps: their direction. Default: square to each set.")
    ] = None,
    scanlines: Annotated[Text, Option(help="Maps: a GIS file of your own scanlines.")] = None,
    angle: options.Angle = None,
    start: Annotated[Number, Option(help="Tables: where the tape's exposure begins.")] = None,
    end: Annotated[Number, Option(help="Tables: where it ends.")] = None,
    position_column: Annotated[Text, Option(help="Tables: the column of positions.")] = None,
    scanline_column: Annotated[Text, Option(help="Tables: the column of tapes' names.")] = None,
    decimal: options.Decimal = None,
    fit: Annotated[bool, Option(help="Whether to rank distributions of the spacings.")] = True,
    models: options.Models = None,
    method: options.Method = None,
    order: options.Order = "aic",
    seed: options.Seed = 0,
    tolerance: options.Tolerance = None,
    crs: options.Crs = None,
    join: options.Join = False,
    figures: options.Figures = True,
    figure_format: options.FigureFormat = None,
    overwrite: options.Overwrite = False,
    device: Device = None,
) -> None:
    """Measure each set's spacing, on a trace map or along a tape."""
    with running(device) as show:
        import fracjax as fj

        drawing = options.drawing(figures, figure_format)
        files = options.files(traces, boundary, scanlines)
        on_map: dict[str, Any] = {"step": step, "azimuth": azimuth, "scanlines": scanlines}
        on_tape: dict[str, Any] = {"angle": options.angles(angle), "start": start, "end": end}
        on_tape |= {
            "position_column": position_column,
            "decimal": decimal,
            "scanline_column": scanline_column,
        }
        output = Output(context, out, files, overwrite=overwrite)
        show("Reading")
        if options.is_map(files, boundary):
            options.refuse("a table", **on_tape)
            data = options.read_map(traces, boundary, set_column, sets, tolerance, crs, join)
            on_map["only"] = only
        elif len(traces) > 1:
            raise InputError("Give one table at a time, or a --boundary for files of traces.")
        else:
            options.refuse(
                "a map", **on_map, sets=sets, tolerance=tolerance, crs=crs, join=join or None
            )
            given = options.given(**on_tape)
            data = fj.read_tapes(traces[0], only=only, set_column=set_column, **given)
        show("Measuring and fitting (a first run also compiles the models)")
        names = options.names(models)
        analysis = fj.analyse_spacing(
            data, **on_map, fit=fit, models=names, method=method, order=order, seed=seed
        )
        show("Writing tables and figures")
        analysis = output.recorded(analysis)
        analysis.save(output.folder, figures=drawing, overwrite=overwrite)
    typer.echo(f"{analysis}\n\nThe results are in {output.folder}")
