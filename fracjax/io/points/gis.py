"""3D polylines, or 3D points, in a GIS or CAD file."""

import os

import geopandas as gpd
import numpy as np
import shapely

from fracjax.errors import InputError
from fracjax.io.points.cloud import Cloud
from fracjax.io.vector import read_layer


def read(path: str | os.PathLike[str]) -> Cloud:
    """Read the vertices. Unless all rows are single points, each row is a patch."""
    layer = read_layer(path, "traces")
    xyz, row = shapely.get_coordinates(layer.geometry, include_z=True, return_index=True)
    if not np.nan_to_num(xyz[:, 2]).any():
        raise InputError(
            f"{layer.source} has no heights: its Z values are missing or all zero. Export it in "
            "3D, or drape it on the height model in your GIS."
        )
    if np.bincount(row).max() == 1 and row.size == len(layer.geometry):
        return Cloud(layer.source, xyz, layer.attributes, layer.crs)
    # A closed line repeats its first vertex, and the parts of a line repeat their joints.
    kept = np.sort(np.unique(np.column_stack([row, xyz]), axis=0, return_index=True)[1])
    offsets = np.searchsorted(row[kept], np.arange(len(layer.geometry) + 1))
    lines = gpd.GeoDataFrame(layer.attributes, geometry=layer.geometry, crs=layer.crs)
    fields = layer.attributes.iloc[row[kept], :0]
    return Cloud(layer.source, xyz[kept], fields, layer.crs, lines=lines, offsets=offsets)
