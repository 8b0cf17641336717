"""The mathematics of a DXF's curves: bulges, splines, and object coordinate systems."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import scipy  # It loads its interpolation, which is slow to import, at the first spline.
from numpy.typing import NDArray

from fracjax.io.curves import Vertices, linearise
from fracjax.network.layers import Indices, Mask
from fracjax.network.lines import Points, end_vertices
from fracjax.network.segments import Lengths, as_spots, repeated

if TYPE_CHECKING:
    from scipy.interpolate import BSpline

_SAME_POINT = 1e-7  # Of a spline's length.
_HIGHEST_DEGREE = 25
_NEARLY_VERTICAL = 1 / 64  # From the format's "arbitrary axis algorithm".


def object_axes(extrusion: Points) -> Points:
    """Return matrices whose columns are the axes of each object coordinate system.

    >>> object_axes(np.array([[0.0, 0.0, -1.0]]))[0].diagonal().tolist()
    [-1.0, 1.0, -1.0]
    """
    size = np.linalg.norm(extrusion, axis=1, keepdims=True)
    z = np.divide(extrusion, size, out=np.tile([0.0, 0.0, 1.0], (len(size), 1)), where=size > 0)
    is_vertical = (np.abs(z[:, :2]) < _NEARLY_VERTICAL).all(axis=1, keepdims=True)
    x = np.cross(np.where(is_vertical, [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]), z)
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    return np.stack([x, np.cross(z, x), z], axis=2)


def anticlockwise_sweep(start: Points, end: Points) -> Points:
    """Return the angles from start to end, in radians. A turn with rounded limits is a full one."""
    sweep = (end - start) % (2 * np.pi)
    is_full = (np.abs(end - start) > np.pi) & (np.minimum(sweep, 2 * np.pi - sweep) < 1e-5)
    return np.where(is_full, 2 * np.pi, sweep)


def polylines(
    vertices: Vertices, bulge: Points, closed: Mask, deviation: Lengths, source: str
) -> Vertices:
    """Return polylines with their arcs. A bulge is the tangent of a quarter of an arc's angle."""
    first, last = map(np.flatnonzero, end_vertices(vertices.line))
    closes = closed[vertices.line[first]] & (last > first)
    order = np.insert(np.arange(bulge.size), last[closes] + 1, first[closes])
    xyz = vertices.xyz[order]
    line = vertices.line[order]
    start = np.flatnonzero((bulge[order] != 0) & ~end_vertices(line)[1])
    chord = xyz[start + 1] - xyz[start]
    half_angle = 2 * np.arctan(bulge[order[start]])

    def points(arc: Indices, share: NDArray[np.float64]) -> Points:
        # From the chord, and not the centre, which is far away if the bulge is slight.
        angle = half_angle[arc]
        scale = np.sin(share * angle) / np.sin(angle) * np.exp(1j * angle * (share - 1))
        offset = scale * as_spots(chord[arc, :2])
        return xyz[start[arc]] + np.column_stack([offset.real, offset.imag, share * chord[arc, 2]])

    arcs = linearise(points, deviation[line[start]], source)
    inner = ~np.logical_or(*end_vertices(arcs.line))
    before = start[arcs.line[inner]] + 1
    return Vertices(
        np.insert(xyz, before, arcs.xyz[inner], axis=0), np.insert(line, before, line[before])
    )


def controlled_spline(
    degree: int, knots: Points, control: Points, weights: Points
) -> "BSpline | None":
    """Return a NURBS curve in homogeneous coordinates, if its definition is sound."""
    count = len(control)
    if not 0 < degree < min(count, _HIGHEST_DEGREE + 1):
        return None
    if not knots.size:
        knots = np.arange(-degree, count + 1.0).clip(0, count - degree)
    if not weights.size:
        weights = np.ones(count)
    if knots.size != count + degree + 1 or weights.size != count or not (weights > 0).all():
        return None
    if not (np.isfinite(knots).all() and (np.diff(knots) >= 0).all()):
        return None
    if knots[degree] == knots[count]:
        return None
    weighted = np.column_stack([control * weights[:, None], weights])
    return scipy.interpolate.BSpline(knots, weighted, degree)


def fitted_spline(fit: Points, tangents: Points, *, closed: bool) -> "BSpline | None":
    """Return the cubic spline through fit points, in homogeneous coordinates.

    As in AutoCAD, its parameter is the length along the chords, and an end with no tangent is not
    curved. `tangents` has a row for each end, of zeros where there is none.
    """
    if closed:
        fit = np.vstack([fit, fit[:1]])
    chords = np.linalg.norm(np.diff(fit, axis=0), axis=1)
    along = np.append(0.0, np.cumsum(chords))
    if not (np.isfinite(along[-1]) and along[-1] > 0 and np.isfinite(tangents).all()):
        return None
    distinct = np.append(True, chords > _SAME_POINT * along[-1])
    points = np.column_stack([fit, np.ones(len(fit))])[distinct]
    conditions = [
        [(1, np.append(along[-1] * (tangent / size), 0.0))] if size else [(2, np.zeros(4))]
        for tangent, size in zip(tangents, np.linalg.norm(tangents, axis=1), strict=True)
    ]
    if closed:
        points[-1] = points[0]
    ends = "periodic" if closed else conditions
    parameter = along[distinct] / along[-1]  # So that the solution does not depend on the unit.
    return scipy.interpolate.make_interp_spline(parameter, points, bc_type=ends)


def spline_lines(splines: Sequence["BSpline"], deviation: Lengths, source: str) -> Vertices:
    """Return a line along each spline, span by span: it may have a corner at a knot."""
    knots = [np.unique(spline.t[spline.k : -spline.k]) for spline in splines]
    owner, _ = repeated(np.array([x.size - 1 for x in knots], np.intp))
    start = np.concatenate([np.empty(0), *(x[:-1] for x in knots)])
    end = np.concatenate([np.empty(0), *(x[1:] for x in knots)])

    def points(span: Indices, share: NDArray[np.float64]) -> Points:
        # At its last knot, a span is evaluated from the inside.
        inside = np.nextafter(end[span], start[span])
        parameter = np.minimum(start[span] + share * (end - start)[span], inside)
        limits = np.searchsorted(owner[span], np.arange(len(splines) + 1))
        weighted = np.empty((span.size, 4))
        for spline, first, last in zip(splines, limits[:-1], limits[1:], strict=True):
            weighted[first:last] = spline(parameter[first:last])
        return weighted[:, :3] / weighted[:, 3:]

    return linearise(points, deviation[owner], source).joined(owner)
