import pickle
import struct

import geopandas as gpd
import numpy as np
import pyogrio
import pyogrio.raw
import pytest
import shapely
from pytest import approx
from shapely import LineString, box

import fracjax as fj

CENTRE = 5e5 + 5e6j
RADIUS = 50
WINDOW = box(5e5 - 99, 5e6 - 99, 5e5 + 99, 5e6 + 99)
DRIVERS = {".gpkg": "GPKG", ".gdb": "OpenFileGDB", ".fgb": "FlatGeobuf", ".gml": "GML"}
LINE, ARC, COMPOUND, CURVE_POLYGON = 2, 8, 9, 10  # The types of well-known binary.


def through(kind, *spots):
    xy = (CENTRE + np.array(spots, complex)).view(float)
    return struct.pack(f"<BII{xy.size}d", 1, kind, len(spots), *xy)


def made_of(kind, *parts):
    return struct.pack("<BII", 1, kind, len(parts)) + b"".join(parts)


def spokes(radii):
    turns = np.exp(1j * np.linspace(0.1, 3, 40))
    return [
        through(LINE, RADIUS * x, r * x) for x, r in zip(turns, np.resize(radii, 40), strict=True)
    ]


def save(path, shapes, kind="MultiLineString"):
    is_geodatabase = path.suffix == ".gdb"
    pyogrio.raw.write(
        path,
        np.array(shapes, object),
        [],
        [],
        driver=DRIVERS[path.suffix],
        geometry_type=kind if is_geodatabase else "Unknown",
        crs="EPSG:32633",
        promote_to_multi=False,
    )
    return path


HALF = through(ARC, RADIUS, RADIUS * 1j, -RADIUS)
DISC = made_of(CURVE_POLYGON, through(ARC, RADIUS, RADIUS * 1j, -RADIUS, -RADIUS * 1j, RADIUS))


@pytest.mark.parametrize("suffix", DRIVERS)
@pytest.mark.parametrize("tail", [0, 7])
def test_forty_traces_that_end_on_an_arc_give_forty_y_nodes(suffix, tail, tmp_path):
    straight = through(LINE, -RADIUS, -RADIUS - tail * 1j)
    curve = made_of(COMPOUND, HALF, straight) if tail else HALF
    network = fj.read_network(save(tmp_path / f"map{suffix}", [curve, *spokes([48, 52])]), WINDOW)
    assert network.topology.node_counts == {"I": 42, "Y": 40, "X": 0, "V": 0, "B": 0}
    assert network.traces["length"].max() == approx(np.pi * RADIUS + tail, rel=1e-6)


@pytest.mark.parametrize("suffix", DRIVERS)
def test_ends_on_a_curved_boundary_are_censored_and_not_clipped(suffix, tmp_path):
    edge = save(tmp_path / f"edge{suffix}", [DISC], "MultiPolygon")
    network = fj.read_network(save(tmp_path / "map.gpkg", spokes([48])), edge)
    assert network.traces.censored_ends.tolist() == [1] * 40
    assert network.traces["length"].tolist() == approx([2] * 40, abs=2e-5)


def test_curves_follow_a_given_tolerance_and_the_traces_of_other_files(tmp_path):
    sources = [save(tmp_path / "a.gpkg", [HALF]), save(tmp_path / "b.gpkg", spokes([49.9, 50.1]))]
    for tolerance in (None, 1e-6):
        assert fj.read_network(sources, WINDOW, tolerance=tolerance).topology.node_counts["Y"] == 40


def test_the_rounding_of_a_geodatabase_is_found_among_its_curves(tmp_path):
    network = fj.read_network(save(tmp_path / "map.gdb", [HALF, *spokes([49.9, 50.1])]), WINDOW)
    assert network.tolerance == approx(1e-4 * np.sqrt(2), rel=1e-3)
    assert network.topology.node_counts["Y"] == 40


def test_a_curved_domain_censors_the_ends_on_it(tmp_path):
    network = fj.read_network(save(tmp_path / "map.gpkg", spokes([48, 52])), WINDOW)
    domain = pickle.loads(pickle.dumps(network)).domains(save(tmp_path / "disc.gpkg", [DISC]))[0]
    assert domain.traces.censored_ends.tolist() == [1] * 20
    assert domain.boundary.area == approx(np.pi * RADIUS**2, rel=1e-6)


def test_a_line_of_straight_segments_along_an_arc_stays_as_drawn(tmp_path):
    spots = CENTRE + RADIUS * np.exp(1j * np.radians(np.arange(0, 90, 3)))
    line = LineString(np.column_stack([spots.real, spots.imag]))
    gpd.GeoSeries([line], crs=32633).to_file(tmp_path / "map.gpkg")
    assert shapely.equals_exact(
        fj.read_network(tmp_path / "map.gpkg", WINDOW).traces.geometry[0], line
    )


@pytest.mark.parametrize("step", [None, 2])
def test_the_users_own_gdal_setting_is_put_back(step, tmp_path):
    pyogrio.set_gdal_config_options({"OGR_ARC_STEPSIZE": step})
    try:
        fj.read_network(save(tmp_path / "map.gpkg", [HALF]), WINDOW)
        assert pyogrio.get_gdal_config_option("OGR_ARC_STEPSIZE") == step
    finally:
        pyogrio.set_gdal_config_options({"OGR_ARC_STEPSIZE": None})
