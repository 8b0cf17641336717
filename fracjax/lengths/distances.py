"""Distances between a fitted law and the Kaplan-Meier estimate."""

from typing import NamedTuple

import numpy as np

from fracjax.distributions import host
from fracjax.lengths.product_limit import KaplanMeier
from fracjax.lengths.result import Fit


class Distances(NamedTuple):
    """The Kolmogorov-Smirnov, Koziol-Green and Anderson-Darling distances."""

    ks: float
    kg: float
    ad: float


def distances(fit: Fit, estimate: KaplanMeier) -> Distances:
    """Compare z = F(length) with G, its Kaplan-Meier distribution, as far as G is known.

    G is constant between complete lengths, so each integral is a sum of closed forms.
    """
    length, survival, weight = estimate.length, estimate.survival, estimate.weight
    threshold = fit.family.threshold
    if threshold and threshold not in fit.fixed and fit.params[threshold] in length[:1]:
        # The lengths that set a free threshold are left out: at z = 0 they are infinitely far off.
        length, survival = length[1:], survival[1:] / (survival[0] or 1.0)
        weight -= estimate.complete[0]
    above = np.concatenate([[1.0], survival])
    level, end = 1 - above, estimate.longest if above[-1] else np.inf
    knots = np.concatenate([[-np.inf], length, [end]])
    _, log_f, log_s = host.log_curves(fit.family, fit.theta, knots)
    z = np.exp(log_f)

    before, after = z[:-1] - level, z[1:] - level
    ks = max(after.max(), -before.min(), 0.0)
    kg = (after @ after**2 - before @ before**2) / 3
    # (G - z)² / (z (1 - z)) = G² / z + (1 - G)² / (1 - z) - 1. NaN is zero times an infinite
    # logarithm, or a stretch on which z stays at 0 or 1: both add nothing.
    with np.errstate(invalid="ignore"):
        lower, upper = level**2 * (log_f[1:] - log_f[:-1]), above**2 * (log_s[:-1] - log_s[1:])
    ad = np.fmax(lower, 0.0).sum() + np.fmax(upper, 0.0).sum() - z[-1]
    return Distances(float(ks), float(weight * kg), float(weight * ad))
