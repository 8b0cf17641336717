"""Patches of any sizes, laid out as chunks of one of a few shapes."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fracjax.distributions.settings import own_settings
from fracjax.engine.devices import local_devices, threads
from fracjax.engine.padding import Indices, padded
from fracjax.engine.runtime import concurrently
from fracjax.progress import progress_bar

_ALIGNMENT = 64
_MANY_CHUNKS = 64
_FEW_POINTS = 2**21  # Under so many, eightfold padding costs less than compiling.
# Patches are padded to the next of these widths.
_WIDTHS = np.array([step * 2**octave for octave in range(2, 30) for step in (2, 3)])


class Window(NamedTuple):
    """A chunk's coordinates, `start` places into values that begin on a 64-byte boundary.

    JAX's CPU backend reads such an array in place. A copy would take longer than the fit.
    """

    values: Any
    start: Any
    like: Any  # It is empty, and its first two axes are the chunk's.
    first: Any  # Each lane's first point, unless the lanes follow each other without a gap.

    def points(self) -> jax.Array:
        """Return the points, on the device, with shape (lanes, width, 3)."""
        lanes, width, _ = self.like.shape
        run = jax.lax.dynamic_slice(self.values, (self.start,), (3 * lanes * width,)).reshape(-1, 3)
        if self.first is None:
            return run.reshape(lanes, width, 3)
        lane = partial(jax.lax.dynamic_slice_in_dim, run, allow_negative_indices=False)
        return jax.vmap(lambda first: lane(first, width))(self.first)


class Chunk(NamedTuple):
    """Patches that are fitted side by side, each padded to `width` points.

    Attributes
    ----------
    rows
        The patches' rows in the result.
    first, size
        For each lane, where its points start in `order`, and how many they are. There are
        spare lanes after those of `rows`. `size` is None if all lanes are full and in sequence.
    order
        The points' rows, patch after patch. None stands for 0, 1, 2 and so on.
    """

    rows: Any
    first: Any
    size: Any
    width: int
    order: Indices | None

    def take(self, values: Any) -> Any:
        """Return per-point values with shape (lanes, width, ...). Padding holds other points'."""
        first = np.asarray(self.first)
        if self.order is None and first.max() + self.width <= len(values):
            taken = sliding_window_view(values, (self.width, *values.shape[1:]))[first]
            return taken.reshape(-1, self.width, *values.shape[1:])
        return np.take(values, self._index(), axis=0, mode="clip")

    def window(self, xyz: Any) -> Window:
        """Return what `take` does for coordinates, in the form that reaches a device fastest."""
        size, spare = 3 * len(self.first) * self.width, _ALIGNMENT // xyz.itemsize
        first = None
        if self.order is None and (
            self.size is None or np.ptp(self.first) + self.width <= size / 3
        ):
            values, start = xyz.reshape(-1), 3 * self.first[0]
            first = None if self.size is None else self.first - self.first[0]
        else:  # A spare lane at each end leaves room to move to a boundary.
            wider = self._replace(first=np.pad(self.first, 1, "edge"))
            values, start = wider.take(xyz).reshape(-1), 3 * self.width
        lead = (values.ctypes.data + start * xyz.itemsize) % _ALIGNMENT // xyz.itemsize
        if lead > start or start - lead + size + spare > values.size:
            values, start, lead = padded(values[start : start + size], size + spare), 0, 0
        like = np.empty((len(self.first), self.width, 0))
        return Window(values[start - lead :][: size + spare], np.int64(lead), like, first)

    def per_lane(self, values: Any) -> Any:
        """Return a row of per-patch values for each lane."""
        rows = self.rows if isinstance(self.rows, slice) else np.resize(self.rows, len(self.first))
        return values[rows]

    def store(self, result: Any, values: Any) -> None:
        """Copy a row for each lane into the patches' rows of a result."""
        result[self.rows] = np.asarray(values)[: self.used]

    def put(self, result: Any, values: Any) -> None:
        """Copy values of shape (lanes, width) into the points' rows of a result."""
        size = self.width if self.size is None else self.size[:, None]
        real = (np.arange(self.width) < size) & (np.arange(len(self.first)) < self.used)[:, None]
        result[self._index()[real]] = np.asarray(values)[real]

    @property
    def used(self) -> int:
        """The number of lanes that are not spare."""
        return len(self.first) if isinstance(self.rows, slice) else len(self.rows)

    def _index(self) -> Indices:
        first = np.asarray(self.first)
        if self.order is not None and first.max() + self.width <= self.order.size:
            return sliding_window_view(self.order, self.width)[first]
        place = first[:, None] + np.arange(self.width)
        return place if self.order is None else np.take(self.order, place, mode="clip")


