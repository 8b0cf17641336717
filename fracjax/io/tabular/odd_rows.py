"""The rows of a table that stand out by their place or their labels, whatever their values."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fracjax.errors import InputError
from fracjax.io.tabular.layout import COMMENT_MARK, Cells
from fracjax.io.tabular.table import FAILED, MISSING, Table, could_number_rows

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

_TOTAL = (
    r"(sub|sous|grand)?tota(l[se]?|li|ux)|(gesamt|teil|zwischen)?(summe|ergebnis)|gesamt|sum|summa"
    r"|somm[ae]|s[ou]ma|итого|всего|[合小总][计計]"
)
# These can also be someone's initials, or a class of roughness.
_OTHER = (
    r"(geo)?mean|average|avg|mittel(wert)?|durchschnitt|moyenne|m[eé]dia(n[ae]?)?|promedio"
    r"|min(imum)?|max(imum)?|count|anzahl|stdev|std|sd|deviation|variance|range|mode|skew(ness)?"
    r"|kurtosis|(percent|quart|quant)ile|cv|stderr|error|area|среднее|平均值?"
)
_SUMMARY_WORD = re.compile(f"{_TOTAL}|{_OTHER}")
_FILLER = re.compile(
    r"\w|grand|sub|geometric|sous|sets?|of|all|for|dev|standard|lengths?|traces?|[cmk]m|ft"
)

_LABEL_RARITY = 1e-3  # Of a table with a stray word or blank among its rows' names or its sets.
_LARGE_SET = 8  # Rows. Beside smaller sets, one of a single row is ordinary.
_MOST_APART = 8  # Rows after an empty one. More are another part of the table.
_MOST_TRIED = 100  # Cells.


class Places(NamedTuple):
    """Where each row stands.

    Attributes
    ----------
    sets, runs
        The number of its set, and of its run: neighbours of one set, with no empty row between.
    is_stray, is_end, is_apart
        Whether it is alone in its set, first or last in its run, or among a few after a gap.
    most_summaries
        How often one kind of summary could recur.
    """

    sets: Indices
    runs: Indices
    is_stray: Mask
    is_end: Mask
    is_apart: Mask
    most_summaries: int

    @classmethod
    def of(cls, table: Table, set_column: str | None) -> "Places":
        """Return the places of a table's rows."""
        sets, is_stray = _sets(table, set_column)
        after_gap = np.diff(table.cells.index, prepend=table.cells.index[0]) > 1
        changes = np.diff(sets, prepend=sets[0]) != 0
        # Where sets are mixed, rows of one follow each other only by chance.
        are_grouped = changes.sum() <= 3 * sets.max() + 2
        runs = np.cumsum(after_gap | (changes & are_grouped))
        is_end = (np.diff(runs, prepend=-1) != 0) | (np.diff(runs, append=-1) != 0)
        blocks = np.cumsum(after_gap)
        is_small = np.bincount(blocks)[blocks] <= min(_MOST_APART, len(sets) / 2)
        most_summaries = int(sets.max() + after_gap.sum()) + 2
        return cls(sets, runs, is_stray, is_end, (blocks > 0) & is_small, most_summaries)


def rarity_of_labels(
    table: Table, measured: Sequence[str], set_column: str | None, places: Places
) -> Floats:
    """Return how rare each row's other cells are in their columns. Raise at a summary's label."""
    if (alone := places.is_stray & places.is_apart).any():
        raise _labelled(table, int(alone.argmax()), table.cells[set_column].iloc[alone.argmax()])
    names = [] if set_column is None else table.cells[set_column].unique()[:_MOST_TRIED]
    set_words = {word for word in _words(" ".join(names)) if not _SUMMARY_WORD.fullmatch(word)}
    rarity = share(places.is_stray) * np.where(places.is_stray, _LABEL_RARITY, 1.0)
    for position, name in enumerate(table.cells):
        if name not in measured:
            rarity *= _rarity_in(table, position, places, set_words, is_set=name == set_column)
    return rarity


def share(marked: Mask) -> Floats:
    """Return the share of the rows that are marked, at those rows, and 1 at the others."""
    return np.where(marked, marked.mean(), 1.0)


