from itertools import pairwise

import geopandas as gpd
import numpy as np
import pytest
import shapely
from numpy.testing import assert_allclose
from pytest import approx
from shapely import LineString, affinity, box

import fracjax as fj

W = box(0, 0, 10, 10)
BAR = [(2, 5), (8, 5)]
TOLERANCE = 1e-3


def read(*rows, tolerance=TOLERANCE):
    return fj.read_network([LineString(row) for row in rows], W, tolerance=tolerance)


def counts(network):
    return network.nodes["kind"].value_counts().to_dict(), len(network.branches)


SHAPES = {
    "cross": ([BAR, [(5, 2), (5, 8)]], {"I": 4, "X": 1}, 4),
    "cross at two vertices": (
        [[(2, 5), (5, 5), (8, 5)], [(5, 2), (5, 5), (5, 8)]],
        {"I": 4, "X": 1},
        4,
    ),
    "cross twice": ([BAR, [(3, 3), (4, 7), (6, 3)]], {"I": 4, "X": 2}, 6),
    "touch": ([BAR, [(3, 3), (5, 5), (7, 3)]], {"I": 4, "X": 1}, 4),
    "abut": ([BAR, [(5, 2), (5, 5)]], {"I": 3, "Y": 1}, 3),
    "abut at a slant": ([BAR, [(3, 4.9), (6, 5)]], {"I": 3, "Y": 1}, 3),
    "abut from both sides": ([BAR, [(5, 2), (5, 5)], [(5, 5), (6, 8)]], {"I": 4, "Y": 2}, 4),
    "abut on a crossing": ([BAR, [(5, 2), (5, 8)], [(5, 5), (7, 7)]], {"I": 5, "Y": 1, "X": 1}, 5),
    "end to end": ([BAR, [(8, 5), (9, 9)]], {"I": 2, "V": 1}, 2),
    "in line": ([BAR, [(8, 5), (9, 5)]], {"I": 2, "V": 1}, 2),
    "three ends": ([BAR, [(8, 5), (9, 9)], [(8, 5), (9, 1)]], {"I": 3, "Y": 1}, 3),
    "three cross": ([BAR, [(5, 2), (5, 8)], [(3, 3), (7, 7)]], {"I": 6, "X": 1}, 6),
    "meet on the boundary": ([[(7, 1), (10, 5)], [(7, 9), (10, 5)]], {"I": 2, "B": 2}, 2),
    "duplicate": ([BAR, BAR[::-1]], {"I": 2}, 1),
    "loop": ([[(2, 2), (6, 6), (6, 2), (2, 6)]], {"I": 2}, 1),
}


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize("error", [0, 1e-9, 0.15 * TOLERANCE])
def test_nodes_within_the_tolerance_are_those_of_the_clean_map(name, error):
    rows, *expected = SHAPES[name]
    for seed in range(4 if error else 1):
        rng = np.random.default_rng(seed)
        network = read(*(row + rng.uniform(-error, error, np.shape(row)) for row in rows))
        assert list(counts(network)) == expected
        assert network.branches.length.sum() == approx(network.traces.length.sum())


@pytest.mark.parametrize(
    ("row", "kind", "size", "action", "nodes"),
    [
        ([(5, 2), (5, 4.997)], "undershoot", 0.003, "near miss", {"I": 4}),
        ([(5, 2), (5, 5.004)], "overshoot", 0.004, "near miss", {"I": 4, "X": 1}),
        ([(1, 1), (1, 0.005)], "near boundary", 0.005, "near miss", {"I": 4}),
        ([(6, 5), (9, 5)], "overlap", 2, "suspect", {"I": 2, "Y": 2}),
        ([(1, 1), (3, 3), (3, 1), (1, 3)], "self-crossing", np.nan, "suspect", {"I": 4}),
    ],
)
def test_flaws_beyond_the_tolerance_stay_and_are_listed(row, kind, size, action, nodes):
    network = read(BAR, row)
    assert network.traces.geometry[1].equals(LineString(row))
    assert counts(network)[0] == nodes
    (flaw,) = network.flaws.to_dict("records")
    assert (flaw["kind"], flaw["source_row"], flaw["size"]) == (kind, 1, approx(size, nan_ok=True))
    assert flaw["geometry"].distance(LineString(row)) < 1e-9
    assert network.audit.query("source_row == 1").action.tolist() == [action]


def test_crowded_nodes_are_listed():
    assert read(*SHAPES["three cross"][0]).flaws["kind"].tolist() == ["shared point"]
    beside = read(BAR, [(5, 2), (5, 8)], [(3.004, 3), (7.004, 7)])
    assert counts(beside)[0]["X"] == 3
    assert beside.flaws["kind"].tolist() == ["close nodes"] * 3


def test_counts_follow_the_tolerance():
    table = read(BAR, [(5, 2), (5, 4.98)], [(1, 1), (1, 0.05)]).sensitivity([0.01, 0.03, 0.1])
    assert table[["I", "Y", "B"]].to_numpy().tolist() == [[6, 0, 0], [5, 1, 0], [4, 1, 1]]


