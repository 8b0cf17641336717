"""The default estimator on simulated outcrops, from geometry to errors."""

import numpy as np
import pytest
import shapely
from scipy import stats

import fracjax as fj
from fracjax.network.clipping import clip
from fracjax.synthetic.demo import demo_boundary
from fracjax.synthetic.outcrop import draw_traces

WINDOW = demo_boundary()
LAWS = {"lognormal": stats.lognorm(0.8, scale=3.5), "weibull": stats.weibull_min(1.3, scale=6)}


def outcrops(law, count):
    rng = np.random.default_rng(0)
    for _ in range(count):
        pieces = clip(draw_traces(WINDOW, law.ppf, density=0.3, azimuth=125, rng=rng), WINDOW, 1e-6)
        yield fj.Sample(shapely.length(pieces.lines), censored_ends=pieces.censored_ends)


@pytest.mark.parametrize("model", LAWS)
def test_tips_is_unbiased_and_its_errors_match_the_spread(model):
    law = LAWS[model]
    samples = list(outcrops(law, 600))
    assert np.mean([s.length.sum() for s in samples]) == pytest.approx(
        0.3 * law.mean() * WINDOW.area, rel=0.01
    )
    assert np.mean([s.censored_fraction for s in samples]) > 0.25

    fits = list(fj.fit_many(samples, model))
    estimates = np.array([[fit.mean, *fit.theta] for fit in fits])
    errors = np.array([[fit.mean_stderr, *fit.stderr.values()] for fit in fits])
    assert estimates[:, 0].mean() == pytest.approx(law.mean(), rel=0.01)
    assert errors.mean(axis=0) == pytest.approx(estimates.std(axis=0), rel=0.1)
    assert (
        np.mean([fit.mean for fit in fj.fit_many(samples[:50], model, "survival")])
        > 1.1 * law.mean()
    )

    false_alarms = np.mean([fj.compare(s, [model]).mean_check.differs for s in samples[:300]])
    assert 0.02 < false_alarms < 0.09
