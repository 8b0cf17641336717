"""Truncation, intervals and the window method."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import integrate, optimize, stats
from shapely import LineString, box

import fracjax as fj

LAW = stats.lognorm(0.8, scale=2)


@pytest.mark.parametrize("table", ["cracks", "channing"])
def test_fits_match_r(table, data, reference):
    expected = reference["tables"][table]
    sample = fj.read_lengths(data / expected["file"])
    ranking = fj.compare(sample, list(expected["models"]))
    assert sample.count == expected["n"]
    for name, model in expected["models"].items():
        fit = ranking[name]
        assert fit.params == approx(model["params"], rel=1e-6)
        assert fit.stderr == approx(model["stderr"], rel=1e-4)
        assert fit.loglik == approx(model["loglik"], rel=1e-9)
    if curve := expected.get("kaplan_meier"):
        assert_allclose(ranking.kaplan_meier.sf(curve["at"]), curve["survival"])
        assert_allclose(ranking.kaplan_meier.stderr(curve["at"]), curve["greenwood_se"])


def test_turnbulls_estimate_of_disjoint_intervals_is_their_share():
    sample = fj.Sample.from_intervals([np.nan, 1, 2, 4], [1, 2, 4, np.nan], [10, 30, 40, 20])
    estimate, survival = fj.kaplan_meier(sample), np.array([0.9, 0.6, 0.2])
    assert_allclose(estimate.sf([1, 2, 4]), survival)
    assert_allclose(estimate.stderr([1, 2, 4]), np.sqrt(survival * (1 - survival) / 100))


def test_turnbulls_estimate_is_scipys_isotonic_one_for_single_inspections():
    rng = np.random.default_rng(0)
    when = np.sort(rng.uniform(0.1, 8, 2000))
    ended = LAW.rvs(2000, rng) < when
    sample = fj.Sample.from_intervals(np.where(ended, np.nan, when), np.where(ended, when, np.nan))
    expected = optimize.isotonic_regression(ended).x
    assert_allclose(fj.kaplan_meier(sample).cdf(when), expected, atol=1e-6)


def test_mixed_intervals_are_fitted_as_scipy_fits_them():
    length = LAW.rvs(300, np.random.default_rng(1))
    lower, upper = np.floor(length), np.where(length > 5, np.inf, np.ceil(length))
    lower[:50] = upper[:50] = length[:50]
    fit = fj.fit(fj.Sample.from_intervals(lower, upper), "lognormal")
    data = stats.CensoredData.interval_censored(lower, upper)
    sigma, _, scale = stats.lognorm.fit(data, floc=0)
    assert fit.params == approx({"mu": np.log(scale), "sigma": sigma}, rel=1e-3)
    replicates = fj.bootstrap(fit, 40)
    assert replicates.params.iloc[7].to_dict() == approx(
        fj.fit(replicates.resample(7), "lognormal").params
    )


@pytest.mark.parametrize(
    ("lower", "upper"), [([1, 3], [2, 2]), ([1, np.nan], [2, np.nan]), ([1, -1], [2, 2])]
)
def test_bad_intervals_name_their_row(lower, upper):
    with pytest.raises(fj.InputError, match="row 1"):
        fj.Sample.from_intervals(lower, upper)


def test_a_truncated_sample_recovers_its_law(draw):
    whole = draw(8000)
    sample = whole.truncated(2.5)
    assert sample.left_out.tolist() == np.flatnonzero(whole.length <= 2.5).tolist()
    ranking = fj.compare(sample, ["lognormal", "power_law"])
    for name, truth in {"mu": 1.0, "sigma": 0.8}.items():
        assert ranking.best.params[name] == approx(truth, abs=2.5 * ranking.best.stderr[name])
    assert ranking.table.ks["lognormal"] < 0.02
    assert ranking["power_law"].fixed == {"x_min": 2.5}


def test_replicates_and_tests_allow_for_truncation(draw, tmp_path):
    fit = fj.fit(draw(400, with_ends=True).truncated(1.5), "lognormal")
    fj.bootstrap(fit, 300).save(tmp_path / "saved.npz")
    replicates = fj.load(tmp_path / "saved.npz")
    again = fj.fit(replicates.resample(3), "lognormal")
    assert replicates.n_retried == 0
    assert_allclose(replicates.theta[3], again.theta, rtol=1e-6)
    assert_allclose(replicates.covariance[3], again.covariance, rtol=1e-4)
    low, high = replicates.band("sf", 3.0, visible=True)
    assert fit.sf(3.0) < low < fit.visible.sf(3.0) < high
    assert replicates.band("pdf", fit.sample.limit / 2, visible=True) == (0, 0)
    assert fj.goodness_of_fit(fit, 99).p_values["ad"] > 0.05


@pytest.fixture(scope="module")
def strip():
    """Traces that run along x, in a window 6 long and 400 wide."""
    rng = np.random.default_rng(2)
    x, y, half = rng.uniform(-30, 36, 9000), rng.uniform(0, 400, 9000), LAW.rvs(9000, rng) / 2
    lines = [LineString([(a - h, b), (a + h, b)]) for a, b, h in zip(x, y, half, strict=True)]
    return fj.read_network(lines, box(0, 0, 6, 400))


@pytest.mark.parametrize("limit", [None, 1.0])
def test_the_window_method_maximises_its_likelihood(strip, limit):
    sample, t = strip.lengths(truncation=limit), limit or 0
    assert sample.exposure == approx((400 * (6 - t), 400))
    fit = fj.fit(sample, "lognormal", "window")

    def log_likelihood(mu, sigma):
        law, x, ends = stats.lognorm(sigma, scale=np.exp(mu)), sample.length, sample.censored_ends
        spanning, beyond = (integrate.quad(law.sf, start, np.inf)[0] for start in (6, t))
        seen = law.logpdf(x[ends == 0]).sum() + law.logsf(x[ends == 1]).sum()
        rate = 400 * (6 - t) * law.sf(t) + 400 * beyond
        return seen + (ends == 2).sum() * np.log(spanning) - len(x) * np.log(rate)

    assert fit.loglik == approx(log_likelihood(*fit.theta))
    for step in np.vstack([np.eye(2), -np.eye(2)]):
        assert log_likelihood(*fit.theta + 1e-3 * step) < fit.loglik
    assert fit.mean == approx(LAW.mean(), abs=2.5 * fit.mean_stderr)
    assert fit.window_check.holds


def test_window_replicates_are_fits_of_their_resamples(strip):
    replicates = fj.bootstrap(fj.fit(strip.lengths(), "lognormal", "window"), 50)
    assert replicates.n_retried == 0
    again = fj.fit(replicates.resample(3), "lognormal", "window")
    assert_allclose(replicates.theta[3], again.theta, rtol=1e-6)


def test_pontrelli_fails_the_window_methods_check(data):
    folder = data / "pontrelli"
    network = fj.read_network(folder / "Set_a.shp", folder / "Interpretation_boundary.shp")
    fit = fj.fit(network.lengths(), "lognormal", "window")
    assert (fit.window_check.seen, fit.window_check.expected) == (178, approx(352, rel=0.02))
    assert "use the tips method" in str(fit)
