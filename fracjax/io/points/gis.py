"""3D polylines, or 3D points, in a GIS or CAD file."""

import os
from dataclasses import replace

import geopandas as gpd
import numpy as np
import shapely

from fracjax.errors import InputError
from fracjax.io.points.cloud import Cloud
from fracjax.io.vector import read_layer
from fracjax.network.layers import Layer, Remark


def read(path: str | os.PathLike[str]) -> Cloud:
    """Read the vertices. Unless all rows are single points, each row is a patch."""
    layer = read_layer(path, "traces")
    xyz, row = shapely.get_coordinates(layer.geometry, include_z=True, return_index=True)
    if not row.size:
        raise InputError(
            f"{layer.source} has no lines or points.{layer.why_empty()} Give a layer that has some."
        )
    if not np.nan_to_num(xyz[:, 2]).any():
        raise InputError(
            f"{layer.source} has no heights: its Z values are missing or all zero. Export it in "
            "3D, or drape it on the height model in your GIS."
        )
    if np.bincount(row).max() == 1:
        layer = _with_empty_rows_noted(layer)
        return Cloud(layer.source, xyz, layer.attributes.iloc[row], layer.crs, notes=layer.notes())
    # A closed line repeats its first vertex, and the parts of a line repeat their joints.
    kept = np.sort(np.unique(np.column_stack([row, xyz]), axis=0, return_index=True)[1])
    offsets = np.searchsorted(row[kept], np.arange(len(layer.geometry) + 1))
    lines = gpd.GeoDataFrame(layer.attributes, geometry=layer.geometry, crs=layer.crs)
    fields = layer.attributes.iloc[row[kept], :0]
    notes = layer.notes()
    return Cloud(
        layer.source, xyz[kept], fields, layer.crs, lines=lines, offsets=offsets, notes=notes
    )


def _with_empty_rows_noted(layer: Layer) -> Layer:
    empty = layer.attributes.index[shapely.get_num_coordinates(layer.geometry) == 0]
    unexplained = empty.difference([x.row for x in layer.remarks if x.action == "dropped"])
    added = (Remark("no usable geometry", row, "dropped") for row in unexplained)
    return replace(layer, remarks=(*layer.remarks, *added))
