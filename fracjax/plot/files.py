"""Figures as the files that journals take."""

import io
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fracjax.errors import unknown
from fracjax.storage import staged

PRINT_DPI = 300
_OPTIONS: dict[str, dict[str, Any]] = {
    "png": {"pil_kwargs": {"compress_level": 2}},
    "svg": {"metadata": {"Date": None}},  # Without dates, a figure gives the same bytes each time.
    "pdf": {"metadata": {"CreationDate": None}},
}
# Text stays text, which can be searched and edited. Publishers refuse the default Type 3 fonts.
_EXPORT = {"svg.fonttype": "none", "svg.hashsalt": "fracjax", "pdf.fonttype": 42}
_ONE_AT_A_TIME = threading.Lock()  # Those settings, and the fonts, are shared by all threads.


def save(drawn: Figure | Axes, path: str | os.PathLike[str]) -> None:
    """Write a figure, or that of some axes, as PNG at 300 dpi, or as SVG or PDF with real text."""
    path = Path(path).expanduser()
    figure: Any = drawn.figure
    content = encoded(figure, path.suffix.lower().lstrip("."))
    with staged(path.parent) as scratch:
        (scratch / path.name).write_bytes(content)


def encoded(figure: Figure, kind: str, dpi: int = PRINT_DPI) -> bytes:
    """Return the content of a figure's file."""
    if kind not in _OPTIONS:
        raise unknown("figure format", kind, _OPTIONS)
    file = io.BytesIO()
    with style.context(_EXPORT):
        figure.savefig(file, format=kind, dpi=dpi, **_OPTIONS[kind])
    return file.getvalue()


@contextmanager
def house_style() -> Iterator[None]:
    """Set aside the user's own Matplotlib settings, which fixed margins cannot allow for."""
    with _ONE_AT_A_TIME, style.context("default"):
        yield
