"""A length law as tables, from which one compiled program draws for every family."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from numbers import Real
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from fracjax import distributions
from fracjax.distributions import host
from fracjax.distributions.family import Family, Floats
from fracjax.distributions.probes import current
from fracjax.errors import InputError, unknown

_REACH = 23.0  # The log-odds of the least and the greatest 32-bit fraction.
_LOG_ODDS = np.linspace(-_REACH, _REACH, 4097)
_NEGLIGIBLE = 1e-6


@dataclass(frozen=True)
class Law:
    """A family with its parameters."""

    family: Family
    theta: tuple[float, ...]

    @classmethod
    def of(cls, model: str | Family, params: Mapping[str, Any]) -> "Law":
        """Check a user's family and parameters."""
        family = current(distributions.get(model))
        if not isinstance(params, Mapping):
            raise InputError(f"{family!r} needs a dict of its parameters, not {params!r}.")
        if family is distributions.power_law and "x_max" in params:
            family = distributions.bounded_power_law
        for name in params.keys() - family.parameters.keys():
            raise unknown(f"{family.name} parameter", name, family.parameters)
        for name, (low, high) in family.parameters.items():
            value = params.get(name)
            if isinstance(value, bool) or not (
                isinstance(value, Real) and low < float(value) < high
            ):
                raise InputError(
                    f"{family.name} needs {name} between {low:g} and {high:g}, not {value!r}."
                )
        if family.ceiling and params[family.ceiling] <= params[str(family.threshold)]:
            raise InputError(f"{family.ceiling} must lie above {family.threshold}. Raise it.")
        return _shared(family, tuple(float(params[name]) for name in family.parameters))

    def __str__(self) -> str:
        return ", ".join(f"{name}={value:g}" for name, value in self.params.items())

    @property
    def params(self) -> dict[str, float]:
        """The parameters by name."""
        return dict(zip(self.family.parameters, self.theta, strict=True))

    @cached_property
    def mean(self) -> float:
        """The mean length."""
        return host.moments(self.family, self.theta)[0]

    @cached_property
    def lengths(self) -> Floats:
        """The quantiles at evenly spaced log-odds."""
        if self.sf(0.0) < 1 - _NEGLIGIBLE:
            raise InputError(
                f"{self.family.name}({self}) gives negative lengths. Use truncated_normal."
            )
        if not np.isfinite(self.mean):
            raise InputError(
                f"{self.family.name}({self}) has an infinite mean, so infinitely many traces would "
                "cross any window. Give it a lighter tail, or a power law an x_max."
            )
        found = host.quantile(self.family, self.theta, 1 / (1 + np.exp(-_LOG_ODDS)))[0]
        return np.maximum.accumulate(np.maximum(found, 1e-100 * self.mean))

    @cached_property
    def tables(self) -> Floats:
        """The logarithms of `lengths`, and of the stretch from a random point to a trace's end."""
        share = self._covered / self.mean
        reached = np.maximum.accumulate(np.log(share / np.maximum(1 - share, 1e-300)))
        log = np.log(self.lengths)
        below = np.minimum(_LOG_ODDS - reached[0], 0)  # There the stretch is uniform.
        return np.array([log, np.interp(_LOG_ODDS, reached, log) + below])

    def lengths_at(self, p: Any) -> Any:
        """Return quantiles, from the table."""
        return np.interp(np.log(p / (1 - p)), _LOG_ODDS, self.lengths)

    def sf(self, x: Any) -> Any:
        """Return the share of lengths above `x`."""
        return np.exp(host.log_curves(self.family, self.theta, x)[2])

    def excess(self, x: float) -> float:
        """Return the mean of max(L - x, 0)."""
        covered = np.interp(x, np.append(0, self.lengths), np.append(0, self._covered))
        return max(self.mean - float(covered), 0.0)

    def average(self, values: Floats) -> float:
        """Return the mean of a bounded function, from its values at `lengths`."""
        return float(values @ _CHANCE)

    @cached_property
    def _covered(self) -> Floats:
        """The integral of the survival function up to each of `lengths`."""
        survival = 1 / (1 + np.exp(_LOG_ODDS))
        steps = np.diff(self.lengths) * np.sqrt(survival[1:] * survival[:-1])
        return self.lengths[0] + np.append(0, np.cumsum(steps))


_CHANCE = np.cosh(_LOG_ODDS / 2) ** -2 * (_LOG_ODDS[1] - _LOG_ODDS[0]) / 4


@lru_cache(maxsize=256)
def _shared(family: Family, theta: tuple[float, ...]) -> Law:
    return Law(family, theta)


def fractions(words: Array) -> tuple[Array, Array]:
    """Return two numbers between 0 and 1 from each random 64-bit word."""
    high, low = (
        (x.astype(jnp.uint32).astype(float) + 0.5) * 2.0**-32 for x in (words >> 32, words)
    )
    return high, low


def look_up(tables: Array, remaining: Any, fraction: Array) -> Array:
    """Return a whole length for each fraction, or where `remaining`, the rest of one."""
    place = (jnp.log(fraction / (1 - fraction)) + _REACH) * ((_LOG_ODDS.size - 1) / (2 * _REACH))
    knot = jnp.floor(place)
    row = knot.astype(jnp.int32) + jnp.where(remaining, _LOG_ODDS.size, 0).astype(jnp.int32)
    low, high = (tables.ravel().at[row + i].get(mode="promise_in_bounds") for i in (0, 1))
    return jnp.exp(low + (place - knot) * (high - low))
