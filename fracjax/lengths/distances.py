"""Distances between a fitted law and the Kaplan-Meier estimate."""

from typing import NamedTuple

import numpy as np

from fracjax.distributions import host
from fracjax.engine.observations import Group
from fracjax.lengths import methods
from fracjax.lengths.product_limit import KaplanMeier, product_limit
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
    threshold = fit.family.threshold
    if threshold is not None and threshold not in fit.fixed:
        estimate = _without(fit.params[threshold], fit, estimate.method)
    level = 1 - np.append(1.0, estimate.survival)
    end = np.inf if level[-1] == 1 else estimate.longest
    knots = np.concatenate([[-np.inf], estimate.length, [end]])
    _, log_f, log_s = host.log_curves(fit.family, fit.theta, knots)
    z = np.exp(log_f)

    before, after = z[:-1] - level, z[1:] - level
    ks = max(np.abs(before).max(), np.abs(after).max())
    kg = (after @ after**2 - before @ before**2) / 3
    # (G - z)² / (z (1 - z)) = G² / z + (1 - G)² / (1 - z) - 1. NaN is zero times an infinite
    # logarithm, or a stretch on which z stays at 0 or 1: both add nothing.
    with np.errstate(invalid="ignore"):
        ad = np.nansum(level**2 * np.diff(log_f)) - np.nansum((1 - level) ** 2 * np.diff(log_s))
    return Distances(float(ks), float(estimate.weight * kg), float(estimate.weight * (ad - z[-1])))


def _without(length: float, fit: Fit, method: str) -> KaplanMeier:
    """Leave out the lengths that set a free threshold: at z = 0 they are infinitely far off."""
    rows = methods.observations(fit.sample, method)
    kept = rows.complete.length != length
    complete = Group(rows.complete.length[kept], rows.complete.weight[kept])
    return product_limit(rows._replace(complete=complete), method)
