"""A family's functions for NumPy callers: float64, compiled once whatever the array's size."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from fracjax.distributions.family import Family, Floats
from fracjax.distributions.kernels import Kernel

_LARGE_CHUNK = 16  # A large array goes in chunks this many times the usual size.


def log_curves(family: Family, theta: Sequence[float], x: ArrayLike) -> Floats:
    """Return log f, log F and log S, stacked on a new first axis."""
    return _in_chunks(_log_curves, family, theta, x, 2048)


def quantile(family: Family, theta: Sequence[float], p: ArrayLike) -> Floats:
    """Return quantiles, then their derivative in each parameter, on a new first axis."""
    return _in_chunks(_quantile, family, theta, p, 32)


def scores(family: Family, theta: Sequence[float], x: ArrayLike) -> Floats:
    """Return the derivatives of log f and of log S, with shape (2, parameters, *x.shape)."""
    return _in_chunks(_scores, family, theta, x, 2048)


def moments(family: Family, theta: Sequence[float]) -> tuple[float, float, Floats]:
    """Return the mean, the standard deviation and the mean's derivative in each parameter."""
    with jax.enable_x64(True):
        values = np.asarray(_moments(family, np.asarray(theta)))
    return float(values[0]), float(values[1]), values[2:]


def _in_chunks(
    function: Kernel, family: Family, theta: Sequence[float], x: ArrayLike, chunk: int
) -> Floats:
    x = np.asarray(x, dtype=float)
    if x.size > 4 * _LARGE_CHUNK * chunk:
        chunk *= _LARGE_CHUNK
    padded = np.full((max(-(-x.size // chunk), 1), chunk), 0.5)
    padded.ravel()[: x.size] = x.ravel()
    with jax.enable_x64(True):
        parts = [function(family, np.asarray(theta), part) for part in padded]
        values = np.concatenate([np.asarray(part) for part in parts], axis=-1)
    return values[..., : x.size].reshape(values.shape[:-1] + x.shape)


@Kernel
def _log_curves(family: Family, theta: Array, x: Array) -> Array:
    curves = (family.log_density, family.log_cdf, family.log_survival)
    return jnp.stack([curve(theta, x) for curve in curves])


@Kernel
def _quantile(family: Family, theta: Array, p: Array) -> Array:
    slopes, value = jax.jacfwd(lambda theta: (family.quantile(theta, p),) * 2, has_aux=True)(theta)
    return jnp.vstack([value, slopes.T])


@Kernel
def _scores(family: Family, theta: Array, x: Array) -> Array:
    curves = (family.formulas.log_density, family.formulas.log_survival)
    return jnp.stack([jnp.stack(jax.jacfwd(curve)(tuple(theta), x)) for curve in curves])


@Kernel
def _moments(family: Family, theta: Array) -> Array:
    def mean(theta: Array) -> tuple[Array, tuple[Array, Array]]:
        both = family.formulas.mean_and_variance(tuple(theta))
        return both[0], both

    slopes, (value, variance) = jax.jacfwd(mean, has_aux=True)(theta)
    return jnp.hstack([value, jnp.sqrt(variance), slopes])
