"""The columns of a table that say which lengths are censored, and those that only may."""

import re
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from fracjax.errors import InputError
from fracjax.io.names import SET_COLUMNS, plain, set_names
from fracjax.io.tabular.columns import all_named, named_column, only_one
from fracjax.io.tabular.layout import is_number
from fracjax.io.tabular.table import FAILED, MISSING, NOT_COMPUTED, YES_NO, Table, could_number_rows

Floats = NDArray[np.float64]

_ENDS = ("censored_ends", "censored_e")  # A shapefile cuts names to ten letters.
_CENSORED = ("censored", "is_censored", "right_censored")
_COMPLETE = ("event", "observed", "event_observed", "complete", "is_complete", "uncensored")
_NEVER_FLAGS = (*SET_COLUMNS, "id", "fid", "no", "n")
_DESCRIBES = re.compile("apertur|fill|mineral|^dip|strike|litho|rough|weather")
_NAMES_FLAGS = re.compile("cens|status|trunc|terminat|(^|_)(ends|tips)$|end_type")
_MOST_KINDS = 200  # Of cells, in a column that is searched for marks.
_SAYS_CENSORED = re.compile(
    r"^[>≥]|^\+$|cens[ou]|zensiert|trunc|^((in)?complete|cut|partial|gt)$"
    r"|\b(edge|boundary|border|covered|obscured|concealed|hidden|at least|minimum|exceeds)\b"
    r"|\b(continues|cut off|open end\w*|runs (on|off|out))\b"
)


def censoring_columns(table: Table, given: str | None) -> list[str]:
    """Return the columns of flags: the one that the user gave, or else all with known names."""
    if given == "none":
        return []
    if given:
        return [str(named_column(table, (), given))]
    only_one(table, ends := all_named(table, _ENDS), "number of censored ends")
    return [*ends, *all_named(table, (*_CENSORED, *_COMPLETE))]


def read_censoring(table: Table, columns: list[str], notes: list[str]) -> dict[str, Floats]:
    """Return the arguments of `Sample` that say which lengths are censored."""
    found: dict[str, Floats] = {}
    for column in columns:
        if plain(column) in _ENDS:
            found["censored_ends"] = table.numbers(column)
            continue
        flags = _flags(table, column, notes)
        if (clash := found.setdefault("censored", flags) != flags).any():
            raise table.error(
                int(clash.argmax()), f"{column} contradicts the censored flag. Keep one."
            )
    return found


def check_no_flags(table: Table, used: Collection[str | None]) -> None:
    """Refuse to take every length as complete while a column may say otherwise."""
    for column, cells in table.cells.items():
        if column in used or plain(column) in _NEVER_FLAGS or _DESCRIBES.search(plain(column)):
            continue
        kinds = set(set_names(cells.drop_duplicates().head(_MOST_KINDS)).fillna("").str.lower())
        is_flag = kinds <= {"", "0", "1", "2", "x", *YES_NO} and kinds != {""}
        if (
            _NAMES_FLAGS.search(plain(column))
            or any(map(_SAYS_CENSORED.search, kinds))
            or NOT_COMPUTED.lower() in kinds
            or (is_flag and not (len(cells) > 2 and could_number_rows(cells.head(10))))
            or _are_marks(kinds, int(cells.astype(bool).sum()))
        ):
            raise InputError(
                f"{table.source} has no column named censored, but {column!r} may hold such flags. "
                "If 1 or a mark there means censored, give it as censored_column "
                "(--censored-column); if 1 means complete, rename it to event; if it counts ends, "
                "rename it to censored_ends; if no length is censored, give 'none'."
            )


def _are_marks(kinds: set[str], filled: int) -> bool:
    """Return whether a column singles some rows out, with a sign or a word that recurs."""
    marks = {kind for kind in kinds - MISSING - {""} if not is_number(kind)}
    if any(
        len(mark) <= 2 and not mark.isalnum() and not any(map(str.isdigit, mark)) for mark in marks
    ):
        return True
    if len(kinds) == 2 and "c" in kinds:
        return True
    sparse = bool(kinds & {"", *MISSING}) and 0 < len(marks) <= 2 and len(kinds) <= 3
    return sparse and (filled > len(marks) or min(map(len, marks)) <= 2)


def _flags(table: Table, column: str, notes: list[str]) -> Floats:
    """Return 1 for each censored row, and 0 for each complete one."""
    inverted = plain(column) in _COMPLETE
    if re.search(r"0\s*[=:]\s*(y|true|cens)", column.lower()) and not inverted:
        raise InputError(f"In {table.source}, {column!r} has 0 for censored. Rename it to event.")
    words = {"censored": float(not inverted), "complete": float(inverted), **YES_NO}
    if not inverted and (mark := _only_mark(table, column, words)):
        words |= {mark: 1.0, "": 0.0}
        notes.append(f"In the column {column!r}, {mark!r} is read as censored, and a blank as not.")
    flags = table.numbers(column, words)
    if (wrong := ~np.isin(flags, (0, 1))).any():
        meaning = "complete and 0 for censored" if inverted else "censored and 0 for complete"
        cell = table.cells[column].iloc[wrong.argmax()]
        raise table.error(int(wrong.argmax()), f"{column} is {cell!r}. Use 1 for {meaning}.")
    if inverted:
        notes.append(f"The column {column!r} is read as 1 for complete and 0 for censored.")
    return 1 - flags if inverted else flags


def _only_mark(table: Table, column: str, words: dict[str, float]) -> str | None:
    """Return the sign or word in a column that holds nothing else but blanks."""
    kinds = {cell.strip().lower() for cell in table.cells[column].unique()[:_MOST_KINDS]}
    if len(kinds) != 2 or "" not in kinds:
        return None
    mark = max(kinds)
    is_value = (is_number(mark) and mark != "1") or words.get(mark) == 0
    return None if is_value or mark in MISSING or FAILED.fullmatch(mark.upper()) else mark
