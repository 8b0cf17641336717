"""The figures of a map."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from fracjax import plot
from fracjax.report.charts import MAP, Chart, Layout

if TYPE_CHECKING:
    from fracjax.dfn.loop import LoopCheck
    from fracjax.network.network import Network
    from fracjax.report.networks import NetworkAnalysis

_GRIDS = {
    "p21": ("p21", "Trace length per area, P21"),
    "p20": ("p20", "Traces per area, P20"),
    "connectivity": ("connections_per_branch", "Connections per branch"),
}
_GRID = MAP._replace(right=0.7, top=0.15, height=6.2)
_ROSE = Layout(5.2, 5.4, left=0.5, right=0.5, bottom=0.95, top=0.35, axes="polar")
_TERNARY = Layout(9, 4, left=0.3, right=0.1, bottom=0.05, top=0.05, axes=None)


def trace_map(network: "Network") -> Chart:
    """Return the map of the traces."""
    caption = "The traces within the boundary. Those that it cuts are censored."
    return Chart("map", "", caption, partial(plot.trace_map, network), MAP)


def of_network(analysis: "NetworkAnalysis") -> Iterator[Chart]:
    """Return every figure of the analysis."""
    network = analysis.network
    yield trace_map(network)
    caption = "Nodes and branches, with a ring about each place that looks wrongly drawn."
    yield Chart("nodes", "", caption, partial(plot.node_map, network), MAP)
    for stem, (column, words) in _GRIDS.items():
        draw = partial(plot.intensity_map, network, column, grid=analysis.grid)
        yield Chart(stem, "", f"{words}, in a moving circle.", draw, _GRID)
    title = "Trace length by azimuth, equal area"
    caption = f"{title}. Dots on the rim are the sets' means."
    yield Chart("rose", title, caption, partial(plot.rose, network), _ROSE)
    caption = "The shares of each kind of node, on the left, and of branch, on the right."
    yield Chart("ternary", "Nodes and branches", caption, partial(_ternaries, analysis), _TERNARY)
    title = "Nodes against the tolerance"
    counts = partial(_sensitivity, analysis)
    yield Chart("sensitivity", title, f"{title}.", counts, Layout(5.4, 4.3))


def loop_check(check: "LoopCheck") -> Chart:
    """Return the figure that sets a DFN model's traces beside the map's."""
    caption = "The mapped traces beside those of simulated networks of discs."
    layout = Layout(8, 3.4 * min(len(check.observed), 6), left=0.85, top=0.35, axes=None)
    return Chart("loop_check", "", caption, partial(plot.loop_check, check), layout)


def _sensitivity(analysis: "NetworkAnalysis", *, ax: Any) -> None:
    plot.sensitivity(analysis.network, counts=analysis.sensitivity, ax=ax)


def _ternaries(analysis: "NetworkAnalysis", *, figure: Any) -> None:
    maps = {
        "whole map": analysis.network,
        **(analysis.domains.networks if analysis.domains else {}),
    }
    panels = figure.subplots(1, 2, gridspec_kw={"wspace": 0.05})
    for ax, of in zip(panels, ("nodes", "branches"), strict=True):
        plot.ternary(maps if len(maps) > 1 else analysis.network, of, ax=ax)
