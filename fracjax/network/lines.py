"""Vectorised helpers on arrays of shapely lines."""

import numpy as np
import shapely
from numpy.typing import NDArray

from fracjax.network.layers import Geometries, Indices, Mask
from fracjax.network.segments import Segments, as_spots, distances, tree_of

Points = NDArray[np.float64]


def simple_parts(geometry: Geometries) -> tuple[Geometries, Indices]:
    """Return the points, lines and polygons inside any collections, and the row of each."""
    parts, rows = geometry, np.arange(len(geometry))
    while (shapely.get_type_id(parts) >= shapely.GeometryType.MULTIPOINT).any():
        parts, owner = shapely.get_parts(parts, return_index=True)
        rows = rows[owner]
    present = ~(shapely.is_missing(parts) | shapely.is_empty(parts))
    return parts[present], rows[present]


def end_vertices(owner: Indices) -> tuple[Mask, Mask]:
    """Mark the first and the last vertex of each line, given the line that owns each vertex."""
    changes = np.ones(owner.size + 1, bool)
    changes[1:-1] = owner[1:] != owner[:-1]
    return changes[:-1], changes[1:]


def ends(lines: Geometries) -> tuple[Points, Points]:
    """Return each line's first and last point."""
    xy, owner = shapely.get_coordinates(lines, return_index=True)
    first, last = end_vertices(owner)
    return xy[first], xy[last]


def straight_lines(start: Points, end: Points) -> Geometries:
    """Return a line from each start to its end."""
    return shapely.linestrings(np.stack([start, end], axis=1))


def rings(boundary: Geometries) -> Geometries:
    """Return the outlines of the polygons in a boundary, and its lines."""
    parts, _ = simple_parts(boundary)
    return np.concatenate([shapely.get_rings(parts), parts[shapely.get_dimensions(parts) == 1]])


def gaps(points: Points, lines: Geometries, reach: float) -> Points:
    """Return, in rising order, the distance to the lines of each point within `reach` of them."""
    nearest = distances(as_spots(points), Segments.of(lines), reach)
    return np.sort(nearest[np.isfinite(nearest)])


def close_pairs(points: Points, distance: float) -> tuple[Indices, Indices]:
    """Return the pairs (later, earlier) of points within `distance` of each other."""
    earlier, later = tree_of(points).query_pairs(distance, output_type="ndarray").T
    return later, earlier


def earliest(size: int, later: Indices, earlier: Indices) -> Indices:
    """Return, for each of `size` items, the earliest one that it is paired with, or itself."""
    first = np.arange(size)
    np.minimum.at(first, later, earlier)
    return first
