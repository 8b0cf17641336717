"""How much more often a window catches a long trace than a short one."""

from typing import Any, NamedTuple

import numpy as np


class Exposure(NamedTuple):
    """A window catches traces of length L in proportion to `area` + `width` * L.

    `width` is the window's total width across the traces, holes included. For spacings, `area` is
    the scanlines' total length and `width` the number of their unbroken runs.
    """

    area: float
    width: float

    def beyond(self, limit: float, chords: Any) -> "Exposure":
        """Return the exposure of pieces longer than `limit`, which has L - `limit` in place of L.

        `chords` are a fair sample of the window's chords along the traces.
        """
        long = np.maximum(chords - limit, 0).sum() / chords.sum()
        return Exposure(float(self.area * long), float(self.width * np.mean(chords > limit)))

    @classmethod
    def of_edges(cls, start: Any, end: Any, headings: Any) -> "Exposure":
        """Return the exposure of a polygon to traces that have some unit `headings` equally often.

        Points are complex numbers, and edges have the area on their left.
        """
        edge = end - start
        area = ((start - start[0]).conj() * edge).imag.sum() / 2
        widths = [np.abs((edge * heading.conjugate()).imag).sum() / 2 for heading in headings]
        return cls(float(area), float(np.mean(widths)))
