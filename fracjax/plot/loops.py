"""A DFN model's traces beside the map's."""

import numpy as np
from matplotlib.figure import Figure

from fracjax.dfn.loop import LoopCheck
from fracjax.errors import InputError
from fracjax.lengths.product_limit import kaplan_meier
from fracjax.plot import style

_MOST_SETS = 6


def loop_check(check: LoopCheck, *, figure: Figure | None = None) -> Figure:
    """Draw each set's survival of trace length and its P21, over the simulated ones."""
    if not isinstance(check, LoopCheck):
        raise InputError(f"Give the result of model.check(), not {type(check).__name__}.")
    names = list(check.observed)[:_MOST_SETS]
    figure = style.new_figure((8, 3.4 * len(names))) if figure is None else figure
    panels = figure.subplots(len(names), 2, squeeze=False, width_ratios=[3, 1])
    for name, (curves, totals) in zip(names, panels, strict=True):
        seen, drawn = check.observed[name], check.simulated[name]
        handles = {}
        for sample in (*drawn, seen):
            estimate, real = kaplan_meier(sample), sample is seen
            rows = style.drawn(estimate.length.size, 800 if real else 150)
            look = {"color": style.INK if real else style.BLUE, "alpha": 1 if real else 0.25}
            label = "the map" if real else "networks of discs"
            x, y = (
                estimate.length[rows],
                np.where(estimate.survival > 0, estimate.survival, np.nan)[rows],
            )
            (handles[real],) = curves.step(
                x, y, where="post", lw=1.6 if real else 0.8, label=label, **look
            )
        xlabel = style.with_unit("Trace length", seen.unit)
        curves.set(xlabel=xlabel, ylabel="Share of traces longer")
        style.log_axes(curves)
        curves.set_title(name, parse_math=False)
        style.legend(curves, list(handles.values())[::-1], "lower left")
        p21 = [sample.length.sum() / check.area for sample in drawn]
        totals.plot(np.arange(len(p21)) * 0.618 % 1, p21, "o", color=style.BLUE, alpha=0.5, ms=4)
        totals.axhline(seen.length.sum() / check.area, color=style.INK, lw=1.6)
        totals.set(
            xticks=[],
            xlim=(-0.5, 1.5),
            ylabel=style.with_unit("P21", seen.unit and f"{seen.unit}/{seen.unit}²"),
        )
    return figure
