"""The law of trace lengths that a law of disc radii gives.

A trace is a chord, and a disc is cut in proportion to its radius. With radius density g and mean m,
and a half-length a, the density is a / 2m times the integral of g(a cosh t) over t > 0, and the
survival a² / m times that of sinh²t g(a cosh t).
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, SupportsIndex

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import logsumexp

from fracjax.distributions import exponential, lognormal, power_law
from fracjax.distributions.family import Family, Theta

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(40)


class _Chords(Family):
    """One of `CHORDS`, which is pickled by its name."""

    origin = "chords"

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Callable[[str], Family], tuple[str]]:
        return _named, (self.name,)


class RadiusLaw(NamedTuple):
    """A family of radii, the log of its k-th moment, and the log radii above `a` that matter."""

    radius: Family
    log_moment: Callable[[Theta, int], Array]
    reach: Callable[[Theta, Array], tuple[Any, Any]]
    parameters: dict[str, Any]
    start: Callable[..., Any]

    def chords(self) -> Family:
        """Return the family of trace lengths, which has the radii's parameters."""
        return _Chords(
            self.radius.name,
            self.parameters,
            partial(self._integral, 0),
            partial(self._integral, 2),
            mean_and_variance=self._mean_and_variance,
            start=self.start,
            whole_line=False,
        )

    def _integral(self, power: int, theta: Theta, x: Array) -> Array:
        log_a = jnp.log(x / 2)
        low, high = (
            jax.lax.stop_gradient(_arccosh_of_exp(jnp.maximum(end - log_a, 0.0)))[None]
            for end in self.reach(theta, log_a)
        )
        node, weight = (
            jnp.asarray(v / 2, x.dtype).reshape(-1, *[1] * x.ndim) for v in (_NODES + 1, _WEIGHTS)
        )
        t = low + (high - low) * node
        density = self.radius.formulas.unlimited[0](theta, jnp.exp(log_a)[None] * jnp.cosh(t))
        total = logsumexp(
            density + power * jnp.log(jnp.sinh(t)) + jnp.log((high - low) * weight), 0
        )
        total += (2 * log_a if power else log_a - math.log(2)) - self.log_moment(theta, 1)
        # Within rounding of zero length, the quadrature can put the survival a hair above one.
        return jnp.minimum(total, 0.0) if power else total

    def _mean_and_variance(self, theta: Theta) -> tuple[Array, Array]:
        first, second = (
            jnp.exp(self.log_moment(theta, k) - self.log_moment(theta, 1)) for k in (2, 3)
        )
        mean = np.pi / 2 * first
        return mean, jnp.where(jnp.isinf(second), jnp.inf, 8 / 3 * second - mean**2)


def _arccosh_of_exp(u: Array) -> Array:
    return u + jnp.log1p(jnp.sqrt(-jnp.expm1(-2 * u)))


def _lognormal_reach(theta: Theta, log_a: Array) -> tuple[Array, Array]:
    mu, sigma = theta
    beyond = jnp.maximum(log_a - mu - sigma**2, 0.0)
    return mu - sigma**2 - 7 * sigma, mu + sigma**2 + jnp.hypot(beyond, 7 * sigma)


def _power_reach(theta: Theta, log_a: Array) -> tuple[Array, Array]:
    alpha, x_min = theta
    return jnp.log(x_min), jnp.maximum(log_a, jnp.log(x_min)) + jnp.minimum(20 / (alpha - 2), 300)


def _power_moment(theta: Theta, k: int) -> Array:
    alpha, x_min = theta
    finite = alpha > k + 1
    ratio = (alpha - 1) / jnp.where(finite, alpha - 1 - k, 1.0)
    return jnp.where(finite, k * jnp.log(x_min) + jnp.log(ratio), jnp.inf)


# These are the laws that DFN generators take.
RADIUS_LAWS = {
    "lognormal": RadiusLaw(
        lognormal,
        lambda theta, k: k * theta[0] + (k * theta[1]) ** 2 / 2,
        _lognormal_reach,
        dict(lognormal.parameters),
        lambda m: (m.log_mean - 0.4 - (0.8 * m.log_std) ** 2, 0.8 * m.log_std),
    ),
    "exponential": RadiusLaw(
        exponential,
        lambda theta, k: k * jnp.log(theta[0]) + math.lgamma(k + 1),
        lambda theta, log_a: (log_a, jnp.log(jnp.exp(log_a) + 30 * theta[0])),
        dict(exponential.parameters),
        lambda m: (m.mean / np.pi,),
    ),
    "power_law": RadiusLaw(
        power_law,
        _power_moment,
        _power_reach,
        {"alpha": (2.0, np.inf), "x_min": "positive"},
        lambda m: (2 + 0.7 / m.log_std, m.mean),
    ),
}
CHORDS = {name: law.chords() for name, law in RADIUS_LAWS.items()}


def _named(name: str) -> Family:
    return CHORDS[name]
