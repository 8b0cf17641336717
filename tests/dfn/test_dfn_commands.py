import json
from pathlib import Path

import geopandas as gpd
import laspy
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from typer.testing import CliRunner

from fracjax.cli.app import app


@pytest.fixture
def run(quiet_command):
    rng = np.random.default_rng(0)
    cube = rng.random((6, 500, 3))
    for face in range(6):
        cube[face, :, face % 3] = rng.normal(face // 3, 0.002, 500)
    np.savetxt("cube.txt", cube.reshape(-1, 3))
    np.savetxt("fog.txt", rng.random((2000, 3)))
    return lambda text: CliRunner().invoke(app, text.split())


def test_facets_labels_the_cloud(run):
    assert "6 facets" in run("facets cube.txt --point-format laz --sets 3").output
    out = Path("cube_facets")
    facet = np.asarray(laspy.read(out / "points.laz").facet).reshape(6, 500)
    assert sorted(np.median(facet, axis=1)) == list(range(6))
    assert pd.read_csv(out / "facet_spacing.csv").spacing.tolist() == approx([1] * 3, abs=0.01)
    assert len(list(out.glob("*.png"))) == 3


def test_a_cloud_without_facets_says_so(run):
    result = run("facets fog.txt")
    assert (result.exit_code, "0 facets" in result.output) == (0, True)
    assert "no fracture" in run("dfn --cloud fog.txt").output


def test_dfn_writes_the_model_and_both_networks(run, model):
    model.network.traces.to_file("map.gpkg")
    gpd.GeoSeries([model.network.boundary], crs=3067).to_file("edge.gpkg")
    result = run(
        "dfn map.gpkg --boundary edge.gpkg --dip 90/60 --models lognormal --cloud cube.txt"
    )
    assert result.exit_code == 0, result.output
    (stored,) = json.loads(Path("map_dfn/model.json").read_text())["sets"].values()
    assert stored["p32"] == approx(model.table.p32.iloc[0], rel=0.01)
    for name in ("fractures.fab", "realisation.vtk", "loop_check.png", "model_dfnworks.py"):
        assert Path("map_dfn", name).stat().st_size
