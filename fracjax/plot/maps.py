"""The trace map."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from fracjax.plot import style

if TYPE_CHECKING:
    from fracjax.network.network import Network

_SET_COLOURS = ("#555555", style.BLUE, style.GREEN, style.PURPLE, "#56B4E9")


def trace_map(network: "Network", *, ax: Axes | None = None) -> Axes:
    """Draw the traces by set and the boundary, and mark censored traces and their cut ends."""
    import shapely  # The other figures work without it.
    from shapely.plotting import patch_from_polygon

    ax = style.axes(ax)
    traces = network.traces
    lines, censored = traces.geometry.to_numpy(), traces["censored_ends"].to_numpy() > 0

    def draw(lines: Any, **look: Any) -> Any:
        xy, owner = shapely.get_coordinates(lines, return_index=True)
        return ax.plot(*np.insert(xy, np.flatnonzero(np.diff(owner)) + 1, np.nan, axis=0).T, **look)

    ax.add_artist(patch_from_polygon(network.boundary, facecolor="#F3F0E8", linewidth=0))
    outline = network.boundary.boundary
    shapely.prepare(outline)
    handles = draw(shapely.get_parts(outline), color="black", linewidth=0.9, label="boundary")
    for i, name in enumerate(network.sets):
        complete = lines[(traces["set"] == name).to_numpy() & ~censored]
        colour = _SET_COLOURS[i % len(_SET_COLOURS)]
        handles += draw(complete, color=colour, linewidth=0.5, label=f"{name}, complete")
    label = f"censored ({censored.sum():,})"
    handles += draw(lines[censored], color=style.VERMILION, linewidth=0.8, label=label)
    tips = np.concatenate([shapely.get_point(lines[censored], end) for end in (0, -1)])
    cut = shapely.get_coordinates(tips[shapely.dwithin(outline, tips, network.tolerance)])
    handles += ax.plot(*cut.T, "o", color=style.VERMILION, markersize=2, label="censored end")

    names = ("Along strike", "Up dip") if network.plane else ("x", "y")
    ax.set(
        xlabel=style.with_unit(names[0], network.unit),
        ylabel=style.with_unit(names[1], network.unit),
    )
    ax.set_aspect("equal", adjustable="datalim")
    ax.ticklabel_format(style="plain", useOffset=False)
    ax.locator_params(nbins=6)
    style.legend(ax, handles, "lower center", bbox_to_anchor=(0.5, 1), ncols=5, frameon=False)
    return ax
