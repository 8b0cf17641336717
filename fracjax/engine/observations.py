"""A sample as the likelihood sees it: weighted lengths, in groups by their kind of term."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from fracjax.distributions.family import Family, Floats
from fracjax.engine.terms import BETWEEN, CENSORED, COMPLETE, SPANNING, Selection, evaluate

_SORTED_AT_MOST = 16384


@cache
def _cosine_spacing(size: int) -> Floats:
    return np.sin(np.arange(size) * (np.pi / 2 / size)) ** 2


class Group(NamedTuple):
    """Lengths that enter the likelihood in the same way, and their positive weights.

    The `bounds` are the lower ends, if the rows are intervals, and then any truncation by row.
    """

    length: Floats
    weight: Floats
    bounds: tuple[Floats, ...] = ()

    @property
    def columns(self) -> tuple[Floats, ...]:
        """The lengths, the weights and the bounds."""
        return self.length, self.weight, *self.bounds

    def sketch(self, size: int) -> "Group":
        """Return at most `size` rows with nearly the same likelihood.

        Neighbouring lengths merge into their mean, and fewer of them do so in the tails.
        """
        if self.length.size <= size:
            return self
        stride = -(-self.length.size // _SORTED_AT_MOST)
        order = self.length[::stride].argsort()
        length, weight = self.length[::stride][order], self.weight[::stride][order]
        firsts = np.arange(size) + (_cosine_spacing(size) * (order.size - size)).astype(int)
        totals = np.add.reduceat(weight, firsts)
        # Rounding must not put a mean below its shortest length, where a density may start.
        means = np.maximum(np.add.reduceat(weight * length, firsts) / totals, length[firsts])
        bounds = tuple(
            np.add.reduceat(weight * bound[::stride][order], firsts) / totals
            for bound in self.bounds
        )
        return Group(
            means, totals if stride == 1 else totals * (self.weight.sum() / totals.sum()), bounds
        )


class Observations(NamedTuple):
    """A row's weight is its count of traces, or for a censored row `censored_share` of that.

    There are always complete and censored `groups`, though they may be empty.
    """

    groups: Mapping[int, Group]
    censored_share: float
    selection: Selection = Selection()

    @property
    def complete(self) -> Group:
        """The lengths that are known exactly."""
        return self.groups[COMPLETE]

    @property
    def censored(self) -> Group:
        """The lengths that are known to be exceeded."""
        return self.groups[CENSORED]

    @property
    def size(self) -> int:
        """The number of rows in the largest group."""
        return max(group.length.size for group in self.groups.values())

    def log_likelihood(self, family: Family, theta: Sequence[float]) -> Floats:
        """Return the log-likelihood, and then its derivative in each parameter."""
        sums = [
            evaluate(family, theta, kind, self.selection, length, bounds) @ weight
            for kind, (length, weight, bounds) in self.groups.items()
            if length.size
        ]
        return np.sum(sums, axis=0)

    def joined(self) -> Group:
        """Return all the rows, the complete ones first. An interval stands at its middle."""
        return _joined(self._plain(kind) for kind in self.groups)

    def roughly(self) -> tuple[Group, Group]:
        """Return the rows that end, exactly or within an interval, and those that run on."""
        if len(self.groups) == 2:
            return self.complete, self.censored
        ended, cut = (
            _joined(self._plain(kind) for kind in kinds if kind in self.groups)
            for kinds in ((COMPLETE, BETWEEN), (CENSORED, SPANNING))
        )
        return ended, cut

    def _plain(self, kind: int) -> Group:
        length, weight, bounds = self.groups[kind]
        return Group((length + bounds[0]) / 2 if kind == BETWEEN else length, weight)


class Table(NamedTuple):
    """A sample's rows in their own order, each with its `kind` of term and its `weight`.

    `kinds` are those that the method can give, whether or not this sample has one of each.
    Intervals run from `lower` up to `length`. `limit` is a truncation that differs by row.
    """

    length: Floats
    kind: Any
    weight: Floats
    censored_share: float
    kinds: tuple[int, ...] = (COMPLETE, CENSORED)
    selection: Selection = Selection()
    lower: Floats | None = None
    limit: Floats | None = None

    @property
    def has_bounds(self) -> bool:
        """Whether a term can depend on more than its row's length."""
        return self.lower is not None or self.limit is not None

    def bounds(self, kind: int, rows: Any) -> tuple[Floats, ...]:
        """Return the `Group.bounds` of some rows of one kind."""
        lower = self.lower if kind == BETWEEN else None
        return tuple(column[rows] for column in (lower, self.limit) if column is not None)

    def observations(self, counts: Any = None) -> Observations:
        """Return the rows that carry weight, each taken so many times, sorted into their groups."""
        weight = self.weight if counts is None else self.weight * counts[: self.length.size]
        used, groups = weight > 0, {}
        for kind in self.kinds:
            rows = used & (self.kind == kind)
            groups[kind] = Group(self.length[rows], weight[rows], self.bounds(kind, rows))
        return Observations(groups, self.censored_share, self.selection)


def _joined(groups: Any) -> Group:
    length, weight, _ = zip(*groups, strict=True)
    return Group(np.concatenate(length), np.concatenate(weight))
