"""Maps of traces, nodes, intensity and scanlines."""

from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from shapely.plotting import patch_from_polygon

from fracjax.errors import InputError, unknown
from fracjax.network.graph import KINDS
from fracjax.network.network import Network
from fracjax.network.segments import as_xy
from fracjax.network.spacings import Spacings
from fracjax.plot import style

_GROUND = "#F3F0E8"
_MOST_SETS_NAMED = 8
_MOST_MARKED = 200_000
_MOST_VECTORS = 20_000  # More lines or marks become an image within an SVG or PDF file.
_BRANCH_LOOKS = {
    "C-C": (style.BLUE, "both ends connected"),
    "C-I": ("#56B4E9", "one end free"),
    "I-I": ("#999999", "both ends free"),
}
_MEASURES = {
    "p21": ("P21", "{0}/{0}²"),
    "p20": ("P20", "1/{0}²"),
    "connections_per_branch": ("Connections per branch", ""),
    "connections_per_line": ("Connections per line", ""),
}


def trace_map(network: Network, *, ax: Axes | None = None) -> Axes:
    """Draw the traces by set and the boundary, and mark censored traces and their cut ends."""
    ax, handles = _outcrop(network, ax)
    outcrop = network.outcrop
    censored = outcrop.censored_ends > 0
    for i, (name, rows) in enumerate(outcrop.by_set().items()):
        look = {"color": style.set_colour(i), "linewidth": 0.5, "label": f"{name}, complete"}
        drawn = _lines(ax, outcrop.lines[rows[~censored[rows]]], **look)
        handles += drawn * (i < _MOST_SETS_NAMED)
    label = f"censored ({censored.sum():,})"
    handles += _lines(
        ax, outcrop.lines[censored], color=style.VERMILION, linewidth=0.8, label=label
    )
    cut = as_xy(outcrop.segments.tips()[0][outcrop.on_boundary.ravel()])
    marks: Any = {"color": style.VERMILION, "markersize": 2, "rasterized": len(cut) > _MOST_VECTORS}
    handles += ax.plot(*cut.T, "o", label="censored end", **marks)
    return _with_legend(ax, handles)


def node_map(network: Network, *, ax: Axes | None = None) -> Axes:
    """Draw the branches by how they connect, the nodes by kind, and a ring about each flaw."""
    ax, _ = _outcrop(network, ax)
    kinds, lines = network.branches["kind"].to_numpy(), network.branches.geometry.to_numpy()
    cut = ~np.isin(kinds, list(_BRANCH_LOOKS))
    handles = []
    for kind, (colour, words) in _BRANCH_LOOKS.items():
        handles += _lines(ax, lines[kinds == kind], color=colour, linewidth=0.6, label=words)
    handles += _lines(ax, lines[cut], color="#BBAA88", linewidth=0.6, label="cut by the boundary")
    nodes = network.topology.graph.nodes
    size = float(np.clip(120 / np.sqrt(nodes.kind.size), 1, 5))
    for code, kind in enumerate(KINDS):
        if (places := nodes.place[nodes.kind == code]).size:
            look: Any = {
                "label": f"{kind} ({places.size:,})",
                "markersize": size,
                "markeredgewidth": 0,
                "rasterized": places.size > _MOST_VECTORS,
            }
            shown = as_xy(places if nodes.kind.size <= _MOST_MARKED else places[:0])
            handles += ax.plot(*shown.T, linestyle="none", **style.NODE_LOOKS[kind], **look)
    flaws = shapely.get_coordinates(network.flaws.geometry.to_numpy())
    if len(flaws):
        look = {"color": style.INK, "fillstyle": "none", "label": f"flaw ({len(flaws):,})"}
        handles += ax.plot(*flaws.T, "o", markersize=7, markeredgewidth=0.7, **look)
    return _with_legend(ax, handles)


