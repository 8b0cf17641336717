"""Points for the solver to start from, taken from the data so that they follow its unit."""

import itertools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from fracjax.distributions.domains import Domain
from fracjax.distributions.family import Floats, Moments
from fracjax.distributions.kernels import Kernel
from fracjax.engine.likelihood import Model
from fracjax.engine.rows import LANES, Batch, Rows

_LARGEST_GRID = 1024


def starts(model: Model, batch: Batch, held: Floats) -> Floats:
    """Return starts in the solver's coordinates, with shape (samples, lanes, coordinates)."""
    guesses = batch.guesses
    if model.family.formulas.start is None:
        return _search_grid(model, batch.sketched, held, guesses)
    theta = dict(zip(model.family.parameters, model.family.formulas.start(guesses), strict=True))
    free = np.empty((*guesses.mean.shape, len(model.solved)))
    for i, (name, domain) in enumerate(model.solved.items()):
        free[..., i] = domain.unconstrain(np.asarray(theta[name]))
    return free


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
    sketch = (blocks.values[:, :, 0, 0] for blocks in (rows.complete, rows.censored))
    value = np.asarray(_log_likelihoods(model, held, *sketch, grid))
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


@Kernel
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
