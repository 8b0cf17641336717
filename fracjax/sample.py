"""The sample of lengths: the only link between geometry and statistics."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from fracjax import jackknife
from fracjax.display import Block, Printable, counted, number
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


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Sample(Printable):
    """Measured lengths, and which of them the edge of the outcrop cuts short.

    Parameters
    ----------
    length
        Visible lengths, all positive, in any one unit.
    censored
        True or 1 where the real length exceeds the visible one. With neither this nor
        `censored_ends`, every length is complete.
    censored_ends
        How many ends of each trace lie on the boundary: 0, 1 or 2. Give it when you know
        it: it allows the unbiased ``tips`` method.
    weights
        How many traces each row stands for.
    strips
        For spacings, the number of each row's strip. Rows of one strip need not be independent:
        errors and intervals then come from leaving out each strip in turn.
    unit
        The unit's name, for summaries and axes.
    notes
        Remarks on how the sample was read, printed with it.

    Examples
    --------
    >>> sample = Sample([2.0, 5.0], censored=[False, True])
    >>> sample.censored_fraction
    0.5
    >>> sample[sample.length > 3].length.tolist()
    [5.0]
    """

    length: NDArray[np.float64]
    censored: NDArray[np.bool_]
    censored_ends: NDArray[np.int64] | None
    weights: NDArray[np.float64]
    strips: NDArray[np.int64] | None
    unit: str | None
    notes: tuple[str, ...]

    def __init__(
        self,
        length: ArrayLike,
        censored: ArrayLike | None = None,
        *,
        censored_ends: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        strips: ArrayLike | None = None,
        unit: str | None = None,
        notes: tuple[str, ...] = (),
    ) -> None:
        length = _lengths(length)
        flags, ends = _censoring(censored, censored_ends, length.size)
        columns = {
            "length": length,
            "censored": flags,
            "censored_ends": ends,
            "weights": _weights(weights, length.size),
            "strips": None if strips is None else _strips(strips, length.size),
        }
        for values in columns.values():
            if values is not None:
                values.flags.writeable = False
        vars(self).update(columns, unit=unit, notes=notes)

    def __len__(self) -> int:
        return self.length.size

    def __getitem__(self, rows: Any) -> "Sample":
        """Return the sample of the chosen rows: a mask, a slice or row numbers."""
        return Sample(
            self.length[rows],
            self.censored[rows],
            censored_ends=None if self.censored_ends is None else self.censored_ends[rows],
            weights=self.weights[rows],
            strips=None if self.strips is None else self.strips[rows],
            unit=self.unit,
            notes=self.notes,
        )

    @property
    def count(self) -> float:
        """The number of traces: the sum of the weights."""
        return float(self.weights.sum())

    @property
    def censored_fraction(self) -> float:
        """The share of traces that are censored."""
        return float(self.weights[self.censored].sum() / self.count)

    @property
    def model_free_mean(self) -> float:
        """Twice the total length over the visible tips; NaN without `censored_ends`."""
        if self.censored_ends is None:
            return np.nan
        tips = self.weights @ (2 - self.censored_ends)
        return float(2 * (self.weights @ self.length) / tips) if tips else np.inf

    @property
    def strip_count(self) -> int | None:
        """The number of strips, if the sample has them."""
        return None if self.strips is None else int(self.strips.max()) + 1

    def model_free_interval(self, level: float = 0.95) -> tuple[float, float]:
        """Return confidence limits of `model_free_mean`."""
        spread = jackknife.critical(level, self.strip_count) * self.model_free_error
        with np.errstate(over="ignore"):
            low, high = self.model_free_mean * np.exp([-spread, spread])
        return float(low), float(high)

    @property
    def model_free_error(self) -> float:
        """The standard error of the logarithm of `model_free_mean`."""
        if self.censored_ends is None or np.isinf(self.model_free_mean):
            return np.nan
        tips = 2 - self.censored_ends
        if self.strips is None:
            influence = self.length / (self.weights @ self.length) - tips / (self.weights @ tips)
            return float(np.sqrt(self.weights @ influence**2))
        length, seen = (np.bincount(self.strips, self.weights * x) for x in (self.length, tips))
        with np.errstate(divide="ignore", invalid="ignore"):
            return float(jackknife.stderr(np.log((length.sum() - length) / (seen.sum() - seen))))

    def without_each_strip(self) -> list["Sample"]:
        """Return the samples that each lack one strip. There are none without two strips."""
        count = self.strip_count or 0
        return [self[self.strips != strip] for strip in range(count if count > 1 else 0)]

    def summary(self) -> pd.Series:
        """Return the count, the share censored, the range and the longest trace of each kind."""
        length = pd.Series(self.length).where(self.weights > 0)
        return pd.Series(
            {
                "count": self.count,
                "censored": self.weights[self.censored].sum(),
                "censored_fraction": self.censored_fraction,
                "shortest": length.min(),
                "longest": length.max(),
                "longest_complete": length[~self.censored].max(),
                "longest_censored": length[self.censored].max(),
                "model_free_mean": self.model_free_mean,
            }
        )

    def to_frame(self) -> pd.DataFrame:
        """Return the rows as a table that `fracjax.read_lengths` understands."""
        table = pd.DataFrame({"length": self.length, "censored": self.censored.astype(int)})
        if self.censored_ends is not None:
            table["censored_ends"] = self.censored_ends
        table["weight"] = self.weights
        return table if self.strips is None else table.assign(strip=self.strips)

    def blocks(self) -> Iterator[Block]:
        facts = self.summary()
        longest = [
            f"{kind} {number(facts[f'longest_{kind}'], self.unit)}"
            for kind in ("complete", "censored")
            if np.isfinite(facts[f"longest_{kind}"])
        ]
        yield (
            f"{counted(self.count, 'length')} from {number(facts.shortest)} to "
            f"{number(facts.longest, self.unit)}, of which {facts.censored:,.10g} censored "
            f"({100 * self.censored_fraction:.1f} %). Longest {', longest '.join(longest)}."
        )
        yield from self.notes


def _lengths(values: ArrayLike) -> NDArray[np.float64]:
    length = column("length", values)
    if not 0 < length.size <= MAX_LENGTHS:
        raise InputError(f"A sample holds 1 to {MAX_LENGTHS:,} lengths, not {length.size:,}.")
    valid = np.isfinite(length) & (length > 0)
    _require(valid, "length", length, "Lengths must be positive and finite: correct or remove it.")
    return length


def _censoring(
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


def _weights(values: ArrayLike | None, size: int) -> NDArray[np.float64]:
    if values is None:
        return np.ones(size)
    weights = column("weights", values, size)
    valid = np.isfinite(weights) & (weights >= 0)
    _require(valid, "the weight", weights, "Weights are counts of traces: zero or more.")
    if not weights.any():
        raise InputError("Every weight is zero. Give at least one length a positive weight.")
    return weights


def _strips(values: ArrayLike, size: int) -> NDArray[np.int64]:
    strips = column("strips", values, size)
    _require(np.isfinite(strips), "the strip", strips, "Give the number of the row's strip.")
    labels, numbers = np.unique(strips, return_inverse=True)
    if labels.size > MAX_STRIPS:
        raise InputError(
            f"A sample has up to {MAX_STRIPS} strips, not {labels.size:,}. Give so many groups to "
            "bootstrap instead."
        )
    return numbers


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
