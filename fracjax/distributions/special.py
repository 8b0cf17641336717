"""Special functions whose values and derivatives stay accurate where the usual forms fail.

Each branch of a ``where`` gets an argument that is safe for it, because the branch that is not
chosen still reaches reverse-mode gradients.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import reduce, wraps
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero
from numpy.typing import ArrayLike

Jet = tuple[Array, Sequence[Array], Sequence[Sequence[Array]]]

LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)

_EXP_SERIES = [1 / math.factorial(n + 4) for n in range(12)]
_MILLS_SERIES = [(-1) ** n * float(math.prod(range(1, 2 * n + 2, 2))) for n in range(22)]
_STIRLING_SERIES = np.array(
    [1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360, 1 / 156]
)
_NORMAL_TAIL = 10.0  # Float32's erfc underflows at 13; the series is exact from 10.


def from_jet(jet: Callable[..., Jet]) -> Callable[..., Array]:
    """Make an elementwise function out of one that returns its value, gradient and Hessian.

    Autodiff then uses those two orders as given, which keeps them from cancelling and makes the
    compiled likelihood several times smaller. Higher orders differentiate the Hessian.
    """
    compiled = jax.jit(jet)
    value = jax.custom_jvp(lambda *args: compiled(*args)[0])
    first = jax.custom_jvp(lambda *args: compiled(*args)[:2])

    def along(gradient: Sequence[Array], tangents: Sequence[Any]) -> Array:
        pairs = zip(gradient, tangents, strict=True)
        return reduce(operator.add, (g * t for g, t in pairs if not isinstance(t, SymbolicZero)))

    def value_rule(args: Sequence[Array], tangents: Sequence[Any]) -> Any:
        result, gradient = first(*args)
        return result, along(gradient, tangents)

    def first_rule(args: Sequence[Array], tangents: Sequence[Any]) -> Any:
        result, gradient, hessian = compiled(*args)
        changes = [along(row, tangents) for row in hessian]
        return (result, gradient), (along(gradient, tangents), changes)

    value.defjvp(value_rule, symbolic_zeros=True)
    first.defjvp(first_rule, symbolic_zeros=True)
    return wraps(jet)(lambda *args: value(*args))


def polynomial(coefficients: ArrayLike, x: Array) -> Array:
    """Evaluate a polynomial whose coefficients start with the constant."""
    *rest, total = np.asarray(coefficients, x.dtype)
    for coefficient in reversed(rest):
        total = lax.add(lax.mul(total, x), coefficient)
    return total


def joint_sums(terms: Sequence[Array], *, light: bool = False) -> Sequence[Array]:
    """Sum arrays over their first axis in one pass, so that the work they share is done once.

    The newer code generator does not vectorise work inside such a sum, which can make it four times
    slower. So unless they are `light`, the terms are computed first.
    """
    if jax.__version_info__ >= (0, 11) and not light:
        terms = lax.optimization_barrier(terms)
    zeros = [np.zeros((), term.dtype) for term in terms]
    return lax.reduce(list(terms), zeros, lambda a, b: list(map(lax.add, a, b)), (0,))


def log1mexp(x: Array) -> Array:
    """Return log(1 - exp(x)) for x <= 0."""
    near_zero = x > -math.log(2)
    return jnp.where(
        near_zero,
        jnp.log(-jnp.expm1(jnp.where(near_zero, x, -1.0))),
        jnp.log1p(-jnp.exp(jnp.where(near_zero, -1.0, x))),
    )


def log_cdf_from_hazard(log_hazard: Array) -> Array:
    """Return log(1 - exp(-H)) from log H, also where the cumulative hazard H underflows."""
    tiny = log_hazard < -36
    return jnp.where(tiny, log_hazard, log1mexp(-jnp.exp(jnp.where(tiny, 0.0, log_hazard))))


@jax.jit
def exp_remainders(u: Array) -> tuple[Array, Array, Array]:
    """Return (exp(u) - 1 - u) / u² and its first two derivatives, all smooth through 0."""
    small = jnp.abs(u) < 0.5
    far = jnp.where(small, 1.0, u)
    direct = (jnp.exp(far) - polynomial([1, 1, 1 / 2, 1 / 6], far)) / (far * far) ** 2
    # Each is what remains of exp(u) after that many terms of its series, over that power of u.
    fourth = jnp.where(small, polynomial(_EXP_SERIES, jnp.where(small, u, 0.0)), direct)
    third = 1 / 6 + u * fourth
    second = 1 / 2 + u * third
    return second, second - 2 * third, second - 4 * third + 6 * fourth


@from_jet
def exp_remainder(u: Array) -> Jet:
    """Return (exp(u) - 1 - u) / u², which is smooth through 0."""
    value, slope, bend = exp_remainders(u)
    return value, [slope], [[bend]]


def exprel(u: Array) -> Array:
    """Return (exp(u) - 1) / u, which is smooth through 0."""
    small = jnp.abs(u) < 0.5
    near, far = jnp.where(small, u, 0.0), jnp.where(small, 1.0, u)
    return jnp.where(small, 1 + near * exp_remainder(near), (jnp.exp(far) - 1) / far)


def log1p_remainder(u: Array) -> Array:
    """Return (u - log(1 + u)) / u², which is smooth through 0."""
    log = jnp.log1p(u)
    return exp_remainder(log) / exprel(log) ** 2


@from_jet
def stirling_error(r: Array) -> Jet:
    """Return log Γ(a) less Stirling's approximation to it, for a = 1 / r.

    This stands in for ``gammaln``: it does not cancel for large a, and its derivatives
    compile in a fraction of the time that ``polygamma`` takes.
    """
    # Γ(a) = Γ(a + 10) / (a (a + 1) ... (a + 9)) moves a small a into the series' range.
    shifted = r > 0.1
    a = 1 / jnp.where(shifted, r, 1.0)
    rising = np.polynomial.Polynomial.fromroots(-np.arange(1, 10))
    product, growth, bend = (polynomial(rising.deriv(n).coef, a) for n in range(3))
    ratio = 1 / jnp.where(shifted, 1 + 10 * r, 1.0)
    s, log = r * ratio, -jnp.log(ratio)

    powers = np.arange(1, 2 * len(_STIRLING_SERIES), 2)
    series = s * polynomial(_STIRLING_SERIES, s * s)
    series_slope = polynomial(_STIRLING_SERIES * powers, s * s) * ratio**2
    series_bend = s * polynomial((_STIRLING_SERIES * powers * (powers - 1))[1:], s * s)

    inverse = 1 / product
    shift = (a + 0.5) * log + jnp.log((a + 10) ** 9 * inverse) - 10
    by_a = log - 0.5 * (s + r) - growth * inverse
    by_aa = s - r + 0.5 * (s * s + r * r) + (growth * inverse) ** 2 - bend * inverse
    return (
        series + jnp.where(shifted, shift, 0.0),
        [series_slope - jnp.where(shifted, a * a * by_a, 0.0)],
        [
            [
                series_bend * ratio**4
                + jnp.where(shifted, a**3 * (2 * by_a + a * by_aa) - 20 * ratio * series_slope, 0.0)
            ]
        ],
    )


def normal_log_density(z: Array) -> Array:
    """Return the log-density of the standard normal."""
    return -0.5 * z * z - LOG_SQRT_2PI


def normal_tail(z: Array) -> tuple[Array, Array, Array]:
    """Return the standard normal's log-survival, its hazard, and the hazard less z."""
    far = z > _NORMAL_TAIL
    near, large = jnp.where(far, 0.0, z), jnp.where(far, z, _NORMAL_TAIL)
    r = 1 / (large * large)
    deficit = r * polynomial(_MILLS_SERIES, r)  # 1 - z S / f
    outer = 0.5 * lax.erfc(jnp.where(near > 0, near, -near) * math.sqrt(0.5))
    density = jnp.where(far, large, jnp.exp(normal_log_density(near)))
    hazard = density / jnp.where(far, 1 - deficit, jnp.where(near > 0, outer, 1 - outer))
    log = jnp.log(jnp.where(far, hazard, jnp.where(near > 0, outer, 1.0)))
    upper = jnp.where(far, normal_log_density(z) - log, log)
    log_survival = jnp.where(z > 0, upper, jnp.log1p(-outer))
    return log_survival, hazard, jnp.where(far, hazard * deficit, hazard - z)


@from_jet
def normal_log_survival(z: Array) -> Jet:
    """Return the log-survival of the standard normal."""
    log_survival, hazard, excess = normal_tail(z)
    return log_survival, [-hazard], [[-hazard * excess]]
