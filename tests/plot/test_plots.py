import geopandas as gpd
import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from shapely import LineString, box

import fracjax as fj


@pytest.fixture(scope="module")
def ranking(draw):
    return fj.compare(draw(300, with_ends=True), ["lognormal", "exponential"])


@pytest.fixture
def ax():
    return Figure().add_subplot()


def curves(ax):
    return {line.get_label(): line.get_xydata() for line in ax.lines}


def test_the_map_marks_censored_traces_and_keeps_names_as_text(ax):
    traces = gpd.GeoSeries([LineString([(5, 5), (12, 5)]), LineString([(1, 1), (3, 1)])])
    drawn = curves(fj.plot.trace_map(fj.read_network({"_$\\a$": traces}, box(0, 0, 10, 10)), ax=ax))
    assert drawn["censored (1)"].tolist() == [[5, 5], [10, 5]]
    assert drawn["censored end"].tolist() == [[10, 5]]
    assert "_$\\a$, complete" in [text.get_text() for text in ax.get_legend().get_texts()]
    ax.figure.draw_without_rendering()  # As mathematics, that name would not parse.


def test_the_survival_diagram_has_a_bar_for_each_trace(ax):
    complete, censored, _ = fj.plot.survival_diagram(
        fj.Sample([3, 1, 2], [0, 0, 1]), ax=ax
    ).collections
    assert [bar[1].tolist() for bar in complete.get_segments()] == [[1, 1], [3, 3]]
    assert [bar[1].tolist() for bar in censored.get_segments()] == [[2, 2]]


def test_the_pit_shows_the_distances_and_an_axis_of_lengths(ranking, ax):
    drawn = curves(fj.plot.pit(ranking, ax=ax))
    for model, ks in ranking.table.ks.items():
        assert np.abs(np.subtract(*drawn[model].T)).max() == pytest.approx(ks, abs=0.01)
    (lengths,) = ax.child_axes
    assert lengths.get_ylabel() == "Length (m)"
    labels = [float(label.get_text()) for label in lengths.get_yticklabels()]
    assert_allclose(ranking.kaplan_meier.cdf(labels), lengths.get_yticks(), atol=0.02)


def test_log_survival_draws_every_model(ranking, ax):
    drawn = curves(fj.plot.log_survival(ranking, ax=ax))
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "log")
    for model, fit in ranking.fits.items():
        assert_allclose(drawn[model][:, 1], fit.to_scipy().sf(drawn[model][:, 0]))


def test_methods_draws_all_four(ranking, ax):
    drawn = curves(fj.plot.methods(fj.compare_methods(ranking.sample, "lognormal"), ax=ax))
    assert [label.split(":")[0] for label in drawn][1:] == ["tips", "survival", "ignore", "drop"]


def test_the_summarys_histogram_is_a_density(ranking):
    density, *_, statistics = fj.plot.summary(ranking.best, figure=Figure()).axes
    heights, edges, _ = density.patches[0].get_data()
    assert heights @ np.diff(edges) == pytest.approx(ranking.kaplan_meier.cdf(edges[-1]))
    assert any(
        text.get_text().startswith(f"{ranking.best.mean:.2f} ±") for text in statistics.texts
    )


def test_a_bootstrap_adds_its_bands_and_intervals(ranking, ax):
    choice = fj.bootstrap(ranking, 200)
    *panels, statistics = fj.plot.summary(choice, figure=Figure()).axes
    panels.append(fj.plot.log_survival(choice, ax=ax))
    for panel, curve in zip(panels, ("pdf", "cdf", "sf", "sf"), strict=True):
        x, y = panel.collections[-1].get_paths()[0].vertices.T
        assert np.isclose(y, np.array(choice.best.band(curve, x))).any(axis=0).all()
    low, high = choice.best.interval("mean")
    assert any(f"({low:.3f} to {high:.3f})" in text.get_text() for text in statistics.texts)


def test_a_sample_is_not_a_model(ranking):
    with pytest.raises(fj.InputError, match="not a Sample"):
        fj.plot.pit(ranking.sample)


@pytest.mark.parametrize(
    "sample", [fj.Sample([2]), fj.Sample([1, 2, 3], [0, 1, 1]), fj.Sample([2e-9, 5e9])]
)
def test_tiny_samples_draw_on_new_figures(sample):
    fit = fj.fit(sample, "exponential")
    fj.plot.summary(fit)
    fj.plot.pit(fit)
    fj.plot.log_survival(fit)
    fj.plot.survival_diagram(sample)
    fj.plot.kaplan_meier(fj.kaplan_meier(sample))
    assert len(plt.get_fignums()) == 5
    for number in plt.get_fignums():
        plt.figure(number).draw_without_rendering()
    plt.close("all")
