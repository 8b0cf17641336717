"""How the traces of a map connect."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from fracjax.display import Block, Printable, counted, number
from fracjax.network.contacts import components
from fracjax.network.graph import FREE, KINDS, ON_BOUNDARY, Graph
from fracjax.network.layers import Indices, Mask
from fracjax.network.outcrop import Outcrop
from fracjax.network.segments import Lengths, as_xy

BRANCH_KINDS = ("C-C", "C-I", "I-I", "C-B", "I-B", "B-B")
_BRANCH_KIND = np.array([[0, 1, 3], [1, 2, 4], [3, 4, 5]])  # By its ends: connected, free, cut.
_MOST_SETS_SHOWN = 8


def connectivity(free: Any, abutting: Any, crossing: Any) -> dict[str, Any]:
    """Return Sanderson and Nixon's mean numbers of connections, from counts of I, Y and X nodes.

    >>> {name: float(x) for name, x in connectivity(4, 0, 1).items()}
    {'connections_per_line': 1.0, 'connections_per_branch': 1.0}
    """
    joined = 3 * abutting + 4 * crossing
    with np.errstate(divide="ignore", invalid="ignore"):
        return {
            "connections_per_line": np.divide(4 * (abutting + crossing), free + abutting),
            "connections_per_branch": np.divide(2 * joined, free + joined),
        }


def node_summary(graph: Graph) -> dict[str, Any]:
    """Return the number of nodes of each kind and of branches, and the connectivity."""
    counts = np.bincount(graph.nodes.kind, minlength=len(KINDS))
    named = dict(zip(KINDS, counts.tolist(), strict=True))
    return named | {"branches": graph.branches.trace.size} | connectivity(*counts[:3])


@dataclass(frozen=True, eq=False, repr=False)
class Topology(Printable):
    """A map's nodes, branches and clusters. `Network.topology` holds one.

    A node is I at a free end, Y where one trace abuts another, X where they cross, V where two meet
    end to end, and B on the boundary.
    """

    outcrop: Outcrop
    graph: Graph

    @cached_property
    def nodes(self) -> gpd.GeoDataFrame:
        """A point for each node, whose ``kind`` is I, Y, X, V or B."""
        nodes, sets = self.graph.nodes, np.append(self.outcrop.sets, np.full(1, None))
        columns = {
            "kind": np.array(KINDS, object)[nodes.kind],
            "ends": nodes.ends,
            "trace": nodes.trace,
            "other_trace": nodes.other,
            "set": sets[nodes.trace],
            "other_set": sets[nodes.other],
        }
        return self.outcrop.frame(columns, shapely.points(as_xy(nodes.place)))

    @cached_property
    def branches(self) -> gpd.GeoDataFrame:
        """A line for each stretch of trace between two nodes."""
        branches = self.graph.branches
        columns = {
            "kind": np.array(BRANCH_KINDS, object)[self._branch_kind],
            "set": self.outcrop.sets[branches.trace],
            "trace": branches.trace,
            "start_node": branches.node[0],
            "end_node": branches.node[1],
            "length": self._branch_length,
            "cluster": self._cluster[branches.trace],
            "backbone": self._in_backbone,
        }
        return self.outcrop.frame(columns, self.outcrop.segments.cut(*branches.chainage))

    @property
    def node_counts(self) -> dict[str, int]:
        """The number of nodes of each kind."""
        return {kind: self._summary[kind] for kind in KINDS}

    @property
    def branch_counts(self) -> dict[str, int]:
        """The number of branches of each kind. An end is C if connected, I if free, B if cut."""
        counts = np.bincount(self._branch_kind, minlength=len(BRANCH_KINDS))
        return dict(zip(BRANCH_KINDS, counts.tolist(), strict=True))

    @property
    def connections_per_line(self) -> float:
        """The mean number of other traces that a trace meets: 4 (Y + X) / (I + Y)."""
        return float(self._summary["connections_per_line"])

    @property
    def connections_per_branch(self) -> float:
        """The mean number of a branch's ends that are connected: 2 (3Y + 4X) / (I + 3Y + 4X)."""
        return float(self._summary["connections_per_branch"])

    @cached_property
    def relations(self) -> pd.DataFrame:
        """How often a ``set`` ``abuts`` an ``other`` one, ``is_abutted`` by it, and ``crosses`` it.

        A younger set abuts an older one more often than the reverse. Pairs that never meet have no
        row.
        """
        sets, graph = self.outcrop.sets, self.graph
        both_ways = graph.crossings[::-1][:, sets[graph.crossings[0]] != sets[graph.crossings[1]]]
        pairs = {
            "abuts": graph.abutments,
            "is_abutted": graph.abutments[::-1],
            "crosses": np.hstack([graph.crossings, both_ways]),
        }
        counts = {
            name: pd.DataFrame({"set": sets[one], "other": sets[other]}).value_counts()
            for name, (one, other) in pairs.items()
        }
        return pd.DataFrame(counts).fillna(0).astype(int).sort_index()

    @cached_property
    def clusters(self) -> pd.DataFrame:
        """A row for each group of connected traces, longest first."""
        length = np.bincount(self._cluster, self.outcrop.length)
        columns = {
            "traces": np.bincount(self._cluster),
            "length": length,
            "share": length / length.sum(),
            "boundary_ends": np.bincount(self._cluster, self.outcrop.censored_ends).astype(int),
        }
        return pd.DataFrame(columns).rename_axis("cluster")

    @property
    def backbone(self) -> gpd.GeoDataFrame:
        """The branches of the longest cluster, without those that lead only to free ends."""
        return self.branches[self._in_backbone]

    def blocks(self) -> Iterator[Block]:
        for noun, counts in (("Nodes", self.node_counts), ("Branches", self.branch_counts)):
            listed = ", ".join(f"{count:,} {kind}" for kind, count in counts.items())
            yield f"{noun}: {listed}."
        yield (
            f"Connections per line {number(self.connections_per_line)}, and per branch "
            f"{number(self.connections_per_branch)}."
        )
        backbone = self._branch_length[self._in_backbone].sum() / self.outcrop.length.sum()
        yield (
            f"{counted(len(self.clusters), 'cluster')}. The largest has "
            f"{100 * self.clusters.share[0]:.1f} % of the length, and its backbone "
            f"{100 * backbone:.1f} %."
        )
        if 1 < len(self.outcrop.names) <= _MOST_SETS_SHOWN and len(self.relations):
            yield self.relations.set_axis([f"{a} with {b}" for a, b in self.relations.index])

    @cached_property
    def _summary(self) -> dict[str, Any]:
        return node_summary(self.graph)

    @property
    def _branch_length(self) -> Lengths:
        return np.diff(self.graph.branches.chainage, axis=0)[0]

    @property
    def _branch_kind(self) -> Indices:
        kind = self.graph.nodes.kind[self.graph.branches.node]
        start, end = (kind == FREE) + 2 * (kind == ON_BOUNDARY)
        return _BRANCH_KIND[start, end]

    @cached_property
    def _links(self) -> Indices:
        """The junctions at the two ends of each branch."""
        return self.graph.nodes.junction[self.graph.branches.node]

    @cached_property
    def _cluster(self) -> NDArray[np.intp]:
        """Each trace's cluster, numbered from the longest."""
        graph = self.graph
        at_start = graph.nodes.junction[graph.tip_node[::2]]
        group = components(graph.passing.size, *self._links)[at_start]
        longest_first = np.argsort(-np.bincount(group, self.outcrop.length), kind="stable")
        return np.argsort(longest_first)[group]

    @cached_property
    def _in_backbone(self) -> Mask:
        """Prune dead ends from the longest cluster, a layer at a time. The boundary is none."""
        graph, links = self.graph, self._links
        kept = self._cluster[graph.branches.trace] == 0
        at, branch = links[:, kept].ravel(), np.tile(np.flatnonzero(kept), 2)
        degree, total = (np.bincount(at, x, graph.passing.size).astype(int) for x in (None, branch))
        degree[graph.nodes.junction[graph.nodes.kind == ON_BOUNDARY]] += 2
        leaves = np.flatnonzero(degree == 1)
        while leaves.size:  # The total of a leaf's branch numbers is its one branch.
            dead = np.unique(total[leaves])
            kept[dead], at = False, links[:, dead].ravel()
            np.subtract.at(degree, at, 1)
            np.subtract.at(total, at, np.tile(dead, 2))
            leaves = at[degree[at] == 1]
        return kept
