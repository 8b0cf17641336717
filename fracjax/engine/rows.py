"""Samples laid out for compiled code: zero-padded blocks, of which only the used ones are read.

The arrays have one of a few fixed shapes, and the number of used blocks is an ordinary
argument. So a new sample seldom compiles again, and padding costs next to no time.

Every block has `LANES` lanes, which run under ``vmap``. Either each lane holds the same sketch
of the sample and follows its own start, or the lanes share the whole sample and pool their sums.
One compiled program thus serves both the search and the final fit.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fracjax.distributions.family import Moments
from fracjax.engine.guesses import VARIATIONS, guesses
from fracjax.engine.observations import Group, Observations
from fracjax.engine.terms import COMPLETE, Selection

LANES = len(VARIATIONS)
SMALL_CAPACITY = 8192
BATCH_SIZE = 8

# Censored rows are fewer and cost more, so their blocks are narrower.
_COMPLETE_WIDTH, _CENSORED_WIDTH = 128, 32


class Blocks(NamedTuple):
    """One group of rows."""

    values: Any  # (columns, blocks, LANES, width): lengths, weights and any bounds.
    used: Any

    def block(self, i: Any) -> Any:
        """Return one block's columns. `values` may also be a tuple of arrays."""
        return (
            [part[i] for part in self.values]
            if isinstance(self.values, tuple)
            else self.values[:, i]
        )


class Rows(NamedTuple):
    """One sample, or a batch of them along a first axis of the fields that `axes` marks."""

    groups: dict[int, Blocks]
    censored_share: Any
    selection: Selection
    pooled: Any

    def axes(self) -> "Rows":
        """Return where a batch has its samples, for ``vmap``."""
        return Rows(dict.fromkeys(self.groups, Blocks(0, None)), 0, 0, None)  # type: ignore[arg-type]

    def first(self) -> "Rows":
        """Return the first sample of a batch."""
        groups = {kind: Blocks(x.values[0], x.used) for kind, x in self.groups.items()}
        selection = Selection(*(x if x is None else x[0] for x in self.selection))
        return Rows(groups, self.censored_share[0], selection, self.pooled)


class Batch:
    """Samples that are fitted side by side. Their layout is made once, for any number of models."""

    def __init__(self, samples: Sequence[Observations]) -> None:
        self.samples = samples
        self.sketches = [
            sample._replace(groups={k: x.sketch(_width(k)) for k, x in sample.groups.items()})
            for sample in samples
        ]

    @property
    def sketches_are_whole(self) -> bool:
        """Whether the samples are small enough to be their own sketches."""
        pairs = zip(self.samples, self.sketches, strict=True)
        return all(a.groups[kind] is b.groups[kind] for a, b in pairs for kind in a.groups)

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


def batch_indices(samples: Sequence[Observations]) -> Iterator[list[int]]:
    """Group samples of like form and size, repeating one to fill a batch. Large ones go alone."""
    alike = defaultdict(list)
    for i in sorted(range(len(samples)), key=lambda i: samples[i].size):
        groups, _, selection = samples[i]
        if samples[i].size > SMALL_CAPACITY:
            yield [i]
        else:
            widths = tuple((kind, len(group.bounds)) for kind, group in groups.items())
            absent = tuple(x is None for x in selection)
            alike[widths, absent].append(i)
    for small in alike.values():
        for first in range(0, len(small), BATCH_SIZE):
            batch = small[first : first + BATCH_SIZE]
            yield batch + batch[-1:] * (BATCH_SIZE - len(batch))


def _width(kind: int) -> int:
    return _COMPLETE_WIDTH if kind == COMPLETE else _CENSORED_WIDTH


def _pack(samples: Sequence[Observations], *, pooled: bool) -> Rows:
    size = max(sample.size for sample in samples)
    capacity, widen = (SMALL_CAPACITY, 1) if size <= SMALL_CAPACITY else (8 * SMALL_CAPACITY, 8)
    while capacity < size:
        capacity *= 4
    groups = {
        kind: _blocks([s.groups[kind] for s in samples], capacity, widen * _width(kind), pooled)
        for kind in samples[0].groups
    }
    fields = zip(*(sample.selection for sample in samples), strict=True)
    selection = Selection(*(None if x[0] is None else np.array(x) for x in fields))
    shares = np.array([sample.censored_share for sample in samples])
    return Rows(groups, shares, selection, np.bool_(pooled))


def _blocks(groups: Sequence[Group], capacity: int, width: int, pooled: bool) -> Blocks:
    used = -(-max(group.length.size for group in groups) // (LANES * width))
    columns = len(groups[0].columns)
    values = _aligned((len(groups), columns, capacity // (LANES * width), LANES, width))
    values[:, :, : max(used, 1)] = 0.0
    for sample, group in zip(values, groups, strict=True):
        targets = sample.reshape(columns, 1, -1) if pooled else sample[:, 0]
        for target, column in zip(targets, group.columns, strict=True):
            target[:, : column.size] = column
    return Blocks(values, np.int64(used))


def _aligned(shape: tuple[int, ...]) -> Any:
    """Return an unfilled array on a 64-byte boundary, which JAX's CPU backend does not copy."""
    size = math.prod(shape)
    buffer = np.empty(size + 8)
    offset = -buffer.ctypes.data % 64 // 8
    return buffer[offset : offset + size].reshape(shape)
