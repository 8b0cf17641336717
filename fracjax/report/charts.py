"""An analysis's figures: each is described at once, and drawn only when it is wanted."""

import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from fracjax.errors import unknown

Figures = bool | str | Iterable[str]

FORMATS = ("png", "svg", "pdf")
_PREVIEW_DPI = 150
_TITLE_HEIGHT = 0.3
_GAPS = 0.25, 0.28  # Between panels, across and down, as shares of their size.


class Layout(NamedTuple):
    """A figure's size and margins, in inches. An automatic layout would draw it twice.

    With `axes`, the figure has one panel of that projection. Otherwise the plot makes its own.
    """

    width: float
    height: float
    left: float = 0.75
    right: float = 0.15
    bottom: float = 0.55
    top: float = 0.15
    axes: str | None = "rectilinear"


PANEL = Layout(5.4, 4.3, left=0.8, right=0.75)
MAP = Layout(7.5, 6.8, left=1.1, top=0.7)
NET = Layout(6.2, 5.9, left=0.05, right=0.85, bottom=0.6, top=0.05)


class Chart(NamedTuple):
    """A figure's file name, its words, and a plot that takes ``ax`` or ``figure``.

    The file shows the `title`, and the report the `caption`. With no `layout`, the plot sets its
    own size.
    """

    stem: str
    title: str
    caption: str
    plot: Callable[..., Any]
    layout: Layout | None

    def render(self, formats: dict[str, int], *, titled: bool = True) -> dict[str, bytes]:
        """Return the figure's file in each format, at its number of dots per inch."""
        from fracjax.plot.files import encoded, house_style  # Matplotlib is slow to import.

        with house_style():
            figure = self._drawn(self.title if titled else "")
            return {kind: encoded(figure, kind, dpi) for kind, dpi in formats.items()}

    def _drawn(self, title: str) -> Any:
        from matplotlib.figure import Figure

        if self.layout is None:
            return self.plot(figure=Figure(layout="constrained"))
        width, height, left, right, bottom, top, axes = self.layout
        extra = _TITLE_HEIGHT * bool(title)
        figure = Figure(figsize=(width, height + extra))
        margins = left / width, bottom / (height + extra), 1 - right / width
        figure.subplots_adjust(*margins, (height - top) / (height + extra), *_GAPS)
        figure.suptitle(title, y=1 - 0.1 / height, parse_math=False)
        if axes is None:
            self.plot(figure=figure)
        else:
            self.plot(ax=figure.add_subplot(projection=axes))
        return figure


def formats_of(figures: Figures) -> dict[str, int]:
    """Return the dots per inch of each format. True is a quick PNG, and named ones are for print.

    >>> formats_of(True), formats_of(False), formats_of("SVG, png")
    ({'png': 150}, {}, {'svg': 300, 'png': 300})
    """
    if not isinstance(figures, Iterable):
        return {"png": _PREVIEW_DPI} if figures else {}
    names = figures.split(",") if isinstance(figures, str) else figures
    kinds = [str(name).strip(" .").lower() for name in names]
    for kind in set(kinds) - set(FORMATS):
        raise unknown("figure format", kind, FORMATS)
    return dict.fromkeys(kinds, 2 * _PREVIEW_DPI)


def file_stems(names: Iterable[str]) -> dict[str, str]:
    """Return a file name for each set that is safe, and distinct even where case is ignored."""
    stems: dict[str, str] = {}
    for name in names:
        stem = re.sub(r"\W+", "_", name).strip("_")[:40] or "set"
        while stem.casefold() in map(str.casefold, stems.values()):
            stem += f"_{len(stems) + 1}"
        stems[name] = stem
    return stems
