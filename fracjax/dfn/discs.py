"""Drawing a set's discs in a box, and cutting them with a plane."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fracjax.dfn.poles import Poles
from fracjax.distributions.family import Floats
from fracjax.errors import InputError
from fracjax.synthetic.laws import Law

MAX_DISCS = 5_000_000
_LARGEST_SHARE = 1 - 1e-9


class Discs(NamedTuple):
    """Centres, unit normals and radii."""

    centre: Floats
    normal: Floats
    radius: Floats

    def chords(self) -> Floats:
        """Return where they cut the plane z = 0, with shape (chords, 2, 2)."""
        sine = np.hypot(*self.normal[:, :2].T)
        cut = np.abs(self.centre[:, 2]) < self.radius * sine
        (centre, normal, radius), sine = (x[cut] for x in self), sine[cut, None]
        up_dip = centre[:, 2:] / sine
        toward = normal[:, :2] / sine
        middle = centre[:, :2] + up_dip * normal[:, 2:] * toward
        half = np.sqrt(radius[:, None] ** 2 - up_dip**2) * toward[:, ::-1] * [-1, 1]
        return np.stack([middle - half, middle + half], axis=1)


def draw(law: Law, density: float, poles: Poles, box: Floats, largest: float, rng: Any) -> Discs:
    """Return the discs whose bounds meet a box, which has shape (2, 3) and may be flat.

    Each class of radius has its centres in the box and a margin of its own, so none is missed.
    """
    edges, below = _classes(law, largest)
    sides = np.ptp(box, axis=0) + 2 * edges[:, None]
    expected = density * np.diff(below).clip(0) * sides.prod(axis=1)
    if not expected.sum() <= MAX_DISCS:
        raise InputError(
            f"That takes {expected.sum():.3g} discs, and the limit is {MAX_DISCS:,}. Give a "
            "smaller box, or a larger truncation."
        )
    kind = np.repeat(np.arange(edges.size), rng.poisson(expected))
    share = rng.uniform(below[kind], below[kind + 1]).clip(1e-12, _LARGEST_SHARE)
    radius = np.minimum(law.lengths_at(share), edges[kind])
    centre = box.mean(axis=0) + sides[kind] * rng.uniform(-0.5, 0.5, (kind.size, 3))
    normal = poles.at(rng.random(kind.size), rng.uniform(0, 2 * np.pi, kind.size))
    reach = radius[:, None] * np.sqrt((1 - normal**2).clip(0))
    meets = (np.abs(centre - box.mean(axis=0)) < np.ptp(box, axis=0) / 2 + reach).all(axis=1)
    return Discs(centre[meets], normal[meets], radius[meets])


@lru_cache(maxsize=32)
def _classes(law: Law, largest: float) -> tuple[Floats, Floats]:
    """Return each class's greatest radius, and the shares below their limits, from zero."""
    low, high = law.lengths_at(np.array([0.01, _LARGEST_SHARE]))
    edges = np.geomspace(low, max(min(high, largest), low), 60)
    return edges, np.append(0, 1 - law.sf(edges))
