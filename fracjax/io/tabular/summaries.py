"""Finding the rows of a table that are no observations: totals, means and the like.

A row is a summary if its label says so, or if its value is a statistic of other rows and that is
unlikely to be chance. The more a row stands out in other ways, the less unlikely it has to be.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fracjax.io.tabular.odd_rows import Floats, Indices, Mask, Places, rarity_of_labels, share
from fracjax.io.tabular.table import Table

_RISK = 1e-3  # About the share of tables without a summary that are refused all the same.
_APART_RARITY = 0.1  # Of a table with a few measurements set apart from the rest.
_SHORT_SUM = 6  # Rows, at which `_chance` is about right for a sum.
_FEWEST_ROWS = 3  # That a row can sum up.
_MOST_TRIED = 100  # Rows.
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
    places = Places.of(table, set_column)
    rarity = rarity_of_labels(table, measured, set_column, places)
    if len(values) <= _FEWEST_ROWS:
        return
    values = np.nan_to_num(values.reshape(len(values), -1), posinf=0.0, neginf=0.0)
    with np.errstate(all="ignore"):
        step = _step(values[:: len(values) // 1000 + 1, 0])
        found = next(
            _summaries(_Rows(values, places.sets, places.runs, step), places, rarity), None
        )
    if found is not None:
        row, words = found
        name = measured[0] if len(measured) == 1 else "point"
        raise table.error(
            row,
            f"the {name} is {words}, so it seems to be a summary. Delete it; or, if it is a "
            "measurement, move it among the others, and fill it in as they are.",
        )


def _summaries(rows: _Rows, places: Places, rarity: Floats) -> Iterator[tuple[int, str]]:
    """Yield each row that is a statistic of others, and not by chance, with what it is."""
    count, columns = rows.values.shape
    stands_out = (rarity < 1) | places.is_apart
    is_finer = ~_on_grid(rows.values[:, 0], rows.step)
    apart = share(places.is_apart) * np.where(places.is_apart, _APART_RARITY, 1.0)
    rarity = rarity * np.minimum(share(places.is_end), apart) * share(is_finer)

    could_be_sum = _near_a_sum(rows)
    # A point at the middle of the others is ordinary, and changes no plane.
    could_be_mean = ((places.is_end & _near_a_mean(rows)) | is_finer) & (columns == 1)
    suspects = np.flatnonzero(stands_out | could_be_sum | could_be_mean)[::-1]
    likeliest = suspects[np.lexsort([rarity[suspects], ~could_be_sum[suspects]])]
    for row in likeliest[: min(3 + _MOST_WORK // count, _MOST_TRIED)]:
        plain = [x for x, could in ((_SUM, could_be_sum), (_MEAN, could_be_mean)) if could[row]]
        for statistic, others in _matches(rows, row, _STATISTICS if stands_out[row] else plain):
            chance = _chance(rows, row, statistic.of(others, axis=0))
            if statistic is _SUM:  # The longer the sum, the fewer traces are so long.
                chance *= _SHORT_SUM / len(others)
            if count * rarity[row] * statistic.rarity * chance < _RISK:
                yield row, f"the {statistic.name} of {len(others):,} other rows"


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
