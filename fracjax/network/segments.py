"""Lines as arrays of straight segments, and the search for segments that are near each other.

A point is the complex number x + iy. Turning it into a segment's frame is then one product, whose
real part runs along the segment and whose imaginary part runs across it.
"""

from collections.abc import Iterator
from itertools import combinations_with_replacement, pairwise, product
from typing import Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.spatial import KDTree

from fracjax.errors import InputError
from fracjax.network.layers import Geometries, Indices, Mask

Spots = NDArray[np.complex128]
Lengths = NDArray[np.float64]

MAX_PAIRS = 200_000_000
_BLOCK = 2**16  # Pairs that are tested at once, and stay in the cache.
_ROW_STRIDE, _BUCKETS = 2053, 2**22  # Cells of a grid share a bucket only if far apart.
_CLASS_RATIO = 8


def as_spots(xy: NDArray[np.float64]) -> Spots:
    """Return rows of x and y as complex numbers."""
    return np.ascontiguousarray(xy, dtype=float).view(complex).ravel()


def as_xy(spots: Spots) -> NDArray[np.float64]:
    """Return complex numbers as rows of x and y."""
    return np.ascontiguousarray(spots).view(float).reshape(-1, 2)


def heading(azimuth: float) -> complex:
    """Return the unit step along an azimuth."""
    return complex(np.exp(1j * np.radians(90 - azimuth)))


def tree_of(xy: NDArray[np.float64]) -> KDTree:
    """Return a k-d tree that is quick to build."""
    return KDTree(xy, leafsize=16, balanced_tree=False, compact_nodes=False)


class Segments(NamedTuple):
    """The straight segments of some lines, in order. `direction` has length one.

    `chainage` is where each starts on one tape along all the lines, with a gap after each.
    """

    start: Spots
    end: Spots
    direction: Spots
    length: Lengths
    line: Indices
    chainage: Lengths

    @classmethod
    def of(cls, lines: Geometries) -> "Segments":
        """Return the segments that have a length."""
        xy, owner = shapely.get_coordinates(lines, return_index=True)
        vertex = as_spots(xy)
        length = np.abs(np.diff(vertex))
        # Dividing by a subnormal length would overflow.
        real = np.flatnonzero((owner[:-1] == owner[1:]) & (length >= np.finfo(float).tiny))
        start, end, line = vertex[real], vertex[real + 1], owner[real]
        length = length[real]
        gap = length.sum() / max(length.size, 1)
        chainage = np.cumsum(np.append(0.0, length))[:-1] + gap * line
        return cls(start, end, (end - start) / length, length, line, chainage)

    @classmethod
    def at(cls, spots: Spots) -> "Segments":
        """Return points as segments of no length."""
        zeros = np.zeros(spots.size)
        return cls(spots, spots, np.ones(spots.size, complex), zeros, np.arange(spots.size), zeros)

    def select(self, rows: Any) -> "Segments":
        """Return some of the segments."""
        return Segments._make(values[rows] for values in self)

    @property
    def outer(self) -> Indices:
        """Each line's first and last segment, with shape (lines, 2)."""
        breaks = np.flatnonzero(self.line[1:] != self.line[:-1]) + 1
        return np.column_stack([np.append(0, breaks), np.append(breaks, self.line.size) - 1])

    def tips(self) -> tuple[Spots, Lengths]:
        """Return the place and chainage of the lines' ends. Line i has ends 2i and 2i + 1."""
        first, last = self.outer.T
        place = np.column_stack([self.start[first], self.end[last]])
        chainage = np.column_stack([self.chainage[first], self.chainage[last] + self.length[last]])
        return place.ravel(), chainage.ravel()

    def local(self, rows: Any, spots: Spots) -> Spots:
        """Return points in the frames of some segments."""
        return (spots - self.start[rows]) * self.direction[rows].conj()

    def nearest(self, rows: Any, local: Spots) -> tuple[Lengths, Lengths]:
        """Return how far along some segments the nearest point lies, and the gap to it."""
        along = np.minimum(np.maximum(local.real, 0.0), self.length[rows])
        return along, np.abs(local - along)

    def place(self, chainage: Lengths) -> Spots:
        """Return the points at some chainages."""
        rows = np.searchsorted(self.chainage, chainage, "right") - 1
        return self.start[rows] + (chainage - self.chainage[rows]) * self.direction[rows]

    def cut(self, start: Lengths, stop: Lengths) -> Geometries:
        """Return the stretch of line between each pair of chainages."""
        first = np.searchsorted(self.chainage, start, "right")
        bends = np.maximum(np.searchsorted(self.chainage, stop) - first, 0)
        owner, step = repeated(bends + 2)
        spots = self.start.take(first[owner] + step - 1, mode="clip")
        last = np.cumsum(bends + 2) - 1
        spots[last - bends - 1], spots[last] = self.place(start), self.place(stop)
        return shapely.linestrings(as_xy(spots), indices=owner, out=np.empty(start.size, object))


def repeated(counts: Indices) -> tuple[Indices, Indices]:
    """Return each item's number so many times over, and the count from 0 within each item."""
    owner = np.repeat(np.arange(counts.size), counts)
    return owner, np.arange(owner.size) - (np.cumsum(counts) - counts)[owner]


