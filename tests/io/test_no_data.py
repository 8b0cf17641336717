import geopandas as gpd
import numpy as np
import pytest
from pytest import approx
from shapely import LineString, Point, Polygon, box

import fracjax as fj

pytestmark = pytest.mark.filterwarnings("ignore:'crs' was not provided")

LOWEST = -1.797e308
WINDOW = box(0, 0, 10, 10)
SOUND = [LineString([(1, y, 5), (3, y, 5.1), (4, y + 1, 5.1)]) for y in (1, 3, 5)]


def with_no_data(axis, value=LOWEST):
    xyz = np.array([(6.0, 1, 5), (6, 2, 5), (6, 4, 5)])
    xyz[1, axis] = value
    return gpd.GeoDataFrame(geometry=[*SOUND, LineString(xyz)])


def saved(frame, folder, suffix):
    if suffix is None:
        return frame
    if suffix == ".dxf":  # GDAL does not write so large a number.
        vertex = "0 VERTEX 10 {} 20 {} 30 {}"
        lines = (" ".join(vertex.format(*xyz) for xyz in x.coords) for x in frame.geometry)
        entities = " ".join(f"0 POLYLINE 70 8 {line} 0 SEQEND" for line in lines)
        text = f"0 SECTION 2 ENTITIES {entities} 0 ENDSEC 0 EOF"
        (folder / "map.dxf").write_text(text.replace(" ", "\n"))
    else:
        frame.to_file(folder / f"map{suffix}")
    return folder / f"map{suffix}"


@pytest.mark.parametrize("suffix", [None, ".shp", ".gpkg", ".dxf"])
@pytest.mark.parametrize("value", [LOWEST, -3.4028235e38, -9999])
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_a_trace_with_no_data_is_in_the_audit(axis, value, suffix, tmp_path):
    network = fj.read_network(saved(with_no_data(axis, value), tmp_path, suffix), WINDOW)
    assert network.traces["length"].tolist() == approx([2 + 2**0.5] * 3 + [3] * (axis == 2))
    entry = network.audit.dropna(subset="source_row")
    action = "suspect" if axis == 2 else "dropped"
    assert entry[["source_row", "set", "action"]].to_numpy().tolist() == [
        [3, network.sets[0], action]
    ]
    assert "no data" in entry.reason.item()


def test_a_code_among_real_coordinates_is_one_of_them():
    trace = LineString([(-9999, 0), (-9995, 0), (-9990, 0)])
    assert fj.read_network(trace, box(-10_000, -5, -9980, 5)).traces["length"].item() == 9


def test_a_boundary_with_no_data():
    broken = Polygon([(0, 0), (10, 0), (LOWEST, LOWEST), (0, 10)])
    with pytest.raises(fj.InputError, match="no data for its x or y"):
        fj.read_network(SOUND, broken)
    audit = fj.read_network(SOUND, [WINDOW, broken]).audit.query("action == 'dropped'")
    assert audit[["source", "source_row"]].to_numpy().tolist() == [["boundary", 1]]
    draped = Polygon([(0, 0, LOWEST), (10, 0, 5), (10, 10, -LOWEST), (0, 10, 5)])
    assert fj.read_network(SOUND, draped).boundary.area == 100


def test_a_domain_with_no_data_is_noted():
    broken = Polygon([(0, 0), (10, 0), (LOWEST, 5), (0, 10)])
    domains = fj.read_network(SOUND, WINDOW).domains({"all": WINDOW, "bad": broken})
    assert list(domains.networks) == ["all"]
    assert "Rows 1 of domains have no geometry." in domains.notes


@pytest.mark.parametrize("axis", [0, 2])
def test_a_line_of_a_cloud_with_no_data_spoils_no_other(axis, tmp_path):
    cloud = fj.read_cloud(saved(with_no_data(axis), tmp_path, ".gpkg"))
    assert "Row 3 of map.gpkg" in cloud.notes[0]
    assert fj.analyse_planes(cloud).planes.accepted.tolist() == [True, True, True, False]


def test_points_with_no_place_are_left_out_of_a_cloud(tmp_path):
    points = [Point(0, 0, 1), Point(LOWEST, 0, 1), None, Point(1, 0, 2)]
    cloud = fj.read_cloud(saved(gpd.GeoDataFrame(geometry=points), tmp_path, ".gpkg"))
    assert cloud.xyz.tolist() == [[0, 0, 1], [1, 0, 2]]
    assert [note[:5] for note in cloud.notes] == ["Row 1", "Row 2"]
