"""The ways to treat censored lengths, as weights on the one likelihood."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fracjax.distributions.family import Floats
from fracjax.engine import observations as engine
from fracjax.errors import InputError, unknown
from fracjax.sample import Sample

METHODS = {
    "tips": "each visible tip counts for half a trace",
    "survival": "a censored trace is at least as long as it looks",
    "ignore": "censored traces are taken as complete",
    "drop": "censored traces are left out",
}
CENSORED_SHARE = {"tips": 0.5, "survival": 1.0, "ignore": 1.0, "drop": 0.0}


class Weighting(NamedTuple):
    """How a method takes each row of a sample."""

    complete: NDArray[np.bool_]
    share: Floats  # The part of its count of traces that a row keeps as its weight.


def resolve(sample: Sample, method: str | None) -> str:
    """Return the method to use: the given one, or the best that the sample allows."""
    if not isinstance(sample, Sample):
        raise InputError(
            f"Expected a Sample, not {type(sample).__name__}. Use network.lengths(), "
            "read_lengths(path) or Sample(length, censored=flags)."
        )
    if method is None:
        return "survival" if sample.censored_ends is None else "tips"
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    if method == "tips" and sample.censored_ends is None:
        raise InputError(
            "The tips method needs censored_ends, the number of each trace's ends on the "
            "boundary, and this sample has none. Give them, or use the survival method."
        )
    return method


def weighting(sample: Sample, method: str) -> Weighting:
    """Return which rows count as complete, and the share of its weight that each row keeps."""
    complete = ~sample.censored | (method == "ignore")
    share = np.where(complete, 1.0, CENSORED_SHARE[method])
    if method == "tips":
        share[sample.censored_ends == 2] = 0.0
    return Weighting(complete, share)


def observations(sample: Sample, method: str) -> engine.Observations:
    """Return the rows that carry weight, for the engine."""
    complete, share = weighting(sample, method)
    return engine.observations(
        sample.length, complete, sample.weights * share, CENSORED_SHARE[method]
    )
