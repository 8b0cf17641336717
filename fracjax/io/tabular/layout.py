"""Where a table's header and measurements stand among its other rows."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fracjax.errors import InputError

HEADER_WITHIN = 50  # Rows.
COMMENT_MARK = r"(?:#+|//+|%+|!)"
_NUMBER = re.compile(r"[-+]?[\d.,]*\d(\.|[eE][-+]?\d+)?|nan", re.IGNORECASE)
_UNNAMED = re.compile(r"column \d+")

Rows = Sequence[Sequence[str]]
Cells = NDArray[np.object_]


class MissingHeaderError(InputError):
    """The table is not of the kind that the reader looks for."""


class Wanted(NamedTuple):
    """What a reader looks for: a header with a cell that `is_key`, which `name` describes.

    A table whose rows have `headless` numbers together may lack the header. Its columns are then
    named 1, 2, 3 and so on, and `check_headless` gets its name and its first rows.
    """

    is_key: Callable[[str], bool]
    name: str
    headless: int = 0
    most_rows: float = np.inf
    check_headless: Callable[[str, Rows], None] | None = None

    def missing(self, source: str, first: str) -> InputError:
        """Return the error for a table without the header, whose first row is `first`."""
        shown = f"Its first row is {first[:100]!r}" if first else "It is empty"
        return MissingHeaderError(
            f"{source} has no {self.name}. {shown}. Add or rename the header."
        )

    def key(self, names: Sequence[str]) -> int:
        """Return the position of a header's key."""
        return next(i for i, name in enumerate(names) if self.is_key(name))

    def numbers_below(self, names: Sequence[str], below: Iterable[Sequence[str]]) -> Iterator[bool]:
        """Yield which filled cells under a header's key are numbers. A title can have the key."""
        key = self.key(names)
        cells = filter(None, ("".join(row[key : key + 1]) for row in below))
        return (bool(re.fullmatch(r"[-+'\d.,eE\s]*\d[.\s]*", cell)) for cell in cells)


def is_number(cell: str) -> bool:
    """Return whether a cell is a number, with either decimal mark."""
    return bool(_NUMBER.fullmatch(cell))


def has_numbers(cells: Sequence[str], together: int) -> bool:
    """Return whether so many cells in a row are numbers."""
    return "#" * together in "".join("#" if is_number(cell) else " " for cell in cells)


def is_mark(cell: str) -> bool:
    """Return whether a header's cell is a comment mark, or else a sign for the row's number."""
    return bool(re.fullmatch(r"[\W_]+|REM", cell))


def could_name(above: Sequence[str], cells: Sequence[str]) -> bool:
    """Return whether a row could be the header of the next, in names that are not known."""
    names = [name for name in above if name]
    marked = bool(names) and is_mark(names[0])
    return sum(map(bool, cells)) in (len(names), len(names) - marked)


def numbered(count: int) -> list[str]:
    """Return the names for columns without a header."""
    return [str(i + 1) for i in range(count)]


def width(header: Sequence[str]) -> int:
    """Return the number of columns up to the last named one."""
    return max(i for i, name in enumerate(header) if name) + 1


def is_unnamed(name: str) -> bool:
    """Return whether a column's name is the one that stands in for an empty cell of the header."""
    return bool(_UNNAMED.fullmatch(name))


def filled_cells(columns: Sequence[Cells]) -> NDArray[np.bool_]:
    """Mark the cells that hold something, with shape (rows, columns). Spaces alone are no row."""
    filled = np.array([column.astype(bool) for column in columns]).T
    alone = filled.sum(axis=1) == 1
    for column, marks in zip(columns, filled.T, strict=True):
        lone = np.flatnonzero(alone & marks)
        marks[lone] = ~np.fromiter(map(str.isspace, column[lone]), bool)
    return filled


def data_rows(
    columns: Sequence[Cells], filled: NDArray[np.bool_], source: str
) -> NDArray[np.bool_]:
    """Mark the rows that are neither empty nor the header, which is the first and may recur."""
    data = np.asarray(filled.any(axis=1))
    repeats = np.arange(len(data))
    for column in columns:
        repeats = repeats[column[repeats] == column[0]]
    data[repeats] = False
    if not data.any():
        raise InputError(f"{source} has a header but no rows. Add the measurements under it.")
    return data


def named_cells(
    columns: Sequence[Cells], header: Sequence[str], data: NDArray[np.bool_], first_row: int
) -> pd.DataFrame:
    """Return the `data` rows of every column with a name or a value, under distinct names."""
    named: dict[str, Cells] = {}
    for place, (name, column) in enumerate(zip(header, columns, strict=False), start=1):
        if not (name or column[data].any()):
            continue
        name = re.sub(rf"^{COMMENT_MARK}\s*(?=\w)", "", name) if place == 1 else name
        name = name or f"column {place}"
        while name in named:
            name = f"{name} (column {place})"
        named[name] = column[data]
    return pd.DataFrame(named, first_row + np.flatnonzero(data), dtype=object, copy=False)
