"""Errors from estimates that each leave out one strip of a sample."""

from statistics import NormalDist
from typing import Any

import numpy as np

from fracjax.errors import check_level


def deviations(left_out: Any) -> Any:
    """Return rows whose sums of squares are the variances. The strips are on the first axis."""
    count = len(left_out)
    if count < 2:
        return np.full_like(left_out, np.nan)
    with np.errstate(invalid="ignore"):
        return (left_out - np.mean(left_out, axis=0)) * np.sqrt((count - 1) / count)


def stderr(left_out: Any) -> Any:
    """Return the standard errors.

    >>> float(stderr(np.array([2.5, 2.0, 1.5])).round(4))  # That of the mean of 1, 2 and 3.
    0.5774
    """
    return np.sqrt(np.sum(deviations(left_out) ** 2, axis=0))


def critical(level: float, strips: int | None) -> float:
    """Return how many errors a confidence interval reaches to each side, by Student's t."""
    check_level(level)
    if strips is None:
        return NormalDist().inv_cdf((1 + level) / 2)
    from scipy.special import stdtrit

    return float(stdtrit(strips - 1, (1 + level) / 2))
