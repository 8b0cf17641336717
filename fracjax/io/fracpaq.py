"""FracPaQ's text format: a row for each trace, with the x and y of each vertex in turn."""

import re
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from fracjax.errors import InputError
from fracjax.io.delimited import read_text

_FORMAT = "Each row must hold one trace, as x1, y1, x2, y2 and so on."
_NUMBER, _GAP = r"[-+]?\.?\d[\d.eE+-]*", r"[\s\"';,|]+"
# A row of data starts with two numbers, or holds three, whatever else is wrong with it.
_NUMBERS = re.compile(rf"^(?:{_GAP})?{_NUMBER}{_GAP}{_NUMBER}|(?:{_GAP}{_NUMBER}){{3}}")


def read_fracpaq(path: Path) -> gpd.GeoDataFrame:
    """Read the traces, which have no CRS. Their attribute ``line`` is their line in the file."""
    lines = pd.Series(read_text(path).splitlines(), dtype=object)
    lines.index += 1
    lines = lines[lines.str.strip(" \t;,|\"'\x1a\xa0") != ""]
    first = next((row for row, line in lines.items() if _NUMBERS.search(line)), None)
    if first is None:
        raise InputError(f"{path.name} has no row of coordinates. {_FORMAT}")
    above, lines = lines[lines.index < first], lines[lines.index >= first]
    # Commas separate the numbers, unless something else does.
    listed = lines.head(1000).str.strip().str.replace(r",\s+", ",", regex=True)
    separators = r"[\s;|\"']+" if listed.str.contains(r"[\s;|]").any() else r"[\s,\"']+"
    cells = lines.str.split(separators, regex=True).explode()
    cells = cells[cells != ""]
    values = pd.to_numeric(cells.str.replace(",", "."), errors="coerce")
    if (wrong := ~np.isfinite(values)).any():
        raise InputError(
            f"In {path.name}, row {wrong.idxmax()} has {cells[wrong].iloc[0]!r}, which is not a "
            f"number. {_FORMAT}"
        )
    counts = values.groupby(level=0).size()
    _check_header(above, separators, counts.max(), path.name)
    if (wrong := (counts % 2 == 1) | (counts < 4)).any():
        raise InputError(
            f"In {path.name}, row {wrong.idxmax()} has {counts[wrong].iloc[0]} numbers. {_FORMAT}"
        )
    owner = np.repeat(np.arange(counts.size), counts // 2)
    shapes = shapely.linestrings(values.to_numpy(float).reshape(-1, 2), indices=owner)
    return gpd.GeoDataFrame({"line": counts.index}, geometry=shapes)


def _check_header(above: pd.Series, separators: str, width: int, source: str) -> None:
    """Refuse a table whose header, as wide as its rows, names other things than x and y in turn."""
    for row, line in above.tail(1).items():
        names = [name for name in re.split(separators, line.lower()) if name]
        axes = ("x" if i % 2 == 0 else "y" for i in range(len(names)))
        if len(names) == width and not all(x in name for x, name in zip(axes, names, strict=True)):
            raise InputError(
                f"In {source}, row {row} names the columns {', '.join(names)}. {_FORMAT} If that "
                "row is a title, delete it."
            )
