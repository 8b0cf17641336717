"""The convex outline of each patch, in its own plane."""

from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import ConvexHull

from fracjax.distributions.family import Floats

_DIRECTIONS = np.exp(2j * np.pi * np.arange(32) / 32).view(float).reshape(-1, 2)


class Outline(NamedTuple):
    """Up to 32 corners, anticlockwise about the normal, and the area of the whole convex hull."""

    corners: Floats
    area: float


def outline(xyz: Any, centroid: Floats, axes: Floats) -> Outline:
    """Return the outline of one patch's points. One that defines no plane has none."""
    if np.isnan(axes).any():
        return Outline(np.empty((0, 3)), np.nan)
    flat = (xyz - centroid) @ axes[:2].T
    spread = flat.std(axis=0)
    hull = ConvexHull(flat / spread, qhull_options="QJ")
    around = hull.points[hull.vertices]
    corners = around[np.unique((around @ _DIRECTIONS.T).argmax(axis=0))] * spread
    return Outline(centroid + corners @ axes[:2], float(hull.volume * spread.prod()))
