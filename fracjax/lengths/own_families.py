"""Checks on a user's family, whose slips would otherwise give wrong numbers in silence."""

import numpy as np

from fracjax.distributions import BUILT_IN, host
from fracjax.errors import InputError
from fracjax.lengths.methods import observations
from fracjax.lengths.result import Fit


def check_fitted(fit: Fit) -> None:
    """Raise unless the two functions describe one distribution at the fitted parameters."""
    if fit.family not in BUILT_IN:
        _check_survival(fit)
        _check_density(fit)


def keeps_likelihood(fit: Fit) -> bool:
    """Return whether the family's functions still give the fit's log-likelihood."""
    rows = observations(fit.sample, fit.method)
    gap = rows.log_likelihood(fit.family, fit.theta)[0] - fit.loglik
    return bool(abs(gap) <= 1e-8 * (fit.sample.count + abs(fit.loglik)))


def _check_survival(fit: Fit) -> None:
    positive = np.geomspace(1e-4 * fit.sample.length.min(), 1e2 * fit.sample.length.max(), 200)
    x = np.append(-positive[::-1], positive)
    log_s = host.log_curves(fit.family, fit.theta, x)[2]
    if (wrong := ~(log_s <= 1e-9)).any():
        raise InputError(
            f"The log_survival of the {fit.name} family is {log_s[wrong][-1]:.3g} at a length of "
            f"{x[wrong][-1]:.3g}. Use jnp.where to make it 0 below the family's range and -inf "
            "above it, and the log_density -inf on both sides."
        )


def _check_density(fit: Fit) -> None:
    """A forgotten constant changes the AIC, and so the ranking."""
    x = np.quantile(fit.sample.length, [0.1, 0.3, 0.5, 0.7, 0.9])
    step = 1e-5 * x
    log_f, _, log_s = host.log_curves(fit.family, fit.theta, [x - step, x, x + step])
    with np.errstate(all="ignore"):
        ratio = np.exp(log_f[1] - log_s[1]) * 2 * step / (log_s[0] - log_s[2])
    ratio = ratio[np.isfinite(ratio)]
    if ratio.size and np.median(np.abs(ratio - 1)) > 1e-3:
        worst = ratio[np.abs(ratio - 1).argmax()]
        raise InputError(
            f"The two functions of the {fit.name} family disagree: its density is {worst:.4g} "
            "times the slope of its survival function. Check both, constants included."
        )
