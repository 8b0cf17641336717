import geopandas as gpd
import numpy as np
import pytest
import shapely
from pyproj import Geod
from pytest import approx
from shapely import LineString, box

import fracjax as fj
from fracjax.io.maps import read_boundary

pytestmark = pytest.mark.filterwarnings("ignore:'crs' was not provided")

LINES = [
    LineString([(15, 45), (15.00004, 45.00003)]),
    LineString([(15, 45.0001), (15.0001, 45.0001)]),
]


def source(kind, folder):
    frame = gpd.GeoDataFrame(geometry=LINES)
    if kind in ("frame", "shapes"):
        return frame if kind == "frame" else LINES
    if kind == ".txt":
        np.savetxt(folder / "map.txt", shapely.get_coordinates(LINES).reshape(2, 4), "%.8f")
    else:
        frame.to_file(folder / f"map{kind}")
    return folder / f"map{kind}"


@pytest.mark.parametrize("kind", [".dxf", ".shp", ".gpkg", ".txt", "frame", "shapes"])
def test_a_map_in_degrees_with_no_crs_asks_for_it(kind, tmp_path):
    traces = source(kind, tmp_path)
    with pytest.raises(fj.InputError, match=r"no CRS.*longitude and latitude.*--crs"):
        fj.read_network(traces, "bounding_box")
    true = fj.read_network(traces, "bounding_box", crs="EPSG:4326").traces["length"][0]
    assert true == approx(Geod(ellps="WGS84").geometry_length(LINES[0]), rel=1e-3)
    assert fj.read_network(traces, "bounding_box", crs="planar").traces["length"][0] == approx(5e-5)


def test_a_boundary_with_a_crs_answers_for_the_traces(tmp_path):
    edge = gpd.GeoSeries([box(14.999, 44.999, 15.001, 45.001)], crs=4326)
    assert fj.read_network(LINES, edge).unit == "m"
    edge.to_file(tmp_path / "edge.dxf")
    with pytest.raises(fj.InputError, match="longitude and latitude"):
        read_boundary(tmp_path / "edge.dxf")


def test_lineaments_across_several_degrees_are_noticed():
    with pytest.raises(fj.InputError, match="longitude and latitude"):
        fj.read_network(LineString([(-71.2345, -33.4321), (-69.5432, -31.1234)]), "bounding_box")


@pytest.mark.parametrize(
    ("corner", "width"),
    [(0, 0.01), (1, 0.5), (0, 10), (5.123, 3), (50, 2), (20.123, 30), (500, 0.1)],
)
def test_small_planar_maps_are_read(corner, width):
    window = box(corner, corner, corner + width, corner + width)
    trace = LineString([(corner, corner + width / 2), (corner + width, corner + width / 2)])
    assert fj.read_network(trace, window).traces["length"].item() == approx(width)