def near_pairs(a: Segments, b: Segments | None, reach: float) -> tuple[Indices, Indices]:
    """Return each pair of segments within `reach`, once and in order, and some a little farther.

    Without `b`, the pairs are of different lines of `a`, the earlier first.
    """
    other = a if b is None else b
    keys = [np.zeros(0, int)]
    for i, j in _candidates(a, b, reach):
        if b is None:
            apart = a.line[i] != a.line[j]
            i, j = i[apart], j[apart]
            i, j = np.minimum(i, j), np.maximum(i, j)
        near = _within_box(a, i, other, j, reach)
        i, j = i[near], j[near]
        near = _within_box(other, j, a, i, reach)
        keys.append(i[near] * other.line.size + j[near])
    found = np.sort(np.concatenate(keys))
    return np.divmod(found[np.diff(found, prepend=-1) != 0], max(other.line.size, 1))


def distances(spots: Spots, segments: Segments, reach: float) -> Lengths:
    """Return each point's distance from the segments, or infinity beyond `reach`."""
    spot, row = near_pairs(Segments.at(spots), segments, reach)
    result = np.full(spots.size, np.inf)
    np.minimum.at(result, spot, segments.nearest(row, segments.local(row, spots[spot]))[1])
    return np.where(result <= reach, result, np.inf)


def _within_box(a: Segments, i: Indices, b: Segments, j: Indices, reach: float) -> Mask:
    """Mark where b's segment overlaps a's, widened by `reach`, both along and across it."""
    turn, half = a.direction[i].conj(), a.length[i] / 2
    arm = b.direction[j] * turn * (b.length[j] / 2)
    middle = (b.start[j] - a.start[i]) * turn + arm - half
    slack = reach + 1e-12 * half
    return (np.abs(middle.imag) <= np.abs(arm.imag) + slack) & (
        np.abs(middle.real) <= np.abs(arm.real) + half + slack
    )


class _Class(NamedTuple):
    """Pieces of segments, none longer than `size`, and a tree of their middles."""

    tree: Any
    segment: Indices
    size: float


def _candidates(a: Segments, b: Segments | None, reach: float) -> Iterator[tuple[Indices, Indices]]:
    """Yield blocks of the pairs whose pieces have middles near enough for them to meet."""
    lengths = a.length if b is None else np.append(a.length, b.length)
    if not a.length.size or (b is not None and not b.length.size):
        return
    longest = 1.5 * lengths.mean() + reach
    theirs = None if b is None else _classes(b, longest, reach)
    mine = _classes(a, longest, reach, theirs)
    pairs = combinations_with_replacement(mine, 2) if theirs is None else product(mine, theirs)
    for one, other in pairs:
        radius = (one.size + other.size) / 2 * (1 + 1e-6) + reach
        _check_crowding(one.tree, other.tree, radius)
        if one is other:
            i, j = one.tree.query_pairs(radius, output_type="ndarray").T
        else:
            found = one.tree.sparse_distance_matrix(other.tree, radius, output_type="ndarray")
            i, j = found["i"], found["j"]
        for first in range(0, i.size, _BLOCK):
            block = slice(first, first + _BLOCK)
            yield one.segment[i[block]], other.segment[j[block]]


def _classes(
    segments: Segments, longest: float, reach: float, near: list[_Class] | None = None
) -> list[_Class]:
    """Cut long segments up, and sort the pieces by size. Those far from `near` may be left out.

    One search radius would pair all the traces of a fine map that lies within a coarse one.
    """
    count = (segments.length / longest).astype(int) + 1
    row, step = repeated(count)
    size = (segments.length / count)[row]
    middle = segments.start[row] + (step + 0.5) * size * segments.direction[row]
    # Few of a map's pieces are near its boundary, and a tree of all of them is slow to build.
    if near is not None and 10 * sum(x.segment.size for x in near) < row.size:
        others = np.concatenate([as_spots(x.tree.data) for x in near])
        kept = _in_neighbouring_cells(middle, others, 1.01 * (longest + reach))
        row, size, middle = row[kept], size[kept], middle[kept]
    level = (np.log((longest + reach) / (size + reach)) / np.log(_CLASS_RATIO)).astype(int)
    counts, classes = np.bincount(level), []
    # A class of a few pieces costs more to search than it saves.
    floors = [0, *(np.flatnonzero(counts[1:] > 500) + 1), counts.size]
    for low, high in pairwise(floors):
        if (chosen := np.flatnonzero((level >= low) & (level < high))).size:
            tree = tree_of(as_xy(middle[chosen]))
            classes.append(_Class(tree, row[chosen], size[chosen].max()))
    return classes


def _in_neighbouring_cells(spots: Spots, others: Spots, side: float) -> Mask:
    """Mark the points in or beside a grid's cell that holds one of the others, and a few more."""

    def cells(points: Spots) -> Indices:
        column, row = np.floor(as_xy(points - others[0]) / side).T.astype(np.int64)
        return column * _ROW_STRIDE + row

    around = np.add.outer(np.arange(-1, 2) * _ROW_STRIDE, np.arange(-1, 2)).ravel()
    occupied = np.zeros(_BUCKETS, bool)
    occupied[np.add.outer(cells(others), around) % _BUCKETS] = True
    return occupied[cells(spots) % _BUCKETS]


def _check_crowding(one: Any, other: Any, radius: float) -> None:
    if one.n * other.n <= MAX_PAIRS:
        return
    sample = one.data[:: one.n // 100 + 1]
    pairs = one.n * other.query_ball_point(sample, radius, return_length=True).mean()
    if pairs > MAX_PAIRS * (1 + (one is other)):
        raise InputError(
            f"The map is too crowded: over {MAX_PAIRS:,} pairs of segments lie within {radius:.3g} "
            "of each other. Check the tolerance, step or radius, or divide the map."
        )
