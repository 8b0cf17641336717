"""``fracjax report``."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from fracjax.cli import options
from fracjax.cli.options import Text
from fracjax.cli.output import Output
from fracjax.cli.running import Device, running
from fracjax.errors import InputError


def report(
    context: typer.Context,
    files: Annotated[
        list[str] | None,
        Argument(
            help="Files of traces, one for each set; or a table of lengths, a tape or a cloud."
        ),
    ] = None,
    boundary: options.Boundary = None,
    cloud: options.Cloud = None,
    out: Annotated[Path | None, Option(help="The results' folder. Default: NAME_report.")] = None,
    title: Annotated[Text, Option(help="The page's title. Default: from the first file.")] = None,
    unit: options.Unit = None,
    set_column: options.SetColumn = None,
    sets: Annotated[
        Text,
        Option(
            help="Maps: make sets by azimuth. auto, none, their number, or as in "
            "NS=160-20,EW=70-110. Default: auto for a single set that spreads widely."
        ),
    ] = None,
    dip: options.Dip = None,
    models: options.Models = None,
    method: options.Method = None,
    truncation: options.Truncation = None,
    step: options.Step = None,
    replicates: options.Replicates = None,
    seed: options.Seed = 0,
    tolerance: options.Tolerance = None,
    crs: options.Crs = None,
    join: options.Join = False,
    angle: options.Angle = None,
    length_column: options.LengthColumn = None,
    censored_column: options.CensoredColumn = None,
    decimal: options.Decimal = None,
    columns: options.Columns = None,
    patch_column: options.PatchColumn = None,
    figure_format: Annotated[
        str, Option(help="Further formats for the figures: png or pdf, between commas.")
    ] = "svg",
    overwrite: options.Overwrite = False,
    device: Device = None,
) -> None:
    """Write one HTML page on a map, a table or a cloud, with its tables and figures."""
    with running(device) as show:
        import fracjax as fj

        options.drawing(True, figure_format)
        paths = options.files(files or [], boundary, cloud)
        if not paths:
            raise InputError("Give a trace map with its boundary, a table, or a cloud.")
        output = Output(context, out, paths, overwrite=overwrite)
        reading = options.given(
            set_column=set_column,
            tolerance=tolerance,
            crs=crs,
            join=join or None,
            length_column=length_column,
            censored_column=censored_column,
            decimal=decimal,
            angle=options.angles(angle),
            columns=options.names(columns),
        )
        show("Reading, analysing and drawing (a first run also compiles the models)")
        result = fj.make_report(
            files or None,
            boundary,
            cloud=cloud,
            sets=sets if sets is None or sets.isalpha() else options.ranges(sets),
            dips=options.dips(dip or []),
            models=options.names(models),
            method=method,
            truncation=truncation,
            step=step,
            patch_column=patch_column,
            replicates=replicates,
            seed=seed,
            title=title,
            unit=unit,
            **reading,
        )
        show("Writing the page, tables and figures")
        result = output.recorded(result)
        page = result.save(output.folder, figures=figure_format, overwrite=overwrite)
    typer.echo(f"{result}\n\nThe report is {page}")
