"""The end of a maximisation, in the family's own parameters."""

from collections.abc import Sequence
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

    def covariance(self, *, sandwich: bool) -> Floats:
        """Return the inverse information or the sandwich, with zeros for held parameters."""
        at, solved = Expansion(np.array(self.sums)), self.model.solved
        jacobian = np.array(
            [
                [domain.slope(value) if name == column else 0.0 for column in solved]
                for (name, domain), value in zip(
                    self.model.family.parameters.items(), self.theta, strict=True
                )
            ]
        )
        bread = jacobian @ np.linalg.inv(at.information)
        return bread @ (at.score_variance @ bread.T if sandwich else jacobian.T)
