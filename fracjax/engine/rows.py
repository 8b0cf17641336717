"""Samples laid out for compiled code: zero-padded blocks, of which only the used ones are read.

The arrays have one of a few fixed shapes, and the number of used blocks is an ordinary
argument. So a new sample seldom compiles again, and padding costs next to no time.

Every block has `LANES` lanes, which run under ``vmap``. Either each lane holds the same sketch
of the sample and follows its own start, or the lanes share the whole sample and pool their sums.
One compiled program thus serves both the search and the final fit.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fracjax.distributions.family import Moments
from fracjax.engine.guesses import VARIATIONS, guesses
from fracjax.engine.observations import Group, Observations

LANES = len(VARIATIONS)
SMALL_CAPACITY = 8192
BATCH_SIZE = 8

# Censored rows are fewer and cost more, so their blocks are narrower.
_COMPLETE_WIDTH, _CENSORED_WIDTH = 128, 32


class Blocks(NamedTuple):
    """One group of rows."""

    values: Any  # (2, blocks, LANES, width): lengths, then weights.
    used: Any

    def block(self, i: Any) -> Any:
        """Return one block's lengths and weights. `values` may also be a pair of arrays."""
        return (
            [part[i] for part in self.values]
            if isinstance(self.values, tuple)
            else self.values[:, i]
        )


class Rows(NamedTuple):
    """One sample, or a batch of them along a first axis of the fields that `BATCH_AXES` marks."""

    complete: Blocks
    censored: Blocks
    censored_share: Any
    pooled: Any

    def first(self) -> "Rows":
        """Return the first sample of a batch."""
        complete, censored = (Blocks(g.values[0], g.used) for g in (self.complete, self.censored))
        return Rows(complete, censored, self.censored_share[0], self.pooled)


BATCH_AXES = Rows(Blocks(0, None), Blocks(0, None), 0, None)


class Batch:
    """Samples that are fitted side by side. Their layout is made once, for any number of models."""

    def __init__(self, samples: Sequence[Observations]) -> None:
        self.samples = samples
        self.sketches = [
            sample._replace(
                complete=sample.complete.sketch(_COMPLETE_WIDTH),
                censored=sample.censored.sketch(_CENSORED_WIDTH),
            )
            for sample in samples
        ]

    @property
    def sketches_are_whole(self) -> bool:
        """Whether the samples are small enough to be their own sketches."""
        pairs = zip(self.samples, self.sketches, strict=True)
        return all(a.complete is b.complete and a.censored is b.censored for a, b in pairs)

    @cached_property
    def guesses(self) -> Moments:
        """Rough moments, with shape (samples, lanes)."""
        return Moments(*np.array([guesses(sketch) for sketch in self.sketches]).transpose(2, 0, 1))

    @cached_property
    def sketched(self) -> Rows:
        """A sketch of each sample, once in every lane."""
        return _pack(self.sketches, pooled=False)

    @cached_property
    def whole(self) -> Rows:
        """Each sample, shared among the lanes."""
        return _pack(self.samples, pooled=True)


def batch_indices(sizes: Sequence[int]) -> Iterator[list[int]]:
    """Group samples of like size, repeating one to fill a batch. Large samples go alone."""
    by_size = sorted(range(len(sizes)), key=sizes.__getitem__)
    small = [i for i in by_size if sizes[i] <= SMALL_CAPACITY]
    for first in range(0, len(small), BATCH_SIZE):
        batch = small[first : first + BATCH_SIZE]
        yield batch + batch[-1:] * (BATCH_SIZE - len(batch))
    yield from ([i] for i in by_size[len(small) :])


def _pack(samples: Sequence[Observations], *, pooled: bool) -> Rows:
    size = max(sample.size for sample in samples)
    capacity, widen = (SMALL_CAPACITY, 1) if size <= SMALL_CAPACITY else (8 * SMALL_CAPACITY, 8)
    while capacity < size:
        capacity *= 4
    return Rows(
        _blocks([s.complete for s in samples], capacity, widen * _COMPLETE_WIDTH, pooled),
        _blocks([s.censored for s in samples], capacity, widen * _CENSORED_WIDTH, pooled),
        np.array([sample.censored_share for sample in samples]),
        np.bool_(pooled),
    )


def _blocks(groups: Sequence[Group], capacity: int, width: int, pooled: bool) -> Blocks:
    used = -(-max(group.length.size for group in groups) // (LANES * width))
    values = _aligned((len(groups), 2, capacity // (LANES * width), LANES, width))
    values[:, :, : max(used, 1)] = 0.0
    for sample, group in zip(values, groups, strict=True):
        target = sample.reshape(2, 1, -1) if pooled else sample[:, 0]
        target[0, :, : group.length.size], target[1, :, : group.length.size] = group
    return Blocks(values, np.int64(used))


def _aligned(shape: tuple[int, ...]) -> Any:
    """Return an unfilled array on a 64-byte boundary, which JAX's CPU backend does not copy."""
    size = math.prod(shape)
    buffer = np.empty(size + 8)
    offset = -buffer.ctypes.data % 64 // 8
    return buffer[offset : offset + size].reshape(shape)
