"""``fracjax lengths``."""

import runpy
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from fracjax.cli.running import Device, running
from fracjax.errors import InputError


def lengths(
    traces: Annotated[
        list[str],
        typer.Argument(
            help="GIS files of traces, one for each set, or one table of lengths. "
            "Name a layer as FILE:LAYER."
        ),
    ],
    boundary: Annotated[str | None, Option(help="The GIS file of the mapped area.")] = None,
    out: Annotated[Path | None, Option(help="The results' folder. Default: NAME_lengths.")] = None,
    set_column: Annotated[
        str | None, Option(help="The column that names each trace's set.")
    ] = None,
    models: Annotated[
        str | None,
        Option(
            help="Families to rank, between commas. Default: the paper's six and generalized_gamma."
        ),
    ] = None,
    families: Annotated[
        Path | None,
        Option(
            exists=True, dir_okay=False, help="A Python file whose own families are ranked too."
        ),
    ] = None,
    fix: Annotated[
        list[str] | None, Option(help="Hold a parameter, as in power_law.x_max=100. Repeatable.")
    ] = None,
    method: Annotated[
        str | None,
        Option(help="tips, survival, ignore or drop. Default: tips if censored ends are known."),
    ] = None,
    order: Annotated[str, Option(help="Rank by aic or by mean_rank.")] = "aic",
    solver: Annotated[str, Option(help="newton or lbfgs.")] = "newton",
    replicates: Annotated[
        int | None,
        Option(
            min=0,
            help="Replicates for intervals and p-values; 0 for none. Default: 2000 and 999.",
        ),
    ] = None,
    seed: Annotated[int, Option(min=0, help="The seed of the replicates.")] = 0,
    block_size: Annotated[
        float | None,
        Option(help="Maps: resample squares of this size, for traces that come in clusters."),
    ] = None,
    tolerance: Annotated[
        float | None,
        Option(help="Maps: ends this near the boundary are censored. Default: from the data."),
    ] = None,
    crs: Annotated[str | None, Option(help="Maps: the real CRS of all files, or planar.")] = None,
    length_column: Annotated[str | None, Option(help="Tables: the column of lengths.")] = None,
    censored_column: Annotated[
        str | None, Option(help="Tables: the column in which 1 means censored, or none.")
    ] = None,
    decimal: Annotated[str | None, Option(help="Tables: the decimal mark, if ambiguous.")] = None,
    figures: Annotated[bool, Option(help="Whether to draw the figures.")] = True,
    device: Device = None,
) -> None:
    """Rank length distributions for a trace map or a table of lengths."""
    with running(device) as show:
        import fracjax as fj
        from fracjax.io.names import GIS_SUFFIXES, split_layer

        files = [split_layer(path)[0] for path in [*traces, *filter(None, [boundary])]]
        show("Reading")
        data: Any
        if boundary is not None or files[0].suffix.lower() in GIS_SUFFIXES:
            _refuse(
                "a table",
                length_column=length_column,
                censored_column=censored_column,
                decimal=decimal,
            )
            data = fj.read_network(traces, boundary, set_column, tolerance, crs=crs)
        elif len(traces) > 1:
            raise InputError("Give one table at a time. A column named set keeps its sets apart.")
        else:
            _refuse("a map", tolerance=tolerance, crs=crs, block_size=block_size)
            data = fj.read_length_sets(
                files[0],
                set_column,
                length_column=length_column,
                censored_column=censored_column,
                decimal=decimal,
            )
        show("Fitting models (a first run also compiles them)")
        chosen = _models(models, families)
        analysis = fj.analyse_lengths(
            data,
            chosen,
            method,
            order=order,
            solver=solver,
            fixed=_fixed(fix or []),
            replicates=replicates,
            seed=seed,
            block_size=block_size,
        )
        show("Writing tables and figures")
        out = out or Path(f"{files[0].stem}_lengths")
        analysis.save(out, figures=figures, inputs=files)
    typer.echo(f"{analysis}\n\nThe results are in {out}")


def _refuse(kind: str, **options: object) -> None:
    for name, value in options.items():
        if value is not None:
            raise InputError(f"--{name.replace('_', '-')} applies only to {kind}. Leave it out.")


def _fixed(settings: list[str]) -> dict[str, dict[str, float]]:
    fixed: dict[str, dict[str, float]] = {}
    for setting in settings:
        name, _, value = setting.partition("=")
        try:
            model, parameter = name.strip().split(".")
            fixed.setdefault(model, {})[parameter] = float(value)
        except ValueError:
            raise InputError(f"--fix takes MODEL.PARAMETER=NUMBER, not {setting!r}.") from None
    return fixed


def _models(names: str | None, file: Path | None) -> list[Any]:
    from fracjax.distributions import DEFAULT_MODELS, Family

    try:
        found = list(runpy.run_path(str(file)).values()) if file else []
    except Exception as error:
        raise InputError(f"{file} fails to run ({type(error).__name__}: {error}).") from error
    own = {family.name: family for family in found if isinstance(family, Family)}
    if file and not own:
        raise InputError(f"{file} defines no family. Assign a fracjax.Family to a name in it.")
    chosen = DEFAULT_MODELS if names is None else [name.strip() for name in names.split(",")]
    return [*(name for name in chosen if name not in own), *own.values()]
