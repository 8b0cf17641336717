"""Profile-likelihood intervals."""

import math
from statistics import NormalDist

import numpy as np

from fracjax.distributions import host
from fracjax.distributions.family import Floats
from fracjax.errors import FitError
from fracjax.lengths import methods
from fracjax.lengths.result import Fit
from fracjax.lengths.uncertainty.limits import tail_share
from fracjax.lengths.uncertainty.quantities import Function, Quantity

_STRIDE = 3.0  # Standard errors. The search moves in boxes of this half-width.
_MOST_STRIDES = 20


def profile_interval(
    fit: Fit,
    quantity: str | Function,
    level: float = 0.95,
    *,
    p: float | None = None,
    among: float | None = None,
) -> tuple[float, float]:
    """Return the range of a quantity over the parameters that a likelihood-ratio test accepts.

    The quantities are those of `Bootstrap.interval`. A limit that the likelihood does not set is
    the end of the quantity's domain, such as infinity.

    Examples
    --------
    >>> import fracjax as fj
    >>> low, high = profile_interval(fj.fit(fj.Sample([1, 2, 6]), "exponential"), "mean")
    >>> round(low, 3), round(high, 3)
    (1.157, 12.063)
    """
    wanted, tail = Quantity.of(fit, quantity, p, among), tail_share(level)
    if (known := held_interval(fit, wanted, level)) is not None:
        return known
    region = _Region(fit, wanted, NormalDist().inv_cdf(tail) ** 2 / 2)
    return region.extreme(-1.0), region.extreme(1.0)


def held_interval(fit: Fit, quantity: Quantity, level: float) -> tuple[float, float] | None:
    """Return the interval of a parameter that the solver does not move, or else None.

    The shortest length overshoots a free threshold by an exponential amount, which neither a
    bootstrap nor the usual likelihood-ratio test reproduces.
    """
    name = quantity.parameter
    if name is None or name not in fit.optimum.model.held:
        return None
    value, stderr = fit.params[name], fit.stderr[name]
    return value * (2 * tail_share(level)) ** (stderr and stderr / value), value


class _Region:
    """The accepted parameters, in coordinates that make the information the identity."""

    def __init__(self, fit: Fit, quantity: Quantity, drop: float) -> None:
        self.fit, self.quantity, self.drop = fit, quantity, drop
        self.model, self.rows = fit.optimum.model, methods.observations(fit.sample, fit.method)
        self.free, self.held = self.model.unconstrain(fit.theta)
        self.axes = np.linalg.inv(np.linalg.cholesky(fit.optimum.at.information)).T
        self.domain = quantity.domain(quantity.evaluate(np.array([fit.theta]))[0])

    def extreme(self, sign: float) -> float:
        """Return the quantity's largest value in the region, or with a sign of -1 its least."""
        from scipy.optimize import minimize

        point = np.zeros(self.free.size)
        centre, slopes = self._value(point)
        if not np.isfinite([centre, *slopes]).all():
            raise FitError("The estimate is not finite, so it has no profile. Use the bootstrap.")
        scale = 10 * np.linalg.norm(slopes) or 1.0

        def loss(point: Floats) -> tuple[float, Floats]:
            value, slopes = self._value(point)
            gain = sign * (value - centre) / scale  # The arctangent tames an infinite mean.
            return -10 * np.arctan(gain), np.nan_to_num(-10 * sign * slopes / scale / (1 + gain**2))

        inside = {"type": "ineq", "fun": self._margin, "jac": self._margin_slopes}
        with np.errstate(all="ignore"):
            for _ in range(_MOST_STRIDES):
                box = np.column_stack([point - _STRIDE, point + _STRIDE])
                found = minimize(loss, point, jac=True, bounds=box, constraints=inside, tol=1e-11)
                moved, point = np.abs(found.x - point).max(), found.x
                if moved < 0.99 * _STRIDE and self._margin(point) > -1e-6:
                    return float(self.domain.constrain(self._value(point)[0], np))
            if self._margin(point) > -1e-6:
                return self.domain.high if sign > 0 else self.domain.low
        raise FitError("The search along the profile likelihood failed. Use the bootstrap.")

    def _theta(self, point: Floats) -> tuple[Floats, Floats]:
        """Return the parameters, and their derivatives in the coordinates."""
        theta = self.model.constrain(self.free + self.axes @ point, self.held, np)
        return np.array(theta), self.model.jacobian(theta, np) @ self.axes

    def _value(self, point: Floats) -> tuple[float, Floats]:
        theta, jacobian = self._theta(point)
        value, slopes = (x[0, 0] for x in self.quantity.evaluate(theta[None]))
        with np.errstate(all="ignore"):
            return self.domain.unconstrain(value), slopes @ jacobian / self.domain.slope(value)

    def _margin(self, point: Floats) -> float:
        theta = self._theta(point)[0].tolist()
        log_likelihood = sum(
            host.log_curves(self.fit.family, theta, rows.length)[curve] @ rows.weight
            for rows, curve in zip(self.rows[:2], (0, 2), strict=True)
        )
        margin = float(log_likelihood) - self.fit.loglik + self.drop
        return margin if math.isfinite(margin) else -1e10

    def _margin_slopes(self, point: Floats) -> Floats:
        theta, jacobian = self._theta(point)
        gradient = sum(
            host.scores(self.fit.family, theta.tolist(), rows.length)[kind] @ rows.weight
            for kind, rows in enumerate(self.rows[:2])
        )
        return np.nan_to_num(gradient @ jacobian)