def intensity_map(
    network: Network, column: str = "p21", *, grid: Any = None, ax: Axes | None = None
) -> Axes:
    """Draw a column of a `grid` from `Network.intensity_map`, by default that of all the traces."""
    ax, _ = _outcrop(network, ax)
    if column not in _MEASURES:
        raise unknown("measure", column, _MEASURES)
    grid = network.intensity_map() if grid is None else grid
    bounds = shapely.bounds(grid.geometry.to_numpy())
    low, high, side = bounds[:, :2].min(axis=0), bounds[:, 2:].max(axis=0), np.ptp(bounds[0, ::2])
    across, up = np.round((bounds[:, :2] - low) / side).astype(int).T
    image = np.full((up.max() + 1, across.max() + 1), np.nan)
    image[up, across] = grid[column]
    look: Any = {"cmap": "viridis", "origin": "lower", "interpolation": "none"}
    cells = ax.imshow(image, extent=(low[0], high[0], low[1], high[1]), **look)
    cells.set(clim=(0, 2 if column == "connections_per_branch" else None), clip_path=ax.patches[-1])
    cells.set_zorder(1.5)  # Over the ground, and under the boundary.
    ax.use_sticky_edges = False
    ax.autoscale()
    name, unit = _MEASURES[column]
    label = style.with_unit(name, network.unit and unit.format(network.unit))
    ax.figure.colorbar(cells, ax=ax, label=label, shrink=0.7, fraction=0.06, format="{x:.3g}")
    return ax


def scanline_map(
    network: Network,
    set: str | int | None = None,
    *,
    spacings: Spacings | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a set, and its complete and censored `spacings` from `Network.scanlines`."""
    ax, handles = _outcrop(network, ax)
    pieces = (network.scanlines(set) if spacings is None else spacings).pieces
    lines, censored = pieces.geometry.to_numpy(), pieces["censored_ends"].to_numpy() > 0
    # Every other strip is lighter, which shows what the intervals rest on.
    for odd, colour, words in ((0, style.BLUE, "complete"), (1, "#56B4E9", "complete, next strip")):
        shown = lines[~censored & (pieces["strip"].to_numpy() % 2 == odd)]
        handles += _lines(ax, shown, color=colour, linewidth=0.6, label=words)
    handles += _lines(ax, lines[censored], color=style.VERMILION, linewidth=0.6, label="censored")
    traces = network.outcrop.lines[network.outcrop.in_set(set)]
    label = "traces" if set is None else f"set {set}"
    handles += _lines(ax, traces, color=style.INK, linewidth=0.6, label=label)
    return _with_legend(ax, handles)


def _outcrop(network: Network, ax: Axes | None) -> tuple[Axes, list[Any]]:
    """Return axes that show the mapped area, and the boundary's entry for a legend."""
    if not isinstance(network, Network):
        raise InputError(f"A map shows a Network, not {type(network).__name__}. Use read_network.")
    ax = style.axes(ax)
    ax.add_artist(patch_from_polygon(network.boundary, facecolor=_GROUND, linewidth=0))
    outline = shapely.get_parts(network.boundary.boundary)
    handles = _lines(ax, outline, color="black", linewidth=0.9, label="boundary")
    x, y = ("Along strike", "Up dip") if network.plane else ("x", "y")
    ax.set(xlabel=style.with_unit(x, network.unit), ylabel=style.with_unit(y, network.unit))
    ax.set_aspect("equal", adjustable="datalim")
    ax.ticklabel_format(style="plain", useOffset=False)
    ax.locator_params(nbins=6)
    return ax, handles


def _lines(ax: Axes, lines: Any, **look: Any) -> list[Any]:
    xy, owner = shapely.get_coordinates(lines, return_index=True)
    broken = np.insert(xy, np.flatnonzero(np.diff(owner)) + 1, np.nan, axis=0)
    return ax.plot(*broken.T, rasterized=len(lines) > _MOST_VECTORS, **look)


def _with_legend(ax: Axes, handles: list[Any]) -> Axes:
    options = {"bbox_to_anchor": (0.5, 1), "ncols": 4, "frameon": False, "markerscale": 1.5}
    style.legend(ax, handles, "lower center", **options)
    return ax
