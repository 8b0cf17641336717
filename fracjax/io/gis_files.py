"""Finding and reading one layer of a GIS or CAD file."""

import re
import warnings
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from fracjax.errors import InputError
from fracjax.io import shapefiles, sizes
from fracjax.io.names import find_name
from fracjax.io.shapefiles import Shapefile
from fracjax.network.projection import within_degrees

MAX_ROWS = 2_000_000
MAX_ZIP_BYTES = 4_000_000_000
_WIDEST_UNDECLARED_MAP = 1.0  # Degrees.
_GEOJSON = (".geojson", ".json")
_TEXT = (*_GEOJSON, ".dxf", ".kml", ".gml")
_KINDS = {
    **dict.fromkeys(("traces", "scanlines"), ("Line", "Curve")),
    **dict.fromkeys(("boundary", "domains"), ("Polygon", "Surface")),
    "centres": ("Point",),
}


def read_file(path: Path, name: str | None, role: str, trust_crs: bool) -> gpd.GeoDataFrame:
    """Read the named layer, or the only one whose geometry suits the role."""
    suffix = path.suffix.lower()
    if suffix in _TEXT:
        sizes.check_text(path)
    if suffix != ".zip" and ("!" in str(path) or ";" in str(path)):
        raise InputError(f"GDAL cannot open {path}, whose path has a ! or a ;. Rename that part.")
    try:
        with warnings.catch_warnings():
            # The audit lists the rows that these warnings are about. M values are of no use here.
            warnings.filterwarnings("ignore", "Measured|Invalid WKB|invalid value|Non closed ring")
            warnings.filterwarnings("ignore", ".*non conformant file extension")  # In a zip.
            address, options = _locate(path, name, role)
            # A text format has no count of its rows. One past the limit is enough to refuse it.
            frame = pyogrio.read_dataframe(
                address, max_features=MAX_ROWS + 1, on_invalid="fix", **options
            )
    except (DataSourceError, DataLayerError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path.name} cannot be read as a GIS layer: it is cut off, damaged or of another "
            f"kind ({str(error).split(';')[0]}). Export it again as a shapefile, GeoPackage, "
            "GeoJSON or DXF."
        ) from None
    except UnicodeDecodeError:
        raise InputError(
            f"{path.name} has text that is not UTF-8, as it should be. Export it again in UTF-8; "
            "or, for a shapefile, delete its .cpg file."
        ) from None
    if not isinstance(frame, gpd.GeoDataFrame):
        raise InputError(
            f"{path.name} is a table with no geometry. Give a GIS layer as the {role}."
        )
    check_rows(len(frame), path.name)
    if suffix == ".dxf" and name is not None:
        layer = find_name(f"layer of {path.name},", name, frame["Layer"].unique())
        frame = frame[frame["Layer"] == layer]
    # A GeoPackage says "no CRS" with two entries that are named so.
    undefined = frame.crs is not None and frame.crs.name.lower().startswith("undefined")
    if undefined or (suffix in _GEOJSON and not trust_crs and _is_planar(frame, path)):
        return frame.set_crs(None, allow_override=True)
    return frame


def check_rows(rows: int, source: str) -> None:
    """Raise if a layer has too many rows."""
    if rows > MAX_ROWS:
        raise InputError(f"{source} has more rows than the limit of {MAX_ROWS:,}. Split the map.")


def _locate(path: Path, name: str | None, role: str) -> tuple[str, dict[str, Any]]:
    """Return what GDAL is to open, and with which options."""
    address, suffix = str(path), path.suffix.lower()
    if suffix == ".dxf":
        # From AutoCAD 2007 on a DXF is UTF-8, but GDAL goes by the code page that it still names.
        with path.open("rb") as file:
            version = re.search(rb"\$ACADVER\s+1\s+AC(\d+)", file.read(10_000))
        return address, {"ENCODING": "UTF-8"} if version and int(version[1]) >= 1021 else {}
    if suffix in _GEOJSON and name is None:
        return address, {}  # It holds one layer, and listing that would parse the file twice.
    found = {path.stem: Shapefile(path)} if suffix == ".shp" else {}
    if suffix == ".zip":
        sizes.check_unpacked(path, MAX_ZIP_BYTES)
        address, found = f"/vsizip/{{{path}}}", shapefiles.zipped(path)
    if found:
        chosen = found[_choose(path, name, role, list(found), lambda x: _kind_of(found[x]))]
        check_rows(chosen.checked_rows(), path.name)
        return chosen.address, {"encoding": chosen.encoding()}
    if not (layers := [layer for layer, kind in pyogrio.list_layers(address) if kind]):
        raise InputError(f"{path.name} has no layer with geometry. Give a GIS layer as the {role}.")
    layer = _choose(path, name, role, layers, partial(_kind, address))
    check_rows(pyogrio.read_info(address, layer=layer)["features"], path.name)
    return address, {"layer": layer}


def _choose(
    path: Path, name: str | None, role: str, layers: list[str], kind: Callable[[str], str]
) -> str:
    if name is not None:
        return str(find_name(f"layer of {path.name},", name, layers))
    if len(layers) == 1:
        return layers[0]
    kinds = {layer: kind(layer) for layer in layers}
    suited = [layer for layer in layers if any(word in kinds[layer] for word in _KINDS[role])]
    if len(suited) != 1:
        raise InputError(
            f"{path.name} has several layers: {', '.join(layers)}. Name the one with the {role}, "
            f"as in {path.name}:{(suited or layers)[0]}."
        )
    return suited[0]


def _kind(address: str, layer: str | None = None) -> str:
    """Return a layer's type of geometry, from its first rows if it declares none."""
    if (declared := pyogrio.read_info(address, layer=layer)["geometry_type"]) != "Unknown":
        return str(declared)
    rows = pyogrio.read_dataframe(address, layer=layer, columns=[], max_features=100)
    return " ".join(rows.geom_type.dropna())


def _kind_of(shapefile: Shapefile) -> str:
    shapefile.checked_rows()
    return _kind(shapefile.address)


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
