"""A few weighted nodes that stand in for all of a replicate's rows.

A row's term in the likelihood is a smooth function of its length, so a Chebyshev series through
some tens of nodes gives it to rounding error. The weighted sum over rows is then a weighted sum
over the nodes, whose weights follow from the replicate's counts by one matrix product.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from fracjax.distributions import host
from fracjax.distributions.family import Floats
from fracjax.engine.optimum import Optimum
from fracjax.engine.terms import CENSORED, SPANNING, Selection, evaluate

MOST_NODES = 128
BLOCK = 8
CHECKED_TERMS = 2  # The last terms of a series, whose size shows its error.

_NEGLIGIBLE = 2e-7
_REACH = 3.0  # Standard errors.


class Nodes(NamedTuple):
    """Chebyshev nodes over a range of lengths, or of their logarithms."""

    low: float
    high: float
    logarithmic: bool
    size: int

    @property
    def length(self) -> Any:
        """The lengths at the nodes."""
        position = self.low + (self.high - self.low) * (1 + _points(self.size)) / 2
        return np.exp(position) if self.logarithmic else position

    def terms(self, length: Floats) -> Any:
        """Return each term of the series at some lengths, a row for each length."""
        position = np.log(length) if self.logarithmic else length
        share = (position - self.low) / (self.high - self.low or 1.0)
        return chebyshev.chebvander(np.clip(2 * share - 1, -1, 1), self.size)[:, :-1]

    def to_series(self, *, rough: bool = False) -> Floats:
        """Return the matrix from values at the nodes to the coefficients of the series.

        A `rough` series lacks the last terms, so its difference from the full one shows the error.
        """
        kept = np.arange(self.size) < self.size - rough * CHECKED_TERMS
        return _transform(self.size) * kept[:, None]


def nodes_for(optimum: Optimum, length: Floats, kind: int) -> Nodes:
    """Return the fewest nodes that follow one kind of term over some lengths near an optimum."""
    if not length.size:
        return Nodes(1.0, 1.0, False, 0)
    ends = np.array([length.min(), length.max()])
    logarithmic = not optimum.model.family.whole_line and ends[0] > 0
    low, high = np.log(ends) if logarithmic else ends
    most = Nodes(low, high, logarithmic, MOST_NODES)
    with np.errstate(all="ignore"):
        series = _terms_and_scores(optimum, most.length, kind) @ most.to_series().T
    needed = 1 + np.flatnonzero(~(np.abs(series).max(axis=0) < _NEGLIGIBLE)).max(initial=0)
    blocks = -(-int(needed + CHECKED_TERMS) // BLOCK)
    return most._replace(size=min(blocks * BLOCK, MOST_NODES))


def _terms_and_scores(optimum: Optimum, length: Floats, kind: int) -> Floats:
    """Return rows' terms in the likelihood, then their scores as far off as replicates stray."""
    model, at = optimum.model, optimum.at
    reach = _REACH * np.sqrt(np.diag(np.linalg.inv(at.information)))
    reach = np.where(model.logarithmic, np.minimum(reach, 1.0), reach)
    free, held = model.unconstrain(optimum.theta)
    points: list[Any] = [model.constrain(free + k * reach, held, np) for k in (0, 1, -1)]
    value, *around = (
        evaluate(model.family, theta, kind, Selection(), length)[0]
        if kind == SPANNING
        else host.log_curves(model.family, theta, length)[2 * (kind == CENSORED)]
        for theta in points
    )
    return np.vstack([value, (around - value) * np.sqrt(at.weight) / _REACH])


@cache
def _points(count: int) -> Floats:
    return chebyshev.chebpts1(count) if count else np.empty(0)


@cache
def _transform(count: int) -> Floats:
    scale = np.where(np.arange(count) == 0, 1.0, 2.0) / max(count, 1)
    return chebyshev.chebvander(_points(count), count)[:, :-1].T * scale[:, None]