Tile = Callable[[], Iterable[Chunk]]


class Source(Protocol):
    """Patches, as pieces of work that are independent of each other."""

    def __len__(self) -> int: ...

    def tiles(self, budget: int) -> list[Tile]:
        """Return functions that give chunks of about `budget` points."""


@dataclass(frozen=True, eq=False)
class Patches:
    """`count` patches whose points follow each other in `order`: `width` each, or by `offsets`."""

    count: int
    width: int | None = None
    offsets: Indices | None = None
    order: Indices | None = None

    def __len__(self) -> int:
        return self.count

    def tiles(self, budget: int) -> list[Tile]:
        return [partial(list, [chunk]) for chunk in self.chunks(budget)]

    def members(self, row: int) -> Indices:
        """Return the rows of one patch's points."""
        rows = np.array([row, row + 1])
        start, stop = rows * (self.width or 0) if self.offsets is None else self.offsets[rows]
        places = np.arange(start, stop)
        return places if self.order is None else self.order[places]

    def owners(self) -> Indices:
        """Return the row of each point's patch."""
        sizes = self.width or 0 if self.offsets is None else np.diff(self.offsets)
        owner = np.repeat(np.arange(self.count), sizes)
        if self.order is not None:
            owner[self.order] = owner.copy()
        return owner

    def chunks(self, budget: int) -> Iterator[Chunk]:
        """Return chunks of about `budget` points. A larger patch goes alone."""
        rest, offsets = 0, self.offsets
        if offsets is None:
            assert self.width is not None
            lanes = _lanes(budget * (4 if self.order is None else 2), self.width)  # Read in place.
            rest = self.count - self.count % lanes if self.width else 0
            for row in range(0, rest, lanes):
                first = range(row * self.width, (row + lanes) * self.width, self.width)
                yield Chunk(slice(row, row + lanes), first, None, self.width, self.order)
            offsets = self.width * np.arange(rest, self.count + 1)
        sizes = np.diff(offsets)
        if not sizes.size:
            return
        # Each width compiles a program, and mixes patches from farther apart: use few of them.
        largest = int(sizes.max())
        usual = (
            largest
            if sizes.size * largest <= budget
            else min(largest, 1.75 * np.median(sizes[::97]))
        )
        least, most = np.searchsorted(_WIDTHS, [usual, largest])
        kinds = [*range(least, most + 1)]
        if offsets[-1] - offsets[0] < _FEW_POINTS:
            coarse = [k for k in range(least + 1, most + 6) if k % 6 == 5]
            kinds = [least, *coarse] if most > least else [least]
        widths = _WIDTHS[kinds].tolist()
        for narrower, width in pairwise([-1, *widths]):
            members = np.flatnonzero((sizes > narrower) & (sizes <= width))
            lanes = min(_lanes(2 * budget, width), 16 ** -(-(members.size - 1).bit_length() // 4))
            if members.size > _MANY_CHUNKS * lanes:  # Worth a program that has less padding.
                width = min(width, -(-largest // 8) * 8)
            for start in range(0, members.size, lanes):
                rows = members[start : start + lanes]
                if rows[-1] - rows[0] == lanes - 1 == rows.size - 1:
                    run, placed = (slice(k + rows[0], k + rows[-1] + 1) for k in (0, rest))
                    yield Chunk(placed, offsets[run], sizes[run], width, self.order)
                else:
                    filled = np.resize(rows, lanes)
                    yield Chunk(rest + rows, offsets[filled], sizes[filled], width, self.order)


def each_chunk(
    source: Source, work: Callable[[Chunk], None], *, cost: int = 1, progress: bool = True
) -> None:
    """Do some work on all the patches, in float64. It needs `cost` times a plain fit's memory."""
    budget = (2**17 if local_devices()[0].platform == "cpu" else 2**24) // cost
    with progress_bar("Planes", len(source), wanted=progress) as advance:

        def run(tile: Tile) -> None:
            with own_settings():
                for chunk in tile():
                    work(chunk)
                    advance(chunk.used)

        concurrently(run, source.tiles(budget), threads())


def _lanes(budget: int, width: int) -> int:
    return 2 ** (max(budget // max(width, 64), 1).bit_length() - 1)