def _rarity_in(
    table: Table, position: int, places: Places, set_words: set[str], *, is_set: bool
) -> Floats | float:
    """Do the same for one column."""
    cells = table.cells.iloc[:, position].to_numpy()
    codes, stems = _stems(cells)
    uses = np.bincount(codes, minlength=len(stems))
    is_rare = (uses > 0) & (uses <= places.most_summaries) & (2 * uses <= len(cells))
    if not is_rare.any():
        return 1.0
    unusual = is_rare[codes]
    numbered = position == 0 and _numbers_the_rows(cells[~unusual])
    for code in np.flatnonzero(is_rare)[-(_MOST_TRIED**2) :]:
        if not _is_label(stems[code], set_words, first=position == 0):
            continue
        rows = np.flatnonzero(codes == code).tolist()
        if FAILED.fullmatch(cells[rows[0]]) or _heads_a_side_table(table, position, rows[0]):
            continue
        is_sure = numbered or is_set or not re.search(_OTHER, stems[code].casefold())
        if is_sure or places.is_end[rows].all():
            raise _labelled(table, rows[0], cells[rows[0]])
    if is_set or unusual.mean() > 0.5:
        return 1.0
    if not numbered:
        return share(unusual)
    among_numbers = not stems[int(uses.argmax())]
    for row in np.flatnonzero(unusual & places.is_end).tolist():
        if places.is_apart[row] or _is_word(cells[row], among_numbers=among_numbers):
            raise _labelled(table, row, cells[row])
    return share(unusual) * np.where(unusual, _LABEL_RARITY, 1.0)


def _sets(table: Table, column: str | None) -> tuple[Indices, Mask]:
    """Return each row's set, and mark those that are alone in theirs: they take a neighbour's."""
    if column is None:
        return np.zeros(len(table.cells), np.intp), np.zeros(len(table.cells), bool)
    codes = pd.factorize(table.cells[column].to_numpy())[0]
    sizes = np.bincount(codes)
    alone = sizes[codes] == 1
    if not 0 < alone.mean() <= 0.3 or len(codes) < _LARGE_SET * (sizes > 1).sum():
        return codes, np.zeros_like(alone)
    return pd.factorize(pd.Series(codes).mask(alone).ffill().bfill())[0], alone


def _stems(cells: Cells) -> tuple[Indices, list[str]]:
    """Group cells by what is left without their numbers: F1 and F2 are alike. Blanks come last."""
    if len(cells) > _MOST_TRIED and 2 * len(set(cells[:_MOST_TRIED])) < _MOST_TRIED:
        codes, distinct = pd.factorize(cells)  # Few kinds of cell, so each is looked at once.
        kinds, stems = _stems(distinct)
        return kinds[codes], stems
    rest = "\r".join(cells).encode(errors="replace").translate(None, b"0123456789.,+-")
    if len(rest) < len(cells):
        codes, parts = np.zeros(len(cells), np.intp), [b""]
    else:
        codes, parts = pd.factorize(np.array(rest.split(b"\r"), object))
    return np.where(cells.astype(bool), codes, len(parts)), [*(x.decode() for x in parts), ""]


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", text.casefold())


def _is_label(stem: str, set_words: set[str], *, first: bool) -> bool:
    """Return whether a cell names a statistic, as "Total J1" does, or comments its row out."""
    if stem.strip(" :") in ("Σ", "∑") or (first and re.match(COMMENT_MARK, stem)):
        return True
    words = [x for x in _words(stem) if x not in set_words and not _FILLER.fullmatch(x)]
    return bool(words) and all(map(_SUMMARY_WORD.fullmatch, words))


def _is_word(cell: str, *, among_numbers: bool) -> bool:
    """Return whether a cell starts with a word. Among names such as F12, one letter is none."""
    start = r"\s*[^\W\d]" if among_numbers else r"\s*([^\W\d]\D{2}|[^\0-\x7f])"
    return bool(re.match(start, cell)) and cell.strip().casefold() not in MISSING


def _numbers_the_rows(cells: Cells) -> bool:
    return could_number_rows(re.sub(r"^\D*", "", cell) for cell in cells[:_MOST_TRIED])


def _heads_a_side_table(table: Table, place: int, row: int) -> bool:
    """Return whether a label belongs to a value beside it, in a column that is mostly empty."""
    beside = table.cells.iloc[:, place + 1 : place + 2].to_numpy().astype(bool)
    return bool(beside.size and beside[row, 0] and beside.mean() <= 0.5)


def _labelled(table: Table, row: int, label: str) -> InputError:
    sign = f"the label {label!r}" if label else "the lack of a name"
    return table.error(
        row,
        f"{sign} marks a summary or a comment, and no measurement. Delete the row; or, if it is a "
        "measurement, label it as the others are.",
    )
