"""The incomplete gamma function in log form, differentiable in its shape to any order.

Everything is written for Prentice's standard variable w. With q = ±1/√a and G a gamma variable
of shape a, w = log(G / a) / q. Its density is proportional to exp(-h(w)), where
h(w) = (exp(qw) - 1 - qw) / q². That tends to w² / 2 as q tends to 0, so no shape is too large,
and one fixed quadrature serves them all: no series, no continued fraction, no loop.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from fracjax.distributions.special import (
    LOG_SQRT_2PI,
    Jet,
    exp_remainder,
    exp_remainders,
    from_jet,
    joint_sums,
    stirling_error,
)

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(24)
_DEPTH = 32.0  # The integral stops where the density has fallen by exp(-_DEPTH).


def log_density(w: Array, q: Array) -> Array:
    """Return the log-density of the standard variable."""
    return -LOG_SQRT_2PI - stirling_error(q * q) - w * w * exp_remainder(q * w)


def log_tails(w: Array, q: Array) -> tuple[Array, Array]:
    """Return log F and log S of the standard variable."""
    # Negating both w and q swaps the tails, so the integral always runs away from the mode.
    upper = w >= 0
    outer = log_density(w, q) + _log_mills(jnp.where(upper, w, -w), jnp.where(upper, q, -q))
    inner = jnp.log1p(-jnp.exp(outer))
    return jnp.where(upper, inner, outer), jnp.where(upper, outer, inner)


def gamma_log_tails(shape: ArrayLike, log_ratio: Array) -> tuple[Array, Array]:
    """Return log F and log S of a gamma variable, given the log of its ratio to its mean."""
    root = jnp.sqrt(shape)
    return log_tails(log_ratio * root, 1 / root)


def log_gammainc(shape: ArrayLike, x: ArrayLike) -> Array:
    """Return the logarithm of the regularised lower incomplete gamma function, for x > 0."""
    return gamma_log_tails(shape, jnp.log(x) - jnp.log(shape))[0]


def log_gammaincc(shape: ArrayLike, x: ArrayLike) -> Array:
    """Return the logarithm of the regularised upper incomplete gamma function, for x > 0.

    >>> round(float(log_gammaincc(2.0, 800.0)), 1)
    -793.3
    """
    return gamma_log_tails(shape, jnp.log(x) - jnp.log(shape))[1]


@from_jet
def _log_mills(w: Array, q: Array) -> Jet:
    """Return log(S / f) for w >= 0: the log of the integral of exp(h(w) - h(w + t)) over t > 0."""
    w, q = jnp.broadcast_arrays(w, q)
    # Beyond this cap the result is below the rounding error of the log-density that it joins.
    u = jnp.minimum(q * w, 0.2 * float(np.log(jnp.finfo(w.dtype).max)))
    # h(w + t) - h(w) = b t + c h(t). A suffix names a derivative: b_q is db/dq.
    e, e_u, e_uu = exp_remainders(u)
    c = jnp.exp(u)
    b, b_q, b_qq = w * (1 + u * e), w**2 * (e + u * e_u), w**3 * (2 * e_u + u * e_uu)
    # The nodes only have to cover the integrand, so their positions need no derivative.
    t, weight = _nodes(*jax.lax.stop_gradient((b, c, q)))
    e, e_u, e_uu = exp_remainders(q[None] * t)
    h, h_q, h_qq = t**2 * e, t**3 * e_u, t**4 * e_uu
    mass = weight * jnp.exp(-b[None] * t - c[None] * h)
    rise_q = b_q[None] * t + c[None] * (w[None] * h + h_q)
    rise_qq = b_qq[None] * t + c[None] * (w[None] * (w[None] * h + 2 * h_q) + h_qq)

    total, first, second = joint_sums([mass, mass * rise_q, mass * (rise_q**2 - rise_qq)])
    hazard = 1 / total
    by_q = -hazard * first
    by_qq = hazard * second - by_q**2
    by_w = b - hazard
    by_wq = b_q + hazard * by_q
    return jnp.log(total), [by_w, by_q], [[c + hazard * by_w, by_wq], [by_wq, by_qq]]


def _nodes(slope: Array, curvature: Array, q: Array) -> tuple[Array, Array]:
    """Return quadrature nodes and weights along a new first axis."""
    reach = _reach(slope, curvature, q)
    # A very negative q gives a long, straight tail with a bend near 0: crowd the nodes there.
    crowding = jnp.sqrt(1 + 0.3 * jnp.maximum(-q, 0) * reach)[None]
    column = (-1,) + (1,) * reach.ndim
    x = jnp.asarray((_NODES + 1) / 2, reach.dtype).reshape(column)
    dx = jnp.asarray(_WEIGHTS / 2, reach.dtype).reshape(column)
    squeeze = 1 / (x + crowding * (1 - x))
    return reach[None] * x * squeeze, reach[None] * dx * crowding * squeeze**2


def _reach(slope: Array, curvature: Array, q: Array) -> Array:
    """Return a close upper bound on the t at which h(w + t) - h(w) reaches `_DEPTH`."""

    def root(a: ArrayLike, b: Array) -> Array:
        return 2 * _DEPTH / (b + jnp.sqrt(b * b + 4 * a * _DEPTH))

    # For q <= 0, h(t) >= t² / (2 - qt). For q > 0, h(t) >= t² / 2, and one fixed-point step
    # of the exact equation tightens the bound where the tail falls as a double exponential.
    gentle = root(0.5, slope + 0.5 * _DEPTH * q)
    steep = root(0.5 * curvature, slope)
    tightened = jnp.log1p(q * (_DEPTH * q + steep) / curvature) / q
    return jnp.where(q > 1e-3, tightened, jnp.where(q > 0, steep, gentle))
