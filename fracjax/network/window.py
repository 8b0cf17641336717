"""The mapped area, from whatever the user drew as its boundary."""

from copy import copy
from typing import Any

import numpy as np
import shapely

from fracjax.errors import InputError
from fracjax.network.layers import Audit, Geometries, Layer
from fracjax.network.lines import ends, simple_parts
from fracjax.network.traces import join

_CLOSING_GAP = 1e-3  # Of the outline's length.


def window(layer: Layer, tolerance: float, audit: Audit) -> Any:
    """Return the union of a layer's polygons and closed lines."""
    parts, rows = simple_parts(layer.geometry)
    rows, dimension = layer.attributes.index.to_numpy()[rows], shapely.get_dimensions(parts)
    for row in rows[dimension == 0]:
        audit.note("a point encloses no area", layer.source, row, "dropped")
    polygons = parts[dimension == 2]
    reasons = shapely.is_valid_reason(polygons)
    invalid = reasons != "Valid Geometry"
    for row, reason in zip(rows[dimension == 2][invalid], reasons[invalid], strict=True):
        audit.note(f"the polygon is invalid: {reason}", layer.source, row, "repaired")
    areas = np.append(polygons[~invalid], _valid(polygons[invalid]))
    if (dimension == 1).any():
        enclosed = _enclosed(parts[dimension == 1], layer.source, tolerance, audit)
        areas = _with_holes(areas, enclosed, layer.source, audit)

    union = shapely.union_all(areas) if len(areas) != 1 else copy(areas[0])
    if not union.area:
        raise InputError(f"The boundary, {layer.source}, encloses no area. Draw it as a polygon.")
    if shapely.area(areas).sum() > union.area * (1 + 1e-9):
        audit.note("Its parts overlap, and the overlap counts once.", layer.source)
    return union


def _valid(polygons: Geometries) -> Geometries:
    invalid = ~shapely.is_valid(polygons)
    repaired = shapely.make_valid(polygons[invalid], method="structure", keep_collapsed=False)
    return np.concatenate([polygons[~invalid], repaired])


def _enclosed(lines: Geometries, source: str, tolerance: float, audit: Audit) -> Geometries:
    """Return the areas inside closed lines."""
    closed = shapely.is_closed(lines)
    joined, _ = join(lines[~closed], np.zeros((~closed).sum(), int), tolerance)
    lines = np.concatenate([lines[closed], joined])
    lines = lines[shapely.length(lines) > 0]
    first, last = ends(lines)
    gap = np.hypot(*(last - first).T)
    if (gap > _CLOSING_GAP * shapely.length(lines)).any():
        x, y = last[np.argmax(gap / shapely.length(lines))]
        raise InputError(
            f"The boundary, {source}, has a line that does not close: it stops at ({x:.10g}, "
            f"{y:.10g}). Close it in your GIS, or check that traces and boundary are not swapped."
        )
    if gap.any():
        audit.note(f"A line was closed across a gap of {gap.max():.3g}.", source)

    xy, owner = shapely.get_coordinates(lines, return_index=True)
    return _valid(shapely.polygons(shapely.linearrings(xy, indices=owner)))


def _with_holes(polygons: Geometries, rings: Geometries, source: str, audit: Audit) -> Geometries:
    """Return the areas, in which a ring wholly within a polygon or another ring is a hole."""
    areas = np.concatenate([rings, polygons])
    outer, inner = shapely.STRtree(rings).query(areas, "contains")
    nested = shapely.area(areas[inner]) < shapely.area(areas[outer]) * (1 - 1e-9)
    outer, inner = outer[nested], inner[nested]
    if nested.any():
        audit.note("Closed lines inside the outline are taken as holes.", source)
    depth = np.bincount(inner, minlength=len(areas))
    solid = np.flatnonzero(depth % 2 == 0)
    holed = [areas[i].difference(shapely.union_all(areas[inner[outer == i]])) for i in solid]
    return np.array(holed, dtype=object)
