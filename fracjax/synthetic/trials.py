"""Simulating, clipping and fitting many realisations of one survey.

Each realisation is boiled down, on the device, to Chebyshev sums over its pieces with 0, 1 and 2
censored ends. Every method and family is then fitted to those few numbers, as a bootstrap's
replicates are. A fit that this does not settle is made again from the pieces, by `fit`.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from fracjax.distributions.family import Floats
from fracjax.distributions.kernels import chunk_kernel
from fracjax.distributions.settings import own_settings
from fracjax.engine import newton
from fracjax.engine.devices import platform
from fracjax.engine.likelihood import Model, expand
from fracjax.engine.observations import Table
from fracjax.engine.optimum import covariances
from fracjax.engine.resampling.nodes import BLOCK, Nodes
from fracjax.engine.resampling.refit import blocked, climb_on_nodes
from fracjax.engine.rows import Batch, Blocks, Rows
from fracjax.engine.starts import starts
from fracjax.engine.terms import CENSORED, COMPLETE
from fracjax.errors import FitError, InputError
from fracjax.lengths import methods
from fracjax.lengths.fitting import Candidate
from fracjax.sample import Sample
from fracjax.synthetic.laws import Law
from fracjax.synthetic.surveys import Layout, Survey, draw

_NODES = Nodes(-1.0, 1.0, False, 24)
_STOPS = newton.Stop(steps=np.array([40, 1]), tolerance=np.array([1e-4, 1e-4]))
_LARGEST_ERROR = 1e-5
_MOST_LANES = 4096


class Block(NamedTuple):
    """Some realisations: their pieces with 0, 1 and 2 censored ends, and each model's fits.

    A fit's row has the AIC, the mean and the parameters, and then those values' standard errors. It
    is NaN if there is no fit.
    """

    counts: Floats
    fits: dict[tuple[str, str], Floats]


class _Setting(NamedTuple):
    """A model and a method, as the device reads them."""

    mix: Any  # From pieces by their censored ends to the likelihood's kinds of term.
    censored_share: Any
    selection: Any
    sandwich: Any
    held: Any
    start: Any


class _Subject(NamedTuple):
    model: Model
    kinds: tuple[int, ...]

    @property
    def family(self) -> Any:
        return self.model.family


class Trials:
    """The realisations of a survey. Each depends on the seed, the stream and its number alone."""

    def __init__(self, survey: Survey, seed: int, stream: int) -> None:
        self.survey, self._layout = survey, survey.layout
        self._numbers = np.uint64(seed), np.uint32(stream), np.float64(survey.limit)
        self.lanes = min(platform().lanes, _MOST_LANES)
        self._plans: dict[tuple[str, str], tuple[Candidate, _Subject, _Setting]] = {}

    def prepare(self, law: Law, models: Mapping[str, Candidate], names: Sequence[str]) -> None:
        """Choose the models and methods, and find where their fits start from the first block."""
        (sums, span), self._layout = self._sized(_sums, np.arange(self.lanes))
        for method in names:
            for name, candidate in models.items():
                subject, setting = self._setting(law, candidate, method)
                with own_settings():
                    found = np.asarray(_fits(subject, setting, sums, span))
                theta = found[np.isfinite(found[:, 0]), 2 : 2 + len(candidate.family.parameters)]
                if theta.size:
                    setting = setting._replace(
                        start=subject.model.unconstrain(np.median(theta, 0))[0]
                    )
                self._plans[method, name] = candidate, subject, setting

    def block(self, first: int, count: int) -> Block:
        """Return `count` realisations from `first` on, at most one for each of `lanes`."""
        sums, span = self._sized(_sums, first + np.arange(self.lanes))[0]
        with own_settings():
            running = {key: _fits(*plan[1:], sums, span) for key, plan in self._plans.items()}
        fits = {key: np.array(found)[:count] for key, found in running.items()}
        for lane in np.flatnonzero(np.any([np.isnan(x[:, 0]) for x in fits.values()], axis=0)):
            sample = self.sample(first + int(lane))
            for (method, name), found in fits.items():
                if sample is not None and np.isnan(found[lane, 0]):
                    found[lane] = _exactly(self._plans[method, name][0], sample, method)
        return Block(np.asarray(sums)[:count, :, 0], fits)

    def sample(self, number: int) -> Sample | None:
        """Return one realisation's lengths, unless it has none."""
        length, ends = map(np.asarray, self._sized(_pieces, np.int64(number))[0])
        seen, (limit, exposure) = length > 0, (self.survey.limit, self.survey.exposure)
        if not seen.any():
            return None
        known: Any = {"censored_ends": ends[seen]} if exposure else {"censored": ends[seen]}
        return Sample(length[seen], **known, truncation=limit, exposure=exposure)

    def traces(self, number: int) -> Any:
        """Return the ends of one outcrop's traces on the map, with shape (traces, 2, 2)."""
        shape = self.survey.shape
        assert shape is not None
        with own_settings():
            drawn = _traces(self._layout, self.survey.arrays, self._numbers, np.int64(number))
        x, y, east, north, length = map(np.asarray, drawn)
        ends = (x + 1j * y)[:, None] + ((east + 1j * north) * length)[:, None] * [0, 1]
        return (shape.centre + shape.turn * ends[length > 0]).view(float).reshape(-1, 2, 2)

    def _sized(self, kernel: Any, index: Any) -> tuple[Any, Layout]:
        """Run a kernel, with more spare room until that is enough."""
        layout = self._layout
        with own_settings():
            while True:
                *found, had_room = kernel(layout, self.survey.arrays, self._numbers, index)
                if np.all(had_room):
                    return found, layout
                layout = layout._replace(spare=2 * layout.spare or 128)

    def _setting(self, law: Law, candidate: Candidate, method: str) -> tuple[_Subject, _Setting]:
        terms, shares = methods.TREATMENTS[method]
        kinds = tuple(sorted({COMPLETE, CENSORED, *terms}))
        exposure = self.survey.exposure if method == "window" else None
        selection = methods.selection(self.survey.limit or None, exposure)
        length = law.lengths_at(np.linspace(0.02, 0.98, 64))
        guide = Table(length, np.zeros(64), np.ones(64), 1.0, kinds, selection)
        held = np.array([candidate.fixed[name] for name in candidate.model.held], float)
        with own_settings():
            start = starts(candidate.model, Batch([guide.observations()]), held[None])[0, 0]
        mix = np.equal.outer(kinds, terms) * shares
        setting = _Setting(
            mix, np.float64(shares[1]), selection, np.bool_(method == "tips"), held, start
        )
        return _Subject(candidate.model, kinds), setting


