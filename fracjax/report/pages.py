"""Figures that go straight to files."""

from pathlib import Path

from matplotlib.figure import Figure

_DPI = 150


def page(size: tuple[float, float], title: str, **margins: float) -> Figure:
    """Return a figure with fixed margins: an automatic layout would draw it twice."""
    figure = Figure(figsize=size)
    figure.subplots_adjust(**margins)
    figure.suptitle(title, parse_math=False)
    return figure


def save(figure: Figure, folder: Path, stem: str) -> None:
    """Write a figure as a PNG file."""
    figure.savefig(folder / f"{stem}.png", dpi=_DPI, pil_kwargs={"compress_level": 2})
