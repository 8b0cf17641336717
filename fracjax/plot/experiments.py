"""The results of a censoring experiment."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import SymmetricalLogLocator

from fracjax.errors import InputError, unknown
from fracjax.lengths.methods import METHODS
from fracjax.plot import style
from fracjax.synthetic.grid import varied

MEASURES = {
    "bias": ("Bias of {}", 0),
    "rmse": ("Root mean square error of {}", None),
    "coverage": ("Coverage of the 95 % interval of {}", 95),
    "wins": ("How often the true family has the lowest AIC", None),
}
_AXES = {"censored": "Censored (%)", "size": "Size of the window", "traces": "Traces"}
_MOST_PANELS = 12


def experiment(
    results: Any, measure: str = "bias", quantity: str = "mean", *, figure: Figure | None = None
) -> Figure:
    """Draw a measure against the censored share, with a line for each method.

    `results` are an experiment's, or some rows of their table. The other settings that vary, and
    the models, get a panel each, up to twelve. Bars are two Monte Carlo errors.
    """
    table = getattr(results, "table", results)
    if measure not in MEASURES:
        raise unknown("measure", measure, MEASURES)
    if "quantity" not in getattr(table, "columns", ()):
        raise InputError("Give the results of Experiment.run, or rows of their table.")
    if quantity not in set(table.quantity):
        raise unknown("quantity", quantity, table.quantity.unique())
    table = table[
        (table.quantity == quantity) & ((measure != "wins") | (table.model == table.family))
    ]
    settings = varied(table)
    numeric = [
        name for name in settings if table[name].dtype == float and table[name].notna().all()
    ]
    across = next((name for name in (*_AXES, *numeric) if name in numeric), "censored")
    keys = ["model", *(name for name in settings if name != across)]
    panels = list(table.groupby(keys, sort=False, dropna=False))
    panels.sort(key=lambda panel: panel[1].model.iloc[0] != panel[1].family.iloc[0])

    count = min(len(panels), _MOST_PANELS)
    columns = count if count <= 3 else 2 if count == 4 else 3
    rows = -(-count // columns)
    figure = style.new_figure((1, 1)) if figure is None else figure
    figure.set_size_inches(1.5 + 4.2 * columns, 0.8 + 3.5 * rows)
    axes = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
    for ax in axes[count:]:
        ax.set_visible(False)
    percent = table.relative.all() or measure in ("coverage", "wins")
    for ax, (values, panel) in zip(axes, panels[:count], strict=False):
        _panel(ax, panel, across, measure, 100 if percent else 1)
        named = [
            f"{k} {v:g}" if isinstance(v, float) else str(v)
            for k, v in zip(keys, values, strict=True)
            if v == v
        ]
        heading = ", ".join([f"{named[0]} fit", *named[1:]])
        ax.set_title(style.literal(heading), size="medium", wrap=True)
    title = MEASURES[measure][0].format("the mean" if quantity == "mean" else quantity)
    more = f" (the first {count} of {len(panels)} panels)" * (count < len(panels))
    figure.suptitle(title + " (%)" * bool(percent) + more, parse_math=False)
    figure.supxlabel(_AXES.get(across, across), size="medium")
    entries = {k: v for ax in axes for v, k in zip(*ax.get_legend_handles_labels(), strict=True)}
    figure.legend(entries.values(), entries, loc="outside right center", frameon=False)
    return figure


def _panel(ax: Any, rows: Any, across: str, measure: str, scale: float) -> None:
    for i, method in enumerate(METHODS):
        own = rows[rows.method == method].sort_values(
            "censored_seen" if across == "censored" else across
        )
        if len(own):
            x = 100 * own.censored_seen if across == "censored" else own[across]
            y, error = (
                scale * own[name].replace(np.inf, np.nan) for name in (measure, f"{measure}_error")
            )
            look = {
                "color": style.COLOURS[i],
                "marker": "os^vD"[i],
                "markersize": 4,
                "zorder": 9 - i,
            }
            ax.errorbar(x, y, 2 * error, label=method, linewidth=1.2, **look)
    if (target := MEASURES[measure][1]) is not None:
        ax.axhline(target, color=style.INK, linewidth=0.6)
    if measure in ("bias", "rmse") and scale == 100:
        ax.set_yscale("symlog", linthresh=10)
        ax.yaxis.set_major_locator(SymmetricalLogLocator(subs=(1, 3), linthresh=10, base=10))
        ax.yaxis.set_major_formatter("{x:g}")
    if across in ("traces", "size"):
        ax.set_xscale("log")
    ax.grid(color=style.BAND, linewidth=0.5)
