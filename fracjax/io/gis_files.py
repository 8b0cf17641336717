"""Finding and reading one layer of a GIS file."""

import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError
from pyproj import CRS
from pyproj.exceptions import CRSError

from fracjax.errors import InputError
from fracjax.io import degrees, shapefiles, sizes
from fracjax.io.gis_curves import find_curves
from fracjax.io.names import GEODATABASE, find_name
from fracjax.io.no_data import without_no_data
from fracjax.io.shapefiles import Shapefile
from fracjax.network.layers import Geometries, Indices, Layer, Remark

MAX_ROWS = 2_000_000
MAX_ZIP_BYTES = 4_000_000_000
AREA_ROLES = ("boundary", "domains")
_MOST_WARNINGS = 5
_WITHOUT_CURVES = (".shp", ".geojson", ".kml")
_GEOJSON = (".geojson", ".json")
_TEXT = (*_GEOJSON, ".kml", ".gml")
_KINDS = {
    **dict.fromkeys(("traces", "scanlines"), ("Line", "Curve")),
    **dict.fromkeys(AREA_ROLES, ("Polygon", "Surface")),
    "centres": ("Point",),
}


def read_file(path: Path, name: str | None, role: str, source: str, trust_crs: bool) -> Layer:
    """Read the named layer, or the only one whose geometry suits the role."""
    suffix = path.suffix.lower()
    if suffix in _TEXT:
        sizes.check_text(path)
    if suffix != ".zip" and ("!" in str(path) or ";" in str(path)):
        raise InputError(f"GDAL cannot open {path}, whose path has a ! or a ;. Rename that part.")
    with _reading(path) as caught:
        address, options = _locate(path, name, role)
        read = partial(pyogrio.read_dataframe, address, on_invalid="fix", **options)
        # A text format has no count of its rows. One past the limit is enough to refuse it.
        frame = read(max_features=MAX_ROWS + 1, fid_as_index=True)
        crs = getattr(frame, "crs", None)
        if isinstance(crs, CRS) and any(axis.unit_conversion_factor < 0 for axis in crs.axis_info):
            raise CRSError("Its unit is negative.")
    if not isinstance(frame, gpd.GeoDataFrame):
        raise InputError(
            f"{path.name} is a table with no geometry. Give a GIS layer as the {role}."
        )
    messages = list(dict.fromkeys(str(x.message) for x in caught if x.category is RuntimeWarning))
    remarks = tuple(Remark(f"GDAL warns: {message}") for message in messages[:_MOST_WARNINGS])
    layer = replace(as_layer(frame, source), remarks=remarks)
    # A GeoPackage says "no CRS" with two entries that are named so.
    undefined = layer.crs is not None and layer.crs.name.lower().startswith("undefined")
    if undefined or (suffix in _GEOJSON and not trust_crs and _is_planar(layer, path)):
        layer = replace(layer, crs=None)
    if Path(address).suffix.lower() in _WITHOUT_CURVES:
        return layer

    def read_again(rows: Indices) -> Geometries:
        with _reading(path):
            return np.array(read(fids=frame.index[rows], columns=[]).geometry.array)

    is_geodatabase = address.lower().endswith(GEODATABASE)
    if is_geodatabase:
        with _reading(path):
            layer = replace(layer, resolution=_stated_resolution(address, options["layer"]))
    redraw = find_curves(source, layer.geometry, read_again, only_arcs=not is_geodatabase)
    return replace(layer, redraw=redraw)


def as_layer(frame: gpd.GeoDataFrame, source: str) -> Layer:
    """Return a frame as a layer, with its rows numbered from 0."""
    check_rows(len(frame), source)
    shapes = frame.geometry.array
    own = [i for i, kind in enumerate(frame.dtypes) if kind.name != "geometry"]
    rows = range(len(frame))
    attributes = (
        pd.DataFrame(frame).iloc[:, own].set_axis(rows) if own else pd.DataFrame(index=rows)
    )
    return Layer(source, np.array(shapes), attributes, shapes.crs)


def check_rows(rows: int, source: str) -> None:
    """Raise if a layer has too many rows."""
    if rows > MAX_ROWS:
        raise InputError(f"{source} has more rows than the limit of {MAX_ROWS:,}. Split the map.")


