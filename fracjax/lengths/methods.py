"""The ways to treat censored lengths, as kinds of term and weights in the one likelihood."""

import numpy as np

from fracjax.distributions.family import Floats
from fracjax.engine.observations import Observations, Table
from fracjax.engine.terms import BETWEEN, CENSORED, COMPLETE, SPANNING, Selection
from fracjax.errors import InputError, unknown
from fracjax.sample import Sample

METHODS = {
    "tips": "each visible tip counts for half a trace",
    "survival": "a censored trace is at least as long as it looks",
    "window": "the window catches a long trace more often than a short one",
    "ignore": "censored traces are taken as complete",
    "drop": "censored traces are left out",
}
# The kind of term, and the share of its weight, of a trace with 0, 1 and 2 censored ends.
TREATMENTS = {
    "tips": ((COMPLETE, CENSORED, CENSORED), (1.0, 0.5, 0.0)),
    "survival": ((COMPLETE, CENSORED, CENSORED), (1.0, 1.0, 1.0)),
    "window": ((COMPLETE, CENSORED, SPANNING), (1.0, 1.0, 1.0)),
    "ignore": ((COMPLETE, COMPLETE, COMPLETE), (1.0, 1.0, 1.0)),
    "drop": ((COMPLETE, CENSORED, CENSORED), (1.0, 0.0, 0.0)),
}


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
    if reason := obstacle(sample, method):
        raise InputError(reason)
    return method


def obstacle(sample: Sample, method: str) -> str | None:
    """Return why a sample does not allow a method, if it does not."""
    if sample.upper is not None and method != "survival":
        return (
            f"Lengths that are known only within intervals need the survival method, not {method}."
        )
    if method in ("tips", "window") and sample.censored_ends is None:
        return (
            f"The {method} method needs censored_ends, the number of each trace's ends on the "
            "boundary, and this sample has none. Give them, or use the survival method."
        )
    if method == "window" and (sample.exposure is None or np.ndim(sample.truncation)):
        return (
            "The window method needs the window's exposure, and at most one truncation limit. Take "
            "the sample from a map, with network.lengths(truncation=...), or use the tips method."
        )
    return None


def shares(sample: Sample, method: str) -> Floats:
    """Return the part of its count of traces that each row keeps as its weight."""
    return np.array(TREATMENTS[method][1])[_ends(sample)]


def table(sample: Sample, method: str) -> Table:
    """Return how the likelihood takes each row."""
    kinds, (_, censored_share, _) = TREATMENTS[method]
    rows = Table(
        sample.length,
        np.array(kinds)[_ends(sample)],
        sample.weights * shares(sample, method),
        censored_share,
        tuple(sorted({COMPLETE, CENSORED, *kinds})),
    )
    if sample.upper is not None:
        lower, upper = np.nan_to_num(sample.lower), sample.upper
        rows = rows._replace(
            length=np.where(sample.censored, sample.length, upper),
            kind=np.where(upper > lower, BETWEEN, rows.kind),
            kinds=(*rows.kinds, BETWEEN),
            lower=lower,
        )
    if np.ndim(sample.truncation):
        return rows._replace(limit=sample.truncation)
    exposure = sample.exposure if method == "window" else None
    return rows._replace(selection=selection(sample.truncation, exposure))


def selection(limit: object, exposure: tuple[float, float] | None) -> Selection:
    """Return the selection by a resolution limit and by a window, either of which may be None."""
    return Selection(*(x if x is None else np.float64(x) for x in (limit, *(exposure or ()))))  # type: ignore[arg-type]


def observations(sample: Sample, method: str) -> Observations:
    """Return the rows that carry weight, for the engine."""
    return table(sample, method).observations()


def _ends(sample: Sample) -> np.ndarray:
    return sample.censored.view(np.uint8) if sample.censored_ends is None else sample.censored_ends
