"""Coordinates that stand for "no data", which a height model or a failed projection leaves."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fracjax.network.layers import Layer, Remark

LARGEST_COORDINATE = 1e15  # The largest floats, -3.4e38 and -1.797e308, are far beyond this.
_CODES = (-999.0, -9999.0, -32767.0, -32768.0, -99999.0, -999999.0)
_NO_PLACE = "a vertex has no data for its x or y"
_NO_HEIGHT = "a vertex has no data for its height, so its Z is not used"


def without_no_data(layer: Layer) -> Layer:
    """Return a layer with no geometry where an x or y has no data, and NaN for such a z."""
    import shapely  # Clouds are read without it.

    xyz, owner = shapely.get_coordinates(layer.geometry, include_z=True, return_index=True)
    no_x, no_y, no_z = map(is_no_data, xyz.T)
    unplaced = np.unique(owner[no_x | no_y | np.isnan(xyz[:, 0]) | np.isnan(xyz[:, 1])])
    heightless = np.setdiff1d(owner[no_z], unplaced)
    if not unplaced.size and not heightless.size:
        return layer
    geometry = layer.geometry.copy()
    geometry[unplaced] = None
    xyz[no_z, 2] = np.nan
    kept = xyz[np.isin(owner, heightless)]
    geometry[heightless] = shapely.set_coordinates(geometry[heightless], kept)
    rows = layer.attributes.index
    remarks = (
        *layer.remarks,
        *(Remark(_NO_PLACE, row, "dropped") for row in rows[unplaced]),
        *(Remark(_NO_HEIGHT, row, "suspect") for row in rows[heightless]),
    )
    return replace(layer, geometry=geometry, remarks=remarks)


def could_lack_data(values: NDArray[np.float64]) -> bool:
    """Return whether any value is low or high enough to stand for no data. It is quick to tell."""
    return not (values.min(initial=0) > max(_CODES) and values.max(initial=0) <= LARGEST_COORDINATE)


def is_no_data(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Mark huge values, and the usual codes where they lie far from all other values."""
    if not could_lack_data(values):
        return np.zeros(values.shape, bool)
    huge = np.abs(values) > LARGEST_COORDINATE
    coded = np.isin(values, _CODES)
    if not coded.any():
        return huge
    others = values[~(huge | coded | np.isnan(values))]
    if not others.size:
        return huge | coded
    middle = (others.min() + others.max()) / 2
    return huge | (coded & (np.abs(values - middle) > 1.5 * np.ptp(others)))
