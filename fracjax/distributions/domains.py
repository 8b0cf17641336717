"""The values that a parameter may take, and their map to the whole line, where solvers work."""

import math
from numbers import Real
from types import ModuleType
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from fracjax.errors import InputError, unknown


class Domain(NamedTuple):
    """An open interval. Either end may be infinite."""

    low: float = -math.inf
    high: float = math.inf

    @property
    def is_real(self) -> bool:
        """Whether the domain is the whole line."""
        return math.isinf(self.low) and math.isinf(self.high)

    def constrain(self, free: Any, xp: ModuleType = jnp) -> Any:
        """Map any real number into the domain, with ``jax.numpy`` or NumPy as `xp`."""
        if self.is_real:
            return free
        if math.isinf(self.high):
            return self.low + xp.exp(free)
        if math.isinf(self.low):
            return self.high - xp.exp(-free)
        return self.low + (self.high - self.low) / (1 + xp.exp(-free))

    def unconstrain(self, value: Any) -> Any:
        """Invert `constrain`."""
        above, below = self._margins(value)
        return value if self.is_real else np.log(above / below)

    def slope(self, value: Any) -> Any:
        """Return the derivative of `constrain` where it gives `value`."""
        above, below = self._margins(value)
        width = self.high - self.low
        return above * below / (width if math.isfinite(width) else 1.0)

    def _margins(self, value: Any) -> tuple[Any, Any]:
        """Return the distance to each end, or 1 for an infinite end."""
        return (
            value - self.low if math.isfinite(self.low) else 1.0,
            self.high - value if math.isfinite(self.high) else 1.0,
        )


REAL = Domain()
POSITIVE = Domain(0.0)
_NAMED = {"real": REAL, "positive": POSITIVE}

DomainLike = str | tuple[float, float]


def as_domain(domain: DomainLike) -> Domain:
    """Return the domain for ``"real"``, ``"positive"`` or a pair ``(low, high)``."""
    if isinstance(domain, str):
        if domain not in _NAMED:
            raise unknown("domain", domain, [*_NAMED, "(low, high)"])
        return _NAMED[domain]
    numbers = all(isinstance(end, Real) for end in domain)
    if len(domain) != 2 or not numbers or not domain[0] < domain[1]:
        raise InputError(f"A domain is a rising pair of numbers, such as (1, inf), not {domain!r}.")
    return Domain(float(domain[0]), float(domain[1]))
