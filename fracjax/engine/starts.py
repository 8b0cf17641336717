"""Points for the solver to start from, taken from the data so that they follow its unit."""

import itertools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from fracjax.distributions import host
from fracjax.distributions.domains import Domain
from fracjax.distributions.family import Floats, Moments
from fracjax.distributions.kernels import Kernel
from fracjax.engine.likelihood import Model
from fracjax.engine.rows import LANES, Batch
from fracjax.engine.terms import Selection, term

_LARGEST_GRID = 1024


def starts(model: Model, batch: Batch, held: Floats) -> Floats:
    """Return starts in the solver's coordinates, with shape (samples, lanes, coordinates)."""
    guesses = batch.guesses
    if model.family.formulas.start is None:
        return _search_grid(model, batch, held)
    theta = dict(zip(model.family.parameters, model.family.formulas.start(guesses), strict=True))
    free = np.empty((*guesses.mean.shape, len(model.solved)))
    for i, (name, domain) in enumerate(model.solved.items()):
        free[..., i] = domain.unconstrain(np.asarray(theta[name]))
    if batch.samples[0].selection.width is not None:  # A window needs a finite mean.
        starts: Any = (
            model.constrain(x, held[i], np) for i, lanes in enumerate(free) for x in lanes
        )
        if not all(math.isfinite(host.moments(model.family, theta)[0]) for theta in starts):
            return _search_grid(model, batch, held)
    return free


def _search_grid(model: Model, batch: Batch, held: Floats) -> Floats:
    """Return the best combinations of the values that parameters of unknown meaning often have."""
    guess = Moments(*(values[:, 0] for values in batch.guesses))
    axes = [_candidates(domain, guess) for domain in model.solved.values()]
    sizes = [len(axis) for axis in axes]
    if math.prod(sizes) <= _LARGEST_GRID:
        picks = np.array(list(itertools.product(*map(range, sizes))))
    else:
        picks = np.random.default_rng(0).integers(sizes, size=(_LARGEST_GRID, len(sizes)))
    grid = np.array([axis[pick] for axis, pick in zip(axes, picks.T, strict=True)]).T
    rows = batch.sketched
    sketch = {kind: blocks.values[:, :, 0, 0] for kind, blocks in rows.groups.items()}
    value = np.asarray(_log_likelihoods(model, held, sketch, rows.selection, grid))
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
def _log_likelihoods(model: Model, held: Array, sketch: Any, selection: Any, grid: Array) -> Array:
    def value(held: Array, sketch: dict[int, Array], selection: Selection, free: Array) -> Any:
        theta, total = model.constrain(free, held), jnp.zeros(())
        for kind, (length, weight, *bounds) in sketch.items():
            terms = term(model.family, kind, selection)(theta, length, bounds)
            total += jnp.where(weight > 0, weight * terms, 0.0).sum()
        return total

    return jax.vmap(jax.vmap(value, (None, None, None, 0)))(held, sketch, selection, grid)
