import subprocess
import sys

import numpy as np
import pytest
import shapely

import fracjax as fj
from fracjax import InputError
from fracjax.storage import staged


def write(folder, error=None):
    with staged(folder) as scratch:
        for name in ("a.txt", "b.txt"):
            (scratch / name).write_text("new")
        if error:
            raise error


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_files_replace_earlier_ones_and_leave_others(tmp_path):
    (tmp_path / "a.txt").write_text("old")
    (tmp_path / "notes").write_text("mine")
    write(tmp_path)
    assert contents(tmp_path) == {"a.txt": "new", "b.txt": "new", "notes": "mine"}


def test_a_failed_write_changes_nothing(tmp_path):
    (tmp_path / "a.txt").write_text("old")
    with pytest.raises(OSError, match="full"):
        write(tmp_path, error=OSError("disk full"))
    assert contents(tmp_path) == {"a.txt": "old"}


def test_a_file_that_cannot_be_replaced_stops_every_move(tmp_path):
    (tmp_path / "a.txt").write_text("old")
    (tmp_path / "b.txt").mkdir()
    with pytest.raises(InputError, match=r"b\.txt cannot be replaced"):
        write(tmp_path)
    assert (tmp_path / "a.txt").read_text() == "old"


@pytest.fixture
def analysis():
    lines = shapely.linestrings(np.random.default_rng(0).uniform(0, 9, (60, 2, 2)))
    return fj.analyse_network(fj.read_network(list(lines), shapely.box(1, 1, 8, 8)))


@pytest.mark.parametrize("room", [0, 20_000, 150_000])
def test_a_full_disk_leaves_earlier_results_whole(analysis, room, tmp_path):
    resource = pytest.importorskip("resource")
    (tmp_path / "network.gpkg").write_text("old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(OSError, match=r"network\.gpkg"):
            analysis.save(tmp_path, overwrite=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(tmp_path) == {"network.gpkg": "old"}


def test_a_kill_in_the_middle_of_a_write_leaves_earlier_results_whole(tmp_path):
    (tmp_path / "a.txt").write_text("old")
    script = (
        "import sys; from fracjax.storage import staged\n"
        "with staged(sys.argv[1]) as scratch, (scratch / 'a.txt').open('w') as file:\n"
        "    print('half', file=file, flush=True); print('writing', flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], **pipes) as writer:
        assert writer.stdout.readline().strip() == b"writing"
        writer.kill()
    assert (tmp_path / "a.txt").read_text() == "old"
    assert len(list(tmp_path.glob(".unfinished-*"))) == 1
    write(tmp_path)
    assert contents(tmp_path) == {"a.txt": "new", "b.txt": "new"}


def test_the_scratch_folder_of_a_live_run_is_left_alone(tmp_path):
    with staged(tmp_path) as scratch:
        (scratch / "c.txt").write_text("slow")
        write(tmp_path)
    assert contents(tmp_path) == {"a.txt": "new", "b.txt": "new", "c.txt": "slow"}


@pytest.mark.parametrize(
    ("name", "text", "analyse"),
    [
        (
            "samples.csv",
            "length\n1\n2\n4\n",
            lambda x: fj.analyse_lengths(
                fj.read_lengths(x).truncated(0.5), "exponential", replicates=0
            ),
        ),
        (
            "spacing.csv",
            "position\n1\n2\n4\n7\n",
            lambda x: fj.analyse_spacing(fj.read_tapes(x), fit=False),
        ),
        (
            "points.csv",
            "x,y,z\n0,0,0\n1,0,0\n0,1,1\n",
            lambda x: fj.analyse_planes(fj.read_cloud(x)),
        ),
        (
            "sets.csv",
            "0,0,9,9\n0,9,9,0\n",
            lambda x: fj.analyse_network(fj.read_network(x, "bounding_box")),
        ),
    ],
)
def test_an_analysis_knows_its_inputs_without_being_told(name, text, analyse, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match="replace the input"):
        analyse(tmp_path / name).save(tmp_path, figures=False)
    assert contents(tmp_path) == {name: text}


def test_layers_are_saved_under_a_path_that_gdal_would_split(analysis, tmp_path):
    analysis.save(tmp_path / "a!b;c", figures=False)
    assert (tmp_path / "a!b;c/network.gpkg").read_bytes().startswith(b"SQLite")
