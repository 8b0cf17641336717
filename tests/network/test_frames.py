"""A map or a cloud gives one result in any CRS and unit, and goes back as it came."""

import geopandas as gpd
import laspy
import numpy as np
import pytest
import shapely
from numpy.testing import assert_allclose
from pyproj import CRS, Geod, Transformer
from pytest import approx

import fracjax as fj
from fracjax.io.writers import write_layers

FOOT = 1200 / 3937
TMERC = "+proj=tmerc +lon_0=21 +ellps=WGS84"
# A CRS, a longitude and latitude where its north is true north, and the metres in a z of 1.
SYSTEMS = [
    ("EPSG:32634", 21, -30, 1),
    ("EPSG:2049", 21, -30, 1),  # West and south.
    ("EPSG:5513", 24.8333, 49, 1),  # South and west.
    ("EPSG:5514", 24.8333, 49, 1),
    ("EPSG:3035", 10, 52, 1),  # North, then east.
    ("EPSG:3031", 141, -70, 1),  # Its y runs south-east there.
    ("EPSG:4326", 21, 60, 1),
    ("EPSG:4979", 21, 60, 1),
    ("EPSG:4269+6360", -123, 45, FOOT),
    ("EPSG:3857", 21, 60, 1),
    ("EPSG:26910+6360", -123, 45, FOOT),
    ("EPSG:32634+5715", 21, 60, -1),  # Depths.
    ("EPSG:2227", -120.5, 38, FOOT),
    ("EPSG:2227+5703", -120.5, 38, 1),
    ("EPSG:4978", 21, 60, 1),  # From the Earth's centre.
    (f"{TMERC} +units=mm", 21, 5, 1e-3),
    (f"{TMERC} +axis=wnu", 21, 5, 1),
    (f"{TMERC} +axis=esu", 21, 5, 1),
]
METRES = {"m": 1, "US ft": FOOT, "mm": 1e-3}
everywhere = pytest.mark.parametrize("system", SYSTEMS, ids=[x[0] for x in SYSTEMS])


def placed(points, system):
    """Return metres east, north and up of a place as a CRS's coordinates, by geodesics."""
    crs, lon, lat, metres = system
    east, north, up = np.pad(points, [(0, 0), (0, 3 - points.shape[1])]).T
    start = np.full(east.size, lon), np.full(east.size, lat)
    azimuth = np.degrees(np.arctan2(east, north))
    lon, lat, _ = Geod(ellps="WGS84").fwd(*start, azimuth, np.hypot(east, north))
    if CRS(crs).is_geocentric:
        xyz = Transformer.from_crs(4979, crs, always_xy=True).transform(lon, lat, up)
        return np.column_stack(xyz)[:, : points.shape[1]]
    flat = CRS(crs).to_2d()
    xy = Transformer.from_crs(flat.geodetic_crs, flat, always_xy=True).transform(lon, lat)
    return np.column_stack([*xy, up / metres])[:, : points.shape[1]]


def layer(shapes, system):
    shapes = shapely.force_3d(shapes) if system[0] == "EPSG:4978" else shapes
    moved = shapely.transform(shapes, lambda x: placed(x, system), include_z=None)
    return gpd.GeoDataFrame(geometry=np.atleast_1d(moved), crs=system[0])


def on_the_plane(seed):
    xy = np.random.default_rng(seed).uniform(-20, 20, (40, 2))
    down = np.array([np.sin(np.radians(120)), np.cos(np.radians(120))])
    return np.column_stack([xy, 100 - np.tan(np.radians(35)) * xy @ down])


@everywhere
def test_a_map_has_the_same_lengths_azimuths_and_nodes_in_any_crs(system, tmp_path):
    rng = np.random.default_rng(SYSTEMS.index(system))
    start = rng.uniform(-30, 30, (40, 2))
    lines = shapely.linestrings(np.stack([start, start + rng.uniform(3, 20, (40, 2))], axis=1))
    square, domain = shapely.box(-25, -25, 25, 25), shapely.box(0, -10, 20, 20)
    truth = fj.read_network(list(lines), square)
    network = fj.read_network(layer(lines, system), layer(square, system))

    metres = METRES[network.unit]
    assert_allclose(network.traces["length"] * metres, truth.traces["length"], rtol=1e-3)
    assert_allclose(network.traces.azimuth, truth.traces.azimuth, atol=0.05)
    assert network.traces.censored_ends.tolist() == truth.traces.censored_ends.tolist()
    assert network.topology.node_counts == truth.topology.node_counts
    (part,) = network.domains(layer(domain, system)).networks.values()
    assert part.boundary.area * metres**2 == approx(600, rel=2e-3)

    fj.analyse_network(network).save(tmp_path, figures=False)
    saved = gpd.read_file(tmp_path / "network.gpkg", layer="traces")
    assert [x.direction for x in saved.crs.axis_info] == [
        x.direction for x in CRS(system[0]).axis_info
    ]
    expected = layer(truth.traces.geometry.to_numpy(), system)
    reach = 1e-8 if saved.crs.is_geographic else 1e-3 / metres
    assert_allclose(saved.get_coordinates(), expected.get_coordinates(), atol=reach, rtol=0)


