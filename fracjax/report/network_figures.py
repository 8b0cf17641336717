"""The figures of a network analysis, as PNG files."""

from pathlib import Path
from typing import TYPE_CHECKING

from fracjax import plot
from fracjax.report.pages import map_page, page, save

if TYPE_CHECKING:
    from fracjax.report.networks import NetworkAnalysis

_GRIDS = {"p21": "p21", "p20": "p20", "connectivity": "connections_per_branch"}


def write(analysis: "NetworkAnalysis", folder: Path) -> None:
    """Write every figure of the analysis into a folder."""
    network = analysis.network
    for stem, draw in (("map", plot.trace_map), ("nodes", plot.node_map)):
        draw(network, ax=(figure := map_page()).add_subplot())
        save(figure, folder, stem)
    for stem, column in _GRIDS.items():
        figure = page((9.5, 8), "", left=0.12, right=0.91, top=0.96, bottom=0.07)
        plot.intensity_map(network, column, grid=analysis.grid, ax=figure.add_subplot())
        save(figure, folder, stem)

    figure = page((7, 7), "Trace length by azimuth, equal area", top=0.88, bottom=0.12)
    plot.rose(network, ax=figure.add_subplot(projection="polar"))
    save(figure, folder, "rose")
    figure = page((11, 5.6), "Nodes and branches", left=0.02, right=0.98, bottom=0.08, wspace=0.05)
    maps = {"whole map": network} | (dict(analysis.domains.networks) if analysis.domains else {})
    for ax, of in zip(figure.subplots(1, 2), ("nodes", "branches"), strict=True):
        plot.ternary(maps if len(maps) > 1 else network, of, ax=ax)
    save(figure, folder, "ternary")
    figure = page((7, 5), "Nodes against the tolerance", left=0.11, right=0.97, top=0.92)
    plot.sensitivity(network, counts=analysis.sensitivity, ax=figure.add_subplot())
    save(figure, folder, "sensitivity")
