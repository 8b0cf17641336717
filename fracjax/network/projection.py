"""Bringing all layers into one coordinate system in which lengths are true."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import shapely
from pyproj import CRS, Transformer

from fracjax.errors import InputError
from fracjax.network.layers import Audit, Layer
from fracjax.network.lines import Points
from fracjax.network.segments import as_xy

MAX_DISTORTION = 0.01
# A projection that shears can be true along both axes, and far off between them.
_UNIT_STEPS = as_xy(np.exp(1j * np.radians([0, 45, 90, 135])))
_UNITS = {"metre": "m", "meter": "m", "kilometre": "km", "foot": "ft", "us survey foot": "US ft"}


def to_common_crs(layers: Sequence[Layer], audit: Audit) -> tuple[list[Layer], CRS | None]:
    """Project the layers into the first of their CRSs that keeps lengths, or else into UTM."""
    known = [layer for layer in layers if layer.crs is not None]
    if not known:
        audit.note("There is no CRS: coordinates are taken as planar, in the files' own unit.")
        return list(layers), None
    for layer in layers:
        if layer.crs is None:
            audit.note(f"It has no CRS, and is taken to share {known[0].source}'s.", layer.source)
    layers = [replace(layer, crs=layer.crs or known[0].crs) for layer in layers]
    for layer in layers:
        _check_degrees(layer)
    true = (layer.crs for layer in layers if keeps_lengths(layer.crs, _centre(layer)))
    target = next(true, None) or _utm(layers[0])
    for layer in layers:
        if layer.crs != target:
            audit.note(f"Reprojected from {layer.crs.name} to {target.name}.", layer.source)
    return [_project(layer, target) for layer in layers], target


def onto_map(layer: Layer, crs: CRS | None) -> Layer:
    """Return a further layer in a map's CRS. Where the map has none, it is taken as it is."""
    if crs is None or shapely.is_missing(layer.geometry).all():
        return layer
    _check_degrees(layer)
    return _project(layer, crs)


def unit_name(crs: CRS | None) -> str | None:
    """Return the short name of a CRS's unit of length."""
    name = crs.axis_info[0].unit_name if crs is not None and crs.axis_info else "unknown"
    return None if name.lower() == "unknown" else _UNITS.get(name.lower(), name)


def transform(points: Points, source: CRS, target: CRS) -> Points:
    """Return x and y in another CRS, and any z as it was."""
    # Older pyproj takes an array of one item for a scalar, and NumPy then warns.
    x, y = points[0, :2] if len(points) == 1 else points.T[:2]
    moved = _transformer(source, target).transform(x, y)
    return np.column_stack([*moved, points[:, 2:]])


@lru_cache(maxsize=16)
def _transformer(source: CRS, target: CRS) -> Transformer:
    return Transformer.from_crs(source, target, always_xy=True)


def within_degrees(bounds: Points) -> bool:
    """Return whether bounds could be longitudes and latitudes."""
    return bool((np.abs(bounds) <= [360, 90, 360, 90]).all())


def _check_degrees(layer: Layer) -> None:
    if layer.crs.is_geographic and not within_degrees(shapely.total_bounds(layer.geometry)):
        raise InputError(
            f"{layer.source} is taken to be in longitude and latitude ({layer.crs.name}), but its "
            "coordinates are not degrees. Set its real CRS in your GIS, or give it as crs (--crs)."
        )


def _centre(layer: Layer) -> Points:
    xy = shapely.get_coordinates(layer.geometry)
    return xy[np.argsort(xy[:, 0])[len(xy) // 2]]


def keeps_lengths(crs: Any, place: Points) -> bool:
    """Return whether a CRS is true to scale at a place. Web Mercator seldom is."""
    if not crs.is_projected:
        return not crs.is_geographic
    lon, lat = _degrees(np.vstack([place, place + _UNIT_STEPS]), crs).T
    metres = crs.get_geod().inv(np.full(4, lon[0]), np.full(4, lat[0]), lon[1:], lat[1:])[2]
    # NaN means local coordinates under a nominal CRS, which are best left as they are.
    return not (np.abs(metres / crs.axis_info[0].unit_conversion_factor - 1) > MAX_DISTORTION).any()


def _degrees(points: Points, crs: Any) -> Points:
    """Return longitudes and latitudes. Some datums count in grads, or from their own meridian."""
    geodetic = crs.geodetic_crs
    meridian = geodetic.prime_meridian
    radians = transform(points, crs, geodetic) * geodetic.axis_info[0].unit_conversion_factor
    radians[:, 0] += meridian.longitude * meridian.unit_conversion_factor
    return np.degrees(radians)


def _utm(layer: Layer) -> CRS:
    """Return the UTM zone at a layer's centre, on the layer's own datum if that is not Earth's."""
    lon, lat = _degrees(_centre(layer)[None], layer.crs)[0]
    zone = int((lon + 180) // 6) % 60 + 1
    ellipsoid = layer.crs.geodetic_crs.ellipsoid
    if abs(ellipsoid.semi_major_metre / 6378137 - 1) < 0.01:
        return CRS.from_epsg((32600 if lat >= 0 else 32700) + zone)
    axes = {"a": ellipsoid.semi_major_metre, "b": ellipsoid.semi_minor_metre}
    return CRS.from_dict({"proj": "tmerc", "lon_0": lon, "lat_0": lat, **axes})


def _project(layer: Layer, target: CRS) -> Layer:
    if layer.crs == target:
        return layer
    if not (layer.crs.geodetic_crs and target.geodetic_crs):
        raise InputError(
            f"{layer.source} is in {layer.crs.name}, which cannot be converted to {target.name}. "
            "If the layers share their coordinates, give crs='planar' (--crs planar)."
        )
    moved = shapely.transform(
        layer.geometry, lambda points: transform(points, layer.crs, target), include_z=None
    )
    if not np.isfinite(shapely.total_bounds(moved)).all():
        raise InputError(f"{layer.source} lies outside {target.name}. Check its CRS in your GIS.")
    return replace(layer, geometry=moved, crs=target)
