"""Rough moments of a sample, varied so that each start of a fit sets out from another place."""

import math

import numpy as np

from fracjax.engine.observations import Observations

# For each start: how far to correct for censoring, and how to vary the spread and the skew.
VARIATIONS = ((0.5, 1.0, 0.0), (1.0, 1.25, 0.6), (0.0, 0.9, -0.3), (0.5, 1.1, -0.8))


def guesses(sample: Observations) -> list[tuple[float, ...]]:
    """Return the fields of `Moments` for each start. The sample must have a complete length."""
    length, weight, _ = sample.joined()
    total = weight.sum()
    # Lengths that are drawn from a normal law can be negative.
    share, log = weight / total, np.log(np.abs(length))
    mean, log_mean = float(share @ length), float(share @ log)
    offset = log - log_mean
    squares = offset * offset
    # Equal lengths have no spread, but a one-parameter family still needs a finite start.
    std = mean * math.sqrt(share @ (length / mean - 1) ** 2 + 1e-20)
    log_std = math.sqrt(share @ squares + 1e-20)
    log_skew = float(share @ (squares * offset)) / log_std**3
    excess = float(total / sample.roughly()[0].weight.sum())

    def varied(correction: float, spread: float, skew: float) -> tuple[float, ...]:
        # Total length over complete traces is the exponential's estimate of the mean. The
        # narrower the sample, the less of that stretch it needs.
        stretch = excess ** (correction * min(log_std, 1.0))
        widen = excess ** (correction / 2) * spread
        shifted = log_mean + math.log(stretch)
        return mean * stretch, std * widen, shifted, log_std * widen, log_skew + skew

    return [varied(*variation) for variation in VARIATIONS]
