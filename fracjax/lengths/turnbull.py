"""Turnbull's estimate of the survival function, from lengths that are known within intervals."""

from typing import NamedTuple

import numpy as np

from fracjax.distributions.family import Floats
from fracjax.engine.observations import Group, Observations
from fracjax.engine.padding import Indices
from fracjax.engine.terms import BETWEEN, CENSORED

_MOST_STEPS = 2000
_MOST_MASSES = 2000  # For the variance, which inverts their information.
_SLACK = 1e-9
_RIDGE = 1e-14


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

    first: Indices
    stop: Indices
    weight: Floats

    def held(self, cumulative: Floats) -> Floats:
        return cumulative[self.stop] - cumulative[self.first]

    def among(self, kept: Indices) -> "_Rows":
        """Return the same rows, once only some of the masses are left."""
        first, stop = (np.searchsorted(kept, x) for x in (self.first, self.stop))
        return _Rows(first, stop, self.weight)

    def slope(self, cumulative: Floats) -> Floats:
        """Return the derivative of the log-likelihood in each cumulative mass."""
        each = self.weight / self.held(cumulative)
        rising, falling = (np.bincount(x, each, cumulative.size) for x in (self.stop, self.first))
        return np.subtract(rising, falling, dtype=float)

    def information(self, cumulative: Floats) -> Floats:
        """Return minus its second derivatives."""
        bend = self.weight / self.held(cumulative) ** 2
        information = np.zeros((cumulative.size, cumulative.size))
        for one, other in ((self.first, self.stop), (self.stop, self.first)):
            np.add.at(information, (one, one), bend)
            np.add.at(information, (one, other), -bend)
        return information

    def log_likelihood(self, cumulative: Floats) -> float:
        with np.errstate(divide="ignore"):
            return float(self.weight @ np.log(np.maximum(self.held(cumulative), 0.0)))


def turnbull(rows: Observations) -> Masses:
    """Return the masses that maximise the likelihood. They lie in the innermost intervals.

    As Frydman showed, a row's own truncation limit can end such an interval too.
    """
    ends = [_ends(kind, group) for kind, group in rows.groups.items()]
    lower, upper, limit = map(np.concatenate, zip(*ends, strict=True))
    tops = np.unique(np.append(upper, limit))
    bottoms = np.full(tops.size, -1.0)
    np.maximum.at(bottoms, np.searchsorted(tops, lower, "right"), lower)
    bottoms, tops = bottoms[bottoms >= 0], tops[bottoms >= 0]
    first, stop, entry = (np.searchsorted(tops, x, "right") for x in (lower, upper, limit))

    count = _reach(first, entry, tops.size)
    used = entry < count
    weight = rows.joined().weight[used]
    spans = _Rows(first[used], np.minimum(stop[used], count), weight)
    entries, place = np.unique(entry[used], return_inverse=True)
    seen = _Rows(entries, np.full(entries.size, count), np.bincount(place, weight).astype(float))

    mass = np.diff(_maximised(spans, seen, count))
    kept = np.flatnonzero(mass > _SLACK / weight.sum())
    spans, seen = spans.among(kept), seen.among(kept)
    mass = mass[kept] / mass[kept].sum()
    return Masses(bottoms[kept], tops[kept], mass, _variance(spans, seen, mass))


def _ends(kind: int, rows: Group) -> tuple[Floats, Floats, Floats]:
    """Return what each length is known to be above, what it is up to, and its own limit or 0."""
    bounds = list(rows.bounds)
    upper = rows.length
    if kind == BETWEEN:
        lower = bounds.pop(0)
    elif kind == CENSORED:
        lower = rows.length
        upper = np.full_like(lower, np.inf)
    else:
        lower = np.nextafter(upper, 0)
    return lower, upper, bounds[0] if bounds else np.zeros_like(lower)


def _reach(first: Indices, entry: Indices, count: int) -> int:
    """Return how many masses there are up to the first that no row at risk is known to outlast.

    The estimate falls to zero there, as Kaplan-Meier's does, whatever rows enter later.
    """
    outlasting = np.bincount(entry, minlength=count) - np.bincount(first, minlength=count)
    return int(np.argmax(np.cumsum(outlasting) == 0)) + 1


def _maximised(rows: _Rows, seen: _Rows, count: int) -> Floats:
    """Alternate self-consistency with isotonic Newton steps, as Wellner and Zhan do.

    The likelihood is that of the `rows`, over that of the ranges in which they could be `seen`.
    """
    from scipy.optimize import isotonic_regression

    def log_likelihood(cumulative: Floats) -> float:
        height = rows.log_likelihood(cumulative)
        return height - seen.log_likelihood(cumulative) if height > -np.inf else height

    cumulative = np.linspace(0, 1, count + 1)
    for _ in range(_MOST_STEPS):
        gain = np.cumsum(rows.slope(cumulative))[:-1] / np.cumsum(seen.slope(cumulative))[:-1]
        if gain.max() < 1 + _SLACK:
            break
        cumulative = np.append(0, np.cumsum(np.diff(cumulative) * gain))
        cumulative /= cumulative[-1]
        slope = (rows.slope(cumulative) - seen.slope(cumulative))[1:-1]
        each = rows.weight / rows.held(cumulative) ** 2
        bend = np.bincount(np.append(rows.first, rows.stop), np.tile(each, 2), count + 1)[1:-1]
        target = isotonic_regression(cumulative[1:-1] + slope / bend, weights=bend).x
        step = np.pad(target.clip(0, 1) - cumulative[1:-1], 1)
        height = log_likelihood(cumulative)
        trials = (cumulative + step / 2**halvings for halvings in range(8))
        cumulative = next((x for x in trials if log_likelihood(x) >= height), cumulative)
    return cumulative


def _variance(rows: _Rows, seen: _Rows, mass: Floats) -> Floats:
    """Invert the information in the cumulative masses, taking their places as known."""
    if mass.size > _MOST_MASSES:
        return np.full(mass.size, np.nan)
    cumulative = np.append(0, np.cumsum(mass))
    information = rows.information(cumulative)
    # The rows may not tell how two masses on either side of a limit share their sum.
    information += np.diag(_RIDGE * information.diagonal()) - seen.information(cumulative)
    variance = np.linalg.inv(information[1:-1, 1:-1]).diagonal()
    return np.append(np.where(variance > 0, variance, np.nan), np.nan)
