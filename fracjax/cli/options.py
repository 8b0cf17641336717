"""The options that several commands share, and the map that they describe."""

import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from fracjax.errors import InputError

Text = str | None
Number = float | None

Traces = Annotated[
    list[str],
    Argument(help="GIS or FracPaQ files of traces, one for each set. Name a layer as FILE:LAYER."),
]
Boundary = Annotated[
    Text,
    Option(help="The GIS file of the mapped area. If there is none, convex_hull or bounding_box."),
]
SetColumn = Annotated[Text, Option(help="The column that names each trace's set.")]
Sets = Annotated[
    Text,
    Option(help="Maps: make sets by azimuth. auto, their number, or as in NS=160-20,EW=70-110."),
]
Tolerance = Annotated[
    Number,
    Option(help="Maps: ends this near a trace or the boundary lie on it. Default: from the data."),
]
Join = Annotated[
    bool, Option("--join", help="Maps: join traces that meet end to end, as segments do.")
]
Crs = Annotated[Text, Option(help="The real CRS of a map's files, or of a lone cloud; or planar.")]
Unit = Annotated[Text, Option(help="The unit of length, where the files name none.")]
Decimal = Annotated[Text, Option(help="Tables: the decimal mark, if ambiguous.")]
Models = Annotated[
    Text,
    Option(
        help="Families to rank, between commas. Default: the paper's six and generalized_gamma."
    ),
]
Method = Annotated[
    Text,
    Option(help="tips, survival, window, ignore or drop. Default: tips if it can be used."),
]
Truncation = Annotated[
    Number, Option(help="The resolution limit. Fits allow for the shorter traces.")
]
Replicates = Annotated[
    int | None,
    Option(min=0, help="Replicates for intervals and p-values; 0 for none. Default: 2000 and 999."),
]
LengthColumn = Annotated[Text, Option(help="Tables: the column of lengths.")]
CensoredColumn = Annotated[
    Text, Option(help="Tables: the column in which 1 means censored, or none.")
]
Step = Annotated[Number, Option(help="Maps: the distance between scanlines. Default: 100 lines.")]
Angle = Annotated[
    Text, Option(help="Tapes: the fractures' angle to the tape, or as in J1=60,J2=30.")
]
Dip = Annotated[
    list[str] | None,
    Option(help="A dip or an attitude, such as 80 or 120/80, or a set's: a=120/80. Repeatable."),
]
Overwrite = Annotated[
    bool,
    Option(
        "--overwrite",
        help="Also replace another command's results in the folder, and files that you changed "
        "or put there under the results' names.",
    ),
]
Order = Annotated[str, Option(help="Rank by aic or by mean_rank.")]
Seed = Annotated[int, Option(min=0, help="The seed of the replicates.")]
Figures = Annotated[bool, Option(help="Whether to draw the figures.")]
FigureFormat = Annotated[
    Text,
    Option(help="For print: png at 300 dpi, svg or pdf, between commas. Default: a quick png."),
]

Cloud = Annotated[Text, Option(help="A raw cloud, picked patches or 3D lines.")]
Shape = Annotated[str, Option(help="Export each facet or patch as a polygon or a disc.")]
Columns = Annotated[Text, Option(help="Text: the columns of x, y and z, between commas.")]
PointFormat = Annotated[Text, Option(help="csv, laz or ply. Default: as the input.")]
PatchColumn = Annotated[Text, Option(help="The field that names each point's patch.")]

_RANGE = re.compile(r"\s*(?:(.+?)\s*[=:]\s*)?(\d+\.?\d*)\s*(?:-|to|\.\.)\s*(\d+\.?\d*)\s*")


def files(sources: list[str], boundary: str | None, *others: str | None) -> list[Path]:
    """Return the input files, having checked that they exist."""
    from fracjax.io.names import envelope, split_layer

    named = [*sources, None if envelope(boundary) else boundary, *others]
    return [split_layer(path)[0] for path in named if path is not None]


def drawing(figures: bool, figure_format: str | None) -> bool | str:
    """Return the ``figures`` that the options ask of an analysis, having checked them."""
    from fracjax.report.charts import formats_of

    formats_of(wanted := figures and (figure_format or True))
    return wanted


def is_map(paths: list[Path], boundary: str | None) -> bool:
    """Return whether the inputs are a map, and not a table."""
    from fracjax.io.names import GIS_SUFFIXES

    return boundary is not None or paths[0].suffix.lower() in GIS_SUFFIXES


def read_map(
    traces: list[str],
    boundary: str | None,
    set_column: str | None,
    sets: str | None,
    tolerance: float | None,
    crs: str | None,
    join: bool,
    unit: str | None = None,
) -> Any:
    """Return the `Network` that the options describe."""
    from fracjax.io.maps import read_network

    if sets is not None and set_column is not None:
        raise InputError("Give either --sets or --set-column, not both.")
    chosen = None if sets is None else ranges(sets)
    network = read_network(traces, boundary, set_column, tolerance, crs=crs, join=join, unit=unit)
    return network if sets is None else network.with_sets(chosen)


def refuse(kind: str, **options: object) -> None:
    """Raise if one of these options was given."""
    for name, value in options.items():
        if value is not None:
            raise InputError(f"--{name.replace('_', '-')} applies only to {kind}. Leave it out.")


def given(**options: Any) -> dict[str, Any]:
    """Return the options that were given."""
    return {name: value for name, value in options.items() if value is not None}


def names(text: str | None) -> list[str] | None:
    """Return the names between the commas."""
    return [name.strip() for name in text.split(",")] if text else None


def dips(given: list[str]) -> Any:
    """Return the attitude of all sets, or each set's, from text such as ``a=120/80``."""
    parts = [part.rpartition("=") for text in given for part in text.split(",")]
    found = {name.strip(): attitude(value, "--dip") for name, _, value in parts}
    if len(found) < len(parts) or ("" in found and len(found) > 1):
        raise InputError("Give --dip once for all the sets, or once for each, as in a=120/80.")
    return found.get("", found) or None


def angles(text: str | None) -> float | dict[str, float] | None:
    """Return one angle, or each set's from text such as ``J1=60,J2=30``."""
    try:
        if text is None or "=" not in text:
            return None if text is None else float(text)
        pairs = [part.rpartition("=") for part in text.split(",")]
        found = {name.strip(): float(value) for name, _, value in pairs}
    except ValueError:
        raise InputError(f"--angle takes a number, or as in J1=60,J2=30, not {text!r}.") from None
    if len(found) < len(pairs):
        raise InputError(f"--angle names a set twice in {text!r}. Give each one angle.")
    return found


def attitude(text: str, option: str) -> Any:
    """Return the numbers of text such as ``120/80``."""
    try:
        return tuple(map(float, text.split("/")))
    except ValueError:
        raise InputError(
            f"{option} takes dip direction/dip, such as 120/80, not {text!r}."
        ) from None


def ranges(text: str) -> dict[str, tuple[float, float]] | int | None:
    """Return the argument of `Network.with_sets`."""
    if text.strip().lower() == "auto":
        return None
    if text.strip().isdecimal():
        return int(text)
    parts = [_RANGE.fullmatch(part) for part in re.split("[,;]", text)]
    found = {x[1] or str(i): (float(x[2]), float(x[3])) for i, x in enumerate(parts, 1) if x}
    if len(found) < len(parts):
        raise InputError(
            "--sets takes auto, a number, or ranges with different names such as "
            f"NS=160-20,EW=70-110, not {text!r}."
        )
    return found
