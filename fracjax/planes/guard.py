"""Keeping a result right although the caller may change the arrays that it was fitted to."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fracjax.errors import InputError
from fracjax.planes.inputs import Points


@dataclass(frozen=True)
class Guard:
    """Tests that the arrays, too large to copy, are as they were. Copied ones need none."""

    tests: tuple[Callable[[], bool], ...] = ()

    @classmethod
    def by_checksum(cls, points: Points) -> "Guard":
        """Guard a slow fit, beside which one more pass over the points costs little."""
        if points.is_copied:
            return cls()
        arrays = [x for x in (points.xyz, points.weights, points.errors) if x is not None]
        return cls(tuple(_same_bytes(array) for array in arrays))

    @classmethod
    def by_refit(cls, points: Points, same_planes: Callable[[], bool]) -> "Guard":
        """Guard a plain fit, which is about as quick as a checksum, by repeating it when needed.

        A change that leaves every bit of every plane as it was leaves the extents so too. Only
        the points without weight, which have residuals, need a checksum.
        """
        if points.is_copied:
            return cls()
        if points.weights is None or points.weights.all():
            return cls((same_planes,))
        return cls((same_planes, _same_bytes(points.xyz, np.flatnonzero(points.weights == 0))))

    @property
    def holds(self) -> bool:
        """Whether the arrays pass every test."""
        return all(test() for test in self.tests)

    def check(self) -> None:
        """Raise if the arrays have changed."""
        if not self.holds:
            raise InputError(
                "The points, or their weights or errors, have changed since the planes were "
                "fitted, and this result needs them again. Large arrays are not copied: fit "
                "again, or give the fit points.copy()."
            )

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle has its own copy of the arrays, so it needs only today's verdict."""
        return Guard, ((partial(bool, self.holds),),)


def _same_bytes(
    array: NDArray[np.floating], rows: NDArray[np.intp] | slice = slice(None)
) -> Callable[[], bool]:
    def checksum() -> int:
        return zlib.crc32(np.ascontiguousarray(array[rows]).data)

    before = checksum()
    return lambda: checksum() == before
