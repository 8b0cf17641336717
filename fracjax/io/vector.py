"""One layer of geometries, from a GIS file, a drawing or from memory."""

import os
from dataclasses import replace
from importlib import import_module
from typing import Any

import geopandas as gpd
import numpy as np
import shapely

from fracjax.errors import InputError
from fracjax.io import gis_files
from fracjax.io.fracpaq import read_fracpaq
from fracjax.io.kinds import check_kind
from fracjax.io.names import TEXT_SUFFIXES, WORKBOOK_SUFFIXES, split_layer
from fracjax.io.no_data import without_no_data
from fracjax.network.frames import given_crs
from fracjax.network.layers import Layer

DRAWINGS = (".dxf", ".svg")


def read_layer(data: Any, role: str, crs: Any = None) -> Layer:
    """Read a path, frame or geometry. `role` says what it is for, such as ``"traces"``.

    `crs` replaces the layer's own, and ``"planar"`` removes it.
    """
    if isinstance(data, str | os.PathLike):
        layer = _read_path(data, role, trust_crs=crs is not None)
    elif isinstance(data, gpd.GeoDataFrame):
        layer = gis_files.as_layer(data, role)
    else:
        layer = gis_files.as_layer(gpd.GeoDataFrame(geometry=_shapes(data, role)), role)
    return without_no_data(layer if crs is None else replace(layer, crs=given_crs(crs, layer.crs)))


def _read_path(data: str | os.PathLike[str], role: str, *, trust_crs: bool) -> Layer:
    path, name = split_layer(data)
    check_kind(path)
    source = path.name if name is None else f"{path.name}:{name}"
    suffix = path.suffix.lower()
    if suffix in (*TEXT_SUFFIXES, *WORKBOOK_SUFFIXES):
        return gis_files.as_layer(read_fracpaq(path, name, gis_files.MAX_ROWS), source)
    if suffix not in DRAWINGS:
        return gis_files.read_file(path, name, role, source, trust_crs)
    if not path.is_file():
        raise InputError(f"{path} is a folder. Give the drawing's file as the {role}.")
    # Each is imported only when it is used, for the libraries that it needs.
    reader = import_module(f"fracjax.io.drawings{suffix}")
    layer: Layer = reader.read(path, name, role, source)
    return layer


def _shapes(data: Any, role: str) -> Any:
    shapes = [data] if isinstance(data, shapely.Geometry) else data
    is_list = isinstance(
        shapes, list | tuple | np.ndarray | gpd.GeoSeries | gpd.array.GeometryArray
    )
    if not (is_list and np.ndim(shapes) == 1 and shapely.is_valid_input(shapes).all()):
        raise InputError(
            f"The {role} must be a path, a GeoDataFrame or a shapely geometry, "
            f"not {type(data).__name__}."
        )
    return shapes
