"""The figures of one set's lengths or spacings."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from fracjax import plot
from fracjax.display import set_title
from fracjax.report.charts import PANEL, Chart, Layout, file_stems

if TYPE_CHECKING:
    from fracjax.report.lengths import LengthAnalysis

_SUMMARY = Layout(10, 6.7, left=0.8, axes=None)


def of_set(analysis: "LengthAnalysis", name: str) -> Iterator[Chart]:
    """Return the figures of a set that has a ranking."""
    ranking, stem = analysis.rankings[name], file_stems(analysis.rankings)[name]
    banded, best = analysis.choice(name) or ranking, ranking.best.name

    def chart(draw: Any, result: Any, title: str, caption: str, layout: Layout = PANEL) -> Chart:
        words = f"{set_title(name)}: {title}", f"{set_title(name)}: {caption}"
        return Chart(f"{stem}_{draw.__name__}", *words, partial(draw, result), layout)

    caption = f"the best model, {best}, beside the data, which are corrected for censoring."
    yield chart(plot.summary, banded, "best model", caption, _SUMMARY)
    caption = "each model beside the data on log axes, where the tails show."
    yield chart(plot.log_survival, banded, "survival on log axes", caption)
    caption = "the probability integral transform. A true model follows the diagonal."
    yield chart(plot.pit, ranking, "probability integral transform", caption)
    caption = f"the {best} model under each way to treat censoring."
    yield chart(plot.methods, analysis.methods[name], f"{best} by each method", caption)
    caption = "the sample as bars, from the shortest to the longest."
    yield chart(plot.survival_diagram, ranking.sample, "survival diagram", caption)
    if name in analysis.tails:
        caption = "the exponent and the distance at each start of a power law."
        yield chart(plot.tail_scan, analysis.tails[name], "the scan for x_min", caption)
