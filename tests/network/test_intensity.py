import geopandas as gpd
import numpy as np
import pytest
import shapely
from numpy.testing import assert_allclose
from pytest import approx
from shapely import LineString, box

import fracjax as fj

W = box(0, 0, 20, 20)
HOLED = W.difference(box(5, 5, 9, 12)).difference(shapely.Point(20, 20).buffer(6))


def test_edge_corrected_intensities_are_unbiased_and_their_limits_cover(sticks):
    density, rng = 400 / 28**2, np.random.default_rng(0)
    truth = {"p20": density, "p21": 4 * density, "p10": 4 * density * 0.9962, "mean_length": 4}
    maps = (sticks(rng.poisson(400), 30, length=4, seed=i) for i in range(200))
    tables = [fj.read_network(lines, HOLED).intensity().iloc[0] for lines in maps]
    for name, value in truth.items():
        found, low, high = np.array([x[[name, f"{name}_low", f"{name}_high"]] for x in tables]).T
        assert found.mean() == approx(value, rel=0.015)
        assert 0.91 <= np.mean((low < value) & (value < high)) <= 0.99


def test_each_cell_has_the_measures_of_its_clipped_circle(sticks):
    network = fj.read_network(sticks(500), HOLED)
    grid = network.intensity_map(cell=2, radius=3)
    discs = shapely.buffer(shapely.points(grid.x, grid.y), 3, quad_segs=300)
    area = shapely.area(shapely.intersection(discs, HOLED))
    length = shapely.length(shapely.intersection(discs, network.traces.union_all()))
    assert_allclose(grid["area"], area, rtol=1e-4)
    assert_allclose(grid.p21, length / area, rtol=1e-3)
    nodes = network.nodes
    for kind, column in (("I", grid.i_nodes), ("X", grid.x_nodes)):
        within = shapely.contains(discs[:, None], nodes.geometry[nodes["kind"] == kind].to_numpy())
        assert column.tolist() == within.sum(axis=1).tolist()
    assert_allclose(grid.p20, grid.i_nodes / 2 / grid["area"])


def test_mauldons_estimators_count_crossings_and_tips():
    lines = [[(0, 10), (20, 10)], [(10, 9), (10, 18)], [(8, 8), (9, 8), (9, 9)]]
    network = fj.read_network(list(map(LineString, lines)), W)
    whole, cut = network.circles([4, 2], [(10, 10), (1, 10)]).to_dict("records")
    assert (whole["crossings"], whole["tips"]) == (3, 3)
    estimates = [whole[name] for name in ("density", "intensity", "mean_length")]
    assert estimates == approx([3 / (32 * np.pi), 3 / 16, 2 * np.pi])
    assert np.isnan(cut["density"])
    assert cut["inside"] == approx(2 / 3 + 3**0.5 / (4 * np.pi), abs=1e-6)


def test_many_circles_find_a_simulated_law(sticks):
    circles = fj.read_network(sticks(20_000, side=96), box(0, 0, 96, 96)).circles(1.5)
    assert len(circles) == 32**2
    assert circles["density"].mean() == approx(2, rel=0.03)
    assert circles["intensity"].mean() == approx(4, rel=0.03)


@pytest.mark.parametrize("options", [{"cell": 0}, {"cell": 1e-4}, {"radius": np.nan}])
def test_bad_grids_are_refused(sticks, options):
    with pytest.raises(fj.InputError):
        fj.read_network(sticks(50), W).intensity_map(**options)


def test_each_domain_is_a_window_of_its_own(sticks):
    lines, shapes = sticks(600, 30), [box(-5, -5, 10, 25), box(10, 0, 20, 9), box(50, 50, 60, 60)]
    place = {"xoff": 5e5, "yoff": 5e6}
    traces, boundary, polygons = (
        gpd.GeoSeries(x, crs=32633).translate(**place) for x in (lines, [HOLED], shapes)
    )
    layer = gpd.GeoDataFrame({"Name": ["west", "east", "far"]}, geometry=polygons).to_crs(4326)
    domains = fj.read_network(traces, boundary).domains(layer)
    assert domains.empty == ("far",)
    for name, shape in zip(("west", "east"), shapes, strict=False):
        alone = fj.read_network(lines, HOLED.intersection(shape))
        assert domains[name].topology.node_counts == alone.topology.node_counts
        assert domains.table.p21[name, "all"] == approx(alone.intensity().p21["all"], rel=1e-5)
    assert "No trace lies in: far" in str(domains)
