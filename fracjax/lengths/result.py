"""A fitted length distribution."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fracjax.display import Block, Printable, number, with_error
from fracjax.distributions import host
from fracjax.distributions.family import Family, Floats
from fracjax.engine.optimum import Optimum
from fracjax.errors import InputError
from fracjax.lengths.methods import METHODS, weighting
from fracjax.sample import Sample


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Printable):
    """A family fitted to a sample. Lengths are in the sample's unit.

    Attributes
    ----------
    family, sample
        What was fitted, and to what.
    method
        How censored lengths were treated.
    fixed
        The parameters that the user fixed.
    """

    family: Family
    sample: Sample
    method: str
    fixed: Mapping[str, float]
    optimum: Optimum

    @property
    def name(self) -> str:
        """The family's name."""
        return self.family.name

    @property
    def theta(self) -> list[float]:
        """The parameters, in the family's order."""
        return list(map(float, self.optimum.theta))

    @property
    def params(self) -> dict[str, float]:
        """The parameters by name."""
        return dict(zip(self.family.parameters, self.theta, strict=True))

    @property
    def stderr(self) -> dict[str, float]:
        """The parameters' standard errors. A fixed parameter's is zero."""
        errors = [abs(variance) ** 0.5 for variance in self._covariance.diagonal().tolist()]
        return dict(zip(self.family.parameters, errors, strict=True))

    @property
    def covariance(self) -> pd.DataFrame:
        """The parameters' covariance: the sandwich under ``tips``, else the inverse information."""
        names = list(self.family.parameters)
        return pd.DataFrame(self._covariance, index=names, columns=names, copy=True)

    @property
    def converged(self) -> bool:
        """Whether the solver reached a maximum. Where it does not, `fit` raises `FitError`."""
        return self.optimum.converged

    @property
    def loglik(self) -> float:
        """The log-likelihood, with the method's weights."""
        return self.optimum.log_likelihood

    @property
    def aic(self) -> float:
        """Akaike's criterion. It compares models on one sample, by one method."""
        return 2 * (len(self.family.parameters) - len(self.fixed)) - 2 * self.loglik

    @property
    def mean(self) -> float:
        """The mean length, which is infinite for a heavy enough tail."""
        return self._moments[0]

    @property
    def std(self) -> float:
        """The standard deviation of length."""
        return self._moments[1]

    @property
    def mean_stderr(self) -> float:
        """The mean's standard error by the delta method; NaN for an infinite mean."""
        return float(self._delta(self._moments[2])) if np.isfinite(self.mean) else np.nan

    def quantile(self, p: ArrayLike) -> Any:
        """Return the length below which a share `p` of lengths lie."""
        return self._quantile(p)[0]

    def quantile_stderr(self, p: ArrayLike) -> Any:
        """Return the standard error of `quantile`, by the delta method."""
        return self._delta(self._quantile(p)[1:])

    def pdf(self, x: ArrayLike) -> Any:
        """Return the density at lengths `x`."""
        return np.exp(host.log_curves(self.family, self.theta, x)[0])

    def cdf(self, x: ArrayLike) -> Any:
        """Return the share of lengths up to `x`."""
        return np.exp(host.log_curves(self.family, self.theta, x)[1])

    def sf(self, x: ArrayLike) -> Any:
        """Return the share of lengths above `x`."""
        return np.exp(host.log_curves(self.family, self.theta, x)[2])

    def to_scipy(self) -> Any:
        """Return the fitted law as a frozen ``scipy.stats`` distribution."""
        return self.family.to_scipy(self.theta)

    def mean_influence(self) -> Floats:
        """Return the change in the fitted mean from one more trace like each row."""
        complete, share = weighting(self.sample, self.method)
        score = np.where(complete, *host.scores(self.family, self.theta, self.sample.length))
        used = share * self.sample.weights > 0
        return (
            self._moments[2]
            @ self.optimum.covariance(sandwich=False)
            @ np.where(used, share * score, 0)
        )

    def blocks(self) -> Iterator[Block]:
        unit = self.sample.unit
        yield f"{self.name}, fitted by the {self.method} method ({METHODS[self.method]})."
        yield pd.DataFrame({"estimate": self.params, "standard error": self.stderr})
        median, p95 = (
            with_error(self.quantile(p), self.quantile_stderr(p), unit) for p in (0.5, 0.95)
        )
        yield (
            f"Mean {with_error(self.mean, self.mean_stderr, unit)}, median {median}, "
            f"95th percentile {p95} (± is one standard error). "
            f"Standard deviation {number(self.std, unit)}. AIC {self.aic:.1f}."
        )

    @cached_property
    def _moments(self) -> tuple[float, float, Floats]:
        return host.moments(self.family, self.theta)

    @cached_property
    def _covariance(self) -> Floats:
        # The weights of tips are not counts, so the information alone overstates the errors.
        covariance = self.optimum.covariance(sandwich=self.method == "tips")
        threshold = self.family.threshold
        if threshold is None or threshold in self.fixed:
            return covariance
        # The shortest of n lengths overshoots the threshold by an exponential amount, whose
        # rate is n times the density there.
        shortest = self.params[threshold]
        weight = self.sample.weights * weighting(self.sample, self.method).share
        rate = weight[self.sample.length >= shortest].sum() * self.pdf(shortest)
        return covariance + np.diag([(name == threshold) / rate**2 for name in self.params])

    def _quantile(self, p: ArrayLike) -> Floats:
        p = np.asarray(p, dtype=float)
        if not np.all((p >= 0) & (p <= 1)):
            raise InputError(f"A quantile takes a share from 0 to 1, such as 0.95, not {p}.")
        return host.quantile(self.family, self.theta, p)

    def _delta(self, slopes: Floats) -> Any:
        return np.sqrt(np.abs(np.einsum("i...,ij,j...->...", slopes, self._covariance, slopes)))
