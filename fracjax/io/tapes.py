"""Reading positions that were measured along a tape."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fracjax.errors import InputError, unknown
from fracjax.io.names import files_behind, plain
from fracjax.io.tabular.columns import bare, named_column, unit_of
from fracjax.io.tabular.files import read_table
from fracjax.io.tabular.layout import Wanted
from fracjax.io.tabular.table import Table
from fracjax.network.spacings import Spacings
from fracjax.network.tapes import tape
from fracjax.sample_columns import MAX_LENGTHS, RowError

_POSITIONS = ("position", "positions", "distance", "chainage", "tape_position", "tape_distance")
_WORDS = {
    "set": {"set", "sets", "family"},
    "scanline": {"scanline", "tape", "line", "transect", "traverse", "station"},
}


def read_tape(
    path: str | os.PathLike[str], set: str | int | None = None, **options: Any
) -> Spacings:
    """Read one set's spacings from a table of positions. The options are `read_tapes`'."""
    found = read_tapes(path, only=set, **options)
    if len(found) > 1:
        raise InputError(f"This table has several sets. Name one of them: {', '.join(found)}.")
    return next(iter(found.values()))


def read_tapes(
    path: str | os.PathLike[str],
    *,
    only: str | int | None = None,
    position_column: str | None = None,
    set_column: str | None = None,
    scanline_column: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    angle: float | Mapping[Any, float] = 90.0,
    start: float | None = None,
    end: float | None = None,
) -> dict[str, Spacings]:
    """Read a table of positions along a tape as each set's spacings, or `only` one set's.

    The header names a ``position`` column, and may name ``set`` and ``scanline``; ``"none"`` turns
    either off. One column of numbers needs no header. `angle`, `start` and `end` are as in
    `fracjax.tape`, and `angle` may be a dict by set. `decimal` and `sheet` are as in
    `fracjax.read_lengths`.
    """
    table, column = _open(path, position_column, decimal, sheet)
    position = table.numbers(column)
    by_set, by_tape = (
        _grouping(table, role, given, column)
        for role, given in (("set", set_column), ("scanline", scanline_column))
    )
    sets, tapes = (_labels(table, name) for name in (by_set, by_tape))
    if by_tape is not None and (blank := pd.isna(tapes)).any():
        raise table.error(int(blank.argmax()), f"{by_tape} is empty. Name the tape in every row.")
    sets = np.where(pd.isna(sets), "unassigned", sets)
    notes = _unused(table, [column, by_set, by_tape], position, by_tape or scanline_column)
    names = list(pd.unique(sets))
    if only is not None and str(only) not in names:
        raise unknown("set", only, names)
    if only is None and len(names) > 1 and not isinstance(angle, Mapping):
        notes.append(f"All sets are taken to meet the tape at {angle}°. Give each its own angle.")

    found = {}
    for name in names if only is None else [str(only)]:
        rows = np.flatnonzero(sets == name)
        if len(names) > 1 and only is None and rows.size == len(set(tapes[rows])):
            notes.append(f"Set {name} has no two fractures on one tape, and so no spacing.")
            continue
        options: Any = {"start": start, "end": end, "scanlines": tapes[rows]}
        try:
            found[name] = tape(
                position[rows], angle=_of(angle, name), unit=unit_of(column), **options
            )
        except RowError as error:
            raise table.error(rows[error.row], error.problem) from None
        except InputError as error:
            raise InputError(f"In {table.source}, set {name}: {error}") from None
    if not found:
        raise InputError(f"In {table.source}, no set has two fractures on one tape. Add rows.")
    files = files_behind(path)
    return {name: replace(x, notes=(*x.notes, *notes), files=files) for name, x in found.items()}


def check_header(path: Any, decimal: str | None, sheet: str | None) -> None:
    """Raise unless the table names its positions. Bare numbers could as well be lengths."""
    read_table(path, _wanted(None)._replace(headless=0), decimal, sheet)


def _wanted(given: str | None) -> Wanted:
    keys = _POSITIONS if given is None else (bare(given),)
    name = f"column named {given or 'position'!r}"
    return Wanted(lambda cell: bare(cell) in keys, name, headless=1, most_rows=MAX_LENGTHS)


def _open(
    path: Any, given: str | None, decimal: str | None, sheet: str | None
) -> tuple[Table, str]:
    """Return the table, and its column of positions."""
    table = read_table(path, _wanted(given), decimal, sheet)
    if table.cells.columns[0] != "1":
        return table, str(named_column(table, _POSITIONS, given))
    if (table.cells.iloc[:, 1:] != "").any(axis=None):
        raise InputError(f"{table.source} has several columns. Add a header that names position.")
    cells = table.cells["1"].str.rstrip(",; ").to_frame("position")
    return replace(table, cells=cells), "position"


def _grouping(table: Table, role: str, given: str | None, position: str) -> str | None:
    """Return the column that names the sets or the scanlines, if there is one."""
    if given is not None:
        return None if given == "none" else named_column(table, (), given)
    columns = [name for name in table.cells if name != position]
    likely = [name for name in columns if plain(name) == role] or [
        name for name in columns if _WORDS[role] & set(plain(name).split("_"))
    ]
    if len(likely) > 1:
        raise InputError(
            f"In {table.source}, {' or '.join(likely)} could name the {role}s. Choose one with "
            f"{role}_column (--{role}-column)."
        )
    return next(iter(likely), None)


def _labels(table: Table, column: str | None) -> Any:
    if column is None:
        return np.full(len(table.cells), "all", object)
    return table.labels(column)


def _unused(table: Table, used: list[str | None], position: Any, tapes: str | None) -> list[str]:
    """Return notes on columns that group the rows. Raise if the positions restart with one."""
    notes = []
    for name, cells in table.cells.items():
        if name in used or not 1 < cells.nunique() <= len(cells) / 3:
            continue
        falls, changes = np.diff(position) < 0, cells.to_numpy()[1:] != cells.to_numpy()[:-1]
        if tapes is None and falls.any() and not (falls & ~changes).any():
            raise InputError(
                f"In {table.source}, the positions start again with each {name!r}. Give that as "
                "scanline_column or set_column (--scanline-column), or give 'none'."
            )
        notes.append(f"The column {name!r} is not used. If it names sets, give it as set_column.")
    return notes


def _of(angle: Any, name: str) -> Any:
    if not isinstance(angle, Mapping):
        return angle
    angles = {str(key): value for key, value in angle.items()}
    if name not in angles:
        raise InputError("it has no angle. Give one for every set.")
    return angles[name]
