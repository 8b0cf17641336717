"""One layer of geometries, from a GIS file or from memory."""

import os
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS
from pyproj.exceptions import CRSError

from fracjax.errors import InputError
from fracjax.io import gis_files
from fracjax.io.fracpaq import read_fracpaq
from fracjax.io.names import TEXT_SUFFIXES, WORKBOOK_SUFFIXES, split_layer
from fracjax.network.layers import Layer


def read_layer(data: Any, role: str, crs: Any = None) -> Layer:
    """Read a path, frame or geometry. `role` says what it is for, such as ``"traces"``.

    `crs` replaces the layer's own, and ``"planar"`` removes it.
    """
    if isinstance(data, str | os.PathLike):
        path, name = split_layer(data)
        source = path.name if name is None else f"{path.name}:{name}"
        if path.suffix.lower() in (*TEXT_SUFFIXES, *WORKBOOK_SUFFIXES):
            frame = read_fracpaq(path, name, gis_files.MAX_ROWS)
        else:
            frame = gis_files.read_file(path, name, role, crs is not None)
    elif isinstance(data, gpd.GeoDataFrame):
        source, frame = role, data
    else:
        source, frame = role, gpd.GeoDataFrame(geometry=_shapes(data, role))
    gis_files.check_rows(len(frame), source)
    shapes = frame.geometry.array
    own = [i for i, kind in enumerate(frame.dtypes) if kind.name != "geometry"]
    rows = frame.index if isinstance(data, str | os.PathLike) else range(len(frame))
    attributes = (
        pd.DataFrame(frame).iloc[:, own].set_axis(rows) if own else pd.DataFrame(index=rows)
    )
    return Layer(source, np.array(shapes), attributes, shapes.crs if crs is None else _crs(crs))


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


def _crs(given: Any) -> CRS | None:
    try:
        return None if given == "planar" else CRS.from_user_input(given)
    except CRSError:
        raise InputError(
            f"{given!r} is not a CRS. Give one such as EPSG:32633, or planar."
        ) from None
