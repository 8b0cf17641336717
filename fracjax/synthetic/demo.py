"""The demonstration outcrop: a concave pavement with a patch of soil, and one lognormal set."""

from typing import Any

import geopandas as gpd
import numpy as np
import shapely

from fracjax.distributions import lognormal
from fracjax.synthetic.outcrops import lines_over
from fracjax.synthetic.scatter import FractureSet

FAMILY = lognormal
PARAMS = {"mu": 0.7, "sigma": 0.8}
_CRS = "EPSG:32633"
_CENTRE = np.array([500_000.0, 4_500_000.0])


def demo_boundary() -> Any:
    """Return a lobed window about 45 m across, with a hole."""
    angle = np.linspace(0, 2 * np.pi, 180, endpoint=False)
    radius = 18 + 4.5 * np.sin(3 * angle) + 2 * np.cos(5 * angle + 1)
    outline = np.column_stack([1.25 * radius * np.cos(angle), radius * np.sin(angle)])
    soil = shapely.Point(_CENTRE + np.array([4, 2])).buffer(3.5)
    return shapely.Polygon(_CENTRE + outline).difference(soil)


def demo_outcrop(seed: int = 0) -> tuple[gpd.GeoDataFrame, gpd.GeoDataFrame]:
    """Return the traces, which run on beyond it, and the boundary of a new outcrop."""
    boundary = demo_boundary()
    lines = lines_over(FractureSet(FAMILY, PARAMS, density=1.2, azimuth=125.0), boundary, seed)
    traces = gpd.GeoDataFrame(geometry=lines, crs=_CRS)
    return traces, gpd.GeoDataFrame(geometry=[boundary], crs=_CRS)
