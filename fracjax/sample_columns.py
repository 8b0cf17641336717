"""The checks on each column of a sample."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from fracjax.errors import InputError

MAX_LENGTHS = 10_000_000
MAX_STRIPS = 100


class RowError(InputError):
    """One row of a column is wrong. Readers catch it, to name the row as their file counts it."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(row, problem)
        self.row, self.problem = row, problem

    def __str__(self) -> str:
        return f"In row {self.row} (counting from 0), {self.problem}"


def checked_lengths(values: ArrayLike) -> NDArray[np.float64]:
    length = column("length", values)
    if not 0 < length.size <= MAX_LENGTHS:
        raise InputError(f"A sample holds 1 to {MAX_LENGTHS:,} lengths, not {length.size:,}.")
    valid = np.isfinite(length) & (length > 0)
    _require(valid, "length", length, "Lengths must be positive and finite: correct or remove it.")
    return length


def checked_censoring(
    censored: ArrayLike | None, censored_ends: ArrayLike | None, size: int
) -> tuple[NDArray[np.bool_], NDArray[np.int64] | None]:
    flags = np.zeros(size) if censored is None else column("censored", censored, size)
    remedy = "Use 1 or True for a censored length, and 0 or False for a complete one."
    _require((flags == 0) | (flags == 1), "censored", flags, remedy)
    if censored_ends is None:
        return flags == 1, None
    ends = column("censored_ends", censored_ends, size)
    remedy = "Count the trace's ends on the boundary: 0, 1 or 2."
    _require(np.isin(ends, (0, 1, 2)), "censored_ends", ends, remedy)
    if censored is not None:
        remedy = "That contradicts the row's censored flag: correct one of the two."
        _require((ends > 0) == (flags == 1), "censored_ends", ends, remedy)
    return ends > 0, ends.astype(np.int64)


def checked_weights(values: ArrayLike | None, size: int) -> NDArray[np.float64]:
    if values is None:
        return np.ones(size)
    weights = column("weights", values, size)
    valid = np.isfinite(weights) & (weights >= 0)
    _require(valid, "the weight", weights, "Weights are counts of traces: zero or more.")
    if not weights.any():
        raise InputError("Every weight is zero. Give at least one length a positive weight.")
    return weights


def checked_strips(values: ArrayLike, size: int) -> NDArray[np.int64]:
    strips = column("strips", values, size)
    _require(np.isfinite(strips), "the strip", strips, "Give the number of the row's strip.")
    labels, numbers = np.unique(strips, return_inverse=True)
    if labels.size > MAX_STRIPS:
        raise InputError(
            f"A sample has up to {MAX_STRIPS} strips, not {labels.size:,}. Give so many groups to "
            "bootstrap instead."
        )
    return numbers


def checked_truncation(values: Any, size: int) -> Any:
    """Return no limit, one for all rows, or one for each."""
    if values is None:
        return None
    limits = column("truncation", np.full(size, values) if np.ndim(values) == 0 else values, size)
    valid, remedy = np.isfinite(limits) & (limits >= 0), "Give a length, or 0 for no limit."
    if np.ndim(values) == 0 and not valid[0]:
        raise InputError(f"The truncation is {values!r}. {remedy}")
    _require(valid, "the truncation", limits, remedy)
    return limits if np.ptp(limits) else float(limits[0]) or None


def checked_intervals(lower: ArrayLike, upper: ArrayLike) -> tuple[Any, Any]:
    """Return the ends, with NaN for an open one. Zero and infinity are open too."""
    low = column("lower", lower)
    high = column("upper", upper, low.size)
    low[low == 0], high[high == np.inf] = np.nan, np.nan
    remedy = "An end is a positive length, or missing if it is open."
    _require(~(low < 0) & ~np.isinf(low), "the lower end", low, remedy)
    _require(~(high <= 0), "the upper end", high, remedy)
    _require(
        ~(high < low), "the upper end", high, "It is below the lower one: swap or correct them."
    )
    _require(~(np.isnan(low) & np.isnan(high)), "the upper end", high, "So is the lower: give one.")
    return low, high


def column(name: str, values: Any, size: int | None = None) -> NDArray[np.float64]:
    """Return a float copy of one column, with NaN for masked values."""
    shape = np.shape(values)
    if len(shape) != 1 or size not in (None, shape[0]):
        wanted = "a list of numbers" if size is None else f"one value for each of {size} lengths"
        raise InputError(f"{name} must hold {wanted}, but has shape {shape}.")
    try:
        return np.array(np.ma.asarray(values, dtype=float).filled(np.nan))
    except (TypeError, ValueError):
        cells = pd.Series(list(values), dtype=object)
        row = int(pd.to_numeric(cells, errors="coerce").isna().argmax())
        raise RowError(row, f"{name} is {cells[row]!r}, not a number. Correct it.") from None


def _require(valid: NDArray[np.bool_], name: str, values: NDArray[np.float64], remedy: str) -> None:
    if valid.all():
        return
    bad = np.flatnonzero(~valid)
    others = f" ({bad.size:,} rows are wrong in all)" if bad.size > 1 else ""
    value = "missing" if np.isnan(values[bad[0]]) else f"{values[bad[0]]:g}"
    raise RowError(int(bad[0]), f"{name} is {value}{others}. {remedy}")
