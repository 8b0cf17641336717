"""Clipping traces to the window, and counting the ends that it censors.

A polygon overlay is not used. It also splits a trace where that only touches the boundary or
crosses itself, it leaves slivers, and it walks the whole boundary for every trace.
"""

from typing import Any, NamedTuple

import numpy as np
import shapely

from fracjax.network.layers import Geometries, Indices, Mask
from fracjax.network.lines import Points, end_vertices, ends, segments, straight_lines

_PROBE = 0.382  # Where a stretch is tested. Its middle too often meets a corner of the boundary.


class Pieces(NamedTuple):
    """The visible pieces of traces, in the order of the traces."""

    lines: Geometries
    trace: Indices
    censored_ends: Indices


def clip(traces: Geometries, window: Any, tolerance: float) -> Pieces:
    """Return what the window shows of each trace.

    An end within `tolerance` of the boundary is censored. An excursion that stays that close
    to the boundary neither splits a trace nor makes a piece of its own.
    """
    outline = window.boundary
    shapely.prepare([window, outline])
    near = shapely.dwithin(outline, traces, tolerance)
    whole = np.flatnonzero(~near & shapely.contains_xy(window, ends(traces)[0]))
    cut = _clip_near(traces[near], window, outline, tolerance)
    trace = np.append(whole, np.flatnonzero(near)[cut.trace])
    order = np.argsort(trace, kind="stable")
    return Pieces(
        np.append(traces[whole], cut.lines)[order],
        trace[order],
        np.append(np.zeros(whole.size, int), cut.censored_ends)[order],
    )


def _clip_near(traces: Geometries, window: Any, outline: Any, tolerance: float) -> Pieces:
    start, end, trace, is_vertex = _stretches(traces, outline, tolerance)

    def on_boundary(points: Points) -> Mask:
        return shapely.dwithin(outline, shapely.points(points), tolerance)

    probe = start + _PROBE * (end - start)
    starts_on, ends_on = on_boundary(start), on_boundary(end)
    grazes = starts_on & ends_on
    grazes[grazes] = on_boundary(probe[grazes])
    inside = ~grazes & shapely.contains_xy(window, probe)
    visible = inside | grazes

    # A piece is a run of visible stretches. It must reach inside, unless it is a whole trace.
    run = np.cumsum(end_vertices(trace)[0] | ~visible | np.append(False, ~visible[:-1]))
    uncut = np.bincount(trace, ~visible)[trace] == 0
    kept = np.flatnonzero(visible & ((np.bincount(run, inside)[run] > 0) | uncut))
    first, last = end_vertices(run[kept])
    piece = np.cumsum(first) - 1

    shown = first | is_vertex[kept]
    owner = np.append(piece[shown], piece[last])
    order = np.argsort(owner, kind="stable")
    xy = np.vstack([start[kept[shown]], end[kept[last]]])[order]
    lines = shapely.linestrings(xy, indices=owner[order]) if kept.size else traces[:0]
    censored_ends = starts_on[kept[first]].astype(int) + ends_on[kept[last]]
    return Pieces(lines, trace[kept[first]], censored_ends)


def _stretches(
    traces: Geometries, outline: Any, tolerance: float
) -> tuple[Points, Points, Indices, Mask]:
    """Cut traces at their vertices and wherever they meet the outline.

    Return each stretch's start, end and trace, and whether it starts at a vertex.
    """
    start, end, trace = segments(traces)
    edge_start, edge_end, _ = segments(shapely.get_parts(outline))
    tree = shapely.STRtree(straight_lines(edge_start, edge_end))
    segment, edge = tree.query(straight_lines(start, end), "dwithin", tolerance)

    along, across = (end - start)[segment], (edge_end - edge_start)[edge]
    apart = edge_start[edge] - start[segment]
    with np.errstate(divide="ignore", invalid="ignore"):
        on_segment = _cross(apart, across) / _cross(along, across)
        on_edge = _cross(apart, along) / _cross(along, across)
    # The slack keeps a crossing at a corner from slipping between its two edges.
    meets = (on_segment > 0) & (on_segment < 1) & (np.abs(on_edge - 0.5) <= 0.5 + 1e-6)

    segment = np.append(np.arange(len(start)), segment[meets])
    fraction = np.append(np.zeros(len(start)), on_segment[meets])
    order = np.lexsort((fraction, segment))
    segment, fraction = segment[order], fraction[order]
    cuts = start[segment] + fraction[:, None] * (end - start)[segment]
    stops = np.where(end_vertices(segment)[1][:, None], end[segment], np.roll(cuts, -1, axis=0))
    return cuts, stops, trace[segment], fraction == 0


def _cross(a: Points, b: Points) -> Points:
    return a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0]
