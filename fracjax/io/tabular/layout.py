"""Where a table's header and measurements stand among its other rows."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from fracjax.errors import InputError

HEADER_WITHIN = 50  # Rows.
_SUMMARY_WITHIN = 10  # Rows from the end.
_SUMMARY = re.compile(
    r"\s*(grand )?(total[se]?|sum|summe|somm[ae]|suma|mean|average|median)[:\s]*", re.IGNORECASE
)
_NUMBER = re.compile(r"[-+]?[\d.,]*\d(\.|[eE][-+]?\d+)?|nan", re.IGNORECASE)

Rows = Sequence[Sequence[str]]


class MissingHeaderError(InputError):
    """The table is not of the kind that the reader looks for."""


class Wanted(NamedTuple):
    """What a reader looks for: a header with a cell that `is_key`, which `name` describes.

    A table whose rows have `headless` numbers together may lack the header. Its columns are then
    named 1, 2, 3 and so on.
    """

    is_key: Callable[[str], bool]
    name: str
    headless: int = 0
    most_rows: float = np.inf

    def missing(self, source: str, first: str) -> InputError:
        """Return the error for a table without the header, whose first row is `first`."""
        shown = f"Its first row is {first[:100]!r}" if first else "It is empty"
        return MissingHeaderError(
            f"{source} has no {self.name}. {shown}. Add or rename the header."
        )

    def key(self, names: Sequence[str]) -> int:
        """Return the position of a header's key."""
        return next(i for i, name in enumerate(names) if self.is_key(name))

    def numbers_below(self, names: Sequence[str], below: Rows) -> list[bool]:
        """Return which filled cells under a header's key are numbers. A title can have the key."""
        key = self.key(names)
        cells = filter(None, ("".join(row[key : key + 1]) for row in below))
        return [bool(re.fullmatch(r"[-+'\d.,eE\s]*\d[.\s]*", cell)) for cell in cells]


def has_numbers(cells: Sequence[str], together: int) -> bool:
    """Return whether so many cells in a row are numbers."""
    return "#" * together in "".join("#" if _NUMBER.fullmatch(cell) else " " for cell in cells)


def could_name(above: Sequence[str], cells: Sequence[str]) -> bool:
    """Return whether a row could be the header of the next, in names that are not known."""
    return sum(map(bool, above)) == sum(map(bool, cells))


def numbered(count: int) -> list[str]:
    """Return the names for columns without a header."""
    return [str(i + 1) for i in range(count)]


def width(header: Sequence[str]) -> int:
    """Return the number of columns up to the last named one."""
    return max(i for i, name in enumerate(header) if name) + 1


def data_rows(cells: pd.DataFrame, header: list[str], source: str) -> pd.DataFrame:
    """Return the named columns, without empty rows and without the header, wherever it stands.

    The first row of `cells` is the header.
    """
    # A column at a time: one array of all the cells would double the memory.
    columns, end = [column.to_numpy() for _, column in cells.items()], width(header)
    filled = np.array([column.astype(bool) for column in columns]).T
    alone = filled.sum(axis=1) == 1
    for column, marks in zip(columns, filled.T, strict=True):
        lone = np.flatnonzero(alone & marks)
        marks[lone] = ~np.fromiter(map(str.isspace, column[lone]), bool)
    if (spilled := filled[:, end:].any(axis=1)).any():
        raise InputError(
            f"In {source}, row {cells.index[spilled.argmax()]} has more cells than the header "
            "names. With decimal commas, save the table with semicolons or tabs."
        )
    data, repeats = filled.sum(axis=1) > 0, np.arange(len(cells))
    for column in columns[:end]:
        repeats = repeats[column[repeats] == column[0]]
    data[repeats] = False
    if not data.any():
        raise InputError(f"{source} has a header but no rows. Add the measurements under it.")
    for row in np.flatnonzero(data)[-_SUMMARY_WITHIN:]:
        for label in filter(_SUMMARY.fullmatch, (column[row] for column in columns)):
            raise InputError(
                f"In {source}, row {cells.index[row]} is labelled {label!r}, so it is no "
                "measurement. Delete it."
            )
    named = [i for i, name in enumerate(header) if name]
    return cells.loc[data, named].set_axis([header[i] for i in named], axis=1)
