"""A family's functions for NumPy callers: float64, compiled once whatever the array's size."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from fracjax.distributions.family import Family, Floats
from fracjax.distributions.kernels import Kernel
from fracjax.distributions.settings import own_settings

_LARGE_CHUNK = 16  # A large array goes in chunks this many times the usual size.


def log_curves(family: Family, theta: Sequence[float], x: ArrayLike) -> Floats:
    """Return log f, log F and log S, stacked on a new first axis."""
    return in_chunks(partial(_log_curves, family, np.asarray(theta, float)), [x], 2048)


def quantile(family: Family, theta: Sequence[float], p: ArrayLike) -> Floats:
    """Return quantiles, then their derivative in each parameter, on a new first axis."""
    return in_chunks(partial(_quantile, family, np.asarray(theta, float)), [p], 32)


def moments(family: Family, theta: Sequence[float]) -> tuple[float, float, Floats]:
    """Return the mean, the standard deviation and the mean's derivative in each parameter."""
    with own_settings():
        values = np.asarray(_moments(family, np.asarray(theta)))
    return float(values[0]), float(values[1]), values[2:]


def in_chunks(function: Callable[..., Array], columns: Any, chunk: int) -> Floats:
    """Call a kernel on like arrays, a fixed number of items at a time. Its last axis is theirs."""
    shape = np.shape(columns[0])
    size = math.prod(shape)
    if size > 4 * _LARGE_CHUNK * chunk:
        chunk *= _LARGE_CHUNK
    padded = np.full((len(columns), max(-(-size // chunk), 1), chunk), 0.5)
    padded.reshape(len(columns), -1)[:, :size] = np.reshape(columns, (len(columns), size))
    with own_settings():
        parts = [function(*part) for part in padded.swapaxes(0, 1)]
        values = np.concatenate([np.asarray(part) for part in parts], axis=-1)
    return values[..., :size].reshape(values.shape[:-1] + shape)


@Kernel
def _log_curves(family: Family, theta: Array, x: Array) -> Array:
    curves = (family.log_density, family.log_cdf, family.log_survival)
    return jnp.stack([curve(theta, x) for curve in curves])


@Kernel
def _quantile(family: Family, theta: Array, p: Array) -> Array:
    slopes, value = jax.jacfwd(lambda theta: (family.quantile(theta, p),) * 2, has_aux=True)(theta)
    return jnp.vstack([value, slopes.T])


@Kernel
def _moments(family: Family, theta: Array) -> Array:
    def mean(theta: Array) -> tuple[Array, tuple[Array, Array]]:
        both = family.formulas.mean_and_variance(tuple(theta))
        return both[0], both

    slopes, (value, variance) = jax.jacfwd(mean, has_aux=True)(theta)
    return jnp.hstack([value, jnp.sqrt(variance), slopes])
