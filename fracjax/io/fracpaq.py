"""FracPaQ's format: a row for each trace, with the x and y of each vertex in turn."""

import re
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from fracjax.errors import InputError
from fracjax.io.headless import check_traces
from fracjax.io.names import WORKBOOK_SUFFIXES
from fracjax.io.tabular.delimited import read_text
from fracjax.io.tabular.layout import COMMENT_MARK, HEADER_WITHIN, has_numbers
from fracjax.io.tabular.sheets import only, read_sheets

_FORMAT = "Each row must hold one trace, as x1, y1, x2, y2 and so on."
_NUMBER, _GAP = r"[-+]?\.?\d[\d.eE+-]*", r"[\s\"';,|]+"
# A row of data starts with two numbers, or holds three, whatever else is wrong with it.
_NUMBERS = re.compile(rf"^(?:{_GAP})?{_NUMBER}{_GAP}{_NUMBER}|(?:{_GAP}{_NUMBER}){{3}}")
# Numbers that would be split in two: 1 250 between semicolons or tabs, or "1,250" between commas.
_SPACED = r"^(?=.*[;\t|]).*(?<![\d.,])\d{1,3}[ \xa0\u202f']\d{3}(?!\d)"
_GROUPING = frozenset(" \xa0\u202f'\"")
_QUOTED = r'(?:^|,)"[^",]*,[^"]*",|,"[^",]*,[^"]*"$'


def read_fracpaq(path: Path, sheet: str | None, most_rows: int) -> gpd.GeoDataFrame:
    """Read the traces, which have no CRS. Their attribute ``line`` is their row in the file."""
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        source, lines = _sheet_lines(path, sheet)
    else:
        source, lines = path.name, pd.Series(read_text(path, most_rows).split("\n"), dtype=object)
    lines.index += 1
    values = _coordinates(lines[lines.str.strip(" \t;,|\"'\x1a\xa0") != ""], source)
    counts = values.groupby(level=0).size()
    if (wrong := (counts % 2 == 1) | (counts < 4)).any():
        raise InputError(
            f"In {source}, row {wrong.idxmax()} has {counts[wrong].iloc[0]} numbers. {_FORMAT}"
        )
    check_traces(
        source, np.split(values.to_numpy(float), np.cumsum(counts.iloc[:HEADER_WITHIN]))[:-1]
    )
    owner = np.repeat(np.arange(counts.size), counts // 2)
    shapes = shapely.linestrings(values.to_numpy(float).reshape(-1, 2), indices=owner)
    return gpd.GeoDataFrame({"line": counts.index}, geometry=shapes)


def _sheet_lines(path: Path, name: str | None) -> tuple[str, pd.Series]:
    """Return the only sheet with rows of four numbers, as lines with tabs."""
    sheets = read_sheets(path, name)
    sheet = only([x for x in sheets if any(has_numbers(row, 4) for row in x.top)] or sheets[:1])
    lines = pd.Series(map("\t".join, sheet.cells()[0]), dtype=object)
    lines.index += sheet.start[0]
    return sheet.source, lines


def _coordinates(lines: pd.Series, source: str) -> pd.Series:
    """Return the numbers under any titles and header, each with its row as the index."""
    first = next((row for row, line in lines.items() if _NUMBERS.search(line)), None)
    if first is None:
        raise InputError(f"{source} has no row of coordinates. {_FORMAT}")
    above, lines = lines[lines.index < first], lines[lines.index >= first]
    suspect = lines[[not _GROUPING.isdisjoint(line) for line in lines]]
    if (grouped := suspect.str.contains(f"{_SPACED}|{_QUOTED}")).any():
        raise InputError(
            f"In {source}, row {grouped.idxmax()} has a space or a comma within a number. Save "
            "the coordinates with decimal points, and without thousands separators."
        )
    # Commas separate the numbers, unless something else does.
    listed = lines.head(1000).str.strip().str.replace(r",\s+", ",", regex=True)
    separators = r"[\s;|\"']+" if listed.str.contains(r"[\s;|]").any() else r"[\s,\"']+"
    cells = lines.str.split(separators, regex=True).explode()
    cells = cells[cells != ""]
    has_commas = "," in "".join(cells.to_numpy())
    values = pd.to_numeric(cells.str.replace(",", ".") if has_commas else cells, errors="coerce")
    wrong = ~np.isfinite(values)
    if has_commas and not wrong.any() and ";" in separators and lines.str.contains(r"\.\d").any():
        wrong = cells.str.contains(r",\d")  # Beside decimal points, a comma marks thousands.
    if wrong.any():
        raise InputError(
            f"In {source}, row {wrong.idxmax()} has {cells[wrong].iloc[0]!r}, which is not a "
            f"number like the others. {_FORMAT}"
        )
    _check_header(above, separators, values.index.value_counts().max(), source)
    return values


def _check_header(above: pd.Series, separators: str, width: int, source: str) -> None:
    """Refuse a table whose header, as wide as its rows, names other things than x and y in turn."""
    for row, line in above.tail(1).items():
        cells = re.sub(rf"^\s*{COMMENT_MARK}|\(.*?\)|\[.*?\]", "", line.lower())
        gap = r"[\t;|]" if re.search(r"[\t;|]", cells) else "," if "," in cells else separators
        names = [name.strip() for name in re.split(gap, cells) if name.strip()]
        axes = ("x|east" if i % 2 == 0 else "y|north" for i in range(len(names)))
        if len(names) == width and not all(map(re.search, axes, names)):
            raise InputError(
                f"In {source}, row {row} names the columns {', '.join(names)}. {_FORMAT} If that "
                "row is a title, delete it."
            )
