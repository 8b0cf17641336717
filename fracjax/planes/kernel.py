"""The plane through one patch of points, as a pure JAX function."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from fracjax.distributions.special import joint_sums
from fracjax.orientation import LEVEL
from fracjax.planes.eigen import Matrix, Vector, decompose, once

DEFINED, NOT_FINITE, TOO_FEW, ONE_SPOT, ONE_LINE = range(5)


class PlaneFit(NamedTuple):
    """One plane. Where the points define none, its eigenvalues and axes are NaN.

    Attributes
    ----------
    centroid, eigenvalues
        The weighted mean, and the covariance's eigenvalues, largest first.
    long_axis, normal
        Unit vectors along the first eigenvalue and the last. The normal points up.
    count
        The number of points that have weight.
    defect
        0 for a plane. Otherwise 1: a point is not finite; 2: under three points; 3: they are on
        one spot; 4: they are on one line.
    """

    centroid: Any
    eigenvalues: Any
    long_axis: Any
    normal: Any
    count: Any
    defect: Any


class Scatter(NamedTuple):
    """A patch's weighted mean and covariance, and the number of points that have weight."""

    centroid: Vector
    covariance: Matrix
    count: Any


def plane_kernel(points: ArrayLike, weights: ArrayLike | None = None) -> PlaneFit:
    """Fit a plane to points of shape (n, 3) by total least squares, in the points' precision.

    It works under ``jit``, ``vmap`` and ``grad``. A point of weight zero is left out, even if it
    is NaN, so patches of different sizes can be padded to one.

    Examples
    --------
    >>> patches = jnp.array([[[0.0, 0, 0], [1, 0, -1], [0, 1, 0]]])
    >>> [round(float(x), 3) + 0 for x in jax.vmap(plane_kernel)(patches).normal[0]]
    [0.707, 0.0, 0.707]
    """
    origin = np.zeros(3)
    if isinstance(points, np.ndarray) and not jax.config.jax_enable_x64:  # type: ignore[attr-defined]
        # JAX is about to round it to float32, which map coordinates do not survive.
        origin = np.ma.median(np.ma.masked_invalid(points), axis=0).filled(0) * (
            points.itemsize > 4
        )
        points = points - origin
    points = jnp.asarray(points)
    points = points.astype(jnp.result_type(points, float))
    found = scatter(points, None if weights is None else jnp.asarray(weights, points.dtype))
    fit = plane(found, *decompose(found.covariance), jnp.finfo(points.dtype).eps, 0.0)
    return PlaneFit(
        jnp.asarray(fit.centroid) + origin.astype(points.dtype), *map(jnp.asarray, fit[1:])
    )


def scatter(points: Array, weight: Array | None, origin: Array | None = None) -> Scatter:
    """Sum the moments in one pass, about a point of the patch: map coordinates would cancel."""
    if origin is None:
        origin = points[0 if weight is None else weight.argmax()]
    origin = jax.lax.stop_gradient(origin)
    offsets = [points[:, i] - origin[i] for i in range(3)]
    weighted, tallies = offsets, []
    if weight is not None:
        offsets = [jnp.where(weight > 0, offset, 0.0) for offset in offsets]
        weighted = [weight * x for x in offsets]
        tallies = [weight, (weight > 0).astype(weight.dtype)]
    pairs = [(i, j) for i in range(3) for j in range(i, 3)]
    sums = _sums([*weighted, *(weighted[i] * offsets[j] for i, j in pairs), *tallies])
    total, count = sums[9:] or [jnp.asarray(len(points), points.dtype)] * 2
    share = 1 / jnp.where(total > 0, total, 1.0)
    mean = [share * value for value in sums[:3]]
    entries = {
        (i, j): share * s - mean[i] * mean[j] for (i, j), s in zip(pairs, sums[3:9], strict=True)
    }
    covariance = tuple(tuple(entries[min(i, j), max(i, j)] for j in range(3)) for i in range(3))
    return Scatter(tuple(origin[i] + mean[i] for i in range(3)), covariance, count)


def plane(found: Scatter, values: Vector, axes: Matrix, epsilon: Any, resolution: Any) -> PlaneFit:
    """Assemble a fit, whose vectors are tuples.

    Coordinates are rounded to `epsilon` of their size, or to `resolution`.
    """
    x, y, z = map(jnp.abs, found.centroid)
    floor = jnp.maximum(epsilon * jnp.maximum(jnp.maximum(x, y), z), resolution) ** 2
    noise = (32 * jnp.finfo(x.dtype).eps + epsilon**2) * values[0]
    trace = sum(found.covariance[i][i] for i in range(3))
    defect = jnp.where(values[1] > floor + noise, DEFINED, ONE_LINE)
    defect = jnp.where(trace <= floor, ONE_SPOT, defect)
    defect = jnp.where(found.count < 3, TOO_FEW, defect)
    defect = once(jnp.where(jnp.isfinite(trace), defect, NOT_FINITE).astype(x.dtype))

    def defined(vector: Vector) -> Vector:
        return tuple(jnp.where(defect == DEFINED, value, jnp.nan) for value in vector)

    centroid = tuple(jnp.where(found.count > 0, value, jnp.nan) for value in found.centroid)
    values = tuple(jnp.where(value < 0, 0.0, value) for value in values)
    long_axis, normal = defined(axes[0]), defined(_upward(once(axes[2])))
    return PlaneFit(centroid, defined(values), long_axis, normal, found.count, defect.astype(int))


def _upward(normal: Vector) -> Vector:
    """Point a normal up. A vertical plane's points east, or failing that north."""
    x, y, z = normal
    vertical = jnp.abs(z) < LEVEL
    deciding = jnp.where(vertical, jnp.where(jnp.abs(x) < LEVEL, y, x), z)
    z = z - jax.lax.stop_gradient(jnp.where(vertical, z, 0.0))
    return tuple(jnp.where(deciding < 0, -value, value) for value in (x, y, z))


@jax.custom_jvp
def _sums(terms: list[Array]) -> list[Array]:
    return list(joint_sums(terms, light=True))


# JAX cannot transpose a joint sum, but its derivative is the plain sums.
_sums.defjvp(lambda terms, changes: (_sums(*terms), [change.sum() for change in changes[0]]))
