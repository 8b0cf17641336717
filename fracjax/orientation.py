"""Directions of lines in a plane, in degrees clockwise from north, from 0 up to 180."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def azimuth(east: ArrayLike, north: ArrayLike) -> NDArray[np.float64]:
    """Return the azimuth of lines that run `east` and `north` by the given amounts.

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


def _fold(degrees: ArrayLike) -> NDArray[np.float64]:
    # Rounding first keeps a hair west of north at 0, not at 180.
    return np.round(np.asarray(degrees, dtype=float), 10) % 180
