"""The nodes and branches of a map, as arrays."""

from typing import NamedTuple

import numpy as np

from fracjax.network.contacts import Meetings, components, least, meetings
from fracjax.network.layers import Indices, Mask
from fracjax.network.segments import Lengths, Segments, Spots

KINDS = ("I", "Y", "X", "V", "B")
FREE, ABUTTING, CROSSING, END_TO_END, ON_BOUNDARY = range(5)


class Nodes(NamedTuple):
    """`trace` ends or crosses at a node, and `other` is one that it meets there, or -1.

    Nodes at one point share a `junction`. `ends` counts the ends of traces that a node stands for.
    """

    place: Spots
    kind: Indices
    trace: Indices
    other: Indices
    junction: Indices
    ends: Indices


class Branches(NamedTuple):
    """Stretches of trace between nodes. `node` and `chainage` have shape (2, branches)."""

    trace: Indices
    node: Indices
    chainage: Lengths


class Graph(NamedTuple):
    """A map's topology.

    Attributes
    ----------
    tip_node
        The node at each end. Trace i has ends 2i and 2i + 1.
    abutments, crossings
        Pairs of traces, with shape (2, pairs). In an abutment, the first ends on the second.
    passing
        How many traces run on through each junction.
    """

    nodes: Nodes
    branches: Branches
    tip_node: Indices
    abutments: Indices
    crossings: Indices
    passing: Indices


def graph(segments: Segments, on_boundary: Mask, tolerance: float) -> Graph:
    """Return the topology of traces, given which of their ends lie on the boundary."""
    tip_place, tip_chainage = segments.tips()
    censored, tips = on_boundary.ravel(), np.arange(tip_place.size)
    found = meetings(segments, None, tolerance)
    contact = found.contacts(tolerance)
    # A contact that holds an end is no crossing, however the end overshoots.
    crosses = np.bincount(contact, found.tip >= 0)[contact] == 0
    crossed = found.select(np.flatnonzero(crosses)[least(contact[crosses], found.gap[crosses])])
    tip, host, at, _ = landings(found, tip_chainage, contact)
    inside = ~censored[tip]
    tip, host, at = tip[inside], host[inside], at[inside]

    # Ends and crossings are items. Each is an event on every trace that it touches, and the events
    # that follow each other within the tolerance are one station.
    crossings = tips.size + np.arange(crossed.gap.size)
    item = np.concatenate([tips, tip, crossings, crossings])
    trace = np.concatenate([tips // 2, host, *crossed.line])
    chainage = np.concatenate([tip_chainage, at, *crossed.chainage])
    order = np.argsort(chainage, kind="stable")
    joined = (np.diff(chainage[order]) <= tolerance) & (np.diff(trace[order]) == 0)
    junction = components(tips.size + crossings.size, *(item[x[joined]] for x in _pairs(order)))
    station = np.empty_like(order)
    station[order] = np.append(0, np.cumsum(~joined))
    leader = order[np.append(True, ~joined)]
    is_inner = np.bincount(station[tips], minlength=leader.size) == 0
    passing = np.bincount(junction[item[leader]], is_inner, junction.max() + 1).astype(int)

    kind, stands_for = _classified(junction, censored, passing)
    chosen = np.flatnonzero(stands_for == np.arange(kind.size))
    node = np.searchsorted(chosen, stands_for)
    abuts = is_inner[station[tips.size : tips.size + tip.size]]
    other = np.append(np.full(tips.size, -1), crossed.line[1])
    other[tip] = host
    other[tip[abuts]] = host[abuts]
    nodes = Nodes(
        np.append(tip_place, segments.place(crossed.chainage[0]))[chosen],
        kind[chosen],
        np.append(tips // 2, crossed.line[0])[chosen],
        other[chosen],
        junction[chosen],
        np.bincount(node[tips], minlength=chosen.size),
    )

    # A trace runs on through its junction's last node, which is the crossing if there is one.
    through = np.zeros_like(passing)
    np.maximum.at(through, nodes.junction, np.arange(chosen.size))
    stop_node, stop_at = through[junction[item[leader]]], chainage[leader]
    stop_node[station[tips]], stop_at[station[tips]] = node[tips], tip_chainage
    stops = np.array(_pairs(np.arange(leader.size)))[:, np.diff(trace[leader]) == 0]
    branches = Branches(trace[leader[stops[0]]], stop_node[stops], stop_at[stops])
    abutments = np.array([tip // 2, host])[:, abuts]
    return Graph(nodes, branches, node[tips], abutments, crossed.line, passing)


def landings(
    found: Meetings, tip_chainage: Lengths, group: Indices
) -> tuple[Indices, Indices, Lengths, Lengths]:
    """Return each end's nearest meeting in each group: the end, the other trace, where, the gap."""
    rows = np.flatnonzero(found.tip >= 0)
    side = found.tip[rows]
    own = 2 * found.line[side, rows]
    tip = own + (found.chainage[side, rows] > tip_chainage[own])
    best = least(group[rows] * tip_chainage.size + tip, found.gap[rows])
    rows, across = rows[best], 1 - side[best]
    return tip[best], found.line[across, rows], found.chainage[across, rows], found.gap[rows]


def _classified(junction: Indices, censored: Mask, passing: Indices) -> tuple[Indices, Indices]:
    """Return the kind of each item, and the item whose node stands for it."""
    at_tip, at_crossing = junction[: censored.size], junction[censored.size :]
    together = np.bincount(at_tip, minlength=passing.size)[at_tip]
    beside_boundary = np.bincount(at_tip, censored, passing.size)[at_tip] > 0
    only_ends = (passing[at_tip] == 0) & ~beside_boundary
    kind = np.where(only_ends & (together == 2), END_TO_END, ABUTTING)
    kind = np.where(censored, ON_BOUNDARY, np.where(only_ends & (together == 1), FREE, kind))

    items = np.arange(junction.size)
    first_tip, first_crossing = np.full((2, passing.size), junction.size)
    np.minimum.at(first_tip, at_tip, items[: censored.size])
    np.minimum.at(first_crossing, at_crossing, items[censored.size :])
    stands_for = np.append(
        np.where(only_ends, first_tip[at_tip], items[: censored.size]),
        np.where(passing[at_crossing] > 1, first_crossing[at_crossing], first_tip[at_crossing]),
    )
    return np.append(kind, np.full(at_crossing.size, CROSSING)), stands_for


def _pairs(values: Indices) -> tuple[Indices, Indices]:
    return values[:-1], values[1:]