@contextmanager
def _reading(path: Path) -> Iterator[list[warnings.WarningMessage]]:
    """Turn GDAL's errors into the user's words, and collect its warnings."""
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", RuntimeWarning)
            # The audit lists the rows that these warnings are about. M values are of no use here.
            warnings.filterwarnings("ignore", "Measured|Invalid WKB|invalid value|Non closed ring")
            warnings.filterwarnings("ignore", ".*non conformant file extension")  # In a zip.
            yield caught
    except (DataSourceError, DataLayerError, *sizes.ZIP_ERRORS) as error:
        raise InputError(
            f"{path.name} cannot be read as a GIS layer: it is cut off, damaged or of another "
            f"kind ({str(error).split(';')[0]}). Export it again as a shapefile, GeoPackage, "
            "GeoJSON or DXF."
        ) from None
    except (CRSError, UnboundLocalError):  # The second is pyogrio's, at a CRS that is not UTF-8.
        raise InputError(
            f"{path.name} has a CRS that cannot be read. Set it again in your GIS; or, for a "
            "shapefile, delete its .prj file and give the CRS as crs (--crs)."
        ) from None
    except UnicodeDecodeError:
        raise InputError(
            f"{path.name} has text that is not UTF-8, as it should be. Export it again in UTF-8; "
            "or, for a shapefile, delete its .cpg file."
        ) from None


def _locate(path: Path, name: str | None, role: str) -> tuple[str, dict[str, Any]]:
    """Return what GDAL is to open, and with which options."""
    address, suffix = str(path), path.suffix.lower()
    if suffix in _GEOJSON and name is None:
        return address, {}  # It holds one layer, and listing that would parse the file twice.
    found = {path.stem: Shapefile(path)} if suffix == ".shp" else {}
    if suffix == ".zip":
        sizes.check_unpacked(path, MAX_ZIP_BYTES)
        address, found = f"/vsizip/{{{path}}}", shapefiles.zipped(path)
        if not found:
            address += _zipped_geodatabase(path)
    if found:
        chosen = found[_choose(path, name, role, list(found), lambda x: _kind_of(found[x]))]
        check_rows(chosen.checked_rows(), path.name)
        return chosen.address, {"encoding": chosen.encoding()}
    if not (layers := [layer for layer, kind in pyogrio.list_layers(address) if kind]):
        raise InputError(f"{path.name} has no layer with geometry. Give a GIS layer as the {role}.")
    layer = _choose(path, name, role, layers, partial(_kind, address))
    info = pyogrio.read_info(address, layer=layer)
    if info["driver"] == "DXF":  # GDAL would take all that is drawn for traces.
        raise InputError(f"{path.name} is a DXF drawing. End its name in .dxf.")
    check_rows(info["features"], path.name)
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


def _zipped_geodatabase(path: Path) -> str:
    """Return the folder of a zip's geodatabase as the end of an address, or else nothing."""
    with zipfile.ZipFile(path) as archive:
        members = [PurePosixPath(name) for name in archive.namelist()]
    tables = (x for x in members if x.suffix.lower() == ".gdbtable" and not x.name.startswith("._"))
    folders = sorted({str(table.parent) for table in tables})
    if len(folders) > 1:
        raise InputError(
            f"{path.name} holds several geodatabases: {', '.join(folders)}. Unpack it first."
        )
    if folders == ["."]:
        raise InputError(
            f"{path.name} holds the files of a geodatabase without their folder. Unpack it into a "
            f"folder whose name ends in {GEODATABASE}, and give that."
        )
    return f"/{folders[0]}" if folders else ""


def _stated_resolution(address: str, layer: str) -> float:
    """Return the step of the grid on which a geodatabase keeps a layer's x and y."""
    definition = pyogrio.read_dataframe(address, sql=f"GetLayerDefinition {layer}")
    scale = re.search(r"<XYScale>([1-9]\d*(\.\d+)?)<", str(definition.to_numpy().tolist()))
    return 1 / float(scale[1]) if scale else 0.0


def _is_planar(layer: Layer, path: Path) -> bool:
    """Return whether a GeoJSON file is planar, although its format makes it read as degrees."""
    if layer.crs is None or not layer.crs.is_geographic or b'"crs"' in path.read_bytes():
        return False
    xy = shapely.get_coordinates(without_no_data(layer).geometry)
    if not xy.size:
        return False
    if not degrees.could_be_degrees(xy):
        return True
    # To take a map for degrees without asking, it must be a local one.
    if not degrees.looks_like_degrees(xy, degrees.LOCAL_SPAN):
        raise InputError(
            f"{path.name} names no CRS, and its coordinates could be planar, or degrees. "
            "Say which: crs='planar' or crs='EPSG:4326' (--crs)."
        )
    return False
