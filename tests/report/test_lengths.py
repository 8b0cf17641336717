import json

import geopandas as gpd
import pandas as pd
import pytest
from shapely import LineString, box

import fracjax as fj

MODELS = ["exponential", "power_law"]


def test_the_files_hold_the_results(draw, tmp_path):
    samples = {"a": draw(200, with_ends=True), "b": draw(50), "cut": fj.Sample([1, 2], [1, 1])}
    analysis = fj.analyse_lengths(samples, iter(MODELS))
    analysis.save(tmp_path, figures=False)
    assert "No model could be fitted" in repr(analysis)

    document = json.loads((tmp_path / "results.json").read_text(), parse_constant=pytest.fail)
    assert (document["format"], document["format_version"]) == ("fracjax lengths", 1)
    assert "every length is censored" in document["sets"]["cut"]["failure"]
    ranking = pd.read_csv(tmp_path / "ranking.csv", index_col=["set", "model"])
    estimates = pd.read_csv(tmp_path / "parameters.csv", index_col=["set", "model", "parameter"])
    for name, method in {"a": "tips", "b": "survival"}.items():
        fit, saved = fj.fit(samples[name], "exponential"), document["sets"][name]
        assert (saved["best"], saved["method"]) == ("exponential", method)
        assert saved["models"]["exponential"]["params"] == fit.params
        assert saved["models"]["power_law"]["mean"] == "inf"
        assert ranking.aic[name, "exponential"] == pytest.approx(fit.aic)
        assert estimates.stderr[name, "exponential", "mean"] == pytest.approx(fit.mean_stderr)


def test_users_text_stays_text_and_no_figure_replaces_another(tmp_path):
    names = ["=1+1", "<b>", "B", "../$\\b$"]
    lines = [LineString([(1, y), (2 + y, y)]) for y in range(1, 9)]
    traces = gpd.GeoDataFrame({"Set": names * 2, "fid": 1, "tags": [[1, 2]] * 8}, geometry=lines)
    analysis = fj.analyse_lengths(fj.read_network(traces, box(0, 0, 9, 9), "Set"), ["exponential"])
    analysis.save(tmp_path)
    assert "<b>" not in analysis._repr_html_()
    assert pd.read_csv(tmp_path / "ranking.csv").set.tolist() == ["'=1+1", *names[1:]]
    assert len({path.name.lower() for path in tmp_path.glob("*_pit.png")}) == 4
    saved = gpd.read_file(tmp_path / "flagged_traces.gpkg", layer="traces")
    assert saved["set"].tolist() == names * 2
    assert saved.censored_ends.tolist() == [0] * 6 + [1, 1]


def test_nothing_to_fit_is_an_error():
    with pytest.raises(fj.FitError, match="Set all"):
        fj.analyse_lengths(fj.Sample([1], [1]), MODELS)
