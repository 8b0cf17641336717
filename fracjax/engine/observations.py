"""A sample as the likelihood sees it: complete and censored lengths, with their weights."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fracjax.distributions.family import Floats

_SORTED_AT_MOST = 16384


@cache
def _cosine_spacing(size: int) -> Floats:
    return np.sin(np.arange(size) * (np.pi / 2 / size)) ** 2


class Group(NamedTuple):
    """Lengths that enter the likelihood in the same way, and their positive weights."""

    length: Floats
    weight: Floats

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
        return Group(means, totals if stride == 1 else totals * (self.weight.sum() / totals.sum()))


class Observations(NamedTuple):
    """A complete row's weight is its count of traces; a censored row's, `censored_share` of it."""

    complete: Group
    censored: Group
    censored_share: float

    @property
    def size(self) -> int:
        """The number of rows in the larger group."""
        return max(self.complete.length.size, self.censored.length.size)

    def joined(self) -> Group:
        """Return the complete rows, then the censored ones."""
        return Group(*map(np.concatenate, zip(self.complete, self.censored, strict=True)))


def observations(
    length: Floats, complete: NDArray[np.bool_], weight: Floats, censored_share: float
) -> Observations:
    """Return the rows that carry weight, sorted into their groups."""
    used = weight > 0
    ended, cut = (Group(length[rows], weight[rows]) for rows in (used & complete, used & ~complete))
    return Observations(ended, cut, censored_share)