def _exactly(candidate: Candidate, sample: Sample, method: str) -> Any:
    try:
        fit = candidate.fit(sample, method, Batch([methods.observations(sample, method)]), "newton")
    except (FitError, InputError):
        return np.nan
    return [fit.aic, fit.mean, *fit.theta, fit.mean_stderr, *fit.stderr.values()]


def _key(numbers: Any, index: Array) -> Array:
    root = jax.random.fold_in(jax.random.key(numbers[0], impl="threefry2x32"), numbers[1])
    return jax.random.fold_in(root, index)


@chunk_kernel
def _traces(layout: Layout, arrays: Any, numbers: Any, index: Array) -> Any:
    return tuple(arrays[0].traces(_key(numbers, index), layout.slots))


@chunk_kernel
def _pieces(layout: Layout, arrays: Any, numbers: Any, index: Array) -> Any:
    (length, ends), whole = draw(layout, arrays, _key(numbers, index))
    return jnp.where(length > numbers[2], length, 0.0), ends, whole


@chunk_kernel
def _sums(layout: Layout, arrays: Any, numbers: Any, index: Array) -> Any:
    """Return each realisation's sums by censored ends, and the range of its log lengths."""

    def one(index: Array) -> Any:
        length, ends, whole = _pieces.function(layout, arrays, numbers, index)
        log = jnp.log(length)
        low, high = jnp.where(length > 0, log, jnp.inf).min(), log.max()
        x = jnp.where(length > 0, (2 * log - low - high) / (high - low + 1e-9), 0.0)
        terms = [jnp.ones_like(x), x]
        while len(terms) < _NODES.size:
            terms.append(2 * x * terms[-1] - terms[-2])
        member = ((length > 0)[None] & (ends[None] == jnp.arange(3)[:, None])).astype(float)
        return member @ jnp.stack(terms).T, jnp.stack([low, high]), whole

    rows = layout.slots * layout.spare if layout.kind == "scanlines" else layout.slots
    at_once = min(max(platform().lanes * 64 // rows, 1), len(index))
    return jax.lax.map(one, index, batch_size=2 ** (at_once.bit_length() - 1))


@chunk_kernel
def _fits(subject: _Subject, setting: _Setting, sums: Array, span: Array) -> Array:
    model = subject.model
    to_nodes = np.array([_NODES.to_series(rough=rough) for rough in (False, True)])
    weights = jnp.einsum("ke,les,rsn->lrkn", setting.mix, sums, to_nodes)
    low, high = span[:, :1], span[:, 1:]
    length = blocked(jnp.exp(low + (high - low) * (1 + _NODES.length[None]) / 2))

    def about(weights: Array) -> Any:
        groups = {
            kind: Blocks((length, blocked(weights[:, i])), _NODES.size // BLOCK)
            for i, kind in enumerate(subject.kinds)
        }
        rows = Rows(groups, setting.censored_share, setting.selection, False)
        return partial(expand, model, setting.held, rows, unlimited=True)

    end, error = climb_on_nodes(model, about, weights, setting.start, _STOPS)

    def finish(free: Array, at: Any) -> Array:
        theta = model.constrain(free, setting.held)
        bread, sandwich = covariances(model, theta, at, newton.inverse(at), jnp)
        mean, along = jax.linearize(
            lambda *x: model.family.formulas.mean_and_variance(x)[0], *theta
        )
        slopes = jnp.vstack([jax.vmap(along)(*jnp.eye(len(theta)))[None], jnp.eye(len(theta))])
        variance = ((slopes @ jnp.where(setting.sandwich, sandwich, bread)) * slopes).sum(axis=1)
        return jnp.hstack([2 * free.size - 2 * at.value, mean, *theta, jnp.sqrt(variance)])

    return jnp.where(error[:, None] < _LARGEST_ERROR, jax.vmap(finish)(end.free, end.at), jnp.nan)
