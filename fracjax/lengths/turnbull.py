"""Turnbull's estimate of the survival function, from lengths that are known within intervals."""

from typing import Any, NamedTuple

import numpy as np

from fracjax.distributions.family import Floats
from fracjax.engine.observations import Group, Observations
from fracjax.engine.terms import BETWEEN, CENSORED

_MOST_STEPS = 2000
_MOST_MASSES = 2000  # For the variance, which inverts their information.
_SLACK = 1e-9


class Masses(NamedTuple):
    """Where the estimate falls: by `mass`, somewhere above `lower` and up to `upper`.

    `variance` is that of the survival function just after each fall.
    """

    lower: Floats
    upper: Floats
    mass: Floats
    variance: Floats


class _Rows(NamedTuple):
    """Each row holds the masses from `first` up to `stop`."""

    first: Any
    stop: Any
    weight: Floats

    def held(self, cumulative: Floats) -> Floats:
        return cumulative[self.stop] - cumulative[self.first]

    def pull(self, values: Floats, size: int) -> Any:
        """Return the derivative of the sum of `values` times `held`, in each cumulative mass."""
        return np.bincount(self.stop, values, size) - np.bincount(self.first, values, size)

    def log_likelihood(self, cumulative: Floats) -> float:
        with np.errstate(divide="ignore"):
            return float(self.weight @ np.log(np.maximum(self.held(cumulative), 0.0)))


def turnbull(rows: Observations) -> Masses:
    """Return the masses that maximise the likelihood. They lie in the innermost intervals."""
    ends = [_interval(kind, group) for kind, group in rows.groups.items()]
    lower, upper = map(np.concatenate, zip(*ends, strict=True))
    tops = np.unique(upper)
    bottoms = np.full(tops.size, -1.0)
    np.maximum.at(bottoms, np.searchsorted(tops, lower, "right"), lower)
    bottoms, tops = bottoms[bottoms >= 0], tops[bottoms >= 0]
    first, stop = (np.searchsorted(tops, x, "right") for x in (lower, upper))
    spans = _Rows(first, stop, rows.joined().weight)
    mass = np.diff(_maximised(spans, tops.size))
    kept = mass > _SLACK / spans.weight.sum()
    rank = np.append(0, np.cumsum(kept))
    spans, mass = _Rows(rank[spans.first], rank[spans.stop], spans.weight), mass[kept]
    return Masses(bottoms[kept], tops[kept], mass / mass.sum(), _variance(spans, mass))


def _interval(kind: int, rows: Group) -> tuple[Floats, Floats]:
    """Return what each length is known to be above, and what it is up to."""
    if kind == BETWEEN:
        return rows.bound, rows.length
    if kind == CENSORED:
        return rows.length, np.full_like(rows.length, np.inf)
    return np.nextafter(rows.length, 0), rows.length


def _maximised(rows: _Rows, count: int) -> Floats:
    """Alternate self-consistency with isotonic Newton steps, as Wellner and Zhan do."""
    from scipy.optimize import isotonic_regression

    cumulative, total = np.linspace(0, 1, count + 1), rows.weight.sum()
    for _ in range(_MOST_STEPS):
        gain = -np.cumsum(rows.pull(rows.weight / rows.held(cumulative), count + 1))[:-1] / total
        if gain.max() < 1 + _SLACK:
            break
        cumulative = np.append(0, np.cumsum(np.diff(cumulative) * gain))
        held = rows.held(cumulative)
        slope = rows.pull(rows.weight / held, count + 1)[1:-1]
        bend = sum(np.bincount(x, rows.weight / held**2, count + 1) for x in rows[:2])[1:-1]  # type: ignore[index]
        target = isotonic_regression(cumulative[1:-1] + slope / bend, weights=bend).x
        step = np.pad(target.clip(0, 1) - cumulative[1:-1], 1)
        height = rows.log_likelihood(cumulative)
        trials = (cumulative + step / 2**halvings for halvings in range(8))
        cumulative = next((x for x in trials if rows.log_likelihood(x) >= height), cumulative)
    return cumulative


def _variance(rows: _Rows, mass: Floats) -> Floats:
    """Invert the information in the cumulative masses, taking their places as known."""
    if mass.size > _MOST_MASSES:
        return np.full(mass.size, np.nan)
    bend = rows.weight / rows.held(np.append(0, np.cumsum(mass))) ** 2
    information = np.zeros((mass.size + 1,) * 2)
    for one, other in ((rows.first, rows.stop), (rows.stop, rows.first)):
        np.add.at(information, (one, one), bend)
        np.add.at(information, (one, other), -bend)
    return np.append(np.linalg.inv(information[1:-1, 1:-1]).diagonal(), np.nan)
