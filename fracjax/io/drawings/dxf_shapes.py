"""The geometry of a DXF's entities, all those of one type at a time."""

from collections.abc import Callable

import numpy as np
import shapely

from fracjax.io.curves import Vertices, elliptical_arcs, linearise
from fracjax.io.drawings import dxf_curves
from fracjax.io.drawings.dxf_hatches import hatch_area
from fracjax.io.drawings.dxf_tags import Tags
from fracjax.network.layers import Geometries, Indices, Mask
from fracjax.network.lines import Points
from fracjax.network.segments import Lengths, repeated

# The flags of a polyline, a spline and a vertex.
_CLOSED = 1
_IN_3D = 8
_CONTROL_POINT = 16
MESH = 16 | 64


def shapes(tags: Tags, records: Indices, deviation: Lengths) -> Geometries:
    """Return each entity's geometry in the coordinates of its block, or None if it has none."""
    geometry = np.full(records.size, None, object)
    kinds = tags.kind[records]
    for kind in set(kinds):
        chosen = kinds == kind
        geometry[chosen] = READERS[kind](tags, records[chosen], deviation[chosen])
    return geometry


def has_curves(tags: Tags, records: Indices) -> bool:
    """Return whether any of the entities could be curved."""
    kinds = tags.kind[records]
    if set(kinds) & {"ARC", "CIRCLE", "ELLIPSE", "SPLINE", "HATCH"}:
        return True
    with_bulges = records[kinds == "LWPOLYLINE"], _vertex_records(tags, records)[0]
    return any(tags.floats(tags.find(42, x)[0]).any() for x in with_bulges)


def object_axes(tags: Tags, records: Indices) -> Points:
    """Return the axes of each entity's object coordinate system, as the columns of a matrix."""
    return dxf_curves.object_axes(tags.points(210, records, default_z=1.0))


def transformed(geometry: Geometries, matrices: Points, which: Indices) -> Geometries:
    """Return geometries after affine transformations, given `which` 4 by 4 matrix each takes."""
    moved = (matrices != np.eye(4)).any(axis=(1, 2))[which]
    xyz, owner = shapely.get_coordinates(geometry[moved], include_z=True, return_index=True)
    chosen = which[moved][owner]
    for_axes = (matrices[chosen, :3, axis] * xyz[:, axis, None] for axis in range(3))
    xyz = np.nan_to_num(sum(for_axes) + matrices[chosen, :3, 3], nan=np.inf)  # A ring must close.
    geometry = geometry.copy()
    geometry[moved] = shapely.set_coordinates(geometry[moved], xyz)
    return geometry


def _in_world(
    tags: Tags, records: Indices, geometry: Geometries, is_planar: Mask | bool = True
) -> Geometries:
    """Return planar entities, which are drawn in their own coordinate systems, in the world's."""
    tilted = np.flatnonzero(is_planar & (tags.points(210, records, 1.0) != [0, 0, 1]).any(axis=1))
    matrices = np.tile(np.eye(4), (tilted.size, 1, 1))
    matrices[:, :3, :3] = object_axes(tags, records[tilted])
    geometry[tilted] = transformed(geometry[tilted], matrices, np.arange(tilted.size))
    return geometry


def _points(tags: Tags, records: Indices, deviation: Lengths) -> Geometries:
    return shapely.points(tags.points(10, records))


def _lines(tags: Tags, records: Indices, deviation: Lengths) -> Geometries:
    ends = [tags.points(10, records), tags.points(11, records)]
    return shapely.linestrings(np.stack(ends, axis=1))


def _faces(tags: Tags, records: Indices, deviation: Lengths) -> Geometries:
    corners = np.stack([tags.points(code, records) for code in (10, 11, 12, 13)], axis=1)
    is_triangle = np.isnan(tags.numbers(13, records, np.nan))
    corners[is_triangle, 3] = corners[is_triangle, 2]
    return shapely.polygons(np.nan_to_num(corners, nan=np.inf))  # A ring must close.


def _light_polylines(tags: Tags, records: Indices, deviation: Lengths) -> Geometries:
    x_tags, owner = tags.find(10, records)
    y = tags.after(x_tags, owner, 20, records)
    bulge = tags.after(x_tags, owner, 42, records)
    elevation = tags.numbers(38, records)
    vertices = Vertices(np.column_stack([tags.floats(x_tags), y, elevation[owner]]), owner)
    closed = tags.flag(_CLOSED, records)
    vertices = dxf_curves.polylines(vertices, bulge, closed, deviation, tags.source)
    return _in_world(tags, records, vertices.lines(records.size))


