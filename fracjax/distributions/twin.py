"""The SciPy twin of a distribution."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import stats

from fracjax.distributions import host
from fracjax.distributions.family import Family, Floats
from fracjax.distributions.probes import current


def scipy_twin(family: Family, theta: Sequence[float]) -> Any:
    """Return SciPy's own distribution where it has one, and otherwise one that calls `family`."""
    family = current(family)
    native = family.formulas.scipy and family.formulas.scipy(stats, *theta)
    return native or _wrap(family, theta)


def _wrap(family: Family, theta: Sequence[float]) -> Any:
    class Twin(stats.rv_continuous):
        def _logpdf(self, x: Floats) -> Floats:
            return host.log_curves(family, theta, x)[0]

        def _logcdf(self, x: Floats) -> Floats:
            return host.log_curves(family, theta, x)[1]

        def _logsf(self, x: Floats) -> Floats:
            return host.log_curves(family, theta, x)[2]

        def _pdf(self, x: Floats) -> Floats:
            return np.exp(self._logpdf(x))

        def _cdf(self, x: Floats) -> Floats:
            return np.exp(self._logcdf(x))

        def _sf(self, x: Floats) -> Floats:
            return np.exp(self._logsf(x))

        def _ppf(self, p: Floats) -> Floats:
            return host.quantile(family, theta, p)[0]

        def _stats(self) -> tuple[float, float, None, None]:
            mean, std, _ = host.moments(family, theta)
            return mean, std**2, None, None

    whole_line = host.log_curves(family, theta, 0.0)[2] < 0
    return Twin(a=-np.inf if whole_line else 0.0, name=family.name)()
