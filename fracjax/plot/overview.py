"""The four-panel summary of one fit, after Benedetti et al."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fracjax.display import counted, number, with_error
from fracjax.lengths.product_limit import KaplanMeier, kaplan_meier
from fracjax.lengths.ranking import Comparison
from fracjax.lengths.result import Fit
from fracjax.plot import style
from fracjax.plot.samples import draw_estimate

_SHARES = {"5th percentile": 0.05, "Median": 0.5, "95th percentile": 0.95}


def summary(result: Fit | Comparison, *, figure: Figure | None = None) -> Figure:
    """Draw the density over a histogram, the CDF, the survival function and the main statistics.

    The histogram's bars hold Kaplan-Meier probability, so that they allow for censoring.
    """
    fit = result.best if isinstance(result, Comparison) else result
    figure = style.new_figure((10.0, 7.0)) if figure is None else figure
    density, cumulative, survival, statistics = figure.subplots(2, 2).flat
    estimate = kaplan_meier(fit.sample, fit.method)
    top = float(np.fmin(estimate.quantile(0.99), estimate.longest)) * 1.05
    x = np.linspace(0, top, 500)[1:]
    model = {"label": fit.name, "color": style.BLUE, "linewidth": 1.8}

    bins = int(np.clip(1.5 * estimate.length.size**0.5, 5, 60))
    edges = np.linspace(0, min(top, estimate.length[-1]), bins + 1)
    heights = np.diff(estimate.cdf(edges)) / np.diff(edges)
    bars = density.stairs(
        heights, edges, fill=True, color=style.BAND, label="data, by Kaplan-Meier"
    )
    curve = fit.pdf(x)
    style.legend(density, [bars, *density.plot(x, curve, **model)], "upper right")
    density.set(
        ylabel="Density", ylim=(0, 1.1 * np.clip(curve.max(), heights.max(), 2 * heights.max()))
    )

    handles = draw_estimate(cumulative, estimate, cumulative=True)
    style.legend(cumulative, handles + cumulative.plot(x, fit.cdf(x), **model), "lower right")
    cumulative.set_ylabel("Share of traces no longer (CDF)")
    handles = draw_estimate(survival, estimate)
    style.legend(survival, handles + survival.plot(x, fit.sf(x), **model), "upper right")
    survival.set_ylabel("Share of traces longer (survival)")
    for ax in (density, cumulative, survival):
        ax.set(xlim=(0, top), xlabel=style.with_unit("Length", fit.sample.unit))
    _draw_statistics(statistics, fit, estimate)
    return figure


def _draw_statistics(ax: Axes, fit: Fit, estimate: KaplanMeier) -> None:
    sample, shares = fit.sample, list(_SHARES.values())
    seen_mean = np.average(sample.length, weights=sample.weights)
    seen_std = np.average((sample.length - seen_mean) ** 2, weights=sample.weights) ** 0.5
    quantiles = zip(
        _SHARES,
        estimate.quantile(shares),
        fit.quantile(shares),
        fit.quantile_stderr(shares),
        strict=True,
    )
    rows = [
        ("", "Data", "Model"),
        ("Mean", f"{number(seen_mean)}*", with_error(fit.mean, fit.mean_stderr)),
        ("Standard deviation", f"{number(seen_std)}*", number(fit.std)),
        *(
            (name, "-" if np.isnan(seen) else number(seen), with_error(*model))
            for name, seen, *model in quantiles
        ),
        *((name, "", with_error(value, fit.stderr[name])) for name, value in fit.params.items()),
    ]
    if np.isfinite(sample.model_free_mean):
        rows.insert(1, ("Model-free mean", number(sample.model_free_mean), ""))
    look: dict[str, Any] = {"transform": ax.transAxes, "va": "top", "parse_math": False}
    for left, column in zip((0.0, 0.42, 0.64), zip(*rows, strict=True), strict=True):
        for row, cell in enumerate(column):
            ax.text(left, 0.84 - 0.075 * row, cell, weight="normal" if row else "bold", **look)
    censored = f"{counted(sample.count, 'trace')}, {100 * sample.censored_fraction:.1f} % censored"
    ax.text(0, 1, f"{fit.name}, by the {fit.method} method\n{censored}", **look)
    note = "* Of the lengths as seen; percentiles are Kaplan-Meier's.\n± is one standard error."
    ax.text(0, 0.81 - 0.075 * len(rows), note, fontsize="small", **look)
    ax.set_axis_off()