def _vertex_records(tags: Tags, records: Indices) -> tuple[Indices, Indices]:
    """Return the VERTEX records that follow some records, and which of those each follows."""
    others = np.append(np.flatnonzero(tags.kind != "VERTEX"), tags.kind.size)
    following = others[np.searchsorted(others, records, "right")]
    owner, place = repeated(following - records - 1)
    return records[owner] + 1 + place, owner


def _polylines(tags: Tags, records: Indices, deviation: Lengths) -> Geometries:
    vertex, owner = _vertex_records(tags, records)
    # A smoothed polyline lists the frame of its spline as well as the line that is drawn.
    drawn = ~tags.flag(_CONTROL_POINT, vertex)
    vertex = vertex[drawn]
    owner = owner[drawn]
    xyz = tags.points(10, vertex)
    is_planar = ~tags.flag(_IN_3D, records)
    at_elevation = is_planar[owner] & (xyz[:, 2] == 0)
    xyz[at_elevation, 2] = tags.numbers(30, records)[owner[at_elevation]]
    bulge = tags.numbers(42, vertex)
    closed = tags.flag(_CLOSED, records)
    vertices = dxf_curves.polylines(Vertices(xyz, owner), bulge, closed, deviation, tags.source)
    return _in_world(tags, records, vertices.lines(records.size), is_planar)


def _arcs(tags: Tags, records: Indices, deviation: Lengths) -> Geometries:
    """Return arcs, or circles, which have no angles."""
    radius = tags.numbers(40, records)[:, None]
    start = np.radians(tags.numbers(50, records))
    sweep = dxf_curves.anticlockwise_sweep(start, np.radians(tags.numbers(51, records, 360)))
    centre = tags.points(10, records)
    arcs = elliptical_arcs(centre, radius * [1, 0, 0], radius * [0, 1, 0], start, sweep)
    return _in_world(tags, records, linearise(arcs, deviation, tags.source).lines(records.size))


def _ellipses(tags: Tags, records: Indices, deviation: Lengths) -> Geometries:
    major = tags.points(11, records)
    normal = object_axes(tags, records)[:, :, 2]
    minor = tags.numbers(40, records, 1.0)[:, None] * np.cross(normal, major)
    start = tags.numbers(41, records)
    sweep = dxf_curves.anticlockwise_sweep(start, tags.numbers(42, records, 2 * np.pi))
    arcs = elliptical_arcs(tags.points(10, records), major, minor, start, sweep)
    return linearise(arcs, deviation, tags.source).lines(records.size)


def _splines(tags: Tags, records: Indices, deviation: Lengths) -> Geometries:
    def by_record(values: Points, owner: Indices) -> list[Points]:
        return np.split(values, np.searchsorted(owner, np.arange(1, records.size)))

    def number_lists(code: int) -> list[Points]:
        found, owner = tags.find(code, records)
        return by_record(tags.floats(found), owner)

    degrees = tags.integers(71, records, 3)
    control = by_record(*tags.point_lists(10, records))
    definitions = zip(degrees, number_lists(40), control, number_lists(41), strict=True)
    fit = by_record(*tags.point_lists(11, records))
    tangents = np.stack([tags.points(12, records), tags.points(13, records)], axis=1)
    closed = tags.flag(_CLOSED, records)
    splines = [
        dxf_curves.controlled_spline(*definition)
        or dxf_curves.fitted_spline(fit[i], tangents[i], closed=closed[i])
        for i, definition in enumerate(definitions)
    ]
    sound = np.flatnonzero([spline is not None for spline in splines])
    xyz, line = dxf_curves.spline_lines([splines[i] for i in sound], deviation[sound], tags.source)
    # Evaluation leaves a closed spline's two ends a rounding error apart.
    first = np.searchsorted(line, np.arange(sound.size))
    last = np.searchsorted(line, np.arange(sound.size), "right") - 1
    meets = np.isclose(xyz[first], xyz[last], rtol=1e-13, atol=1e-13).all(axis=1)
    xyz[last[meets]] = xyz[first[meets]]
    return Vertices(xyz, sound[line]).lines(records.size)


def _hatches(tags: Tags, records: Indices, deviation: Lengths) -> Geometries:
    areas = np.array([hatch_area(tags, *pair) for pair in zip(records, deviation, strict=True)])
    elevation = np.nan_to_num(tags.numbers(30, records))
    return _in_world(tags, records, shapely.force_3d(areas, elevation))


READERS: dict[str, Callable[[Tags, Indices, Lengths], Geometries]] = {
    "POINT": _points,
    "LINE": _lines,
    "3DFACE": _faces,
    "LWPOLYLINE": _light_polylines,
    "POLYLINE": _polylines,
    "ARC": _arcs,
    "CIRCLE": _arcs,
    "ELLIPSE": _ellipses,
    "SPLINE": _splines,
    "HATCH": _hatches,
}
