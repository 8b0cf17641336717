"""Finding a table's columns by the names that users give them."""

import re
from collections.abc import Sequence

from fracjax.errors import InputError
from fracjax.io.delimited import Table
from fracjax.io.names import find_column, plain

_UNITS = r"um|µm|mm|cm|dm|m|km|in|ft|px"


def unit_of(name: str) -> str | None:
    """Return the unit of length at the end of a column's name."""
    unit = re.search(rf"[\s_(\[/]({_UNITS})[)\]\s]*$", name.lower())
    return unit[1] if unit else None


def bare(name: str) -> str:
    """Return a column's plain name, without a unit at its end."""
    return re.sub(rf"(_in)?_({_UNITS})$", "", plain(name))


def named_column(table: Table, names: Sequence[str], given: str | None = None) -> str | None:
    """Return the column that the user gave, or else the one with the first of `names` present."""
    if given is not None:
        return str(find_column(given, table.cells.columns, table.source))
    for name in names:
        matches = [column for column in table.cells.columns if bare(column) == name]
        if len(matches) > 1:
            raise InputError(f"{table.source} has several {name} columns: {matches}. Keep one.")
        if matches:
            return str(matches[0])
    return None
