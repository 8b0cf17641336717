"""The CDF, quantiles and moments of a family that has no closed form for them."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from fracjax.distributions.special import log1mexp

Theta = tuple[Array, ...]
Curve = Callable[[Theta, Array], Array]


def log_cdf(log_survival: Curve, theta: Theta, x: Array) -> Array:
    """Return log F from log S."""
    return log1mexp(jnp.minimum(log_survival(theta, x), 0.0))


def quantile(log_cdf: Curve, log_survival: Curve, theta: Theta, p: Array) -> Array:
    """Return quantiles by bisection, differentiable in `theta` and `p`."""
    inside = jnp.where(p == 1, 0.5, p)
    x = _invert(log_cdf, log_survival, theta, jnp.log(inside), jnp.log1p(-inside))
    return jnp.where(p == 1, jnp.inf, x)


def mean_and_variance(log_cdf: Curve, log_survival: Curve, theta: Theta) -> tuple[Array, Array]:
    """Integrate over the cumulative hazard u = -log S, whose density is exp(-u) in any unit.

    A moment whose integrand has not died away by the last node is infinite.
    """
    dtype = jnp.result_type(*theta)
    theta = tuple(value[..., None] for value in jnp.broadcast_arrays(*theta))
    top = np.log(-0.85 * np.log(jnp.finfo(dtype).tiny))
    log_u, step = np.linspace(np.log(jnp.finfo(dtype).eps), top, 400, retstep=True)
    u = jnp.asarray(np.exp(log_u), dtype).reshape((1,) * (theta[0].ndim - 1) + (-1,))
    root_weight = jnp.sqrt(float(step) * u) * jnp.exp(-u / 2)
    x = _invert(log_cdf, log_survival, theta, log1mexp(-u), -u)
    # The last node, and any whose successor lies beyond the search.
    last = (u == u.max()) | jnp.roll(x > _largest(dtype) / 2, -1, axis=-1)

    def total(terms: Array) -> Array:
        ended = jnp.where(last, jnp.abs(terms), 0.0).max(-1) < 1e-7 * jnp.abs(terms).sum(-1)
        return jnp.where(ended, terms.sum(-1), jnp.inf)

    mean = total(x * root_weight**2)
    finite_mean = jnp.where(jnp.isinf(mean), 0.0, mean)
    return mean, total(((x - finite_mean[..., None]) * root_weight) ** 2)


def _invert(log_cdf: Curve, log_survival: Curve, theta: Theta, log_f: Array, log_s: Array) -> Array:
    """Return the x with the given log F and log S, matching whichever tail is smaller."""
    lower = log_f < log_s

    def excess(x: Array) -> Array:
        return jnp.where(lower, log_cdf(theta, x) - log_f, log_s - log_survival(theta, x))

    def solve_linear(linear: Callable[[Array], Array], change: Array) -> Array:
        slope = linear(jnp.ones_like(change))
        return change / jnp.where(slope > 0, slope, jnp.inf)

    shape = jnp.broadcast_shapes(log_f.shape, *(value.shape for value in theta))
    guess = jnp.zeros(shape, jnp.result_type(log_f, *theta))
    return jax.lax.custom_root(excess, guess, _bisect, solve_linear)


def _largest(dtype: jnp.dtype) -> float:
    """Return the longest length that is searched. Formulas overflow on the very largest floats."""
    return float(jnp.finfo(dtype).max) ** 0.9


def _bisect(excess: Callable[[Array], Array], like: Array) -> Array:
    """Return the root of an increasing function to the last bit, whatever its sign and size.

    Positive floats are ordered as their bit patterns are, so each pass settles one bit.
    """
    bits = jnp.finfo(like.dtype).bits
    integer = jnp.dtype(f"int{bits}")
    sign = jnp.where(excess(jnp.zeros_like(like)) > 0, -1.0, 1.0).astype(like.dtype)

    def settle(found: Array, bit: Array) -> tuple[Array, None]:
        size = jax.lax.bitcast_convert_type(found | bit, like.dtype)
        short = (size < _largest(like.dtype)) & (sign * excess(sign * size) < 0)
        return jnp.where(short, found | bit, found), None

    highest_first = jnp.asarray(1 << np.arange(bits - 2, -1, -1), integer)
    found, _ = jax.lax.scan(settle, jnp.zeros(like.shape, integer), highest_first)
    return sign * jax.lax.bitcast_convert_type(found, like.dtype)
