"""Points as delimited text or in a workbook, with a header or without."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fracjax.errors import InputError
from fracjax.io.headless import GIVE_COLUMNS, check_points
from fracjax.io.names import find_column, plain
from fracjax.io.points.cloud import Cloud
from fracjax.io.tabular.columns import bare, check_one_unit, unit_of
from fracjax.io.tabular.files import read_table
from fracjax.io.tabular.layout import Wanted, is_unnamed
from fracjax.io.tabular.summaries import check_no_summaries
from fracjax.io.tabular.table import Table
from fracjax.io.writers import write_csv

_AXES = (
    ("x", "e", "east", "easting", "point_x", "x_coord"),
    ("y", "n", "north", "northing", "point_y", "y_coord"),
    ("z", "h", "elevation", "elev", "height", "altitude", "point_z", "z_coord"),
)
_EAST = {"e", "east", "easting", "lon", "long", "longitude"}
_NORTH = {"n", "north", "northing", "lat", "latitude"}
_DOWN = {"depth", "down", "tvd", "tvdss"}
_NO_VALUE = ("nan", "na", "n/a", "null")
_DEGREES = ("lon", "long", "longitude", "lat", "latitude")


def read(
    path: str | os.PathLike[str],
    columns: Sequence[Any] | None,
    decimal: str | None,
    sheet: str | None,
) -> Cloud:
    """Read x, y and z from the named columns, or from the first three if there is no header."""
    keys = (*_AXES[0], *_DEGREES) if columns is None else (bare(str(columns[0])),)
    wanted = Wanted(
        lambda name: bare(name) in keys and not name.isdigit(),
        f"column {keys[0]}",
        headless=3,
        check_headless=check_points if columns is None else None,
    )
    table = _without_count(read_table(path, wanted, decimal, sheet))
    names = (
        _coordinates(table)
        if columns is None
        else [find_column(str(c), table.cells, table.source) for c in columns]
    )
    check_one_unit(table, names)
    notes = []
    if _says(names[0], _NORTH) and _says(names[1], _EAST):
        names = [names[1], names[0], names[2]]
        notes.append(f"By their names, {names[0]!r} is taken for x, and {names[1]!r} for y.")
    xyz = np.column_stack([table.numbers(name, missing=_NO_VALUE) for name in names])
    unknown = np.flatnonzero(np.isnan(xyz[:, 0]))
    if unknown.size and (empty := (table.cells[names].iloc[unknown] == "").all(axis=1)).any():
        raise table.error(unknown[empty][0], "there are no coordinates. Add them, or delete it.")
    check_no_summaries(table, names, xyz)
    if _says(names[2], _DOWN):
        xyz[:, 2] *= -1
        notes.append(f"{names[2]!r} is taken for depths, and its sign is changed to give heights.")
    others = {name: _field(table, name) for name in table.cells if name not in names}
    # Remarks beside a sheet's table are no field of its points.
    remarks = [name for name, x in others.items() if is_unnamed(name) and x.dtype.kind not in "if"]
    fields = pd.DataFrame(others, table.cells.index).drop(columns=remarks)
    notes += table.unused([*names, *fields])
    if names[0] == "1" and columns is None:
        notes.append(f"{table.source} has no header: its first columns are taken for x, y and z.")
    unit = next(filter(None, map(unit_of, names)), None)
    return Cloud(table.source, xyz, fields, named_unit=unit, notes=tuple(notes))


def write(cloud: Cloud, added: pd.DataFrame, path: Path) -> None:
    """Write the points, their own fields and the added ones."""
    write_csv(cloud.table(cloud.fields, added), path)


def _says(name: str, words: set[str]) -> bool:
    """Return whether a column's name has one of the words, as "X (North)" has."""
    return not words.isdisjoint(re.findall("[a-z]+", name.lower()))


def _without_count(table: Table) -> Table:
    """Drop the line with the number of points, which CloudCompare can put under the header."""
    first, *others = table.cells.iloc[0].str.strip()
    if any(others) or not first.isdigit():
        return table
    if int(first) != len(table.cells) - 1:
        raise table.error(
            0,
            f"the count is {first}, but {len(table.cells) - 1:,} points follow. "
            "Export the file again, or delete that line.",
        )
    return replace(table, cells=table.cells.iloc[1:])


def _coordinates(table: Table) -> list[str]:
    header = list(table.cells)
    if header[0] == "1":
        return header[:3]
    found = [
        next(filter(None, ([c for c in header if bare(c) == name] for name in axis)), [])
        for axis in _AXES
    ]
    if all(len(matches) == 1 for matches in found):
        return [matches[0] for matches in found]
    if any(plain(name) in _DEGREES for name in header):
        raise InputError(
            f"{table.source} is in longitude and latitude. Give their columns, with that of the "
            "heights, and their CRS: --columns lon,lat,z --crs EPSG:4326, say."
        )
    raise InputError(f"{table.source} has the columns {', '.join(header)}. {GIVE_COLUMNS}")


def _field(table: Table, name: str) -> Any:
    """Return a column as numbers, unless it holds text, or labels such as 007, or 1.1 and 1.10."""
    spelled = [cell.strip() for cell in pd.unique(table.cells[name].to_numpy()[:100_000])]
    try:
        values = table.numbers(name, missing=_NO_VALUE)
    except InputError:
        return _as_text(table.cells[name])
    kinds = {"" if cell.lower() in _NO_VALUE else cell for cell in spelled}
    few = len(kinds) < 10_000  # Among measurements, two spellings of a number mean nothing.
    padded = re.search(r"^0\d", "\n".join(kinds), re.MULTILINE)
    if padded or (few and len(kinds) > pd.unique(values[:100_000]).size):
        return _as_text(table.cells[name])
    whole = np.all(np.abs(values) < 2**53) and not np.any(values % 1)
    return values.astype(np.int64) if whole else values


def _as_text(cells: pd.Series) -> pd.Series:
    return cells.mask(cells.isin(("nan", "NaN", "NA")), "").str.strip().replace("", None)
