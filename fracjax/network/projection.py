"""Bringing all the layers of a map into one frame."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely

from fracjax.errors import InputError
from fracjax.network.frames import Frame, Points, within_degrees
from fracjax.network.layers import Audit, Layer


def to_common_frame(layers: Sequence[Layer], audit: Audit) -> tuple[list[Layer], Frame | None]:
    """Return the layers in one frame, whose `own` CRS is that of the first."""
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
    frame = Frame.of((layer.crs, _centre(layer)) for layer in layers)
    for layer in layers:
        if change := frame.change(layer.crs):
            audit.note(change, layer.source)
    return [onto_map(layer, frame) for layer in layers], frame


def onto_map(layer: Layer, frame: Frame | None) -> Layer:
    """Return a layer in a map's frame. Where the map has none, it is taken as it is."""
    if frame is None or shapely.is_missing(layer.geometry).all():
        return layer
    _check_degrees(layer)
    try:
        moved = frame.shapes_in(layer.geometry, layer.crs)
    except InputError as error:
        raise InputError(f"In {layer.source}, {error}") from None
    if moved is not layer.geometry and not np.isfinite(shapely.total_bounds(moved)).all():
        raise InputError(
            f"{layer.source} lies outside {frame.crs.name}. Check its CRS in your GIS."
        )
    return replace(layer, geometry=moved, crs=frame.crs)


def _check_degrees(layer: Layer) -> None:
    if layer.crs.is_geographic and not within_degrees(shapely.total_bounds(layer.geometry)):
        raise InputError(
            f"{layer.source} is taken to be in longitude and latitude ({layer.crs.name}), but its "
            "coordinates are not degrees. Set its real CRS in your GIS; or, if all the layers "
            "share one, give it as crs (--crs)."
        )


def _centre(layer: Layer) -> Points:
    points = shapely.get_coordinates(layer.geometry, include_z=layer.crs.is_geocentric)
    return points[np.argpartition(points[:, 0], len(points) // 2)[len(points) // 2]]
