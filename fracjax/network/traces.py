"""From the rows of a trace layer to single lines, each counted once."""

import numpy as np
import shapely

from fracjax.network.contacts import components
from fracjax.network.layers import Audit, Geometries, Indices, Mask
from fracjax.network.lines import close_pairs, earliest, end_vertices, ends, simple_parts


def usable(geometry: Geometries) -> Mask:
    """Mark the rows that have coordinates, all of them finite."""
    xy, owner = shapely.get_coordinates(geometry, return_index=True)
    broken = np.bincount(owner, ~np.isfinite(xy).all(axis=1), len(geometry)) > 0
    return (np.bincount(owner, minlength=len(geometry)) > 0) & ~broken


def line_parts(geometry: Geometries, audit: Audit) -> tuple[Geometries, Indices]:
    """Return the lines in the input rows, and the row of each."""
    parts, rows = simple_parts(geometry)
    empty = np.setdiff1d(np.arange(len(geometry)), rows)
    audit.add(audit.not_dropped(empty), "dropped", "no usable geometry")
    dimension = shapely.get_dimensions(parts)
    audit.add(rows[dimension == 0], "dropped", "a point, not a line")
    audit.add(rows[dimension == 2], "dropped", "a polygon, not a line")
    return parts[dimension == 1], rows[dimension == 1]


def clean(
    lines: Geometries, rows: Indices, tolerance: float, audit: Audit
) -> tuple[Geometries, Indices]:
    """Join each row's parts, and leave out what is no trace or is there twice."""
    short = shapely.length(lines) <= tolerance
    audit.add(rows[short], "dropped", "zero length, within the tolerance")
    lines, rows = _merge_parts(lines[~short], rows[~short], tolerance, audit)

    first, last = ends(lines)
    loop = np.hypot(*(last - first).T) <= tolerance
    audit.add(rows[loop], "dropped", "a closed line, which has no tips")
    lines, rows = lines[~loop], rows[~loop]

    later, earlier = _coincident(lines, tolerance)
    sets = audit.set[rows]
    same = sets[later] == sets[earlier]
    original = earliest(len(lines), later[same], earlier[same])
    repeat = original != np.arange(len(lines))
    audit.add(
        rows[repeat], "dropped", [f"duplicate of {n}" for n in audit.name(rows[original[repeat]])]
    )
    twins = [
        f"the same trace as {name}, in another set" for name in audit.name(rows[earlier[~same]])
    ]
    audit.add(rows[later[~same]], "suspect", twins)
    return lines[~repeat], rows[~repeat]


def join_rows(
    lines: Geometries, rows: Indices, tolerance: float, audit: Audit
) -> tuple[Geometries, Indices]:
    """Join the traces of a set where exactly two ends meet. Each takes its earliest row."""
    later, earlier = close_pairs(np.stack(ends(lines), axis=1).reshape(-1, 2), tolerance)
    same = audit.set[rows[later // 2]] == audit.set[rows[earlier // 2]]
    later, earlier = later[same], earlier[same]
    alone = np.bincount(np.append(later, earlier), minlength=2 * len(lines)) == 1
    paired = alone[later] & alone[earlier]
    chain = components(len(lines), later[paired] // 2, earlier[paired] // 2)
    first = rows[np.unique(chain, return_index=True)[1]]
    merged, chains = join(lines, chain, tolerance)
    follows = np.flatnonzero(first[chain] != rows)
    names = audit.name(first[chain[follows]])
    audit.add(rows[follows], "joined", [f"it continues {name}" for name in names])
    return merged, first[chains]


def join(lines: Geometries, group: Indices, tolerance: float) -> tuple[Geometries, Indices]:
    """Merge the lines of each group where exactly two of them meet end to end."""
    if not len(lines):
        return lines, group
    xy, owner = shapely.get_coordinates(lines, return_index=True)
    tips = np.flatnonzero(np.logical_or(*end_vertices(owner)))
    later, earlier = close_pairs(xy[tips], tolerance)
    same = group[owner[tips[later]]] == group[owner[tips[earlier]]]
    xy[tips] = xy[tips[earliest(len(tips), later[same], earlier[same])]]
    groups, index = np.unique(group, return_inverse=True)
    order = np.argsort(index, kind="stable")  # Shapely collects only neighbouring items.
    snapped = shapely.linestrings(xy, indices=owner)[order]
    collected = shapely.multilinestrings(snapped, indices=index[order])
    merged, owner = simple_parts(shapely.line_merge(collected))
    return merged, groups[owner]


def _merge_parts(
    lines: Geometries, rows: Indices, tolerance: float, audit: Audit
) -> tuple[Geometries, Indices]:
    multipart = np.bincount(rows)[rows] > 1
    if not multipart.any():
        return lines, rows
    parts, owners = lines[multipart], rows[multipart]
    # A part that is there twice would merge with itself into a loop.
    later, earlier = _coincident(parts, tolerance)
    repeated = later[owners[later] == owners[earlier]]
    audit.add(owners[repeated], "changed", "a duplicate part is counted once")
    parts, owners = np.delete(parts, repeated), np.delete(owners, repeated)

    merged, merged_rows = join(parts, owners, tolerance)
    before, after = np.bincount(owners), np.bincount(merged_rows, minlength=owners.max() + 1)
    audit.add(np.flatnonzero(after < before), "joined", "parts that meet end to end are one trace")
    apart = np.flatnonzero(after > 1)
    audit.add(apart, "split", [f"its parts do not join: {n} separate traces" for n in after[apart]])
    lines, rows = np.append(lines[~multipart], merged), np.append(rows[~multipart], merged_rows)
    order = np.argsort(rows, kind="stable")
    return lines[order], rows[order]


def _coincident(lines: Geometries, tolerance: float) -> tuple[Indices, Indices]:
    """Return the pairs (later, earlier) of lines that are the same, in either direction."""
    first, last = ends(lines)
    # A point that depends on both ends but not on their order, and that others seldom share.
    key = (first + last) / 2 + 0.3 * np.abs(last - first)
    later, earlier = close_pairs(key, 2 * tolerance)
    # The distance takes the product of two lines' vertices, and a plain copy needs none.
    same = shapely.equals_exact(lines[later], lines[earlier])
    same[~same] = (
        shapely.hausdorff_distance(lines[later[~same]], lines[earlier[~same]]) <= tolerance
    )
    return later[same], earlier[same]
