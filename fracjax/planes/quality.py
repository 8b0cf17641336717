"""The three tests of Jones et al., and a patch's status in words."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fracjax.distributions.family import Floats
from fracjax.errors import InputError, unknown

_DEFECTS = (
    "no plane: a coordinate is NaN or infinite",
    "no plane: fewer than three points",
    "no plane: all points are on one spot{}",
    "no plane: all points are on one line (collinear){}",
)
_COARSE = ", or the patch is narrower than the rounding of its coordinates"
_FAILURES = (
    "too narrow for the precision (xL)",
    "residuals too large (xP1)",
    "too rough for its breadth (xP2)",
)
TESTS = ("collinearity", "variance", "ratio")
_BREADTH_PER_PRECISION = 6


@dataclass(frozen=True)
class Thresholds:
    """What a plane must meet to be accepted. A test whose threshold is None is not applied.

    λ2 is the variance of a patch's points across its length, and λ3 their mean squared residual.

    Attributes
    ----------
    precision, min_breadth
        Lengths, in the points' unit. The collinearity test asks for λ2 of at least `min_breadth`
        squared, which is by default six times the points' `precision`.
    max_variance
        The variance test asks for λ3 of at most this, in the square of that unit.
    min_ratio
        The ratio test asks for λ2 / λ3 of at least this.
    """

    precision: float | None = None
    min_breadth: float | None = None
    max_variance: float | None = None
    min_ratio: float | None = 10.0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and not (isinstance(value, Real) and 0 <= float(value) < np.inf):
                raise InputError(f"{name} must be a number, 0 or more, or None, not {value!r}.")

    @classmethod
    def of(cls, given: Mapping[str, float | None]) -> "Thresholds":
        """Return the thresholds that a user gave as options."""
        names = [field.name for field in fields(cls)]
        for name in given.keys() - names:
            raise unknown("option", name, names)
        return cls(**given)

    @property
    def breadth(self) -> float | None:
        """The least breadth in force."""
        if self.min_breadth is None and self.precision is not None:
            return _BREADTH_PER_PRECISION * self.precision
        return self.min_breadth

    def failures(self, eigenvalues: Floats) -> NDArray[np.bool_]:
        """Return a row for each of `TESTS`, which marks the patches that fail it."""
        _, middle, least = eigenvalues.T
        most = np.inf if self.max_variance is None else self.max_variance
        return np.array(
            [
                middle < (self.breadth or 0) ** 2,
                least > most,
                middle < (self.min_ratio or 0) * least,
            ]
        )

    def describe(self) -> str:
        """Return the tests in force, in words."""
        limits = (
            ("λ2 ≥", None if self.breadth is None else self.breadth**2),
            ("λ3 ≤", self.max_variance),
            ("λ2/λ3 ≥", self.min_ratio),
        )
        return ", ".join(f"{test} {x:.4g}" for test, x in limits if x is not None) or "no tests"


def statuses(defect: Any, failures: NDArray[np.bool_], *, coarse: bool) -> NDArray[Any]:
    """Return each patch's status. `coarse` says that coordinates are rounded beyond float64's."""
    rejections = [
        "rejected: " + "; ".join(why for bit, why in enumerate(_FAILURES) if code >> bit & 1)
        for code in range(1, 8)
    ]
    words = ["accepted", *rejections, *(why.format(_COARSE * coarse) for why in _DEFECTS)]
    code = np.where(defect > 0, 7 + defect, failures[0] + 2 * failures[1] + 4 * failures[2])
    return np.array(words, dtype=object)[code.astype(int)]
