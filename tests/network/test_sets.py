import numpy as np
import pytest
from pytest import approx
from scipy import stats
from shapely import LineString, box

import fracjax as fj

W = box(0, 0, 20, 20)


def test_azimuths_across_north_are_one_set():
    lines = [LineString([(x, 5), (x + np.tan(np.radians(a)), 6)]) for x, a in ((3, -1), (6, 1))]
    network = fj.read_network(lines, W).with_sets()
    assert network.sets == ["1"]
    assert network.orientations().mean_azimuth["1"] == approx(0, abs=1e-6)


def test_axial_statistics_weigh_by_length():
    network = fj.read_network([LineString([(1, 1), (1, 4)]), LineString([(5, 5), (5.6, 5.8)])], W)
    azimuths = [0, 0, 0, np.degrees(np.arctan(0.75))]
    found = network.orientations().iloc[0]
    assert found.mean_azimuth == approx(stats.circmean(azimuths, 180))
    assert found.azimuth_std == approx(stats.circstd(azimuths, 180))


def test_the_mean_azimuths_error_is_its_spread(sticks):
    found = [fj.read_network(sticks(80, 40, seed=i), W).orientations() for i in range(150)]
    means, errors = np.array([x[["mean_azimuth", "azimuth_stderr"]].iloc[0] for x in found]).T
    assert errors.mean() == approx(means.std(), rel=0.15)


@pytest.mark.parametrize(
    "sets", [{0: 400}, {178: 300, 90: 100}, {20: 300, 60: 200, 130: 100}, {5: 30, 80: 20}]
)
@pytest.mark.parametrize("seed", range(3))
def test_the_number_of_sets_comes_from_the_data(sticks, sets, seed):
    lines = [x for a, n in sets.items() for x in sticks(n, a, spread=7, seed=seed + a)]
    means = fj.read_network(lines, W).with_sets().orientations().mean_azimuth
    assert len(means) == len(sets)
    gaps = np.abs((np.subtract.outer(means.to_numpy(), list(sets)) + 90) % 180 - 90)
    assert gaps.min(axis=0).max() < 5


def test_random_azimuths_are_not_divided(sticks):
    network = fj.read_network(sticks(2000), W)
    assert network.with_sets().sets == ["1"]
    with pytest.raises(fj.InputError, match="1 of the 2 peaks"):
        network.with_sets(2)


def test_a_given_number_of_sets_keeps_the_largest(sticks):
    network = fj.read_network(sticks(300, 20) + sticks(200, 110) + sticks(40, 60), W)
    assert network.with_sets(2).orientations().mean_azimuth.tolist() == approx([20, 110], abs=6)


def test_ranges_can_cross_north_and_leave_traces_unassigned(sticks):
    network = fj.read_network(sticks(500), W)
    traces = network.with_sets({"NS": (340, 20), "EW": (70, 110)}).traces
    off_north = np.minimum(traces.azimuth, 180 - traces.azimuth)
    expected = np.select([off_north < 20, off_north > 70], ["NS", "EW"], "unassigned")
    assert traces["set"].tolist() == expected.tolist()
    assert network.sets == ["all"]


@pytest.mark.parametrize(
    "ranges", [{"a": (0, 50), "b": (170, 10)}, {"a": 30}, {"a": (5, 5)}, {}, 0]
)
def test_bad_ranges_are_refused(sticks, ranges):
    with pytest.raises(fj.InputError):
        fj.read_network(sticks(50), W).with_sets(ranges)


def test_the_names_of_sets_and_domains_are_escaped_in_jupyter(sticks):
    sets = {"<b>": sticks(60, 0), "<i>": sticks(60, 90, seed=1)}
    network = fj.read_network(sets, W)
    for result in (network, network.topology, network.domains({"<u>": network.boundary})):
        shown = result._repr_html_()
        assert "&lt;b&gt;" in shown
        assert not any(tag in shown for tag in ("<b>", "<i>", "<u>"))
