"""Reading positions that were measured along a tape."""

import os
from typing import Any

import numpy as np
import pandas as pd

from fracjax.errors import InputError, unknown
from fracjax.io.columns import bare, named_column, unit_of
from fracjax.io.delimited import read_table
from fracjax.io.names import SET_COLUMNS, set_names
from fracjax.network.spacings import Spacings
from fracjax.network.tapes import tape
from fracjax.sample import RowError

_POSITIONS = ("position", "positions", "distance", "chainage", "tape_position", "tape_distance")
_TAPES = ("scanline", "scanline_id", "scan_line", "tape", "line", "transect")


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
    decimal: str | None = None,
    angle: Any = 90.0,
    start: float | None = None,
    end: float | None = None,
) -> dict[str, Spacings]:
    """Read a table of positions along a tape as each set's spacings, or `only` one set's.

    The header names a ``position`` column, and may name ``set`` and ``scanline``. One column of
    numbers needs no header. `angle`, `start` and `end` are as in `fracjax.tape`, and `angle` may be
    a dict by set.
    """
    keys = _POSITIONS if position_column is None else (bare(position_column),)
    wanted = f"column named {position_column or 'position'!r}"
    table = read_table(path, lambda name: bare(name) in keys, wanted, decimal, headless=1)
    if table.cells.columns[0] == "1" and table.cells.shape[1] > 1:
        raise InputError(f"{table.source} has several columns. Add a header that names position.")
    column = named_column(table, _POSITIONS, position_column) or "1"
    position = table.numbers(column)
    sets, tapes = (
        set_names(table.cells[name]).fillna("unassigned").to_numpy()
        if name
        else np.full(position.size, "all", object)
        for name in (named_column(table, SET_COLUMNS, set_column), named_column(table, _TAPES))
    )
    names = list(pd.unique(sets))
    if only is not None and str(only) not in names:
        raise unknown("set", only, names)
    found = {}
    for name in names if only is None else [str(only)]:
        rows = np.flatnonzero(sets == name)
        own: Any = angle.get(name) if isinstance(angle, dict) else angle
        try:
            found[name] = tape(
                position[rows],
                angle=own,
                start=start,
                end=end,
                scanlines=tapes[rows],
                unit=unit_of(column),
            )
        except RowError as error:
            raise table.error(rows[error.row], error.problem) from None
        except InputError as error:
            raise InputError(f"In {table.source}, set {name}: {error}") from None
    return found
