"""The ways to fit one patch: total least squares, with or without unequal errors, and ordinary."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from fracjax.planes.eigen import Matrix, Vector, across, cross, decompose, dot, times, unit
from fracjax.planes.ellipses import tilt_variances
from fracjax.planes.kernel import Scatter, scatter

_REWEIGHTINGS = 8


class Patch(NamedTuple):
    """One patch's points, in float64. `errors` has a row for all of them, or one for each."""

    points: Any
    weight: Any
    errors: Any
    origin: Any = None


class Estimate(NamedTuple):
    """A patch's scatter, with its variances along the axes of a fitted plane.

    `tilt` is the pole's covariance toward the first two axes, as (11, 12, 22). It is None where
    the variances alone give it.
    """

    scatter: Scatter
    variances: Vector
    axes: Matrix
    tilt: Vector | None = None


def total(patch: Patch) -> Estimate:
    """Minimise the squared distances across the plane, each in units of its own error."""
    found = scatter(patch.points, patch.weight, patch.origin)
    if patch.errors is None:
        return Estimate(found, *decompose(found.covariance))
    if len(patch.errors) == 1:
        return _whitened(found, tuple(patch.errors[0]))

    # Each point's error across the plane depends on the plane: reweigh, and whiten by the mean
    # error. Weighting that mean by the squared residuals makes the fixed point the exact minimum.
    def improve(_: int, last: Estimate) -> Estimate:
        weight = precision(patch, last.axes[2])
        misfit = residuals(patch, last) ** 2 + 1e-20 * last.variances[0] + 1e-200
        pull = jnp.where(weight > 0, weight * misfit / _variance(patch, last.axes[2]), 0.0)
        errors = jnp.sqrt((pull / pull.sum()) @ patch.errors**2)
        return _whitened(scatter(patch.points, weight, patch.origin), tuple(errors))

    rough = scatter(patch.points, precision(patch, (1.0, 1.0, 1.0)), patch.origin)
    start = _whitened(rough, tuple(jnp.ones(3)))
    return jax.lax.fori_loop(0, _REWEIGHTINGS, improve, start)


def ordinary(patch: Patch) -> Estimate:
    """Regress z on x and y, as if they had no error."""
    found = scatter(patch.points, patch.weight, patch.origin)
    (xx, _, _), (_, yy, _), (_, _, zz) = found.covariance
    scale = 1 / (xx + yy + zz)
    normal = cross(*(tuple(scale * x for x in row) for row in found.covariance[:2]))
    # Points on a vertical plane give no regression: its limit is that plane.
    exact = decompose(found.covariance)[1][2]
    normal = tuple(
        jnp.where(dot(normal, normal) > 1e-28, a, b) for a, b in zip(normal, exact, strict=True)
    )
    return _about(found, unit(normal))._replace(tilt=(jnp.nan * xx,) * 3)


ESTIMATORS = {"tls": total, "ols": ordinary}


def residuals(patch: Patch, estimate: Estimate) -> Array:
    """Return each point's distance from the plane."""
    offsets = tuple(patch.points[:, i] - x for i, x in enumerate(estimate.scatter.centroid))
    return dot(offsets, estimate.axes[2])


def precision(patch: Patch, normal: Vector) -> Array:
    """Return each point's weight over its variance along a normal."""
    weight = jnp.ones(len(patch.points)) if patch.weight is None else patch.weight
    return weight if patch.errors is None else weight / _variance(patch, normal)


def _variance(patch: Patch, normal: Vector) -> Array:
    along = tuple(patch.errors[:, i] * x for i, x in enumerate(normal))
    return dot(along, along)


def _whitened(found: Scatter, errors: Vector) -> Estimate:
    """Fit in coordinates that make the errors equal, and carry the pole and its errors back."""

    def divided(vector: Vector) -> Vector:
        return tuple(x / error for x, error in zip(vector, errors, strict=True))

    values, axes = decompose(tuple(map(divided, zip(*map(divided, found.covariance), strict=True))))
    *sideways, pole = map(divided, axes)
    estimate = _about(found, unit(pole))
    variances = tilt_variances(values, found.count, jnp)
    shifts = [[dot(axis, side) for side in sideways] for axis in estimate.axes[:2]]
    tilt = (
        sum(shifts[i][k] * shifts[j][k] * variances[k] for k in (0, 1)) / dot(pole, pole)
        for i, j in ((0, 0), (0, 1), (1, 1))
    )
    return estimate._replace(tilt=tuple(tilt))


def _about(found: Scatter, normal: Vector) -> Estimate:
    values, axes = across(found.covariance, normal)
    return Estimate(found, (*values, dot(normal, times(found.covariance, normal))), (*axes, normal))
