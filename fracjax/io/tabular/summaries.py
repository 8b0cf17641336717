"""Finding the rows of a table that are no observations: totals, means and the like.

A row is a summary if its label says so, or if its value is a statistic of other rows and that is
unlikely to be chance. The more a row stands out in other ways, the less unlikely it has to be.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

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

_RISK = 1e-3  # About the share of tables without a summary that are refused all the same.
_LABEL_RARITY = 1e-3  # Of a table with a stray word or blank among its rows' names or its sets.
_FEWEST_ROWS = 3  # That a row can sum up.
_LARGE_SET = 8  # Rows. Beside smaller sets, one of a single row is ordinary.
_MOST_APART = 8  # Rows after an empty one. More are another part of the table.
_MOST_TRIED = 100  # Rows, or sets.
_MOST_WORK = 1_000_000  # Rows tried, times the rows of the table.


class _Statistic(NamedTuple):
    """Its name, its value along an axis, and how much less often tables have it than a sum."""

    name: str
    of: Callable[..., Any]
    rarity: float


_SUM = _Statistic("sum", np.sum, 1)
_MEAN = _Statistic("mean", np.mean, 3)
_STATISTICS = (
    _SUM,
    _MEAN,
    _Statistic("median", np.median, 10),
    _Statistic("greatest", np.max, 10),
    _Statistic("least", np.min, 10),
    _Statistic("standard deviation", partial(np.std, ddof=1), 10),
    _Statistic("standard deviation", np.std, 10),
    _Statistic("number", lambda x, axis: np.full(x.shape[1], len(x)), 10),
)


class _Rows(NamedTuple):
    """The measurements, with each row's set and its run: neighbours of one set, with no gap."""

    values: Floats
    sets: Indices
    runs: Indices
    step: float  # To which the values are rounded.


