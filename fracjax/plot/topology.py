"""The shares of nodes and branches, and how they change with the tolerance."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from fracjax.errors import unknown
from fracjax.network.domains import Domains
from fracjax.network.network import Network
from fracjax.network.topology import connectivity
from fracjax.plot import style

_CORNERS = np.array([[0.5, 0.75**0.5], [0.0, 0.0], [1.0, 0.0]])
_KINDS = {"nodes": ("I", "Y", "X"), "branches": ("I-I", "C-I", "C-C")}


def ternary(
    networks: Network | Domains | Mapping[str, Network],
    of: str = "nodes",
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw the shares of ``"nodes"`` or ``"branches"``, without those on the boundary.

    Nodes come with contours of connections per branch, and branches with the curve that they
    follow if their ends connect at random.
    """
    if of not in _KINDS:
        raise unknown("ternary plot", of, _KINDS)
    named = networks.networks if isinstance(networks, Domains) else networks
    ax = style.axes(ax)
    _triangle(ax, _KINDS[of])
    if of == "nodes":
        _contours(ax)
    else:
        p = np.linspace(0, 1, 50)[:, None]
        curve = np.hstack([(1 - p) ** 2, 2 * p * (1 - p), p**2]) @ _CORNERS
        ax.plot(*curve.T, "--", color="#777777", linewidth=0.8)
    handles, markers = [], cycle("osD^v")
    for i, (name, network) in enumerate(
        ({"": named} if isinstance(named, Network) else named).items()
    ):
        counts = network.topology.node_counts | network.topology.branch_counts
        shares = np.array([counts[kind] for kind in _KINDS[of]])
        place = shares @ _CORNERS / (shares.sum() or np.nan)
        handles += ax.plot(
            *place, next(markers), color=style.set_colour(i), label=name, clip_on=False
        )
    if len(handles) > 1:
        style.legend(ax, handles[:12], "upper right", frameon=False)
    return ax


def sensitivity(network: Network, *, counts: Any = None, ax: Axes | None = None) -> Axes:
    """Draw how the `counts` of `Network.sensitivity` differ from those at the map's tolerance."""
    ax, handles = style.axes(ax), []
    table: pd.DataFrame = network.sensitivity() if counts is None else counts
    for kind, count in network.topology.node_counts.items():
        label = f"{kind} ({count:,})"
        handles += ax.plot(table.index, table[kind] - count, **style.NODE_LOOKS[kind], label=label)
    handles.append(ax.axvline(network.tolerance, color=style.INK, linestyle=":", label="in use"))
    xlabel = style.with_unit("Tolerance", network.unit)
    ax.set(xlabel=xlabel, ylabel="Change in the number of nodes")
    style.log_axes(ax, "x")
    style.legend(ax, handles, "best", ncols=2)
    return ax


def _triangle(ax: Axes, names: tuple[str, ...]) -> None:
    for share in np.arange(0.2, 1, 0.2):
        for corner, *others in (np.roll(_CORNERS, -i, axis=0) for i in range(3)):
            line = share * corner + (1 - share) * np.array(others)
            ax.plot(*line.T, color=style.BAND, linewidth=0.6, zorder=0)
    ax.fill(*_CORNERS.T, fill=False, edgecolor=style.INK)
    for name, place in zip(names, _CORNERS + 0.1 * (_CORNERS - _CORNERS.mean(axis=0)), strict=True):
        ax.text(place[0], place[1], name, ha="center", va="center", size="large")
    ax.set(aspect="equal", xlim=(-0.1, 1.1), ylim=(-0.08, 0.96))
    ax.set_axis_off()


def _contours(ax: Axes) -> None:
    free = np.linspace(1, 0, 201)
    sides = np.array([[free, 1 - free, 0 * free], [free, 0 * free, 1 - free]])
    levels = [connectivity(*side)["connections_per_branch"] for side in sides]
    for level in (1.0, 1.4, 1.6, 1.8):
        ends = np.array(
            [
                [np.interp(level, at, x) for x in side]
                for at, side in zip(levels, sides, strict=True)
            ]
        )
        line = ends @ _CORNERS
        ax.plot(*line.T, "--", color="#777777", linewidth=0.8)
        words = f"{level:.1f}" + " connections\nper branch" * (level == 1)
        ax.text(line[0, 0] - 0.02, line[0, 1], words, ha="right", va="center", size="small")
