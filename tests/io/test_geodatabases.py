import shutil

import geopandas as gpd
import pytest
from shapely import LineString, box
from typer.testing import CliRunner

import fracjax as fj
from fracjax.cli.app import app
from fracjax.io.names import files_behind


@pytest.fixture
def folder(tmp_path):
    path = tmp_path / "survey" / "map.gdb"
    path.parent.mkdir()
    joints = [LineString([(5, 5), (12, 5)]), LineString([(1, 1), (3, 1)])]
    for name, shapes in {"joints": joints, "edge": [box(0, 0, 10, 10)]}.items():
        layer = gpd.GeoSeries(shapes, crs=32633).translate(5e5, 5e6)
        layer.to_file(path, layer=name, driver="OpenFileGDB")
    return path


def check(network):
    assert network.traces["length"].tolist() == pytest.approx([5, 2])
    assert network.traces.censored_ends.tolist() == [1, 0]


@pytest.mark.parametrize("names", [(":joints", ":edge"), ("", "/"), ("/:Joints", "")])
def test_layers_are_named_or_found(names, folder):
    check(fj.read_network(*(f"{folder}{name}" for name in names)))


@pytest.mark.parametrize(("name", "within"), [("map.gdb", "map.gdb"), ("all", "survey/map.gdb")])
def test_a_zipped_geodatabase(name, within, folder, tmp_path):
    root = folder.parents[within.count("/")]
    path = shutil.make_archive(tmp_path / f"out/{name}", "zip", root, within)
    check(fj.read_network(f"{path}:joints", path))


def test_its_files_are_real_ones_without_the_locks(folder):
    (folder / "_gdb.host.1.sr.lock").touch()
    files = files_behind(f"{folder}:joints")
    assert set(files) == set(folder.iterdir()) - {folder / "_gdb.host.1.sr.lock"}


def test_a_folder_that_is_no_geodatabase_is_refused(tmp_path):
    (tmp_path / "map.gdb").mkdir()
    with pytest.raises(fj.InputError, match=r"map\.gdb cannot be read"):
        fj.read_network(tmp_path / "map.gdb", "convex_hull")


def test_the_command_line_reads_one(folder, quiet_command):
    arguments = f"network {folder}:joints --boundary {folder} --out out --no-figures"
    result = CliRunner().invoke(app, arguments.split())
    assert result.exit_code == 0, result.output
    assert "2 traces" in result.output
