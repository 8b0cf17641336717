"""Drawing a set of straight traces over an outcrop."""

from collections.abc import Callable
from typing import Any

import numpy as np
import shapely

from fracjax.network.layers import Geometries
from fracjax.network.lines import Points, straight_lines

_LONGEST_SHARE = 1 - 1e-6
_SCATTER = 6.0  # Degrees.


def draw_traces(
    window: Any,
    quantile: Callable[[Points], Points],
    *,
    density: float,
    azimuth: float,
    rng: np.random.Generator,
) -> Geometries:
    """Return the whole of every trace that meets the window.

    Centres are a Poisson process of `density` per unit area, and lengths follow the law whose
    `quantile` function is given. Centres lie as far outside as all but one in a million traces
    can reach, so the window catches long traces as often as a real one does.
    """
    low, high = np.reshape(window.bounds, (2, 2))
    radius = np.hypot(*(high - low)) / 2
    reach = radius + quantile(np.array(_LONGEST_SHARE)) / 2
    # In each trace's own frame, those that can meet the window have centres in one strip.
    count = rng.poisson(density * 4 * radius * reach)
    angle = np.radians(rng.normal(azimuth, _SCATTER, count))[:, None]
    along, across = (
        np.hstack([np.sin(angle), np.cos(angle)]),
        np.hstack([np.cos(angle), -np.sin(angle)]),
    )
    offset = rng.uniform(-1, 1, (2, count, 1))
    centre = (low + high) / 2 + reach * offset[0] * along + radius * offset[1] * across
    half = quantile(rng.uniform(size=(count, 1))) / 2 * along
    lines = straight_lines(centre - half, centre + half)
    shapely.prepare(window)
    return lines[shapely.intersects(window, lines)]
