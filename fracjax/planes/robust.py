"""Finding a patch's outliers: the least median of squares, then refits of the points that agree."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from fracjax.planes.eigen import cross, dot, unit
from fracjax.planes.estimators import Estimate, Patch, precision, residuals

TRIALS = 64  # With 40 % outliers, one large patch in five million has no clean triple among them.
SCORED = 256  # A larger patch's trials are judged on this many of its points.
_REFITS = 6
_CUT = 3.5  # Standard deviations.
_MOST_LEVERAGE = 3.0  # Or an outlier would be let in for being far away.


def fractions(seed: int) -> Any:
    """Return the numbers that pick the trials' points. All patches share them."""
    return np.random.default_rng(seed).random((3 * TRIALS + SCORED,))


def inliers(
    estimator: Callable[[Patch], Estimate],
    patch: Patch,
    chance: Array,
    tolerance: Array,
    floor: Any,
) -> Array:
    """Return which points belong to the plane. They have weight in `patch`.

    A point within `floor` of it always does. A positive `tolerance` is the largest distance, and
    otherwise that follows from the scatter of the others.
    """
    used = patch.weight > 0
    distance, median = _best_trial(patch.points, used, chance)
    freedom = jnp.maximum(used.sum() - 3, 1)
    reach = 2.5 * 1.4826 * (1 + 5 / freedom) * median  # Rousseeuw and Leroy's scale.

    def refit(_: int, kept: Array) -> Array:
        fit = estimator(patch._replace(weight=jnp.where(kept, patch.weight, 0.0)))
        distance, weight = jnp.abs(residuals(patch, fit)), precision(patch, fit.axes[2])
        freedom = jnp.maximum(kept.sum() - 3, 1)
        variance = jnp.where(kept, weight * distance**2, 0.0).sum() / freedom
        # Few points tell the plane and its scatter poorly, so this is a prediction interval. The
        # first factor is Wallace's approximation to the square of Student's t.
        offsets = tuple(patch.points[:, i] - x for i, x in enumerate(fit.scatter.centroid))
        lever = 1 + sum(dot(offsets, fit.axes[i]) ** 2 / fit.variances[i] for i in (0, 1))
        widening = 1 + jnp.where(kept, 0.0, jnp.fmin(lever / kept.sum(), _MOST_LEVERAGE))
        reach = jnp.sqrt(freedom * jnp.expm1(_CUT**2 / freedom) * widening * variance / weight)
        reach = jnp.maximum(reach, 1e-7 * jnp.sqrt(fit.variances[0]))
        return _within(distance, reach, kept)

    def _within(distance: Array, reach: Array, otherwise: Array) -> Array:
        kept = used & (distance <= jnp.where(tolerance > 0, tolerance, jnp.maximum(reach, floor)))
        return jnp.where(kept.sum() >= 3, kept, otherwise)

    kept = jax.lax.fori_loop(0, _REFITS, refit, _within(distance, reach, used))
    # A patch with a point that is not finite is reported as that, as in any other fit.
    return jnp.where(jnp.isfinite(jnp.where(used[:, None], patch.points, 0.0)).all(), kept, used)


def _best_trial(points: Array, used: Array, chance: Array) -> tuple[Array, Array]:
    """Return the distances from the best plane through three points, and their median."""
    rank, count = jnp.cumsum(used), used.sum()

    def nth(number: Array) -> tuple[Array, ...]:
        row = jnp.searchsorted(rank, number.astype(rank.dtype) + 1, method=search)
        return tuple(points[row.clip(0, len(points) - 1), i] for i in range(3))

    search = "compare_all" if len(points) <= SCORED else "scan"
    a, b, c = (jnp.floor(chance[i * TRIALS : (i + 1) * TRIALS] * (count - i)) for i in range(3))
    b += b >= a
    c += c >= jnp.minimum(a, b)
    c += c >= jnp.maximum(a, b)
    corner = nth(a)
    normal = unit(
        cross(*(tuple(x - y for x, y in zip(nth(i), corner, strict=True)) for i in (b, c)))
    )

    slot = jnp.arange(min(len(points), SCORED))
    scored = nth(
        jnp.where(count > SCORED, (slot + chance[3 * TRIALS :][slot]) * count / SCORED, slot)
    )
    offsets = tuple(x[:, None] - y[None] for x, y in zip(scored, corner, strict=True))
    distances = jnp.abs(dot(offsets, tuple(x[None] for x in normal)))
    distances = jnp.where((slot < count)[:, None] & ~jnp.isnan(distances), distances, jnp.inf)
    medians = _smallest(distances.astype(jnp.float32), jnp.minimum(count, SCORED) // 2 + 2)
    best = medians.argmin()
    offsets = tuple(points[:, i] - corner[i][best] for i in range(3))
    return jnp.abs(dot(offsets, tuple(x[best] for x in normal))), medians[best].astype(float)


def _smallest(values: Array, rank: Array) -> Array:
    """Return each column's value of that rank, rounded up to within 1 %. A sort is far slower."""
    bits = jax.lax.bitcast_convert_type(values, jnp.int32) >> 16

    def settle(found: Array, bit: Array) -> tuple[Array, None]:
        below = (bits < (found | bit)[None]).sum(axis=0, dtype=jnp.int32)
        return jnp.where(below < rank, found | bit, found), None

    highest_first = jnp.asarray(1 << np.arange(14, -1, -1), jnp.int32)
    found, _ = jax.lax.scan(settle, jnp.zeros(values.shape[1], jnp.int32), highest_first)
    return jax.lax.bitcast_convert_type(jnp.minimum(found + 1, 0x7F80) << 16, jnp.float32)
