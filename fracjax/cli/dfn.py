"""``fracjax dfn``."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from fracjax.cli import options
from fracjax.cli.options import Number, Text
from fracjax.cli.output import Output
from fracjax.cli.running import Device, running
from fracjax.errors import InputError


def dfn(
    context: typer.Context,
    traces: Annotated[list[str] | None, Argument(help="Files of traces, one for each set.")] = None,
    boundary: options.Boundary = None,
    cloud: options.Cloud = None,
    out: Annotated[Path | None, Option(help="The results' folder. Default: NAME_dfn.")] = None,
    dip: options.Dip = None,
    truncation: Annotated[
        Number, Option(help="The map's resolution. Default: the fifth percentile of length.")
    ] = None,
    models: Annotated[Text, Option(help="Among lognormal, exponential and power_law.")] = None,
    side: Annotated[Number, Option(help="That of the cube in which a network is drawn.")] = None,
    shape: options.Shape = "polygon",
    patch_column: options.PatchColumn = None,
    set_column: options.SetColumn = None,
    sets: options.Sets = None,
    seed: options.Seed = 0,
    tolerance: options.Tolerance = None,
    crs: options.Crs = None,
    unit: options.Unit = None,
    join: options.Join = False,
    figures: options.Figures = True,
    figure_format: options.FigureFormat = None,
    overwrite: options.Overwrite = False,
    device: Device = None,
) -> None:
    """Write a fracture network for dfnWorks, PorePy, FracMan and ParaView."""
    with running(device) as show:
        import fracjax as fj

        drawing = options.drawing(figures, figure_format)
        files, network = options.files(traces or [], boundary, cloud), None
        if not files:
            raise InputError("Give a trace map with its boundary, a cloud (--cloud), or both.")
        output = Output(context, out, files, overwrite=overwrite)
        show("Reading")
        if traces:
            network = options.read_map(
                traces, boundary, set_column, sets, tolerance, crs, join, unit
            )
        else:
            options.refuse(
                "a map",
                boundary=boundary,
                dip=dip,
                truncation=truncation,
                models=models,
                side=side,
                sets=sets,
                set_column=set_column,
                tolerance=tolerance,
                join=join or None,
            )
        if cloud is None:
            options.refuse("a cloud", patch_column=patch_column)
        show("Fitting (a first run also compiles)")
        analysis = fj.analyse_dfn(
            network,
            None if cloud is None else fj.read_cloud(cloud, crs=None if traces else crs, unit=unit),
            dips=options.dips(dip or []),
            patch_column=patch_column,
            shape=shape,
            side=side,
            seed=seed,
            truncation=truncation,
            models=options.names(models),
        )
        show("Writing the networks, tables and figures")
        analysis = output.recorded(analysis)
        analysis.save(output.folder, figures=drawing, overwrite=overwrite)
    typer.echo(f"{analysis}\n\nThe results are in {output.folder}")
