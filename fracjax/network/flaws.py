"""Places where a map looks wrongly drawn, by more than the tolerance. Nothing is changed there."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from fracjax.network.contacts import Meetings, least, meetings
from fracjax.network.graph import FREE, ON_BOUNDARY, Graph, landings
from fracjax.network.layers import Audit, Indices
from fracjax.network.outcrop import Outcrop
from fracjax.network.segments import Spots, as_spots, as_xy, distances

NEAR = 10  # Tolerances.


class _Flaws(NamedTuple):
    """Flaws of one kind. `words` has places for the `size` and the `other` trace."""

    kind: str
    words: str
    place: Spots
    trace: Indices
    other: Any = None
    size: Any = np.nan


def find_flaws(outcrop: Outcrop, graph: Graph, audit: Audit) -> gpd.GeoDataFrame:
    """Return a point for each flaw, with its ``kind``, ``size``, ``reason`` and input row."""
    found = meetings(outcrop.segments, None, NEAR * outcrop.tolerance)
    groups = [
        *_near_misses(outcrop, graph, found),
        _overlaps(outcrop, found.select(found.gap <= outcrop.tolerance)),
        *_crowded(outcrop, graph),
        _self_crossings(outcrop),
    ]
    trace = np.concatenate([flaws.trace for flaws in groups])
    kind: list[str] = []
    size: list[float] = []
    reason = []
    for flaws in groups:
        sizes = np.broadcast_to(flaws.size, flaws.trace.shape).tolist()
        others = audit.name(outcrop.rows[flaws.trace if flaws.other is None else flaws.other])
        reason += [flaws.words.format(size=x, other=y) for x, y in zip(sizes, others, strict=True)]
        kind, size = kind + [flaws.kind] * len(sizes), size + sizes
    columns = {
        "kind": pd.Series(kind, dtype=object),
        "size": np.array(size, float),
        "reason": pd.Series(reason, dtype=object),
        "source": audit.source[outcrop.rows[trace]],
        "source_row": audit.source_row[outcrop.rows[trace]],
        "set": outcrop.sets[trace],
        "trace": trace,
    }
    places = np.concatenate([flaws.place for flaws in groups])
    return outcrop.frame(columns, shapely.points(as_xy(places)))


def _near_misses(outcrop: Outcrop, graph: Graph, found: Meetings) -> Iterator[_Flaws]:
    place, chainage = outcrop.segments.tips()
    kind = graph.nodes.kind[graph.tip_node]
    tip, host, _, gap = landings(found, chainage, np.zeros_like(found.pair))
    # An overshoot's last branch runs from a crossing with that very trace.
    inward = np.zeros_like(graph.nodes.kind)
    inward[graph.branches.node] = graph.branches.node[::-1]
    free = kind[tip] == FREE
    tip, host, gap = tip[free], host[free], gap[free]
    before = inward[graph.tip_node[tip]]
    past = (graph.nodes.trace[before] == host) | (graph.nodes.other[before] == host)
    for name, words, rows in (
        ("undershoot", "an end stops short of {other}, with a gap of {size:.3g}", ~past),
        ("overshoot", "an end runs past {other}, with a gap of {size:.3g}", past),
    ):
        yield _Flaws(name, words, place[tip[rows]], tip[rows] // 2, host[rows], gap[rows])

    gap = distances(place, outcrop.window.edges, NEAR * outcrop.tolerance)
    tip = np.flatnonzero(np.isfinite(gap) & (kind != ON_BOUNDARY))
    words = "an end stops short of the boundary, with a gap of {size:.3g}, and is not censored"
    yield _Flaws("near boundary", words, place[tip], tip // 2, None, gap[tip])


def _overlaps(outcrop: Outcrop, touching: Meetings) -> _Flaws:
    contact, along = touching.contacts(outcrop.tolerance), touching.chainage[0]
    first, last = least(contact, along), least(contact, -along)
    span = along[last] - along[first]
    long = span > NEAR * outcrop.tolerance
    middle = outcrop.segments.place((along[first] + span / 2)[long])
    earlier, later = touching.line[:, first[long]]
    words = "it overlaps {other} for {size:.3g}, and that length counts twice"
    return _Flaws("overlap", words, middle, later, earlier, span[long])


def _crowded(outcrop: Outcrop, graph: Graph) -> Iterator[_Flaws]:
    nodes, branches = graph.nodes, graph.branches
    traces = graph.passing + np.bincount(nodes.junction, nodes.ends, graph.passing.size)
    node = np.unique(nodes.junction, return_index=True)[1]
    node = node[((traces > 2) & (graph.passing > 0))[nodes.junction[node]]]
    count = traces[nodes.junction[node]]
    words = "it is one of {size:.0f} traces that meet at one point"
    yield _Flaws("shared point", words, nodes.place[node], nodes.trace[node], None, count)

    length = np.diff(branches.chainage, axis=0)[0]
    short = (length <= NEAR * outcrop.tolerance) & (nodes.kind[branches.node] != FREE).all(axis=0)
    place = nodes.place[branches.node[0, short]]
    words = "two of its nodes are only {size:.3g} apart"
    yield _Flaws("close nodes", words, place, branches.trace[short], None, length[short])


def _self_crossings(outcrop: Outcrop) -> _Flaws:
    trace = np.flatnonzero(~shapely.is_simple(outcrop.lines))
    first_part = shapely.get_geometry(shapely.node(outcrop.lines[trace]), 0)
    place = as_spots(shapely.get_coordinates(shapely.get_point(first_part, -1)))
    return _Flaws("self-crossing", "crosses or retraces itself", place, trace)
