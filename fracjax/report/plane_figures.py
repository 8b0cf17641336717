"""The figures of a plane analysis, as PNG files."""

from pathlib import Path
from typing import Any

import numpy as np

from fracjax import plot
from fracjax.planes.patches import Patches
from fracjax.planes.result import Planes
from fracjax.report.pages import page, save


def write(planes: Planes, patch: Any, folder: Path) -> None:
    """Write the figures. `patch` is the label of the one to draw, perhaps as text."""
    figure = page((7.5, 7), "Poles: equal area, lower hemisphere", left=0.0, right=0.88, top=0.95)
    plot.stereonet(planes, ax=figure.add_subplot())
    save(figure, folder, "stereonet")
    defined = ~np.isnan(planes.normal[:, 0])
    if not defined.any():
        return
    figure = page((10, 4.8), "Quality of the planes", left=0.08, right=0.98, top=0.9, bottom=0.12)
    save(plot.plane_quality(planes, figure=figure), folder, "quality")
    if patch is not None or isinstance(planes.fitted.source, Patches):
        named = planes.patch[planes.patch.astype(str) == patch] if patch is not None else []
        largest = planes.patch[(planes.count * defined).argmax()]
        label = largest if patch is None else next(iter(named), patch)
        figure = page((9, 7), "", left=0.1, right=0.97, top=0.93, bottom=0.08)
        save(plot.patch(planes, label, figure=figure), folder, "patch")
