"""The rose diagram."""

from typing import Any

import numpy as np

from fracjax.errors import InputError
from fracjax.network.network import Network
from fracjax.plot import style

_RINGS = np.array([1, 2, 5, 10, 20, 50, 100])  # Percent.


def rose(network: Network, *, width: float = 10, ax: Any = None) -> Any:
    """Draw petals `width` degrees wide, whose areas are the sets' shares of the trace length.

    `ax` must be polar. Each set's mean azimuth is marked on the rim.
    """
    bins = round(180 / width) if 0 < width <= 90 else 0
    if not np.isclose(bins * width, 180):
        raise InputError(f"The petals' width must divide 180°, as 5 and 10 do, not {width!r}.")
    ax = style.new_figure((6, 6.5)).add_subplot(projection="polar") if ax is None else ax
    if ax.name != "polar":
        raise InputError("A rose needs polar axes. Make them with projection='polar'.")
    outcrop, means = network.outcrop, network.orientations()["mean_azimuth"]
    place = (outcrop.azimuth / width).astype(int) % bins
    angles, below, handles = np.radians(width * (np.arange(2 * bins) + 0.5)), np.zeros(2 * bins), []
    for i, (name, rows) in enumerate(outcrop.by_set().items()):
        share = np.bincount(place[rows], outcrop.length[rows], bins) / outcrop.length.sum()
        above = below + 100 * np.tile(share, 2)
        look = {"color": style.set_colour(i), "edgecolor": "white", "linewidth": 0.4, "zorder": 2}
        label = f"{name} ({means[name]:03.0f}°)"
        height = above**0.5 - below**0.5
        petals = angles[height > 0], height[height > 0], np.radians(width), below[height > 0] ** 0.5
        handles.append(ax.bar(*petals, label=label, **look))
        below = above
    rim = 1.08 * below.max() ** 0.5
    for i, mean in enumerate(np.radians(means)):
        ax.plot([mean, mean + np.pi], [rim, rim], "o", color=style.set_colour(i), clip_on=False)
    rings = _RINGS[rim > _RINGS**0.5][-4:]
    ax.set(theta_zero_location="N", theta_direction=-1, ylim=(0, rim))
    ax.set_thetagrids(range(0, 360, 30))
    ax.set_rgrids(rings**0.5, [f"{x} %" for x in rings], np.degrees(angles[below.argmin()]), size=8)
    ax.grid(color=style.BAND)
    ax.set_axisbelow(False)
    style.legend(
        ax, handles[:12], "upper center", bbox_to_anchor=(0.5, -0.06), ncols=4, frameon=False
    )
    return ax
