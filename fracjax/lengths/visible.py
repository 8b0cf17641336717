"""A law as a truncated sample shows it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fracjax.distributions import host
from fracjax.distributions.family import Family, Floats


class Visible(NamedTuple):
    """The law of the lengths above a `limit`. With a limit of None, it is the whole law."""

    family: Family
    theta: Sequence[float]
    limit: float | None

    def log_curves(self, x: ArrayLike) -> Floats:
        """Return log f, log F and log S, stacked on a new first axis."""
        curves = host.log_curves(self.family, self.theta, x)
        if self.limit is None:
            return curves
        below, log_share = np.asarray(x) < self.limit, self._log_share()
        log_s = np.where(below, 0.0, np.minimum(curves[2] - log_share, 0.0))
        with np.errstate(divide="ignore"):
            log_f = np.log(-np.expm1(log_s))
        return np.array([np.where(below, -np.inf, curves[0] - log_share), log_f, log_s])

    def pdf(self, x: ArrayLike) -> Any:
        """Return the density at lengths `x`."""
        return np.exp(self.log_curves(x)[0])

    def cdf(self, x: ArrayLike) -> Any:
        """Return the share of lengths up to `x`."""
        return np.exp(self.log_curves(x)[1])

    def sf(self, x: ArrayLike) -> Any:
        """Return the share of lengths above `x`."""
        return np.exp(self.log_curves(x)[2])

    def quantile(self, p: ArrayLike) -> Any:
        """Return the length below which a share `p` of lengths lie."""
        if self.limit is not None:
            p = np.minimum(1 - np.exp(self._log_share()) * (1 - np.asarray(p)), 1 - 2.0**-53)
        return host.quantile(self.family, self.theta, p)[0]

    def _log_share(self) -> float:
        return float(host.log_curves(self.family, self.theta, np.array(self.limit))[2])
