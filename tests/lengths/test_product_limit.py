import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import fracjax as fj


@pytest.mark.parametrize("seed", range(5))
def test_tied_samples_match_scipy(seed):
    rng = np.random.default_rng(seed)
    length, censored = np.append(rng.integers(1, 15, 60), 20), np.append(rng.random(60) < 0.3, True)
    ours = fj.kaplan_meier(fj.Sample(length, censored))
    theirs = stats.ecdf(stats.CensoredData.right_censored(length, censored)).sf
    x = np.arange(0, 22, 0.5)
    assert_allclose(ours.sf(x), theirs.evaluate(x))
    band = theirs.confidence_interval(0.9, method="log-log") if ours.length[0] == 1 else None
    if band:
        assert_allclose(
            ours.interval(x[2:], 0.9), [side.evaluate(x[2:]) for side in (band.low, band.high)]
        )


def test_tips_weights_and_their_variance(draw):
    ends = np.array([0, 1, 2, 0, 0, 1])
    estimate = fj.kaplan_meier(fj.Sample([1, 2, 3, 4, 5, 6], censored_ends=ends))
    assert estimate.weight == 4
    assert_allclose(estimate.survival, np.cumprod([3 / 4, 1.5 / 2.5, 0.5 / 1.5]))

    # The variance is the sum of each trace's squared influence.
    sample, x = draw(40, with_ends=True), [1.0, 3.0, 6.0]

    def sf(weights):
        reweighted = fj.Sample(sample.length, censored_ends=sample.censored_ends, weights=weights)
        return fj.kaplan_meier(reweighted).sf(x)

    influence = [(sf(1 + step) - sf(1 - step)) / 2e-6 for step in 1e-6 * np.eye(40)]
    assert_allclose(fj.kaplan_meier(sample).stderr(x), np.linalg.norm(influence, axis=0), rtol=1e-6)


def test_edges():
    estimate = fj.kaplan_meier(fj.Sample([1, 2, 3, 4]))
    assert_allclose(estimate.sf([0, 4, np.nan]), [1, 0, np.nan])
    assert estimate.interval(0.5) == (1, 1)
    assert estimate.quantile(0.5) == 2
    nothing_ends = fj.kaplan_meier(fj.Sample([1, 2], [1, 1]))
    assert nothing_ends.sf(5) == 1
    assert np.isnan(nothing_ends.quantile(0.5))
    assert "Kaplan-Meier" in repr(nothing_ends)
