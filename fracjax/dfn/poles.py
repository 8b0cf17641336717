"""A set's poles as a Fisher law, and how often such planes cut an outcrop."""

from typing import Any, NamedTuple

import numpy as np

from fracjax import orientation
from fracjax.distributions.family import Floats

_SHARES, _WEIGHTS = np.polynomial.legendre.leggauss(64)
MAX_KAPPA = 1e6


class Poles(NamedTuple):
    """Fisher's law about a plane. `error` is that of its mean pole in radians, toward each side."""

    dip_direction: float
    dip: float
    kappa: float
    error: float = 0.0

    @property
    def normal(self) -> Floats:
        """The mean pole."""
        return orientation.normal(self.dip_direction, self.dip)

    def at(self, share: Any, turn: Any) -> Floats:
        """Return the poles that have a share of the law nearer the mean, so far around it."""
        cosine = 1 + np.log1p(share * np.expm1(-2 * self.kappa)) / self.kappa
        down = orientation.normal(self.dip_direction, self.dip + 90)
        along = np.cross(self.normal, down)
        side = np.cos(turn)[..., None] * down + np.sin(turn)[..., None] * along
        return cosine[..., None] * self.normal + np.sqrt(1 - cosine**2)[..., None] * side

    def mean_sine(self, outcrop: Floats) -> tuple[float, float]:
        """Return the mean sine of the angle to an outcrop's normal, and its log's error."""
        root, turn = np.meshgrid((_SHARES + 1) / 2, np.linspace(0, 2 * np.pi, 90, endpoint=False))
        poles, weight = self.at(root**2, turn), _WEIGHTS * root / 90
        across = np.cross(poles, outcrop)
        sine = np.maximum(np.linalg.norm(across, axis=-1), 1e-12)
        slope = np.einsum("ab,abi->i", weight * (poles @ outcrop) / sine, across)
        mean = float((weight * sine).sum())
        return mean, float(self.error * np.linalg.norm(slope) / mean)
