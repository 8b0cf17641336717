"""The area of a DXF's hatch. A GIS writes each polygon as one, so it can be a boundary."""

from functools import reduce
from itertools import pairwise

import numpy as np
import shapely

from fracjax.io.curves import Vertices, elliptical_arcs, linearise
from fracjax.io.drawings import dxf_curves
from fracjax.io.drawings.dxf_tags import Tags
from fracjax.io.no_data import LARGEST_COORDINATE
from fracjax.network.lines import Points
from fracjax.network.segments import Lengths

_PATH = 92
_EDGE = 72
_AFTER_PATHS = (75, 98)  # The style, and the seed points, which have the codes of vertices.
_POLYLINE_PATH = 2
_LINE = 1
_ARC = 2
_ELLIPSE = 3
_ONLY = np.array([0])


def hatch_area(tags: Tags, record: int, deviation: float) -> shapely.Geometry | None:
    """Return what lies within an odd number of a hatch's outlines, in its own coordinates."""
    own = _part(tags, tags.starts[record], tags.starts[record + 1])
    end = int(np.append(np.isin(own.code, _AFTER_PATHS), True).argmax())
    areas = []
    for path in _divide(_part(own, 0, end), _PATH):
        xy = _outline(path, np.array([deviation]))[:, :2]
        if len(xy) < 3 or not (np.abs(xy) < LARGEST_COORDINATE).all():
            return None
        outline = shapely.Polygon(xy)
        areas.append(shapely.make_valid(outline, method="structure", keep_collapsed=False))
    return reduce(shapely.symmetric_difference, areas) if areas else None


def _part(tags: Tags, start: int, end: int) -> Tags:
    """Return a run of tags as a record of its own."""
    codes = np.insert(tags.code[start:end], 0, 0)
    values = np.insert(tags.value[np.arange(start, end)], 0, b"HATCH")
    kept = np.append(True, codes[1:] != 0)
    return Tags(tags.source, codes[kept], values[kept])


def _divide(tags: Tags, code: int) -> list[Tags]:
    """Return the runs of tags that each start with a code."""
    limits = [*np.flatnonzero(tags.code == code).tolist(), tags.code.size]
    return [_part(tags, start, end) for start, end in pairwise(limits)]


def _outline(path: Tags, deviation: Lengths) -> Points:
    if path.integers(_PATH, _ONLY)[0] & _POLYLINE_PATH:
        vertices = Vertices(*path.point_lists(10, _ONLY))
        bulge = path.after(*path.find(10, _ONLY), 42, _ONLY)
        return dxf_curves.polylines(vertices, bulge, np.array([True]), deviation, path.source).xyz
    edges = [_edge(edge, deviation) for edge in _divide(path, _EDGE)]
    if not edges or not all(map(len, edges)):
        return np.empty((0, 3))
    # An edge may run either way, so each is turned to start where the last one ended.
    if len(edges) > 1 and _gap(edges[0][0], edges[1]) < _gap(edges[0][-1], edges[1]):
        edges[0] = edges[0][::-1]
    for i in range(1, len(edges)):
        if _gap(edges[i - 1][-1], edges[i][-1:]) < _gap(edges[i - 1][-1], edges[i][:1]):
            edges[i] = edges[i][::-1]
    return np.vstack([edge[:-1] for edge in edges])


def _gap(point: Points, line: Points) -> float:
    """Return the distance from a point to the nearer end of a line."""
    return float(np.linalg.norm(line[[0, -1]] - point, axis=1).min())


def _edge(edge: Tags, deviation: Lengths) -> Points:
    kind = edge.integers(_EDGE, _ONLY)[0]
    if kind == _LINE:
        return np.vstack([edge.points(10, _ONLY), edge.points(11, _ONLY)])
    if kind in (_ARC, _ELLIPSE):
        return _arc(edge, deviation, is_circular=kind == _ARC)
    degree = edge.integers(94, _ONLY, 3)[0]
    knots = edge.floats(edge.find(40, _ONLY)[0])
    weights = edge.floats(edge.find(42, _ONLY)[0])
    spline = dxf_curves.controlled_spline(degree, knots, edge.point_lists(10, _ONLY)[0], weights)
    if spline is None:
        return np.empty((0, 3))
    return dxf_curves.spline_lines([spline], deviation, edge.source).xyz


def _arc(edge: Tags, deviation: Lengths, *, is_circular: bool) -> Points:
    size = edge.numbers(40, _ONLY, 1.0)[0]  # A radius, or the ratio of an ellipse's axes.
    major = np.array([[size, 0.0, 0.0]]) if is_circular else edge.points(11, _ONLY)
    ratio = 1.0 if is_circular else size
    # A clockwise edge counts its angles clockwise.
    sense = 1.0 if edge.integers(73, _ONLY, 1)[0] else -1.0
    minor = sense * ratio * np.cross([0.0, 0.0, 1.0], major)
    angles = np.radians([edge.numbers(50, _ONLY), edge.numbers(51, _ONLY, 360)])
    # These are true angles, and not an ellipse's parameters.
    start, end = np.arctan2(np.sin(angles), ratio * np.cos(angles))
    is_full = dxf_curves.anticlockwise_sweep(*angles) == 2 * np.pi
    sweep = np.where(is_full, 2 * np.pi, (end - start) % (2 * np.pi))
    arcs = elliptical_arcs(edge.points(10, _ONLY), major, minor, start, sweep)
    return linearise(arcs, deviation, edge.source).xyz
