"""Reading a table of lengths."""

import os
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fracjax.errors import InputError
from fracjax.io.names import SET_COLUMNS, files_behind, plain, set_names
from fracjax.io.tabular.columns import bare, check_one_unit, named_column, unit_of
from fracjax.io.tabular.files import read_table
from fracjax.io.tabular.layout import Wanted
from fracjax.io.tabular.table import YES_NO, Table
from fracjax.sample import Sample
from fracjax.sample_columns import MAX_LENGTHS, RowError

_LENGTHS = (
    "length",
    "lengths",
    "trace_length",
    "fracture_length",
    "len",
    "shape_leng",
    "shape_length",
    "spacing",
)
_ENDS = ("censored_ends", "censored_e")  # A shapefile cuts names to ten letters.
_CENSORED = ("censored", "is_censored", "right_censored")
_COMPLETE = ("event", "observed", "event_observed", "complete", "is_complete", "uncensored")
_WEIGHTS = ("weight", "weights", "count", "frequency")
_LOWER, _UPPER = (
    ("lower", "lower_length", "length_lower"),
    ("upper", "upper_length", "length_upper"),
)
_TRUNCATION = ("truncation", "entry")
_NEVER_FLAGS = (*_TRUNCATION, *SET_COLUMNS, *_WEIGHTS, "strip", "id", "fid", "no", "n")


