"""Scattering a set's traces over a box, in JAX.

The traces that meet the box are those with a centre inside it, and those that reach in from a
centre outside, however far. Of the second kind only the part within the box is drawn. It is half
the stretch from a random point of a trace to its end. So no long trace is missed.
"""

import copy
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import ndtri
from scipy import special

from fracjax.distributions.family import Family, Floats
from fracjax.errors import InputError
from fracjax.synthetic.clipper import Traces
from fracjax.synthetic.laws import Law, fractions, look_up
from fracjax.synthetic.shapes import Shape

MAX_SLOTS = 2_000_000
_DIRECTIONS = 2048
_COUNTS = 2048
_WIDEST_MARGIN = 4


@dataclass(frozen=True, eq=False)
class FractureSet:
    """A set of straight traces, for `fracjax.simulate`.

    Parameters
    ----------
    family, params
        The law of lengths, such as ``"lognormal"`` and ``{"mu": 0, "sigma": 1}``.
    density
        Traces per unit area, P20.
    azimuth, spread
        The mean and standard deviation of azimuths, in degrees. A spread of 90 or more is uniform.
        `azimuth` may instead be a list of azimuths to draw from.
    cluster_size, cluster_radius
        The mean number of centres in a cluster, or 1 for none; and their scatter, as a share of the
        distance between clusters.
    """

    family: str | Family
    params: dict[str, float]
    density: float = 1.0
    azimuth: Any = 0.0
    spread: float = 6.0
    cluster_size: float = 1.0
    cluster_radius: float = 0.15
    law: Law = field(init=False, repr=False)

    def __post_init__(self) -> None:
        vars(self)["law"] = Law.of(self.family, self.params)
        least = {"density": 1e-300, "spread": 0, "cluster_size": 1, "cluster_radius": 1e-6}
        for name, low in least.items():
            value = getattr(self, name)
            if isinstance(value, bool) or not (
                isinstance(value, Real) and low <= float(value) < np.inf
            ):
                rule = "positive" if 0 < low < 1 else f"{low} or more"
                raise InputError(f"{name} must be a number, {rule}, not {value!r}.")
        given = np.ravel(self.azimuth)
        if given.dtype.kind not in "iuf" or not given.size or not np.isfinite(given).all():
            raise InputError(f"azimuth must be in degrees, not {self.azimuth!r}.")
        # Both are read later, by when the caller may have changed them.
        vars(self).update(params=dict(self.params), azimuth=copy.copy(self.azimuth))

    @cached_property
    def azimuths(self) -> Floats:
        """Azimuths that are all equally likely, in order."""
        share = (np.arange(_DIRECTIONS) + 0.5) / _DIRECTIONS
        if np.ndim(self.azimuth):
            return np.sort(self.azimuth).astype(float)[(share * len(self.azimuth)).astype(int)]
        return (
            180 * share if self.spread >= 90 else self.azimuth + self.spread * special.ndtri(share)
        )


class Scatter(NamedTuple):
    """A set over one box, as the device reads it."""

    tables: Any
    headings: Any
    half: Any
    outer_share: Any
    counts: Any
    count_cdf: Any
    clusters: Any  # Their number and radius, or None.

    @classmethod
    def of(cls, fractures: FractureSet, density: float, shape: Shape) -> tuple["Scatter", int]:
        """Return the arrays, and the number of traces for which there must be room."""
        half, law = shape.half, fractures.law
        if fractures.cluster_size > 1:  # Only the centres in the box are clustered: widen it.
            half += (1 + 1j) * min(law.lengths_at(0.99) / 2, _WIDEST_MARGIN * abs(half))
        inner, outer = density * 4 * half.real * half.imag, density * 2 * abs(half) * law.mean
        expected, reach = inner + outer, 7 * (inner + outer) ** 0.5 + 10
        if not expected + reach <= MAX_SLOTS:
            raise InputError(
                f"One outcrop would take {expected:.3g} traces, and the limit is {MAX_SLOTS:,}. "
                "Ask for fewer, or for a finer resolution."
            )
        step = np.ceil(2 * reach / _COUNTS)
        counts = max(np.floor(expected - reach), 0) + step * np.arange(_COUNTS)
        clusters = None
        if fractures.cluster_size > 1:
            number = max(round(inner / fractures.cluster_size), 1)
            clusters = np.array(
                [number, fractures.cluster_radius * (inner / density / number) ** 0.5]
            )
        heading = shape.headings(fractures.azimuths)
        arrays = cls(
            law.tables,
            np.array([np.append(x, -x) for x in (heading.real, heading.imag)]),
            np.array([half.real, half.imag]),
            np.float64(outer / expected),
            counts,
            special.pdtr(counts + step // 2, expected),
            clusters,
        )
        return arrays, int(expected + reach) + 1

    def traces(self, key: Array, slots: int) -> Traces:
        """Draw one realisation. It is the same whatever the number of slots."""
        words = jax.random.bits(key, (slots + 1, 3 if self.clusters is None else 4), jnp.uint64)
        count = self.counts[jnp.sum(self.count_cdf[:-1] < fractions(words[0, 0])[0])]
        (across, along), (size, kind), (turn, _) = (fractions(words[1:, i]) for i in range(3))
        direction = (turn * self.headings.shape[1]).astype(jnp.int32)
        east, north = (x.at[direction].get(mode="promise_in_bounds") for x in self.headings)
        outer = kind < self.outer_share
        length = look_up(self.tables, outer, size)

        centre = [half * (2 * x - 1) for half, x in zip(self.half, (across, along), strict=True)]
        if self.clusters is not None:
            centre = self._clustered(key, words[1:, 3], across, along)
        # One that reaches in starts on a line that may meet the box, just before it would enter.
        reach = jnp.hypot(*self.half)
        line = -north * reach * (2 * across - 1), east * reach * (2 * across - 1)
        sides = zip(self.half, line, (east, north), strict=True)
        entry = jnp.maximum(*((-jnp.copysign(half, u) - x) / u for half, x, u in sides))
        entry, lead = jnp.clip(entry, -2 * reach, 2 * reach), 1e-3 * reach
        x, y = (
            jnp.where(outer, on_line + (entry - lead) * u, middle - length / 2 * u)
            for on_line, middle, u in zip(line, centre, (east, north), strict=True)
        )
        length = jnp.where(outer, lead + length / 2, length)
        return Traces(x, y, east, north, jnp.where(jnp.arange(slots) < count, length, 0.0))

    def _clustered(self, key: Array, words: Array, *noise: Array) -> list[Array]:
        """Scatter centres about parents. They wrap around the box, so the density stays even."""
        number, radius = self.clusters
        parent = (fractions(words)[0] * number).astype(jnp.uint32)
        root = jax.random.fold_in(key, 1)
        place_of = jax.vmap(lambda i: jax.random.bits(jax.random.fold_in(root, i), (), jnp.uint64))
        return [
            (2 * half * place + radius * ndtri(x)) % (2 * half) - half
            for half, place, x in zip(self.half, fractions(place_of(parent)), noise, strict=True)
        ]
