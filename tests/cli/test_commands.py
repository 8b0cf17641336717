import json
import os
import subprocess
import sys

import geopandas as gpd
import laspy
import pytest

TABLE = "Set;Length (m);Censored\n" + "".join(
    f"{'ab'[i % 2]};{i},5;{int(i % 5 == 0)}\n" for i in range(40)
)
FAMILY = """
import fracjax, jax.numpy as jnp
rayleigh = fracjax.Family(
    "rayleigh", {"s": "positive"},
    lambda t, x: jnp.log(x / t[0] ** 2) - (x / t[0]) ** 2 / 2, lambda t, x: -((x / t[0]) ** 2) / 2,
)
"""


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def fracjax(tmp_path, cache):
    (tmp_path / "table.csv").write_text(TABLE)

    def run(*arguments):
        return subprocess.run(
            [sys.executable, "-m", "fracjax", *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | {"FRACJAX_CACHE": str(cache), "PYTHONUTF8": "1"},
            capture_output=True,
            encoding="utf-8",
        )

    return run


def results(folder):
    return json.loads((folder / "results.json").read_text())["sets"]


def test_the_demo_finds_its_truth_and_its_files_work_as_a_users(fracjax, tmp_path):
    run = fracjax("demo", "--out", "demo")
    assert (run.returncode, run.stderr) == (0, "")
    assert "lognormal, which ranks 1 of 7" in run.stdout
    fit = results(tmp_path / "demo")["demo"]["models"]["lognormal"]
    for name, truth in {"mu": 0.7, "sigma": 0.8}.items():
        assert abs(fit["params"][name] - truth) < 3 * fit["stderr"][name]
    assert len(list((tmp_path / "demo").glob("*.png"))) == 6

    arguments = ["--boundary", "demo/demo_boundary.gpkg", "--device", "cpu", "--no-figures"]
    assert fracjax("lengths", "demo/demo_traces.gpkg", *arguments).returncode == 0
    again = results(tmp_path / "demo_traces_lengths")["demo_traces"]
    assert again["models"]["lognormal"] == fit

    flagged = tmp_path / "demo" / "flagged_traces.gpkg"
    before = flagged.read_bytes()
    assert "replace the input" in fracjax("lengths", flagged, *arguments, "--out", "demo").stderr
    assert flagged.read_bytes() == before


def test_a_table_with_sets_and_a_users_family(fracjax, tmp_path):
    (tmp_path / "mine.py").write_text(FAMILY)
    run = fracjax(
        "lengths",
        "table.csv",
        "--models",
        "weibull, exponential",
        "--families",
        "mine.py",
        "--replicates",
        300,
        "--seed",
        7,
    )
    assert (run.returncode, run.stderr) == (0, "")
    sets = results(tmp_path / "table_lengths")
    assert list(sets) == ["a", "b"]
    assert set(sets["a"]["models"]) == {"weibull", "exponential", "rayleigh"}
    assert sets["a"]["models"]["exponential"]["mean"] == pytest.approx(390 / 16)
    assert "from 300 replicates (traces resampled, seed 7" in run.stdout
    assert "The sets a, b could share one" in run.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gone.csv"], "no file gone.csv"),
        (["map.shp"], "--boundary"),
        (["table.csv", "--method", "tips"], "censored_ends"),
        (["table.csv", "--device", "abacus"], "no device"),
        (["table.csv", "--fix", "scale=1"], "MODEL.PARAMETER"),
        (["table.csv", "--fix", "exponential.scale=1"], "No parameter of exponential"),
        (["table.csv", "--tolerance", "1"], "only to a map"),
        (["table.csv", "--replicates", 10**9], "Draw fewer"),
        (["table.csv", "--out", "map.shp"], "is a file"),
    ],
)
def test_bad_input_gives_one_line_and_no_results(arguments, message, fracjax, tmp_path):
    (tmp_path / "map.shp").touch()
    run = fracjax("lengths", *arguments, "--models", "exponential")
    assert (run.returncode, run.stdout, run.stderr.count("\n")) == (1, "", 1)
    assert message in run.stderr
    assert len(list(tmp_path.iterdir())) == 2


def test_salza_with_a_set_in_each_file(fracjax, tmp_path, data):
    folder = data / "salza"
    sets, boundary = sorted(folder.glob("Set_?.shp")), folder / "Interpretation_boundary.shp"
    assert (
        fracjax("lengths", *sets, "--boundary", boundary, "--out", "out", "--no-figures").returncode
        == 0
    )
    assert [found["best"] for found in results(tmp_path / "out").values()] == [
        "generalized_gamma"
    ] * 2
    traces = gpd.read_file(tmp_path / "out" / "flagged_traces.gpkg", layer="traces")
    assert (len(traces), traces.censored_ends.sum(), traces.crs.to_epsg()) == (1718, 465, 32632)


def test_planes_of_picks_and_at_every_point(fracjax, tmp_path):
    rows = "".join(f"{x};{y};{-y},0\n" for x in range(9) for y in range(9))
    (tmp_path / "points.csv").write_text(f"//X;Y;Z\n{rows}")
    run = fracjax("planes", "points.csv", "--precision", 0.01)
    assert (run.returncode, run.stderr) == (0, "")
    assert "1 accepted (λ2 ≥ 0.0036" in run.stdout
    assert "0.00  45.00" in run.stdout
    local = ["--neighbours", 9, "--no-figures"]
    assert fracjax("planes", "points.csv", *local, "--point-format", "laz").returncode == 0
    assert laspy.read(tmp_path / "points_planes" / "points.laz").dip == pytest.approx([45] * 81)
    assert "replace the input" in fracjax("planes", "points.csv", *local, "--out", ".").stderr
