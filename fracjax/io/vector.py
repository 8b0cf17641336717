"""One layer of geometries, from a GIS file or from memory."""

import os
import warnings
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError
from pyproj import CRS
from pyproj.exceptions import CRSError

from fracjax.errors import InputError, unknown
from fracjax.io.fracpaq import read_fracpaq
from fracjax.io.names import TEXT_SUFFIXES, WORKBOOK_SUFFIXES, split_layer
from fracjax.network.layers import Layer
from fracjax.network.projection import within_degrees

MAX_ROWS = 2_000_000
_WIDEST_UNDECLARED_MAP = 1.0  # Degrees.
_KINDS = {
    **dict.fromkeys(("traces", "scanlines"), ("Line", "Curve")),
    **dict.fromkeys(("boundary", "domains"), ("Polygon", "Surface")),
    "centres": ("Point",),
}


def read_layer(data: Any, role: str, crs: Any = None) -> Layer:
    """Read a path, frame or geometry. `role` says what it is for, such as ``"traces"``.

    `crs` replaces the layer's own, and ``"planar"`` removes it.
    """
    if isinstance(data, str | os.PathLike):
        path, name = split_layer(data)
        source = path.name if name is None else f"{path.name}:{name}"
        if path.suffix.lower() in (*TEXT_SUFFIXES, *WORKBOOK_SUFFIXES):
            frame = read_fracpaq(path, name, MAX_ROWS)
        else:
            frame = _read_file(path, name, role, crs is not None)
    elif isinstance(data, gpd.GeoDataFrame):
        source, frame = role, data
    else:
        source, frame = role, gpd.GeoDataFrame(geometry=_shapes(data, role))
    _check_size(len(frame), source)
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


def _check_size(rows: int, source: str) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"{source} has {rows:,} rows; the limit is {MAX_ROWS:,}. Split the map.")


def _read_file(path: Path, name: str | None, role: str, trust_crs: bool) -> gpd.GeoDataFrame:
    is_dxf = path.suffix.lower() == ".dxf"
    try:
        with warnings.catch_warnings():
            # The audit lists the rows that these warnings are about. M values are of no use here.
            warnings.filterwarnings("ignore", "Measured|Invalid WKB|invalid value|Non closed ring")
            layer = _choose_layer(path, None if is_dxf else name, role)
            # One row past the limit is enough to refuse the file.
            frame = pyogrio.read_dataframe(
                path, layer=layer, max_features=MAX_ROWS + 1, on_invalid="fix"
            )
    except (DataSourceError, DataLayerError) as error:
        raise _unreadable(path, error) from None
    if not isinstance(frame, gpd.GeoDataFrame):
        raise InputError(
            f"{path.name} is a table with no geometry. Give a GIS layer as the {role}."
        )
    if is_dxf and name is not None:
        if name not in frame["Layer"].to_numpy():
            raise unknown(f"layer of {path.name},", name, frame["Layer"].unique())
        frame = frame[frame["Layer"] == name]
    if path.suffix.lower() in (".geojson", ".json") and not trust_crs and _is_planar(frame, path):
        return frame.set_crs(None, allow_override=True)
    return frame


def _choose_layer(path: Path, name: str | None, role: str) -> str | None:
    """Return the named layer, or the only one whose geometry suits the role."""
    if path.suffix.lower() in (".shp", ".geojson", ".json", ".dxf") and name is None:
        return None  # These hold one layer, and listing it would parse the file twice.
    kinds = {layer: kind for layer, kind in pyogrio.list_layers(path) if kind}
    if name is not None and name not in kinds:
        raise unknown(f"layer of {path.name},", name, kinds)
    wanted = _KINDS[role]
    suited = [layer for layer, kind in kinds.items() if any(word in kind for word in wanted)]
    if name is not None or len(kinds) <= 1:
        return name or next(iter(kinds), None)
    if len(suited) != 1:
        raise InputError(
            f"{path.name} has several layers: {', '.join(kinds)}. Name the one with the {role}, "
            f"as in {path.name}:{(suited or list(kinds))[0]}."
        )
    return str(suited[0])


def _is_planar(frame: gpd.GeoDataFrame, path: Path) -> bool:
    """Return whether a GeoJSON file is planar, although its format makes it read as degrees."""
    xy = shapely.get_coordinates(frame.geometry.to_numpy())
    if frame.crs is None or not frame.crs.is_geographic or not len(xy):
        return False
    if b'"crs"' in path.read_bytes():
        return False
    if not within_degrees(np.append(xy.min(axis=0), xy.max(axis=0))):
        return True
    wide, at_sea = np.ptp(xy, axis=0).max() > _WIDEST_UNDECLARED_MAP, np.abs(xy).max() < 4
    if wide or at_sea:  # No land lies within 4° of longitude 0 and latitude 0.
        raise InputError(
            f"{path.name} names no CRS, and its coordinates could be planar, or degrees. "
            "Say which: crs='planar' or crs='EPSG:4326' (--crs)."
        )
    return False


def _unreadable(path: Path, error: Exception) -> InputError:
    if path.suffix.lower() == ".shp" and ".shx" in str(error):
        return InputError(f"{path.name} needs {path.stem}.shx beside it. Copy all of its files.")
    return InputError(
        f"{path.name} cannot be read as a GIS layer ({str(error).split(';')[0]}). "
        "Export it again as a shapefile, GeoPackage, GeoJSON or DXF."
    )
