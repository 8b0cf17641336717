"""Distances between a fitted law and the Kaplan-Meier estimate."""

from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from fracjax.lengths.product_limit import KaplanMeier
from fracjax.lengths.result import Fit


class Distances(NamedTuple):
    """The Kolmogorov-Smirnov, Koziol-Green and Anderson-Darling distances."""

    ks: float
    kg: float
    ad: float


def distances(fit: Fit, estimate: KaplanMeier) -> Distances:
    """Compare z = F(length) with G, its Kaplan-Meier distribution, as far as G is known."""
    length, survival, weight = estimate.length, estimate.survival, estimate.weight
    if estimate.lower is not None:
        return _at_known_points(fit, estimate)
    if fit.free_threshold and fit.params[fit.free_threshold] in length[:1]:
        # The lengths that set a free threshold are left out: at z = 0 they are infinitely far off.
        length, survival = length[1:], survival[1:] / (survival[0] or 1.0)
        weight -= estimate.complete[0]
    above = np.concatenate([[1.0], survival])
    knots = np.concatenate([[-np.inf], length, [estimate.longest if above[-1] else np.inf]])
    _, log_f, log_s = fit.visible.log_curves(knots)
    with np.errstate(invalid="ignore"):
        return Distances(*map(float, gaps(np.exp(log_f), log_f, log_s, above, weight, np)))


def _at_known_points(fit: Fit, estimate: KaplanMeier) -> Distances:
    """Compare at the ends of Turnbull's intervals, and integrate by trapezoids between them."""
    level = np.repeat(1 - np.append(1.0, estimate.survival), 2)[1:-1]
    knots = np.column_stack([estimate.lower, estimate.length]).ravel()  # type: ignore[list-item]
    _, log_f, log_s = fit.visible.log_curves(knots[knots > 0])
    z, gap = np.exp(log_f), level[knots > 0] - np.exp(log_f)
    with np.errstate(all="ignore"):
        weighted = np.where(gap == 0, 0.0, gap**2 * np.exp(-log_f - log_s))
    kg, ad = (np.trapezoid(np.append(0, x), np.append(0, z)) for x in (gap**2, weighted))
    return Distances(
        *map(float, (np.abs(gap).max(initial=0), estimate.weight * kg, estimate.weight * ad))
    )


def gaps(z: Any, log_f: Any, log_s: Any, above: Any, weight: Any, xp: ModuleType) -> list[Any]:
    """Return the distances, from z and its logarithms at knots, and 1 - G between the knots.

    G is constant between knots, so each integral is a sum of closed forms. `xp` is NumPy or JAX's.
    """
    level = 1 - above
    before, after = z[:-1] - level, z[1:] - level
    ks = xp.maximum(after, -before).max()
    kg = (after * after * after - before * before * before).sum() / 3
    # (G - z)² / (z (1 - z)) = G² / z + (1 - G)² / (1 - z) - 1. NaN is zero times an infinite
    # logarithm, or a stretch on which z stays at 0 or 1: both add nothing.
    lower, upper = level**2 * (log_f[1:] - log_f[:-1]), above**2 * (log_s[:-1] - log_s[1:])
    ad = (xp.fmax(lower, 0.0) + xp.fmax(upper, 0.0)).sum() - z[-1]
    return [ks, weight * kg, weight * ad]
