"""Figures of a sample, before any model."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from fracjax.errors import InputError
from fracjax.plot import style
from fracjax.sample import Sample

if TYPE_CHECKING:
    from fracjax.lengths.product_limit import KaplanMeier

_MOST_BARS = 250


def survival_diagram(sample: Sample, *, ax: Axes | None = None) -> Axes:
    """Draw each trace as a bar, shortest first. A censored one runs on as a dotted line.

    A large sample is shown by evenly spaced ranks.
    """
    ax = style.axes(ax)
    rank = np.linspace(1, len(sample), min(len(sample), _MOST_BARS)).round().astype(int)
    rows = np.argsort(sample.length)[rank - 1]
    length, cut = sample.length[rows], sample.censored[rows]
    width, runs_to = np.clip(200 / rank.size, 0.7, 3), length[cut] + 0.06 * length.max()
    handles: list[Any] = [
        ax.hlines(rank[~cut], 0, length[~cut], style.BLUE, lw=width, label="complete"),
        ax.hlines(rank[cut], 0, length[cut], style.VERMILION, lw=width, label="censored"),
        ax.hlines(
            rank[cut], length[cut], runs_to, style.VERMILION, ":", label="runs on unseen", lw=width
        ),
    ]
    shown = f" ({rank.size} of {len(sample):,} shown)" if rank.size < len(sample) else ""
    ax.set(xlabel=style.measure(sample)[0], ylabel=f"Rank{shown}", xlim=0)
    ax.locator_params(axis="y", integer=True)
    style.legend(ax, handles, "lower right")
    return ax


def kaplan_meier(
    estimate: "KaplanMeier", *, unit: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the Kaplan-Meier survival curve in its 95 % band."""
    if isinstance(estimate, Sample):
        raise InputError("Give the estimate, fracjax.kaplan_meier(sample), and not the sample.")
    ax = style.axes(ax)
    style.legend(ax, draw_estimate(ax, estimate), "upper right")
    ax.set(xlabel=style.with_unit("Length", unit), ylabel="Share of traces longer")
    return ax


def draw_estimate(ax: Axes, estimate: "KaplanMeier", *, cumulative: bool = False) -> list[Any]:
    """Draw the estimate, as survival or as its complement, and return the legend's handles."""
    x = np.concatenate(
        [[0.0], estimate.length[style.drawn(estimate.length.size)], [estimate.longest]]
    )
    curves = np.array([estimate.sf(x), *estimate.interval(x)])
    curves = np.where(np.isnan(curves), curves[0], curves)  # A gap would hide the step before it.
    middle, low, high = 1 - curves if cumulative else curves
    line = ax.step(x, middle, where="post", color=style.INK, lw=0.9, zorder=4, label=estimate.name)
    return [
        *line,
        ax.fill_between(x, low, high, step="post", color=style.BAND, lw=0, label="its 95 % band"),
    ]