def read_lengths(
    path: str | os.PathLike[str],
    *,
    length_column: str | None = None,
    censored_column: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> Sample:
    """Read a table of lengths, as delimited text or in a workbook, as one sample.

    The header names a ``length`` column, and may name ``censored_ends`` (0, 1 or 2),
    ``censored`` (1 means censored), ``event`` or ``observed`` (1 means complete), ``weight`` and
    ``truncation``. In place of ``length`` it may name intervals' ``lower`` and ``upper`` ends.

    Parameters
    ----------
    length_column, censored_column
        The columns to use, if they have other names. ``censored_column="none"`` says that
        every length is complete.
    decimal
        The decimal mark, ``"."`` or ``","``, for a file in which it is ambiguous.
    sheet
        A workbook's sheet, if several have such a table.
    """
    table = _open(path, length_column, decimal, sheet)
    notes = []
    sets = named_column(table, SET_COLUMNS)
    if sets is not None and table.cells[sets].nunique() > 1:
        notes.append(
            f"The sets in the column {sets!r} are pooled; read_length_sets keeps them apart."
        )
    return _sample(table, length_column, censored_column, notes).labelled(files=files_behind(path))


def read_length_sets(
    path: str | os.PathLike[str],
    set_column: str | None = None,
    *,
    length_column: str | None = None,
    censored_column: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> dict[str, Sample]:
    """Read a table as a sample for each set. The options are those of `read_lengths`.

    The sets are named in `set_column`, by default ``set``. Without one, the only set is ``all``.
    """
    table = _open(path, length_column, decimal, sheet)
    column = named_column(table, SET_COLUMNS, set_column)
    sample = _sample(table, length_column, censored_column, [], column)
    sample = sample.labelled(files=files_behind(path))
    if column is None:
        return {"all": sample}
    codes, names = pd.factorize(pd.Series(table.labels(column), dtype=object).fillna("unassigned"))
    codes = np.delete(codes, sample.left_out)
    return {name: sample[codes == code] for code, name in enumerate(names) if code in codes}


def _open(path: Any, length_column: str | None, decimal: str | None, sheet: str | None) -> Table:
    keys = (*_LENGTHS, *_LOWER) if length_column is None else (bare(length_column),)
    wanted = f"column named {length_column or 'length'!r}"
    if length_column is None:
        wanted += " (another can be given as length_column, or --length-column)"
    header = Wanted(lambda name: bare(name) in keys, wanted, most_rows=MAX_LENGTHS)
    return read_table(path, header, decimal, sheet)


def _sample(
    table: Table,
    length_column: str | None,
    censored_column: str | None,
    notes: list[str],
    set_column: str | None = None,
) -> Sample:
    length = named_column(table, _LENGTHS, length_column)
    if length is None:
        length, upper = (named_column(table, names) for names in (_LOWER, _UPPER))
        if upper is None or length is None:
            raise InputError(f"{table.source} has lower ends but no column named upper. Add it.")
        check_one_unit(table, [length, upper])
        columns = {"lower": table.numbers(length), "upper": table.numbers(upper)}
    else:
        columns = _lengths(table, length, censored_column, notes, set_column)
    if (weights := named_column(table, _WEIGHTS)) is not None:
        columns["weights"] = table.numbers(weights)
        notes.append(f"The column {weights!r} is taken as the number of traces in each row.")
    try:
        return Sample.of(columns | {"unit": unit_of(length), "notes": tuple(notes)})
    except RowError as error:
        raise table.error(error.row, error.problem) from None


def _lengths(
    table: Table, length: str, censored_column: str | None, notes: list[str], set_column: str | None
) -> dict[str, Any]:
    """Return the arguments of `Sample` for a table that has a column of lengths."""
    columns = {"length": table.numbers(length)}
    _check_no_total(table, columns["length"])
    if bare(length) != "length":
        notes.append(f"The lengths are those in the column {length!r}.")
    if censored_column != "none":
        columns |= _censoring(table, censored_column, notes)
        if len(columns) == 1:
            _check_no_flags(table, [length, set_column])
            notes.append(
                f"{table.source} has no censoring column: every length is taken as complete."
            )
    if (strips := named_column(table, ("strip",))) is not None:
        columns["strips"] = table.numbers(strips)
        notes.append(f"Errors and intervals come from the strips in the column {strips!r}.")
    if (limits := named_column(table, _TRUNCATION)) is not None:
        check_one_unit(table, [length, limits])
        columns["truncation"] = table.numbers(limits)
        notes.append(f"The column {limits!r} is taken as each row's truncation limit.")
    return columns


def _censoring(table: Table, given: str | None, notes: list[str]) -> dict[str, Any]:
    """Return the arguments of `Sample` that say which lengths are censored."""
    chosen = (
        [named_column(table, (), given)]
        if given
        else [named_column(table, n) for n in (_ENDS, _CENSORED, _COMPLETE)]
    )
    found: dict[str, Any] = {}
    for column in filter(None, chosen):
        if plain(column) in _ENDS:
            found["censored_ends"] = table.numbers(column)
            continue
        inverted = plain(column) in _COMPLETE
        if re.search(r"0\s*[=:]\s*(y|true|cens)", column.lower()) and not inverted:
            raise InputError(
                f"In {table.source}, {column!r} has 0 for censored. Rename it to event."
            )
        words = {"censored": float(not inverted), "complete": float(inverted), **YES_NO}
        flags = table.numbers(column, words)
        if inverted:
            flags = np.where(np.isin(flags, (0, 1)), 1 - flags, flags)
            notes.append(f"The column {column!r} is read as 1 for complete and 0 for censored.")
        if (wrong := ~np.isin(flags, (0, 1))).any():
            meaning = "complete and 0 for censored" if inverted else "censored and 0 for complete"
            cell = table.cells[column].iloc[wrong.argmax()]
            raise table.error(int(wrong.argmax()), f"{column} is {cell!r}. Use 1 for {meaning}.")
        if (clash := found.setdefault("censored", flags) != flags).any():
            raise table.error(
                int(clash.argmax()), f"{column} contradicts the censored flag. Keep one."
            )
    return found


def _check_no_total(table: Table, length: Any) -> None:
    """Refuse a last row that sums the others. In a short, unbroken table that may be chance."""
    rows = table.cells.index
    suspect = len(rows) > 10 or (len(rows) > 2 and rows[-1] > rows[-2] + 1)
    if suspect and np.isclose(length[-1], length[:-1].sum(), rtol=1e-3, atol=0):
        raise table.error(-1, "the length is the sum of all the others. Delete that total.")


def _check_no_flags(table: Table, used: Sequence[str | None]) -> None:
    """Refuse to take every length as complete while a column may say otherwise."""
    flags = {"", "0", "1", "2", "x", *YES_NO}
    for column, cells in table.cells.items():
        if column in used or plain(column) in _NEVER_FLAGS:
            continue
        values = set(set_names(cells.drop_duplicates().head(9)).fillna("").str.lower())
        words = values & {"censored", "complete", "incomplete", "truncated"}
        if (
            re.search("cens|status|trunc", plain(column))
            or words
            or (values <= flags and values != {""})
        ):
            raise InputError(
                f"{table.source} has no column named censored, but {column!r} may hold such flags. "
                "If 1 there means censored, give it as censored_column (--censored-column); if 1 "
                "means complete, rename it to event; if it counts ends, rename it to "
                "censored_ends; if no length is censored, give 'none'."
            )