def test_a_ladder_has_its_relations_clusters_and_backbone():
    rails = [LineString([(-1, y), (8, y)]) for y in (3, 6)]
    rungs = [[(2, 3), (2, 6)], [(4, 3), (4, 8)], [(9, 1), (9, 2)]]
    network = fj.read_network({"rail": rails, "rung": list(map(LineString, rungs))}, W)
    topology = network.topology
    assert topology.node_counts == {"I": 5, "Y": 3, "X": 1, "V": 0, "B": 2}
    assert topology.branch_counts == {"C-C": 4, "C-I": 3, "I-I": 1, "C-B": 2, "I-B": 0, "B-B": 0}
    assert topology.connections_per_line == approx(2)
    assert topology.connections_per_branch == approx(26 / 18)
    assert topology.relations.loc["rung", "rail"].tolist() == [3, 0, 1]
    assert topology.relations.loc["rail", "rung"].tolist() == [0, 3, 1]
    assert topology.clusters.length.tolist() == approx([24, 1])
    assert topology.backbone.length.sum() == approx(14)
    assert network.lengths("rung").censored_ends.tolist() == [0, 0, 0]
    assert network.lengths("rung", censor_abutting=True).censored_ends.tolist() == [2, 1, 0]


def test_random_maps_agree_with_shapelys_noding(sticks):
    bent = [LineString([*x.coords, np.add(x.coords[1], (0.5, 0.3))]) for x in sticks(500)]
    network = fj.read_network(bent, box(0, 0, 20, 20), tolerance=1e-9)
    parts = shapely.get_parts(shapely.node(shapely.multilinestrings(network.traces.geometry)))
    branches, nodes = network.branches, network.nodes.geometry.to_numpy()
    assert_allclose(np.sort(branches.geometry.length), np.sort(shapely.length(parts)), atol=1e-9)
    assert_allclose(branches["length"], branches.geometry.length, atol=1e-9)
    for end, column in ((0, "start_node"), (-1, "end_node")):
        points = shapely.get_point(branches.geometry.to_numpy(), end)
        assert shapely.distance(points, nodes[branches[column]]).max() < 1e-9


@pytest.mark.parametrize(
    ("name", "tolerance", "ends", "crossings"),
    [
        # The published five crossings include both ends of an overlap, which is a flaw here.
        ("pontrelli", 1e-6, (3640, 64, 178), 3),
        ("salza", 1e-6, (1916, 1055, 465), 151),
        ("kb11", 1e-3, (476, 826, 114), 268),
    ],
)
def test_real_maps_have_their_published_nodes(real, name, tolerance, ends, crossings):
    network = real(name, tolerance=tolerance)
    found = network.nodes.groupby("kind")["ends"].sum()
    assert (found["I"], found["Y"] + found.get("V", 0), found["B"]) == ends
    assert network.topology.node_counts["X"] == crossings
    assert name != "kb11" or len(network.branches) == 2070
    assert name != "pontrelli" or network.flaws["kind"].tolist() == ["overlap"]


@pytest.mark.parametrize("name", ["salza", "hastholmen"])
def test_counts_do_not_change_when_a_real_map_is_moved_or_reordered(real, name):
    network = real(name)
    centre = network.boundary.centroid

    def summary(network):
        topology, spacings = network.topology, network.scanlines(min(network.sets))
        facts = topology.node_counts, topology.branch_counts, len(topology.clusters)
        return *facts, len(topology.backbone), len(spacings.sample), spacings.sample.strip_count

    def moved(shape):
        shape = affinity.scale(affinity.rotate(shape, 37, centre), 1e3, 1e3, origin=centre)
        return affinity.translate(shape, 1e6, -2e6)

    traces = network.traces[["set", "geometry"]].sample(frac=1, random_state=0)
    lines = [moved(x.reverse() if i % 2 else x) for i, x in enumerate(traces.geometry)]
    frame = gpd.GeoDataFrame({"set": traces["set"].to_numpy()}, geometry=lines)
    again = fj.read_network(frame, moved(network.boundary), "set", 1e3 * network.tolerance)
    assert summary(again) == summary(network)


def test_traces_drawn_as_segments_are_noted_and_can_be_joined():
    corners = [(1 + i, 1 + i % 2) for i in range(9)]
    lines = [*map(LineString, pairwise(corners)), LineString(BAR)]
    assert "join=True" in str(fj.read_network(lines, W))
    joined = fj.read_network(lines, W, join=True)
    assert joined.traces["length"].tolist() == approx([8 * 2**0.5, 6])
    assert joined.audit.query("action == 'joined'").source_row.tolist() == list(range(1, 8))


def test_segments_are_joined_whatever_the_order_of_their_rows():
    ends = [
        [(1, 1), (2, 1)],
        [(1, 5), (3, 5)],
        [(4, 1), (2, 1)],
        [(6, 6), (7, 6)],
        [(3, 5), (8, 5)],
    ]
    joined = fj.read_network(list(map(LineString, ends)), W, join=True).traces
    assert joined["length"].tolist() == approx([3, 7, 1])
    assert joined.source_row.tolist() == [0, 1, 3]
