"""Telling longitudes and latitudes from planar coordinates, where nothing names a CRS."""

from collections.abc import Sequence

import numpy as np
import shapely

from fracjax.errors import InputError
from fracjax.network.frames import within_degrees
from fracjax.network.layers import Layer
from fracjax.network.lines import Points

LOCAL_SPAN = 1.0  # Degrees.
_REGIONAL_SPAN = 5.0
_NEAREST_LAND = 4.0  # To longitude 0 and latitude 0.


def could_be_degrees(xy: Points) -> bool:
    """Return whether all points are within the range of longitudes and latitudes."""
    return within_degrees(np.append(xy.min(axis=0), xy.max(axis=0)))


def looks_like_degrees(xy: Points, widest: float = _REGIONAL_SPAN) -> bool:
    """Return whether points are a small patch far from the origin, as a map in degrees is.

    >>> looks_like_degrees(np.array([[15.0, 45.0], [15.001, 45.001]]))
    True
    >>> looks_like_degrees(np.array([[0.0, 0.0], [0.3, 0.2]]))
    False
    """
    if not (xy.size and could_be_degrees(xy[:1]) and could_be_degrees(xy)):
        return False
    span = np.ptp(xy, axis=0).max()
    distance = np.abs(xy).max()
    if distance < _NEAREST_LAND or not 0 < span <= widest:
        return False
    # A wider map must also be finely digitised: 0.01° is a kilometre.
    is_rounded = np.allclose(xy, xy.round(2), rtol=0, atol=1e-9)
    return bool(span < LOCAL_SPAN or (span < distance / 10 and not is_rounded))


def check_planar(layers: Sequence[Layer], remedy: str) -> None:
    """Raise if no layer of a map has a CRS, and together they look like degrees."""
    if any(x.crs is not None and not shapely.is_missing(x.geometry).all() for x in layers):
        return
    xy = np.vstack([shapely.get_coordinates(layer.geometry) for layer in layers])
    if looks_like_degrees(xy):
        raise InputError(
            f"{layers[0].source} has no CRS, and its coordinates, near ({xy[0, 0]:.6g}, "
            f"{xy[0, 1]:.6g}), look like longitude and latitude in degrees. {remedy}"
        )
