"""Figures that go straight to files."""

import re
from collections.abc import Iterable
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


def blank() -> Figure:
    """Return a figure that lays itself out."""
    return Figure(layout="constrained")


def map_page() -> Figure:
    """Return a figure for one map, with room for its legend above."""
    return page((9, 8), "", left=0.125, right=0.97, top=0.91, bottom=0.07)


def file_stems(names: Iterable[str]) -> dict[str, str]:
    """Return a file name for each set that is safe, and distinct even where case is ignored."""
    stems: dict[str, str] = {}
    for name in names:
        stem = re.sub(r"\W+", "_", name).strip("_")[:40] or "set"
        while stem.casefold() in map(str.casefold, stems.values()):
            stem += f"_{len(stems) + 1}"
        stems[name] = stem
    return stems
