"""Tables of a map's sets: their counts, orientations and intensities."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from fracjax.network.outcrop import Outcrop
from fracjax.network.segments import Lengths, heading
from fracjax.network.sets import WIDEST_SET, axial_statistics
from fracjax.orientation import mean_azimuth


def summary_table(outcrop: Outcrop) -> pd.DataFrame:
    """Return each set's counts, total length and mean azimuth."""
    ends, length = outcrop.censored_ends, outcrop.length
    return _by_set(
        {
            name: {
                "traces": rows.size,
                "one_end_censored": (ends[rows] == 1).sum(),
                "both_censored": (ends[rows] == 2).sum(),
                "total_length": length[rows].sum(),
                "mean_azimuth": mean_azimuth(outcrop.azimuth[rows], length[rows]),
            }
            for name, rows in outcrop.by_set().items()
        }
    )


def orientation_table(outcrop: Outcrop) -> pd.DataFrame:
    """Return each set's `axial_statistics`."""
    azimuth, length = outcrop.azimuth, outcrop.length
    return _by_set(
        {
            name: {"traces": rows.size, **axial_statistics(azimuth[rows], length[rows])}
            for name, rows in outcrop.by_set().items()
        }
    )


def intensity_table(outcrop: Outcrop) -> pd.DataFrame:
    """Return a row for each set, and one for all of them together if there are several."""
    rows = {name: _intensity(outcrop, x, one_set=True) for name, x in outcrop.by_set().items()}
    if len(rows) > 1:
        name = "all sets together" if "all sets" in rows else "all sets"
        rows[name] = _intensity(outcrop, slice(None), one_set=False)
    return _by_set(rows)


def _by_set(rows: dict[str, Any]) -> pd.DataFrame:
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("set")


def _intensity(outcrop: Outcrop, rows: Any, *, one_set: bool) -> dict[str, float]:
    """Return P10, P20, P21 and the mean length of some pieces, with 95 % limits.

    Each is a sum over the input traces, which are taken to be independent.
    """
    area, length = outcrop.window.polygon.area, outcrop.length[rows]
    half_tips = 1 - outcrop.censored_ends[rows] / 2
    trace = np.unique(outcrop.rows[rows], return_inverse=True)[1]

    def shares(values: Lengths) -> Lengths:
        return np.bincount(trace, values) / values.sum()

    def limits(name: str, value: float, influence: Lengths) -> dict[str, float]:
        count = influence.size
        spread = np.exp(stdtrit(count - 1, 0.975) * np.sqrt(influence @ influence))
        return {name: value, f"{name}_low": value / spread, f"{name}_high": value * spread}

    along = np.full(length.size, np.nan)
    axis = axial_statistics(outcrop.azimuth[rows], length)
    if one_set and axis["azimuth_std"] <= WIDEST_SET:
        along = _extents_along(outcrop, axis["mean_azimuth"])[rows]
    with np.errstate(all="ignore"):
        return {
            "traces": length.size,
            **limits("p10", along.sum() / area, shares(along)),
            **limits("p20", half_tips.sum() / area, shares(half_tips)),
            **limits("p21", length.sum() / area, shares(length)),
            **limits(
                "mean_length", length.sum() / half_tips.sum(), shares(length) - shares(half_tips)
            ),
        }


def _extents_along(outcrop: Outcrop, azimuth: float) -> Lengths:
    """Return how far each piece advances along an azimuth, and so how many scanlines it cuts."""
    segments = outcrop.segments
    advance = np.abs((segments.direction * heading(azimuth).conjugate()).real) * segments.length
    return np.bincount(segments.line, advance, len(outcrop.lines)).astype(float)
