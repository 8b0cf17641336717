"""Figures of the quality of planes."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure

from fracjax.errors import FitError
from fracjax.plot import style

if TYPE_CHECKING:
    from fracjax.planes.result import Planes

_MOST_DRAWN = 5000


def plane_quality(
    planes: "Planes", *, unit: str | None = None, figure: Figure | None = None
) -> Figure:
    """Draw λ3 against λ2 with the thresholds in force, and Fernández's M against K beside it."""
    figure = style.new_figure((10.0, 4.8)) if figure is None else figure
    tests, fernandez = figure.subplots(1, 2)
    _, middle, least = planes.eigenvalues.T
    # A perfect plane's λ3 is rounding error, or zero, which log axes cannot show.
    least = np.maximum(least, 1e-12 * middle)
    rejected = ~planes.accepted & ~np.isnan(middle)
    handles = []
    for rows, look, name in (
        (rejected, {"color": style.VERMILION, "marker": "x"}, "rejected"),
        (planes.accepted, {"color": style.BLUE, "marker": "o"}, "accepted"),
    ):
        shown = style.thinned(rows, _MOST_DRAWN)
        marks: dict[str, Any] = {**look, "ls": "", "markersize": 4 if len(planes) < 500 else 1}
        handles += tests.plot(
            middle[shown], least[shown], label=f"{name} ({rows.sum():,})", **marks
        )
        fernandez.plot(planes.k[shown], planes.m[shown], **marks)
    squared = unit and f"{unit}²"
    tests.set_xlabel(style.with_unit("λ2, the variance across the patch", squared))
    tests.set_ylabel(style.with_unit("λ3, the mean squared residual", squared))
    tests.set(xscale="log", yscale="log")
    style.legend(tests, handles + _draw_thresholds(tests, planes), "upper left")
    fernandez.set(xlabel="K = ln(λ1/λ2) / ln(λ2/λ3)", ylabel="M = ln(λ1/λ3)")
    fernandez.set_xscale("symlog", linthresh=1)
    fernandez.set_xlim(left=0)
    fernandez.xaxis.set_major_formatter("{x:g}")
    return figure


def _draw_thresholds(ax: Axes, planes: "Planes") -> list[Any]:
    limits, handles = planes.thresholds, []
    look: dict[str, Any] = {"color": style.INK, "lw": 1}
    if limits.breadth:
        handles += [ax.axvline(limits.breadth**2, ls="--", label="least λ2 (xL)", **look)]
    if limits.max_variance:
        handles += [ax.axhline(limits.max_variance, ls=":", label="largest λ3 (xP1)", **look)]
    if limits.min_ratio:
        ax.autoscale_view()
        x = np.array(ax.get_xlim()) * [0.5, 2]
        handles += ax.plot(
            x, x / limits.min_ratio, label=f"λ2/λ3 = {limits.min_ratio:g} (xP2)", **look
        )
    return handles


def patch(
    planes: "Planes", label: Any = None, *, unit: str | None = None, figure: Figure | None = None
) -> Figure:
    """Draw one patch's residuals: as colours on its face, and as heights along and across it."""
    row, members = planes.members(label)
    if np.isnan(planes.normal[row, 0]):
        raise FitError(f"Patch {planes.patch[row]} has {planes.status[row]}.")
    figure = style.new_figure((9.0, 7.0)) if figure is None else figure
    panels = figure.subplot_mosaic("ff;ff;la", gridspec_kw={"hspace": 0.45, "wspace": 0.3})
    members = members[:: -(-members.size // _MOST_DRAWN)]
    offset = planes.fitted.checked_points().xyz[members] - planes.centroid[row]
    (*sideways, residual), outlier = planes.axes[row] @ offset.T, planes.outliers.ravel()[members]
    words = ("Along the long axis", "Along the short axis", "Residual")
    *names, height = (style.with_unit(x, unit) for x in words)
    size = 16 if members.size < 500 else 4

    colours: dict[str, Any] = {"c": residual[~outlier], "cmap": "coolwarm", "norm": CenteredNorm()}
    dots = panels["f"].scatter(sideways[0][~outlier], sideways[1][~outlier], size, **colours)
    figure.colorbar(dots, ax=panels["f"], label=height)
    marks: dict[str, Any] = {"color": style.VERMILION, "markersize": 4, "label": "outlier"}
    crosses = panels["f"].plot(*(x[outlier] for x in sideways), "x", **marks)
    if outlier.any():
        style.legend(panels["f"], crosses, "upper right")
    panels["f"].set(xlabel=names[0], ylabel=names[1])
    attitude = f"{planes.dip_direction[row]:05.1f}/{planes.dip[row]:04.1f}"
    title = f"Patch {planes.patch[row]}: {attitude}, {planes.status[row]}"
    panels["f"].set_title(style.literal(title), wrap=True)
    for ax, x, name in zip((panels["l"], panels["a"]), sideways, names, strict=True):
        ax.axhline(0, color=style.INK, lw=0.8)
        ax.scatter(x[~outlier], residual[~outlier], size / 2, color=style.BLUE)
        ax.plot(x[outlier], residual[outlier], "x", **marks)
        ax.set(xlabel=name, ylabel=height)
    return figure
