"""Points for the solver to start from, taken from the data so that they follow its unit."""

import itertools
import math
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from fracjax.distributions.domains import Domain
from fracjax.distributions.family import Floats, Moments
from fracjax.engine.likelihood import Model
from fracjax.engine.rows import LANES, Batch, Rows

_LARGEST_GRID = 1024

# One value a lane: how far to correct for censoring, and how to vary the spread and the skew.
_CORRECTION = np.array([0.5, 1.0, 0.0, 0.5])
_SPREAD = np.array([1.0, 1.25, 0.9, 1.1])
_SKEW = np.array([0.0, 0.6, -0.3, -0.8])


def starts(model: Model, batch: Batch, held: Floats) -> Floats:
    """Return starts in the solver's coordinates, with shape (samples, lanes, coordinates)."""
    guesses = _moments(batch.sketched)
    if model.family.formulas.start is None:
        return _search_grid(model, batch.sketched, held, guesses)
    theta = dict(zip(model.family.parameters, model.family.formulas.start(guesses), strict=True))
    free = np.empty((*guesses.mean.shape, len(model.solved)))
    for i, (name, domain) in enumerate(model.solved.items()):
        free[..., i] = domain.unconstrain(np.asarray(theta[name]))
    return free


def _sketch(rows: Rows) -> tuple[Floats, Floats]:
    """Return the complete and the censored sketches, with shape (samples, 2, width)."""
    return rows.complete.values[:, :, 0, 0], rows.censored.values[:, :, 0, 0]


def _moments(rows: Rows) -> Moments:
    complete, censored = _sketch(rows)
    length, weight = np.concatenate([complete, censored], axis=-1).swapaxes(0, 1)
    total = weight.sum(axis=1, keepdims=True)

    def average(values: Floats) -> Floats:
        return (weight * values).sum(axis=1, keepdims=True) / total

    log = np.log(length + (weight == 0))
    mean, log_mean = average(length), average(log)
    # Equal lengths have no spread, but a one-parameter family still needs a finite start.
    std = mean * np.sqrt(average((length / mean - 1) ** 2) + 1e-20)
    log_std = np.sqrt(average((log - log_mean) ** 2) + 1e-20)
    log_skew = average((log - log_mean) ** 3) / log_std**3

    # Total length over complete traces is the exponential's estimate of the mean. The narrower
    # the sample, the less of that stretch it needs.
    excess = (total / complete[:, 1].sum(axis=1, keepdims=True)) ** _CORRECTION
    stretch, widen = excess ** np.minimum(log_std, 1.0), np.sqrt(excess) * _SPREAD
    return Moments(
        mean * stretch, std * widen, log_mean + np.log(stretch), log_std * widen, log_skew + _SKEW
    )


def _search_grid(model: Model, rows: Rows, held: Floats, guesses: Moments) -> Floats:
    """Return the best combinations of the values that parameters of unknown meaning often have."""
    guess = Moments(*(values[:, 0] for values in guesses))
    axes = [_candidates(domain, guess) for domain in model.solved.values()]
    sizes = [len(axis) for axis in axes]
    if math.prod(sizes) <= _LARGEST_GRID:
        picks = np.array(list(itertools.product(*map(range, sizes))))
    else:
        picks = np.random.default_rng(0).integers(sizes, size=(_LARGEST_GRID, len(sizes)))
    grid = np.array([axis[pick] for axis, pick in zip(axes, picks.T, strict=True)]).T
    value = np.asarray(_log_likelihoods(model, held, *_sketch(rows), grid))
    best = np.argsort(-value, axis=1, kind="stable")[:, :LANES]  # NaN sorts last.
    return np.take_along_axis(grid, best[..., None], axis=1)


def _candidates(domain: Domain, guess: Moments) -> Floats:
    one = np.ones_like(guess.mean)
    if domain.is_real:
        low, high = guess.log_mean - guess.log_std, guess.log_mean + guess.log_std
        return np.array([-one / 2, one / 2, low, high, -guess.log_mean, guess.mean, 1 / guess.mean])
    if math.isfinite(domain.low) and math.isfinite(domain.high):
        return np.outer([-2.0, -0.5, 0.5, 2.0], one)
    # Shapes and spreads of log length; lengths; a rate; a variance.
    shapes = [one, 3 * one, guess.log_std, 1 / guess.log_std]
    lengths = [guess.mean, guess.mean / 4, guess.std, 1 / guess.mean, guess.std**2]
    return np.log([*shapes, *lengths]) * (1 if math.isinf(domain.high) else -1)


@partial(jax.jit, static_argnums=0)
def _log_likelihoods(model: Model, held: Array, ended: Array, cut: Array, grid: Array) -> Array:
    formulas = model.family.formulas

    def value(held: Array, ended: Array, cut: Array, free: Array) -> Array:
        theta = model.constrain(free, held)
        terms = jnp.hstack(
            [formulas.log_density(theta, ended[0]), formulas.log_survival(theta, cut[0])]
        )
        weight = jnp.hstack([ended[1], cut[1]])
        return jnp.where(weight > 0, weight * terms, 0.0).sum()

    return jax.vmap(jax.vmap(value, (None, None, None, 0)))(held, ended, cut, grid)
