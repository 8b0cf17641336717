"""The CDF, quantiles, moments and excess of a family that has no closed form for them."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from fracjax.distributions.special import log1mexp

Theta = tuple[Array, ...]
Curve = Callable[[Theta, Array], Array]

_FALLS = (1e-6, 1e-3, 0.03, 0.25, 1, 3, 8, 20, 45, 80, 160, 320)


def log_cdf(log_survival: Curve, theta: Theta, x: Array) -> Array:
    """Return log F from log S."""
    return log1mexp(jnp.minimum(log_survival(theta, x), 0.0))


def quantile(log_cdf: Curve, log_survival: Curve, theta: Theta, p: Array) -> Array:
    """Return quantiles by bisection, differentiable in `theta` and `p`."""
    inside = jnp.where(p == 1, 0.5, p)
    x = _invert(log_cdf, log_survival, theta, jnp.log(inside), jnp.log1p(-inside))
    return jnp.where(p == 1, jnp.inf, x)


def mean_and_variance(log_cdf: Curve, log_survival: Curve, theta: Theta) -> tuple[Array, Array]:
    """Integrate F below the median and S above it, in panels between quantiles.

    The panels follow the distribution in any unit, also across the gap between two modes. A
    moment whose integrand has not died away by the last panel is infinite.
    """
    one = partial(_mean_and_variance, log_cdf, log_survival)
    signature = ",".join(["()"] * len(theta)) + "->(),()"
    return jnp.vectorize(lambda *theta: one(theta), signature=signature)(*theta)


def log_excess(log_cdf: Curve, log_survival: Curve, theta: Theta, x: Array) -> Array:
    """Return the log of the integral of S beyond `x`, in panels over which S falls steadily."""

    def one(x: Array, *theta: Array) -> Array:
        here = log_survival(theta, x)
        log_s = jax.lax.stop_gradient(here) - jnp.asarray(_FALLS, x.dtype)
        ends = _invert(log_cdf, log_survival, jax.lax.stop_gradient(theta), log1mexp(log_s), log_s)
        u, du = _panel_nodes(jnp.append(x, jnp.maximum(jax.lax.stop_gradient(ends), x)), 12)
        share = log_survival(theta, u) - here
        panels = jnp.where(share > -jnp.inf, du * jnp.exp(share), 0.0).sum(axis=1)
        return here + jnp.log(jnp.where(panels[-1] < 1e-6 * panels.sum(), panels.sum(), jnp.inf))

    return jnp.vectorize(one)(x, *theta)


def excess_from_bias(log_mean: Array, log_biased: Array, log_survival: Array, x: Array) -> Array:
    """Return `log_excess`, given the log-survival at `x` of the law that is biased by length."""
    total = log_mean + log_biased
    return total + log1mexp(jnp.log(x) + log_survival - total)


def _mean_and_variance(log_cdf: Curve, log_survival: Curve, theta: Theta) -> tuple[Array, Array]:
    dtype = jnp.result_type(*theta)
    hazard = np.geomspace(jnp.finfo(dtype).eps, -0.85 * np.log(jnp.finfo(dtype).tiny), 300)
    log_f, log_s = jnp.asarray(np.log(-np.expm1(-hazard)), dtype), jnp.asarray(-hazard, dtype)
    knots = jax.lax.stop_gradient(
        _invert(log_cdf, log_survival, jax.lax.stop_gradient(theta), log_f, log_s)
    )
    middle = int(np.searchsorted(hazard, np.log(2)))
    x, dx = _panel_nodes(knots)

    # Both factors of each term take the root of the tail, so that neither overflows.
    upper = (np.arange(len(x)) >= middle)[:, None]
    log_tail = log_survival(theta, x)
    root = jnp.where(upper, jnp.exp(log_tail / 2), 1.0)
    signed = dx * jnp.where(upper, root, jnp.expm1(log_tail))
    last = (knots[1:] > _largest(dtype) / 2).at[-1].set(True)

    def total(terms: Array) -> Array:
        panels = terms.sum(axis=1)
        ended = jnp.where(last, jnp.abs(panels), 0.0).max() <= 1e-7 * jnp.abs(panels).sum()
        return jnp.where(ended & jnp.isfinite(panels).all(), panels.sum(), jnp.inf)

    shift, square = total(signed * root), total(signed * (2 * root * (x - knots[middle])))
    return knots[middle] + shift, jnp.where(jnp.isinf(square), jnp.inf, square - shift**2)


def _panel_nodes(knots: Array, count: int = 24) -> tuple[Array, Array]:
    """Return Gauss-Legendre nodes and weights, a row a panel, in log length where it has one."""
    nodes, weights = (
        jnp.asarray(v, knots.dtype)[None] for v in np.polynomial.legendre.leggauss(count)
    )
    low, high, share = knots[:-1, None], knots[1:, None], (nodes + 1) / 2
    span = jnp.log(high / low)
    x = jnp.where(low > 0, low * jnp.exp(share * span), low + share * (high - low))
    return jnp.clip(x, low, high), weights / 2 * jnp.where(low > 0, x * span, high - low)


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
