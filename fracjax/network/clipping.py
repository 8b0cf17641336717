"""Clipping lines to the window, and finding the ends that it censors.

A polygon overlay is not used. It also splits a trace where that only touches the boundary or
crosses itself, it leaves slivers, and it walks the whole boundary for every trace.
"""

from typing import Any, NamedTuple

import numpy as np
import shapely

from fracjax.network.layers import Geometries, Indices, Mask
from fracjax.network.lines import end_vertices
from fracjax.network.segments import Lengths, Segments, Spots, as_xy, distances, near_pairs

_PROBE = 0.382  # Where a stretch is tested. Its middle too often meets a corner of the boundary.


class Window(NamedTuple):
    """The mapped area, and its edges, which have the area on their left."""

    polygon: Any
    edges: Segments

    @classmethod
    def of(cls, polygon: Any) -> "Window":
        """Prepare a polygon or multipolygon."""
        shapely.prepare(polygon)
        rings = shapely.get_rings(shapely.get_parts(shapely.orient_polygons(polygon)))
        return cls(polygon, Segments.of(rings))

    def contains(self, spots: Spots) -> Mask:
        """Mark the points inside."""
        return shapely.contains_xy(self.polygon, spots.real, spots.imag)


class Pieces(NamedTuple):
    """The visible pieces of traces, in the order of the traces, and which ends are censored."""

    lines: Geometries
    trace: Indices
    on_boundary: Mask

    @property
    def censored_ends(self) -> Indices:
        """How many of each piece's two ends lie on the boundary."""
        return self.on_boundary.sum(axis=1)


class _Stretches(NamedTuple):
    """Traces, cut at their vertices and wherever they meet the boundary."""

    start: Spots
    end: Spots
    trace: Indices
    at_vertex: Mask
    starts_on: Mask
    ends_on: Mask


def clip(traces: Geometries, window: Window, tolerance: float) -> Pieces:
    """Return what the window shows of each trace.

    An end within `tolerance` of the boundary is censored. An excursion that stays that close
    to the boundary neither splits a trace nor makes a piece of its own.
    """
    segments = Segments.of(traces)
    row, edge = near_pairs(segments, window.edges, tolerance)
    near = np.bincount(segments.line[row], minlength=len(traces)) > 0
    whole = np.flatnonzero(~near)
    whole = whole[window.contains(segments.start[np.searchsorted(segments.line, whole)])]
    stretches = _stretches(segments, near, row, window.edges, edge, tolerance)
    cut = _visible(stretches, window._replace(edges=window.edges.select(edge)), tolerance)
    trace = np.append(whole, cut.trace)
    order = np.argsort(trace, kind="stable")
    on_boundary = np.vstack([np.zeros((whole.size, 2), bool), cut.on_boundary])
    return Pieces(np.append(traces[whole], cut.lines)[order], trace[order], on_boundary[order])


def _stretches(
    segments: Segments, near: Mask, row: Indices, edges: Segments, edge: Indices, tolerance: float
) -> _Stretches:
    """Cut the `near` traces, given the pairs of a segment's row and an edge that may meet."""
    first, last = (edges.local(edge, spots[row]) for spots in (segments.start, segments.end))
    starts_on, ends_on = (
        np.bincount(row, edges.nearest(edge, local)[1] <= tolerance, segments.line.size) > 0
        for local in (first, last)
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        share: Lengths = first.imag / (first.imag - last.imag)
        on_edge = (first.real + share * (last.real - first.real)) / edges.length[edge]
    # The slack keeps a crossing at a corner from slipping between its two edges.
    meets = (share > 0) & (share < 1) & (np.abs(on_edge - 0.5) <= 0.5 + 1e-6)

    own = np.flatnonzero(near[segments.line])
    row, share = np.append(own, row[meets]), np.append(np.zeros(own.size), share[meets])
    order = np.lexsort((share, row))
    row, share = row[order], share[order]
    start = segments.start[row] + share * (segments.end[row] - segments.start[row])
    at_vertex, to_vertex = end_vertices(row)
    end = np.where(to_vertex, segments.end[row], np.roll(start, -1))
    on = ~at_vertex | starts_on[row], ~to_vertex | ends_on[row]
    return _Stretches(start, end, segments.line[row], at_vertex, *on)


def _visible(stretches: _Stretches, window: Window, tolerance: float) -> Pieces:
    start, end, trace, at_vertex, starts_on, ends_on = stretches
    probe = start + _PROBE * (end - start)
    grazes = starts_on & ends_on
    long = grazes & (np.abs(end - start) > tolerance)
    grazes[long] = distances(probe[long], window.edges, tolerance) <= tolerance
    inside = ~grazes & window.contains(probe)
    visible = inside | grazes

    # A piece is a run of visible stretches. It must reach inside, unless it is a whole trace.
    run = np.cumsum(end_vertices(trace)[0] | ~visible | np.append(False, ~visible)[:-1])
    uncut = np.bincount(trace, ~visible)[trace] == 0
    kept = np.flatnonzero(visible & ((np.bincount(run, inside)[run] > 0) | uncut))
    first, last = end_vertices(run[kept])
    piece = np.cumsum(first) - 1

    shown = first | at_vertex[kept]
    owner = np.append(piece[shown], piece[last])
    order = np.argsort(owner, kind="stable")
    xy = as_xy(np.append(start[kept[shown]], end[kept[last]])[order])
    lines = shapely.linestrings(xy, indices=owner[order], out=np.empty(first.sum(), object))
    on_boundary = np.column_stack([starts_on[kept[first]], ends_on[kept[last]]])
    return Pieces(lines, trace[kept[first]], on_boundary)