@everywhere
def test_a_wall_has_true_lengths_in_any_crs(system):
    wall = shapely.Polygon([(0, 0, 0), (40, 30, 0), (40, 30, 50), (0, 0, 50)])
    lines = shapely.linestrings([[(8, 6, 10), (8, 6, 40)], [(16, 12, 5), (32, 24, 20)]])
    network = fj.read_network(layer(lines, system), layer(wall, system))
    assert list(network.traces["length"] * METRES[network.unit]) == approx([30, 25], rel=1e-3)
    back, given = network.in_map_coordinates()[0], layer(lines, system)
    assert back.crs == given.crs
    assert_allclose(*(x.get_coordinates(include_z=True) for x in (back, given)), atol=1e-2)


@everywhere
def test_a_cloud_has_the_same_plane_in_any_crs(system, tmp_path):
    xyz = placed(on_the_plane(SYSTEMS.index(system)), system)
    points = gpd.GeoDataFrame(geometry=shapely.points(xyz), crs=system[0])
    write_layers({"points": points}, tmp_path / "points.gpkg")
    analysis = fj.analyse_planes(fj.read_cloud(tmp_path / "points.gpkg"))
    assert [*analysis.planes.dip_direction, *analysis.planes.dip] == approx([120, 35], abs=0.05)

    for kind in ("csv", "ply", "laz"):
        analysis.save(tmp_path / "out", point_format=kind, figures=False)
        again = fj.read_cloud(
            tmp_path / f"out/points.{kind}", crs=system[0] if kind == "csv" else None
        )
        assert_allclose(again.xyz, analysis.cloud.xyz, atol=1e-3, rtol=0)
    centroid = gpd.read_file(tmp_path / "out/planes.gpkg").get_coordinates(include_z=True)
    assert_allclose(centroid.iloc[0], xyz.mean(axis=0), rtol=1e-7, atol=1e-2)


def test_a_scan_on_a_south_african_grid(tmp_path):
    header = laspy.LasHeader(version="1.4", point_format=6)
    header.add_crs(CRS("EPSG:2049"))
    header.offsets, header.scales = np.array([0, 3.32e6, 0]), np.full(3, 1e-3)
    las = laspy.LasData(header)
    las.xyz = on_the_plane(0) * [-1, -1, 1] + [0, 3.32e6, 0]
    las.write(tmp_path / "scan.las")
    analysis = fj.analyse_planes(fj.read_cloud(tmp_path / "scan.las"))
    assert [*analysis.planes.dip_direction, *analysis.planes.dip] == approx([120, 35], abs=0.01)
    assert "x and y run west and south" in str(analysis)


@pytest.mark.parametrize("code", [2049, 5513, 8044])
def test_a_turned_grid_says_where_its_traces_are(code):
    system = (f"EPSG:{code}", 21, -30, 1) if code == 2049 else (f"EPSG:{code}", 31.8, 49, 1)
    given = layer(shapely.LineString([(0, 0), (3, 4)]), system)
    network = fj.read_network(given, layer(shapely.box(-9, -9, 9, 9), system))
    assert [axis.direction for axis in network.crs.axis_info] == ["east", "north"]
    assert_allclose(
        network.traces.to_crs(code).get_coordinates(), given.get_coordinates(), atol=1e-2
    )


def test_a_grid_that_proj_cannot_invert_is_turned_by_its_axes():
    trace = gpd.GeoDataFrame(geometry=[shapely.LineString([(0, 0), (3, 3**1.5)])], crs=2218)
    network = fj.read_network(trace, shapely.box(-9, -9, 9, 9))
    assert network.traces.azimuth.tolist() == approx([120])  # x runs north, and y west.


def test_a_cloud_in_degrees_needs_its_crs(tmp_path):
    np.savetxt(tmp_path / "picks.txt", placed(on_the_plane(0), SYSTEMS[6]), "%.12f")
    with pytest.raises(fj.InputError, match="--crs"):
        fj.read_cloud(tmp_path / "picks.txt")
    planes = fj.fit_planes(fj.read_points(tmp_path / "picks.txt", crs=4326))
    assert [*planes.dip_direction, *planes.dip] == approx([120, 35], abs=0.05)


def test_a_crs_of_x_and_y_leaves_the_heights_as_they_were_declared(tmp_path):
    system = ("EPSG:26910+6360", -123, 45, FOOT)
    layer(shapely.points(on_the_plane(0)), system).to_file(tmp_path / "points.gpkg")
    assert fj.fit_planes(fj.read_points(tmp_path / "points.gpkg", crs=26910)).dip == approx(
        [35], abs=0.05
    )
