"""The orientation of a set, and the division of traces into sets by azimuth."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import i0e

from fracjax.errors import InputError
from fracjax.network.segments import Lengths
from fracjax.orientation import mean_azimuth

UNASSIGNED = "unassigned"
WIDEST_SET = 25  # Degrees of standard deviation.
Ranges = Mapping[str, tuple[float, float]]

_BINS = 180
_MOST_COMPONENTS = 8
_STEPS = 150
_MOST_CONCENTRATED = 0.998  # The mean resultant of a set that is 1.8° wide.
_DEEPEST_SADDLE = 0.75  # Two peaks are one set unless the density falls to this share of the lower.
_LEAST_SHARE = 0.02


def axial_statistics(azimuth: Lengths, length: Lengths) -> dict[str, float]:
    """Return the mean of axes weighted by length, its standard error, and their spread.

    >>> found = axial_statistics(np.array([179.0, 1.0]), np.ones(2))
    >>> found["mean_azimuth"], round(found["azimuth_std"], 3)
    (0.0, 1.0)
    """
    mean = mean_azimuth(azimuth, length)
    turned = length / length.sum() * np.exp(2j * np.radians(azimuth - mean))
    resultant = float(np.clip(turned.real.sum(), 1e-300, 1))
    freedom = azimuth.size / (azimuth.size - 1) if azimuth.size > 1 else np.nan
    stderr = np.degrees(np.sqrt(freedom * turned.imag @ turned.imag) / resultant) / 2
    return {
        "mean_azimuth": mean,
        "azimuth_stderr": float(np.minimum(stderr, 90)),
        "azimuth_std": float(np.degrees(np.sqrt(np.abs(2 * np.log(resultant)))) / 2),
        "resultant": resultant,
    }


def assign(azimuth: Lengths, ranges: Ranges) -> NDArray[Any]:
    """Return each trace's set. A range runs clockwise from its first azimuth up to its second."""
    sets = np.full(azimuth.size, UNASSIGNED, object)
    arcs = {str(name): _arc(name, limits) for name, limits in ranges.items()}
    if not arcs:
        raise InputError("No set was given. Give ranges such as {'NE': (20, 70)}.")
    for name, (start, width) in arcs.items():
        for other, (other_start, _) in arcs.items():
            if other != name and (other_start - start) % 180 < width - 1e-9:
                raise InputError(f"The azimuths of sets {name} and {other} overlap. Narrow one.")
        sets[(azimuth - start) % 180 < width] = name
    return sets


def find_ranges(azimuth: Lengths, length: Lengths, count: int | None = None) -> Ranges:
    """Return a range for each peak of the azimuths' density, from the set with most length.

    The density is the mixture of von Mises laws and a uniform one that has the lowest BIC. A set
    is a peak and not a component, since one skewed or long-tailed set takes several of those.
    """
    if count is not None and not (isinstance(count, Integral) and int(count) > 0):
        raise InputError(
            f"Give the number of sets, or their ranges, such as {{'NE': (20, 70)}}, not {count!r}."
        )
    # Bins that start from the mean turn with the map.
    origin, step = mean_azimuth(azimuth, length), 180 / _BINS
    place = np.round((azimuth - origin) / step).astype(int) % _BINS
    # Short traces have rough azimuths, and count less. Long ones must not make peaks on their own.
    weight = np.minimum(length, np.quantile(length, 0.25))
    share = np.bincount(place, weight, _BINS) / weight.sum()
    density = _best_mixture(share, weight.sum() ** 2 / (weight @ weight))
    saddles = _saddles(density, share, count)
    if count is not None and max(len(saddles), 1) < count:
        raise InputError(
            f"The azimuths show {max(len(saddles), 1)} of the {count} peaks that you ask for. "
            "Give the sets' ranges instead."
        )
    if len(saddles) < 2:
        return {"1": (0.0, 180.0)}
    limits = np.round(origin + step * (saddles - 0.5), 6) % 180
    totals = np.bincount(place, length, _BINS)
    shares = np.add.reduceat(np.roll(totals, -saddles[0]), saddles - saddles[0])
    return {
        str(rank): (float(limits[i]), float(limits[(i + 1) % limits.size]))
        for rank, i in enumerate(np.argsort(-shares), 1)
    }


def _arc(name: Any, limits: Any) -> tuple[float, float]:
    try:
        start, stop = map(float, () if isinstance(limits, str) else limits)
    except (TypeError, ValueError):
        start = stop = np.nan
    width = stop - start if stop > start else (stop - start) % (180 if start <= 180 else 360)
    if not 0 < width <= 180:
        raise InputError(
            f"Set {name} needs two azimuths, at most 180° apart, such as (170, 10), not {limits!r}."
        )
    return start % 180, width


def _best_mixture(share: Lengths, size: float) -> Lengths:
    """Add components where the density falls shortest, and return the one with the lowest BIC."""
    axis = np.exp(2j * np.pi * np.arange(_BINS) / _BINS)
    smoothing = np.exp(20 * (np.outer(axis, axis.conj()).real - 1))
    weight, mean, density = np.ones(1), np.zeros(1, complex), np.ones(_BINS)
    best, lowest = density, 0.0
    for count in range(1, _MOST_COMPONENTS + 1):
        seed = axis[np.argmax(smoothing @ (share - density / _BINS))]
        weight, mean = np.append(weight, 1 / count), np.append(mean, 0.95 * seed)
        for _ in range(_STEPS):
            resultant = np.minimum(np.abs(mean), _MOST_CONCENTRATED)[:, None]
            kappa = resultant * (2 - resultant**2) / (1 - resultant**2)
            cosine = (axis * np.exp(-1j * np.angle(mean))[:, None]).real
            parts = (weight / weight.sum())[:, None] * np.exp(kappa * (cosine - 1)) / i0e(kappa)
            density = parts.sum(axis=0) + 1e-12
            parts *= share / density
            weight = parts.sum(axis=1) + 1e-12
            mean = np.append(0, (parts @ axis / weight)[1:])  # The first stays uniform.
        bic = 3 * count * np.log(max(size, 8)) - 2 * size * share @ np.log(density)
        if bic < lowest:
            best, lowest = density, bic
    return best


def _saddles(density: Lengths, share: Lengths, count: int | None) -> NDArray[np.intp]:
    """Return the bins between the peaks, having merged those that are faint or too many."""
    level = np.round(density / density.max(), 3)  # The limit of sets far apart lies midway.
    starts = np.flatnonzero(level != np.roll(level, 1))
    middles = starts + np.diff(starts, append=starts[:1] + _BINS) // 2
    runs = level[starts]
    saddles = np.sort(middles[(runs < np.roll(runs, 1)) & (runs < np.roll(runs, -1))] % _BINS)
    while saddles.size > 1:
        peaks, shares = (
            ufunc.reduceat(np.roll(values, -saddles[0]), saddles - saddles[0])
            for ufunc, values in ((np.maximum, density), (np.add, share))
        )
        height = density[saddles] / np.minimum(peaks, np.roll(peaks, 1))
        tiny = np.minimum(shares, np.roll(shares, 1)) < _LEAST_SHARE
        if not tiny.any() and (saddles.size <= count if count else height.max() <= _DEEPEST_SADDLE):
            break
        if count and not tiny.any() and height.max() <= _DEEPEST_SADDLE:
            tiny = np.minimum(shares, np.roll(shares, 1)) == shares.min()
        saddles = np.delete(saddles, np.argmax(height + 2 * tiny))
    return saddles
