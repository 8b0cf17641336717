"""Directions of lines and planes, in degrees. x is east, y north and z up."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

LEVEL = 1e-12  # A smaller component of a unit normal is rounding error.


def azimuth(east: ArrayLike, north: ArrayLike) -> NDArray[np.float64]:
    """Return the azimuth, from 0 up to 180, of lines that run so far `east` and `north`.

    >>> azimuth([1, -1], [1, 0]).tolist()
    [45.0, 90.0]
    """
    return _fold(np.degrees(np.arctan2(east, north)))


def mean_azimuth(azimuths: ArrayLike, weights: ArrayLike = 1.0) -> float:
    """Return the mean of azimuths taken as axes, so that 179° and 1° are neighbours.

    >>> mean_azimuth([179, 1])
    0.0
    """
    doubled = np.exp(2j * np.radians(azimuths))
    return float(_fold(np.angle(np.sum(np.asarray(weights) * doubled), deg=True) / 2))


def dip(normal: ArrayLike) -> NDArray[np.float64]:
    """Return the dip of planes, from their normals, which have x, y and z on the last axis."""
    x, y, z = np.moveaxis(np.asarray(normal, dtype=float), -1, 0)
    return np.degrees(np.arctan2(np.hypot(x, y), np.abs(z)))


def dip_direction(normal: ArrayLike) -> NDArray[np.float64]:
    """Return the dip direction of planes, from their upward unit normals. A level plane's is 0.

    >>> dip_direction([[-0.6, 0, 0.8], [0, 0, 1]]).tolist()
    [270.0, 0.0]
    """
    x, y, _ = np.moveaxis(np.asarray(normal, dtype=float), -1, 0)
    return np.where(np.hypot(x, y) < LEVEL, 0.0, _fold(np.degrees(np.arctan2(x, y)), 360))


def normal(dip_direction: ArrayLike, dip: ArrayLike) -> NDArray[np.float64]:
    """Return the upward unit normals of planes.

    >>> normal(90, 90).round(9).tolist()
    [1.0, 0.0, 0.0]
    """
    toward, down = np.radians(np.broadcast_arrays(dip_direction, dip))
    return np.stack(
        [np.sin(down) * np.sin(toward), np.sin(down) * np.cos(toward), np.cos(down)], -1
    )


def upward(vector: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return a unit vector or its opposite: the one that points up, or else east, or north."""
    x, y, z = np.where(np.abs(vector) < LEVEL, 0.0, vector)
    return np.array([x, y, z]) * np.sign(z or x or y)


def facing(vectors: NDArray[np.float64], toward: ArrayLike) -> NDArray[np.float64]:
    """Return each vector or its opposite: the one on the side of `toward`."""
    return vectors * np.where(np.vecdot(vectors, toward) < 0, -1, 1)[..., None]


def _fold(degrees: ArrayLike, period: float = 180) -> NDArray[np.float64]:
    # Rounding first keeps a hair west of north at 0, not at 180.
    return np.round(np.asarray(degrees, dtype=float), 10) % period
