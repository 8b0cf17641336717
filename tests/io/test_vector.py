import zipfile

import geopandas as gpd
import pytest
from shapely import LineString, Point, box

import fracjax as fj
from fracjax.io import gis_files

pytestmark = pytest.mark.filterwarnings("ignore:'crs' was not provided")

TRACES = gpd.GeoDataFrame(geometry=[LineString([(5, 5), (12, 5)]), LineString([(1, 1), (3, 1)])])
BOUNDARY = gpd.GeoDataFrame(geometry=[box(0, 0, 10, 10)])


def in_utm(frame):
    return gpd.GeoDataFrame(geometry=frame.translate(5e5, 5e6), crs=32633)


def check(network):
    assert network.traces["length"].tolist() == pytest.approx([5, 2])
    assert network.traces.censored_ends.tolist() == [1, 0]


def save(folder, suffix, change=in_utm):
    paths = folder / f"set a{suffix}", folder / f"area{suffix}"
    for frame, path in zip((TRACES, BOUNDARY), paths, strict=True):
        change(frame).to_file(path)
    return paths


@pytest.mark.parametrize("suffix", [".shp", ".gpkg", ".geojson", ".dxf"])
def test_each_format(suffix, tmp_path):
    network = fj.read_network(*save(tmp_path, suffix))
    check(network)
    assert network.sets == ["set a"]


def test_a_zipped_shapefile(tmp_path):
    _, boundary = save(tmp_path, ".shp")
    with zipfile.ZipFile(tmp_path / "traces.zip", "w") as archive:
        for part in tmp_path.glob("set a.*"):
            archive.write(part, part.name)
    check(fj.read_network(tmp_path / "traces.zip", boundary))


def test_missing_side_files(tmp_path):
    traces, boundary = save(tmp_path, ".shp")
    traces.with_suffix(".prj").unlink()
    traces.with_suffix(".dbf").unlink()
    check(fj.read_network(traces, boundary))
    traces.with_suffix(".shx").unlink()
    with pytest.raises(fj.InputError, match=r"needs set a\.shx"):
        fj.read_network(traces, boundary)


def test_a_cut_off_shapefile_is_refused(tmp_path):
    traces, boundary = save(tmp_path, ".shp")
    traces.write_bytes(traces.read_bytes()[:-20])
    with pytest.raises(fj.InputError, match=r"set a\.shp"):
        fj.read_network(traces, boundary)


def test_geopackage_layers_are_found_or_asked_for(tmp_path):
    path = tmp_path / "map.gpkg"
    for name, frame in {
        "area": BOUNDARY,
        "joints": TRACES,
        "stations": gpd.GeoSeries([Point(1, 1)]),
    }.items():
        frame.to_file(path, layer=name)
    check(fj.read_network(path, path))
    TRACES[:1].to_file(path, layer="veins")
    with pytest.raises(fj.InputError, match=r"several layers.*map\.gpkg:joints"):
        fj.read_network(path, path)
    assert fj.read_network([f"{path}:joints", f"{path}:veins"], path).sets == ["joints", "veins"]
    with pytest.raises(fj.InputError, match="Did you mean 'joints'"):
        fj.read_network(f"{path}:joint", path)


def test_one_dxf_holds_traces_and_boundary(tmp_path):
    path = tmp_path / "map.dxf"
    shapes = [BOUNDARY.geometry[0].exterior, *TRACES.geometry]
    gpd.GeoDataFrame({"Layer": ["edge", "J1", "J1"]}, geometry=shapes).to_file(path)
    for traces in (f"{path}:J1", path):
        network = fj.read_network(traces, f"{path}:edge", set_column="Layer")
        check(network)
        assert network.sets == ["J1"]
        assert network.traces.source_row.tolist() == [1, 2]


def test_geojson_that_names_no_crs(tmp_path):
    def pixels(frame):
        return frame.translate(300, 400)

    check(fj.read_network(*save(tmp_path, ".geojson", pixels)))
    ambiguous = save(tmp_path, ".geojson", lambda frame: frame)
    with pytest.raises(fj.InputError, match="planar, or degrees"):
        fj.read_network(*ambiguous)
    check(fj.read_network(*ambiguous, crs="planar"))

    def degrees(frame):
        return in_utm(frame).to_crs(4326).set_crs(None, allow_override=True)

    check(fj.read_network(*save(tmp_path, ".geojson", degrees)))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("gone.shp", None, "no file"),
        ("notes.gpkg", "hello", "cannot be read as a GIS layer"),
        ("half.geojson", '{"type": "FeatureCollection", "features": [{"ty', "cannot be read"),
        ("table.csv", "length,censored\n1,0\n", "names the columns length, censored"),
    ],
)
def test_unreadable_files_are_named(name, content, message, tmp_path):
    if content:
        (tmp_path / name).write_text(content)
    with pytest.raises(fj.InputError, match=message) as caught:
        fj.read_network(tmp_path / name, BOUNDARY)
    assert name in str(caught.value)


def test_the_row_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(gis_files, "MAX_ROWS", 1)
    with pytest.raises(fj.InputError, match="limit"):
        fj.read_network(*save(tmp_path, ".gpkg"))
