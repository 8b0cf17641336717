import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import pytest
from pytest import approx
from shapely import LineString, box
from typer.testing import CliRunner

from fracjax.cli.app import app


@pytest.fixture
def run(quiet_command):
    joints = [LineString([(x, -1), (x, 11)]) for x in np.arange(0.25, 10, 0.5)]
    rungs = [LineString([(x, x), (x + 0.5, x)]) for x in np.arange(0.25, 9, 1)]
    lines = [*joints, *rungs, LineString([(1.3, 9), (1.748, 9)])]
    gpd.GeoDataFrame({"Trace": range(len(lines))}, geometry=lines, crs=3067).to_file("map.gpkg")
    gpd.GeoSeries([box(0, 0, 10, 10)], crs=3067).to_file("edge.gpkg")
    gpd.GeoSeries([box(0, 0, 10, 5), box(0, 5, 10, 10)], crs=3067).to_file("halves.gpkg")
    return lambda text: CliRunner().invoke(app, text.split())


def test_network_writes_its_layers_tables_and_figures(run, tmp_path):
    options = "--sets auto --domains halves.gpkg --circles 1 --tolerance 0.001"
    result = run(f"network map.gpkg --boundary edge.gpkg {options}")
    assert "2 I, 18 Y, 0 X, 0 V, 40 B" in result.output
    out = tmp_path / "map_network"
    layers = {"traces", "boundary", "nodes", "branches", "flaws", "intensity", "circles"}
    assert set(pyogrio.list_layers(out / "network.gpkg")[:, 0]) == layers
    flaws = gpd.read_file(out / "network.gpkg", layer="flaws")
    assert (flaws.crs, flaws["size"].tolist()) == (3067, approx([0.002]))
    assert pd.read_csv(out / "sets.csv").p21[0] == approx(2)
    assert pd.read_csv(out / "domains.csv").mean_spacing[0] == approx(0.5)
    assert len(list(out.glob("*.png"))) == 8


def test_spacing_measures_a_map_and_a_tape(run, tmp_path):
    result = run("spacing map.gpkg --boundary edge.gpkg --sets NS=170-10 --step 1 --no-fit")
    assert "Mean spacing 0.5000 m" in result.output
    assert len(gpd.read_file(tmp_path / "map_spacing/scanlines.gpkg")) == 210
    assert (tmp_path / "map_spacing/NS_scanlines.png").exists()
    positions = np.random.default_rng(0).gamma(2, 1, 80).cumsum()
    pd.DataFrame({"position": positions}).to_csv("tape.csv", index=False)
    assert run("spacing tape.csv --angle 30 --models gamma --no-figures").exit_code == 0
    table = pd.read_csv("tape_spacing/intervals.csv").set_index("quantity")
    assert table.estimate["mean"] == approx(np.diff(positions).mean() / 2)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("network map.gpkg", "convex_hull"),
        ("network map.gpkg --boundary edge.gpkg --sets north", "--sets takes"),
        ("spacing map.gpkg --boundary edge.gpkg --angle 40", "only to a table"),
        ("spacing map.gpkg --boundary edge.gpkg --set b", "Unknown set 'b'"),
    ],
)
def test_bad_options_give_one_message(run, command, message):
    result = run(command)
    assert (result.exit_code, message in result.output) == (1, True)


@pytest.mark.usefixtures("quiet_command")
def test_commands_read_the_sheet_that_is_named(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        for sheet, step in {"north": 1, "south": 3}.items():
            values = [step * i for i in range(1, 8)]
            pd.DataFrame({"length": values, "position": values}).to_excel(
                book, sheet_name=sheet, index=False
            )
    quick = ["--no-figures", "--models", "exponential"]
    for command, words in {"lengths": "to 21.00", "spacing": "Mean spacing 3.000"}.items():
        assert words in CliRunner().invoke(app, [command, "book.xlsx:south", *quick]).output
