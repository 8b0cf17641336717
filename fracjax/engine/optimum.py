"""The end of a maximisation, in the family's own parameters."""

from collections.abc import Sequence
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from fracjax.distributions.family import Floats
from fracjax.engine.likelihood import Expansion, Model


class Optimum(NamedTuple):
    """The best point that any start reached. `sums` is the `Expansion` there."""

    model: Model
    theta: Sequence[Any]
    sums: Sequence[float]
    converged: bool

    @property
    def log_likelihood(self) -> float:
        """The log-likelihood."""
        return self.sums[0]

    @property
    def at(self) -> Expansion:
        """The expansion of the log-likelihood."""
        return Expansion(np.array(self.sums))

    def covariances(self) -> tuple[Floats, Floats]:
        """Return the inverse information and the sandwich."""
        at = self.at
        return covariances(self.model, self.theta, at, np.linalg.inv(at.information), np)


def covariances(
    model: Model, theta: Sequence[Any], at: Expansion, inverse: Any, xp: ModuleType
) -> tuple[Any, Any]:
    """Return the inverse information and the sandwich in `theta`, with zeros where it is held.

    `inverse` is that of the information in the solver's coordinates, and `xp` its array library.
    """
    jacobian = model.jacobian(theta, xp)
    bread = jacobian @ inverse
    return bread @ jacobian.T, bread @ at.score_variance @ bread.T
