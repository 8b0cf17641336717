"""Lengths that are known within intervals, and seen only above a limit."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from scipy import optimize, stats

import fracjax as fj

LAW = stats.lognorm(0.8, scale=np.e)
LAWS = {
    "lognormal": lambda mu, sigma: stats.lognorm(sigma, scale=np.exp(mu)),
    "normal": stats.norm,
}


@pytest.fixture(scope="module")
def classes():
    """The expected counts of 1,000 lengths of LAW above 1."""
    return fj.Sample.from_intervals(
        [0, 2, 4, 8], [2, 4, 8, None], [274, 374, 253, 99], truncation=1
    )


def surveyed(limits, size=400):
    """Return the ends and limits of lengths in unit classes, some exact and the longest open."""
    rng = np.random.default_rng(0)
    length, limit = LAW.rvs(size, rng), rng.choice(limits, size)
    length, limit = length[length > limit], limit[length > limit]
    lower, upper = np.floor(length).clip(max=6), np.where(length > 6, np.inf, np.ceil(length))
    lower[:20] = upper[:20] = length[:20]
    return lower, upper, limit


def test_classes_above_a_limit_give_their_law(classes):
    ranking = fj.compare(classes, ["weibull", "lognormal", "power_law"])
    assert ranking.best.params == approx({"mu": 1, "sigma": 0.8}, abs=2e-3)
    assert ranking.table.ks["lognormal"] < 1e-3
    assert_allclose(ranking.kaplan_meier.sf([2, 4, 8]), [0.726, 0.352, 0.099])

    def loss(alpha):
        return -classes.weights @ np.log(np.diff(stats.pareto.cdf([1, 2, 4, 8, np.inf], alpha - 1)))

    alpha = optimize.minimize_scalar(loss, bounds=(1.1, 5)).x
    assert ranking["power_law"].params == approx({"alpha": alpha, "x_min": 1}, rel=1e-5)


@pytest.mark.parametrize("model", LAWS)
@pytest.mark.parametrize("limits", [[0.5], [0, 0.5, 2.5]])
def test_a_fit_maximises_the_truncated_likelihood(model, limits):
    lower, upper, limit = surveyed(limits)
    fit = fj.fit(fj.Sample.from_intervals(lower, upper, truncation=limit), model)
    floor = np.where(limit > 0, limit, -np.inf)
    start = np.maximum(np.where(lower > 0, lower, -np.inf), floor)

    def loss(theta):
        law = LAWS[model](*theta)
        chance = np.where(lower == upper, law.pdf(upper), law.sf(start) - law.sf(upper))
        return -np.log(chance / law.sf(floor)).sum()

    best = optimize.minimize(loss, [1, 2], method="Nelder-Mead", tol=1e-9)
    assert fit.theta == approx(best.x, rel=1e-5)
    assert fit.loglik == approx(-best.fun)


def test_an_interval_is_cut_at_its_limit_or_left_out_below_it():
    whole = fj.Sample.from_intervals([0, 1, 2, 1, 3, 1], [1, 3, 2, 2, 4, None], [1, 2, 3, 4, 5, 6])
    sample = whole.truncated(2)
    assert sample.left_out.tolist() == [0, 2, 3]
    assert "rows 0, 2, 3" in str(sample)
    expected = [[2, 3, 2, 2], [3, 4, 5, 2], [2, np.nan, 6, 2]]
    assert_array_equal(sample.to_frame()[["lower", "upper", "weight", "truncation"]], expected)
    assert_array_equal(sample[1:].to_frame(), expected[1:])
    assert_array_equal(sample[2:].to_frame(), expected[2:])
    assert sample.truncated([3, 0, 5]).truncation.tolist() == [2, 5]
    with pytest.raises(fj.InputError, match="leaves no length"):
        whole[:5].truncated(4)


def test_turnbulls_estimate_allows_for_each_rows_limit():
    """Of 100 lengths seen from 0, 40 end by 1. Of 60 + 40 seen from 1, 30 + 30 end by 2."""
    sample = fj.Sample.from_intervals(
        [0, 1, 2, 1, 2], [1, 2, None, 2, None], [40, 30, 30, 30, 10], truncation=[0, 0, 0, 1, 1]
    )
    estimate, survival = fj.kaplan_meier(sample), np.array([0.6, 0.6 * 0.4])
    greenwood = np.cumsum([40 / (100 * 60), 60 / (100 * 40)])
    assert_allclose(estimate.sf([1, 2]), survival)
    assert_allclose(estimate.stderr([1, 2]), survival * np.sqrt(greenwood), rtol=1e-6)


def test_turnbulls_estimate_is_the_best_on_a_grid_of_every_end_and_limit():
    lower, upper, limit = (x[20:] for x in surveyed([0, 0.5, 2.5]))
    upper[::3] += 1
    grid = np.unique([lower, upper, limit])[1:]
    seen = grid > limit[:, None]
    within = seen & (grid > lower[:, None]) & (grid <= upper[:, None])

    def loss(root):
        return -np.log(within @ root**2 / (seen @ root**2)).sum()

    mass = optimize.minimize(loss, np.ones(grid.size)).x ** 2
    estimate = fj.kaplan_meier(fj.Sample.from_intervals(lower, upper, truncation=limit))
    assert_allclose(estimate.cdf(grid[:-1]), np.cumsum(mass)[:-1] / mass.sum(), atol=1e-4)


def test_turnbulls_estimate_ends_where_no_row_is_left_at_risk():
    sample = fj.Sample.from_intervals([0, 1, 5], [1, 2, 6], truncation=[0, 0, 4])
    assert_allclose(fj.kaplan_meier(sample).sf([1, 2, 6]), [0.5, 0, 0])


def test_a_late_row_that_says_nothing_leaves_turnbulls_estimate_as_it_was():
    sample = fj.Sample.from_intervals([1, 3, 2], [3, 4, 4], [4, 4, 7], truncation=[0, 0, 2.5])
    estimate = fj.kaplan_meier(sample)
    assert (estimate.sf(3), estimate.stderr(3)) == approx((0.5, (0.25 / 8) ** 0.5))


@pytest.mark.parametrize("limits", [[1.5], [0, 0.5, 2.5]])
def test_saved_replicates_are_fits_of_their_truncated_resamples(limits, tmp_path):
    lower, upper, limit = surveyed(limits)
    fit = fj.fit(fj.Sample.from_intervals(lower, upper, truncation=limit), "lognormal")
    fj.bootstrap(fit, 4, groups=np.arange(lower.size) % 30).save(tmp_path / "saved.npz")
    replicates = fj.load(tmp_path / "saved.npz")
    counts = replicates.resample(3).weights
    again = fj.fit(fj.Sample.from_intervals(lower, upper, counts, truncation=limit), "lognormal")
    assert_allclose(replicates.theta[3], again.theta, rtol=1e-6)
    assert replicates.fit.sample.to_frame().equals(fit.sample.to_frame())


def test_an_analysis_truncates_classes_and_draws_them_from_the_limit(classes):
    whole = fj.Sample.from_intervals([0, 2, 4, 8], classes.upper, classes.weights)
    analysis = fj.analyse_lengths(whole, "lognormal", truncation=1, replicates=60)
    choice = analysis.choice("all")
    low, high = choice.best.interval("sigma")
    assert low < 0.8 < high
    assert "No p-values" in str(analysis)
    bars = fj.plot.summary(choice, figure=Figure()).axes[0].patches[0].get_data()
    assert_allclose(bars.edges, [1, 2, 4, 8])
    assert_allclose(bars.values, [0.274, 0.374 / 2, 0.253 / 4])
