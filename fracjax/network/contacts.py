"""Where lines cross, touch or nearly touch."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from fracjax.network.layers import Indices
from fracjax.network.segments import Lengths, Segments, near_pairs


class Meetings(NamedTuple):
    """Points at which a segment crosses another, or has an end near it.

    Attributes
    ----------
    pair
        The number of the pair of segments.
    line, chainage
        Which two lines meet, and where on each, with shape (2, meetings).
    gap
        The distance between them there.
    tip
        0 or 1 where this is an end of the first line or of the second, and otherwise -1.
    """

    pair: Indices
    line: Indices
    chainage: Lengths
    gap: Lengths
    tip: Indices

    def select(self, rows: Any) -> "Meetings":
        """Return some of the meetings."""
        return Meetings._make(values[..., rows] for values in self)

    def contacts(self, tolerance: float) -> Indices:
        """Number the stretches over which two lines stay together, and return each meeting's.

        A crossing at a vertex, an overshoot and an overlap each have several meetings.
        """
        lines = self.line[1] * (self.line[0].max(initial=0) + 1) + self.line[0]
        order = np.lexsort((self.chainage[0], lines))
        linked = (np.diff(lines[order]) == 0) & (np.diff(self.chainage[0, order]) <= tolerance)
        pair = np.unique(self.pair, return_inverse=True)[1]
        size, ordered = pair.max(initial=-1) + 1, pair[order]
        return components(size, ordered[:-1][linked], ordered[1:][linked])[pair]


def meetings(a: Segments, b: Segments | None, reach: float) -> Meetings:
    """Return where lines of `a` come within `reach` of those of `b`, or else of each other."""
    rows = near_pairs(a, b, reach)
    sides = a, a if b is None else b
    found, crossing, along = [], np.ones(rows[0].size, bool), np.empty((2, rows[0].size))
    for side in (0, 1):
        own, mine, host, theirs = sides[side], rows[side], sides[1 - side], rows[1 - side]
        local = [host.local(theirs, spots[mine]) for spots in (own.start, own.end)]
        for end, step in ((0, -1), (1, 1)):
            onto, gap = host.nearest(theirs, local[end])
            pair = np.flatnonzero(gap <= reach)
            row = mine[pair]
            is_tip = np.append(own.line, -1)[row + step] != own.line[row]
            places = [end * own.length[row], onto[pair]][:: 1 - 2 * side]
            found.append((pair, np.array(places), gap[pair], np.where(is_tip, side, -1)))
        before, after = local[0].imag, local[1].imag
        crossing &= before * after < 0
        with np.errstate(divide="ignore", invalid="ignore"):
            along[side] = own.length[mine] * before / (before - after)
    # Rounding can put segments that lie on one line on both sides of each other.
    pair = np.flatnonzero(crossing)
    one, other = (
        lines.start[row[pair]] + x[pair] * lines.direction[row[pair]]
        for lines, row, x in zip(sides, rows, along, strict=True)
    )
    pair = pair[np.abs(one - other) <= reach]
    found.append((pair, along[:, pair], np.zeros(pair.size), np.full(pair.size, -1)))

    pair, along, gap, tip = (np.concatenate(x, axis=-1) for x in zip(*found, strict=True))
    chosen = [(lines, row[pair]) for lines, row in zip(sides, rows, strict=True)]
    line = np.array([lines.line[row] for lines, row in chosen])
    return Meetings(pair, line, along + [lines.chainage[row] for lines, row in chosen], gap, tip)


def components(size: int, first: Indices, second: Indices) -> Indices:
    """Return the number of each item's group, given the pairs of items that are linked."""
    links = csr_array((np.ones(first.size), (first, second)), shape=(size, size))
    return connected_components(links, directed=False)[1].astype(np.intp)


def least(group: Indices, value: Lengths) -> Indices:
    """Return the row with the least value in each group, in the order of the groups."""
    order = np.lexsort((value, group))
    return order[np.diff(group[order], prepend=-1) != 0]
