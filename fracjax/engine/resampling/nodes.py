"""A few weighted nodes that stand in for all of a replicate's rows.

A row's term in the likelihood is a smooth function of its length, so a Chebyshev series through
some tens of nodes gives it to rounding error. The weighted sum over rows is then a weighted sum
over the nodes, whose weights follow from the replicate's counts by one matrix product.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from fracjax.distributions.family import Floats

MOST_NODES = 128
BLOCK = 8
_NEGLIGIBLE = 2e-7
_CHECKED_TERMS = 2


class Nodes(NamedTuple):
    """Chebyshev nodes over a range of lengths, or of their logarithms."""

    low: float
    high: float
    logarithmic: bool
    count: int = MOST_NODES

    @classmethod
    def spanning(cls, length: Floats, *, logarithmic: bool) -> "Nodes":
        """Return the most nodes over the range of some lengths."""
        if not length.size:
            return cls(1.0, 1.0, logarithmic, 0)
        ends = np.array([length.min(), length.max()])
        return cls(*(np.log(ends) if logarithmic else ends), logarithmic)  # type: ignore[call-arg]

    @property
    def length(self) -> Floats:
        """The lengths at the nodes."""
        position = self.low + (self.high - self.low) * (1 + _points(self.count)) / 2
        return np.exp(position) if self.logarithmic else position

    def enough_for(self, functions: Callable[[Floats], Floats]) -> "Nodes":
        """Return the fewest nodes that follow functions of length, given as rows of order one."""
        if not self.count:
            return self
        with np.errstate(invalid="ignore"):
            coefficients = np.abs(functions(self.length) @ self.to_series().T).max(axis=0)
        terms = 1 + np.flatnonzero(~(coefficients < _NEGLIGIBLE)).max(initial=0)
        return self._replace(
            count=min(-(-int(terms + _CHECKED_TERMS) // BLOCK) * BLOCK, self.count)
        )

    def terms(self, length: Floats) -> Floats:
        """Return each term of the series at some lengths, a row for each length."""
        position = np.log(length) if self.logarithmic else length
        share = (position - self.low) / (self.high - self.low or 1.0)
        return chebyshev.chebvander(np.clip(2 * share - 1, -1, 1), self.count)[:, :-1]

    def to_series(self, *, rough: bool = False) -> Floats:
        """Return the matrix from values at the nodes to the coefficients of the series.

        A `rough` series lacks the last terms, so its difference from the full one shows the error.
        """
        kept = np.arange(self.count) < self.count - rough * _CHECKED_TERMS
        return _transform(self.count) * kept[:, None]


@cache
def _points(count: int) -> Floats:
    return chebyshev.chebpts1(count) if count else np.empty(0)


@cache
def _transform(count: int) -> Floats:
    scale = np.where(np.arange(count) == 0, 1.0, 2.0) / max(count, 1)
    return chebyshev.chebvander(_points(count), count)[:, :-1].T * scale[:, None]
