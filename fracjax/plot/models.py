"""Figures that set fitted models against the Kaplan-Meier estimate."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes

from fracjax.display import number
from fracjax.lengths.product_limit import KaplanMeier
from fracjax.lengths.result import Fit
from fracjax.lengths.treatments import MethodComparison
from fracjax.plot import style
from fracjax.plot.results import Models, draw_band, fits_and_estimate, model_band
from fracjax.plot.samples import draw_estimate


def pit(result: Models, *, ax: Axes | None = None) -> Axes:
    """Draw the probability integral transform: a true model follows the diagonal.

    The right-hand axis gives the length at each height, which is the same for all models.
    """
    return _pit(*fits_and_estimate(result), style.axes(ax))


def methods(comparison: MethodComparison, *, ax: Axes | None = None) -> Axes:
    """Draw the PIT of one family under each way to treat censoring."""
    labelled = {
        f"{method}: mean {number(fit.mean, fit.sample.unit)}": fit
        for method, fit in comparison.fits.items()
    }
    return _pit(labelled, comparison.kaplan_meier, style.axes(ax))


def log_survival(result: Models, *, ax: Axes | None = None) -> Axes:
    """Draw every model's survival on log axes, where the tails show and a power law is straight.

    A bootstrap adds the 95 % band of its first model.
    """
    ax = style.axes(ax)
    fits, estimate = fits_and_estimate(result)
    x = np.geomspace(0.8 * estimate.length[0], 1.5 * estimate.longest, 300)
    handles = draw_estimate(ax, estimate)
    for (name, fit), look in zip(fits.items(), style.line_styles(list(fits)), strict=True):
        handles += ax.plot(x, fit.visible.sf(x), label=name, **look)
    best = style.line_styles(list(fits))[0]["color"]
    handles += draw_band(ax, model_band(result, "sf", x), best, f"{next(iter(fits))}, 95 % band")
    lowest = estimate.survival[estimate.survival > 0].min(initial=0.5)
    label, row = _measure(fits)
    ax.set(xlim=(x[0], x[-1]), ylim=(lowest / 3, 1.3))
    ax.set(xlabel=label, ylabel=f"Share of {row}s longer")
    style.log_axes(ax)
    style.legend(ax, handles, "lower left")
    return ax


def _measure(fits: Mapping[str, Fit]) -> tuple[str, str]:
    return style.measure(next(iter(fits.values())).sample)


def _pit(fits: Mapping[str, Fit], estimate: KaplanMeier, ax: Axes) -> Axes:
    x = np.append(estimate.length[style.drawn(estimate.length.size)], estimate.longest)
    height = np.append(0.0, estimate.cdf(x))
    # Within one of Turnbull's intervals, the height is not known.
    style_of_line = "steps-post" if estimate.lower is None else "default"
    handles = ax.plot([0, 1], [0, 1], color="black", lw=0.7, zorder=4, label="perfect fit")
    for (label, fit), look in zip(fits.items(), style.line_styles(list(fits)), strict=True):
        z = np.append(0.0, fit.visible.cdf(x))
        handles += ax.plot(z, height, drawstyle=style_of_line, label=label, **look)
    ax.set(xlim=(0, 1), ylim=(0, 1), xlabel="Model CDF, Z = F(length)")
    ax.set_ylabel(f"{estimate.name} CDF ({estimate.method})")

    shares = np.linspace(0.1, 0.9, 9)
    shares = shares[shares <= height[-1]]
    lengths = ax.secondary_yaxis("right", ylabel=_measure(fits)[0])
    lengths.set_ticks(shares, [f"{float(f'{value:.3g}'):g}" for value in estimate.quantile(shares)])
    style.legend(ax, handles, "upper left")
    return ax
