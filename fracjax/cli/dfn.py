"""``fracjax dfn``."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from fracjax.cli import options
from fracjax.cli.running import Device, running
from fracjax.errors import InputError

Text = str | None
Number = float | None


def dfn(
    traces: Annotated[list[str] | None, Argument(help="Files of traces, one for each set.")] = None,
    boundary: options.Boundary = None,
    cloud: Annotated[Text, Option(help="A raw cloud, picked patches or 3D lines.")] = None,
    out: Annotated[Path | None, Option(help="The results' folder. Default: NAME_dfn.")] = None,
    dip: Annotated[
        list[str] | None,
        Option(
            help="A dip or an attitude, such as 80 or 120/80, or a set's: a=120/80. Repeatable."
        ),
    ] = None,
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
    join: options.Join = False,
    figures: options.Figures = True,
    device: Device = None,
) -> None:
    """Write a fracture network for dfnWorks, PorePy, FracMan and ParaView."""
    with running(device) as show:
        import fracjax as fj

        files, network = options.files(traces or [], boundary, cloud), None
        show("Reading")
        if traces:
            network = options.read_map(traces, boundary, set_column, sets, tolerance, crs, join)
        else:
            options.refuse(
                "a map",
                boundary=boundary,
                dip=dip,
                truncation=truncation,
                models=models,
                side=side,
                sets=sets,
            )
        show("Fitting (a first run also compiles)")
        analysis = fj.analyse_dfn(
            network,
            None if cloud is None else fj.read_cloud(cloud),
            dips=_dips(dip or []),
            patch_column=patch_column,
            shape=shape,
            side=side,
            seed=seed,
            truncation=truncation,
            models=models and models.split(","),
        )
        show("Writing the networks, tables and figures")
        out = out or Path(f"{files[0].stem}_dfn")
        analysis.save(out, figures=figures, inputs=files)
    typer.echo(f"{analysis}\n\nThe results are in {out}")


def _dips(given: list[str]) -> Any:
    parts = [part.rpartition("=") for text in given for part in text.split(",")]
    dips = {name.strip(): options.attitude(value, "--dip") for name, _, value in parts}
    if len(dips) < len(parts) or ("" in dips and len(dips) > 1):
        raise InputError("Give --dip once for all the sets, or once for each, as in a=120/80.")
    return dips.get("", dips) or None
