"""Finding a table's columns by the names that users give them."""

import re
from collections.abc import Sequence
from functools import lru_cache

from fracjax.errors import InputError
from fracjax.io.names import find_column, plain
from fracjax.io.tabular.table import Table
from fracjax.units import METRES, SPELLINGS, short_name

_UNITS = "|".join([*METRES, "px", *SPELLINGS])


def unit_of(name: str) -> str | None:
    """Return the unit of length at the end of a column's name.

    >>> unit_of("Length (m)"), unit_of("length_in_centimetres"), unit_of("length")
    ('m', 'cm', None)
    """
    unit = re.search(rf"[\s_(\[/]({_UNITS})[)\]\s]*$", name.lower())
    return short_name(unit[1]) if unit else None


@lru_cache(maxsize=1024)
def bare(name: str) -> str:
    """Return a column's plain name, without a unit at its end."""
    return re.sub(rf"(_in)?_({_UNITS})$", "", plain(name))


def check_one_unit(table: Table, names: Sequence[str]) -> None:
    """Raise if columns that are used together name different units."""
    units = {"deg" if re.search(r"[(\[]\s*(deg|°)", x.lower()) else unit_of(x) for x in names}
    if len(units - {None}) > 1:
        raise InputError(
            f"In {table.source}, {', '.join(names)} differ in unit. Convert them to one."
        )


def named_column(table: Table, names: Sequence[str], given: str | None = None) -> str | None:
    """Return the column that the user gave, or else the one with the first of `names` present."""
    if given is not None:
        return str(find_column(given, table.cells.columns, table.source))
    columns = table.cells.columns.tolist()
    for name in names:
        matches = [column for column in columns if bare(column) == name]
        if len(matches) > 1:
            raise InputError(f"{table.source} has several {name} columns: {matches}. Keep one.")
        if matches:
            return str(matches[0])
    return None


def all_named(table: Table, names: Sequence[str]) -> list[str]:
    """Return every column that has one of the names, in the order of the names."""
    return list(filter(None, (named_column(table, [name]) for name in names)))


def only_one(table: Table, columns: Sequence[str], role: str) -> str | None:
    """Return the column for a role. Raise if several claim it and disagree: one would be lost."""
    for other in columns[1:]:
        if not table.cells[other].equals(table.cells[columns[0]]):
            raise InputError(
                f"In {table.source}, both {columns[0]!r} and {other!r} could hold the {role}. "
                "Rename the one that does not."
            )
    return next(iter(columns), None)