def check_no_summaries(
    table: Table, measured: Sequence[str], values: Floats, set_column: str | None = None
) -> None:
    """Raise at a row that sums up others. `values` are those of the `measured` columns."""
    count = len(table.cells)
    sets, is_stray = _sets(table, set_column)
    after_gap = np.diff(table.cells.index, prepend=table.cells.index[0]) > 1
    changes = np.diff(sets, prepend=sets[0]) != 0
    # Where sets are mixed, rows of one follow each other only by chance.
    runs = np.cumsum(after_gap | (changes & (changes.sum() <= 3 * sets.max() + 2)))
    is_end = (np.diff(runs, prepend=-1) != 0) | (np.diff(runs, append=-1) != 0)
    groups = int(sets.max() + after_gap.sum()) + 2
    blocks = np.cumsum(after_gap)
    is_apart = (blocks > 0) & (np.bincount(blocks)[blocks] <= min(_MOST_APART, count / 2))
    if (is_stray & is_apart).any():
        row = int((is_stray & is_apart).argmax())
        raise _labelled(table, row, table.cells[set_column].iloc[row])
    rarity = _rarity_of_cells(table, measured, set_column, is_end, is_apart, groups)
    if count <= _FEWEST_ROWS:
        return

    values = np.nan_to_num(values.reshape(count, -1), posinf=0.0, neginf=0.0)
    with np.errstate(all="ignore"):
        rows = _Rows(values, sets, runs, _step(values[:: count // 1000 + 1, 0]))
        rarity *= _share(is_stray) * np.where(is_stray, _LABEL_RARITY, 1.0)
        stands_out = (rarity < 1) | is_apart
        rarity *= np.minimum(_share(is_end), _share(is_apart) * np.where(is_apart, 0.1, 1.0))
        is_finer = ~_on_grid(values[:, 0], rows.step)
        rarity *= _share(is_finer)

        is_large = _near_a_sum(rows)
        # A point at the middle of the others is ordinary, and changes no plane.
        could_be_mean = ((is_end & _near_a_mean(rows)) | is_finer) & (len(measured) == 1)
        suspects = np.flatnonzero(stands_out | is_large | could_be_mean)[::-1]
        order = np.lexsort([rarity[suspects], ~is_large[suspects]])
        for row in suspects[order][: min(3 + _MOST_WORK // count, _MOST_TRIED)]:
            plain = [x for x, could in ((_SUM, is_large), (_MEAN, could_be_mean)) if could[row]]
            for statistic, others in _matches(rows, row, _STATISTICS if stands_out[row] else plain):
                chance = _chance(rows, row, statistic.of(others, axis=0))
                if statistic is _SUM:  # The longer the sum, the fewer traces are so long.
                    chance *= 6 / len(others)
                if count * rarity[row] * statistic.rarity * chance < _RISK:
                    name = measured[0] if len(measured) == 1 else "point"
                    raise table.error(
                        row,
                        f"the {name} is the {statistic.name} of {len(others):,} other rows, so it "
                        "seems to be a summary. Delete it; or, if it is a measurement, move it "
                        "among the others, and fill it in as they are.",
                    )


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


def _share(marked: Mask) -> Floats:
    """Return the share of the rows that are marked, at those rows, and 1 at the others."""
    return np.where(marked, marked.mean(), 1.0)


def _rarity_of_cells(
    table: Table,
    measured: Sequence[str],
    set_column: str | None,
    is_end: Mask,
    is_apart: Mask,
    groups: int,
) -> Floats:
    """Return how rare each row's other cells are in their columns. Raise at a summary's label."""
    count = len(table.cells)
    rarity = np.ones(count)
    names = [] if set_column is None else table.cells[set_column].unique()[:_MOST_TRIED]
    set_words = {word for word in _words(" ".join(names)) if not _SUMMARY_WORD.fullmatch(word)}
    for place, (name, column) in enumerate(table.cells.items()):
        if name in measured:
            continue
        cells = column.to_numpy()
        codes, stems = _stems(cells)
        uses = np.bincount(codes, minlength=len(stems))
        is_rare = (uses > 0) & (uses <= groups) & (2 * uses <= count)
        if not is_rare.any():
            continue
        unusual = is_rare[codes]
        numbered = place == 0 and _numbers_the_rows(cells[~unusual])
        for code in np.flatnonzero(is_rare)[-(_MOST_TRIED**2) :]:
            if not _is_label(stem := stems[code], set_words, first=place == 0):
                continue
            rows = np.flatnonzero(codes == code).tolist()
            if FAILED.fullmatch(cells[rows[0]]) or _heads_a_side_table(table, place, rows[0]):
                continue
            is_sure = numbered or name == set_column or not re.search(_OTHER, stem.casefold())
            if is_sure or is_end[rows].all():
                raise _labelled(table, rows[0], cells[rows[0]])
        if name == set_column or unusual.mean() > 0.5:
            continue
        rarity *= _share(unusual)
        if numbered:
            rarity[unusual] *= _LABEL_RARITY
            for row in np.flatnonzero(unusual & is_end).tolist():
                among_numbers = not stems[int(uses.argmax())]
                if is_apart[row] or _is_word(cells[row], among_numbers=among_numbers):
                    raise _labelled(table, row, cells[row])
    return rarity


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


def _step(values: Floats) -> float:
    """Return the last decimal place that most of the values use, or 0 if they are not rounded."""
    steps = (10.0**-places for places in range(10))
    return next((step for step in steps if _on_grid(values, step).mean() > 0.7), 0.0)


def _on_grid(values: Floats, step: float) -> Mask:
    if not step:
        return np.ones(values.shape, bool)
    return np.abs(values / step - np.round(values / step)) < 1e-4


def _near_a_sum(rows: _Rows) -> Mask:
    """Mark the rows that are about as large as the rest of their run, their set or the table."""
    x = rows.values[:, 0]
    in_run = np.bincount(rows.runs, x)
    before = np.cumsum(x) - x - (np.cumsum(in_run) - in_run)[rows.runs]
    after = in_run[rows.runs] - before - x
    in_set = np.bincount(rows.sets, x)[rows.sets]
    sums = (before, after, in_set - x, x.sum() - x)
    is_near = np.any([np.abs(total - x) < 0.02 * np.abs(x) for total in sums], axis=0)
    # Along a tape, 3 is the sum of 0, 1 and 2. A real sum stands above the rows on both sides.
    size = np.pad(np.abs(x), 1)
    is_peak = size[1:-1] >= np.maximum(size[:-2], size[2:])
    return is_near & is_peak & (np.abs(x) > 1.5 * np.median(np.abs(x[:: x.size // 1000 + 1])))


def _near_a_mean(rows: _Rows) -> Mask:
    """Mark the rows that are, but for rounding, the mean of their run, their set or the table."""
    x = rows.values[:, 0]
    means = [(np.bincount(by, x) / np.bincount(by))[by] for by in (rows.runs, rows.sets)]
    means[0][np.bincount(rows.runs)[rows.runs] <= _FEWEST_ROWS] = np.nan
    reach = 2 * rows.step or 1e-3 * np.abs(x)
    return np.any([np.abs(mean - x) <= reach for mean in (*means, x.mean())], axis=0)


def _neighbourhoods(rows: _Rows, row: int) -> Iterator[Floats]:
    """Yield the groups of values that a row could sum up."""
    values, sets, runs = rows.values, rows.sets, rows.runs
    above, below = max(row - 1, 0), min(row + 1, len(values) - 1)
    others = np.delete(values, row, axis=0)
    yield from (others, values[:row], values[row + 1 :])
    if runs[-1]:
        yield values[np.searchsorted(runs, runs[above]) : row]
        yield values[row + 1 : np.searchsorted(runs, runs[below], "right")]
    if sets.any():
        for name in {sets[above], sets[row], sets[below]}:
            yield others[np.delete(sets, row) == name]


def _matches(
    rows: _Rows, row: int, statistics: Sequence[_Statistic]
) -> Iterator[tuple[_Statistic, Floats]]:
    """Yield each statistic, with its group, that a row's value is a rounding of."""
    value = rows.values[row]
    own_step = _step(value)
    for others in _neighbourhoods(rows, row):
        for statistic in statistics if len(others) >= _FEWEST_ROWS else ():
            # The rows may show fewer decimals than the statistic was computed from.
            power = {_SUM: 0.5, _MEAN: -0.5}.get(statistic)
            rounding = own_step / 2 + (rows.step * len(others) ** power if power else 0.0)
            miss = np.abs(statistic.of(others, axis=0) - value)
            if (miss > np.minimum(rounding, 0.05 * np.abs(value)) + 1e-9 * np.abs(value)).any():
                continue
            if statistic is not _SUM or np.abs(value).max() > np.abs(others).max():
                yield statistic, others


def _chance(rows: _Rows, row: int, statistic: Floats) -> float:
    """Return the chance that an observation comes as near to a statistic as this row does."""
    value, count = rows.values[row], len(rows.values)
    reach = np.maximum(np.abs(statistic - value), min(rows.step, _step(value)) / 2)
    gaps = np.abs(np.delete(rows.values, row, axis=0) - value)
    nearest = min(int(count**0.5) + 1, count - 1)
    density = nearest / count / (2 * np.partition(gaps, nearest - 1, axis=0)[nearest - 1])
    # Lengths heap up, at round numbers or at the width of the window.
    heaped = np.maximum((gaps <= reach).sum(axis=0) - 1, 0) / count
    return float(np.fmax(2 * reach * density, heaped).clip(max=1).prod())
