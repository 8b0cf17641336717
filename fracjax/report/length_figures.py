"""The figures of a length analysis, as PNG files."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from matplotlib.figure import Figure

from fracjax import plot
from fracjax.report.pages import file_stems, map_page, page, save

if TYPE_CHECKING:
    from fracjax.report.lengths import LengthAnalysis


def write(analysis: "LengthAnalysis", folder: Path) -> None:
    """Write every figure of the analysis into a folder."""
    for stem, figure in _figures(analysis):
        save(figure, folder, stem)


def _figures(analysis: "LengthAnalysis") -> Iterator[tuple[str, Figure]]:
    if analysis.network is not None:
        figure = map_page()
        plot.trace_map(analysis.network, ax=figure.add_subplot())
        yield "map", figure
    for name, stem in file_stems(analysis.rankings).items():
        ranking = analysis.rankings[name]
        banded = analysis.choice(name) or ranking
        panels: dict[str, Any] = {
            "survival_diagram": (plot.survival_diagram, ranking.sample, "survival diagram"),
            "pit": (plot.pit, ranking, "probability integral transform"),
            "log_survival": (plot.log_survival, banded, "survival on log axes"),
            "methods": (
                plot.methods,
                analysis.methods[name],
                f"{ranking.best.name} by each method",
            ),
        }
        if name in analysis.tails:
            panels["tail_scan"] = plot.tail_scan, analysis.tails[name], "the scan for x_min"
        for kind, (draw, result, title) in panels.items():
            figure = page((7, 5.6), f"{name}: {title}", left=0.12, right=0.89, top=0.92, bottom=0.1)
            draw(result, ax=figure.add_subplot())
            yield f"{stem}_{kind}", figure
        figure = page((10, 7), f"{name}: best model", left=0.08, right=0.98, top=0.92, bottom=0.08)
        yield f"{stem}_summary", plot.summary(banded, figure=figure)
