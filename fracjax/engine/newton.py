"""Damped Newton steps on the exact Hessian, and the test of convergence that all solvers pass.

Newton's step does not change when a coordinate is shifted or scaled, which is all that a new
unit of length does to it. The damping keeps that property, so lengths need no rescaling.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from fracjax.engine.likelihood import Expansion, pair_columns, sum_count

_LONGEST_LOG_STEP = 2.0
_SMALLEST_PIVOT = 1e-10  # Of its diagonal entry. A flatter ridge has bumps from rounding alone.


class Stop(NamedTuple):
    """When a climb ends."""

    steps: Any = 100
    tolerance: Any = 1e-6  # The last step is still taken, which leaves an error of its square.


_IN_FULL = Stop()


class Climb(NamedTuple):
    """Where a solver stands."""

    free: Any
    at: Expansion
    step: Any  # Newton's step from here.
    converged: Any
    steps: Any


def assess(
    free: Array, at: Expansion, steps: Array, logarithmic: Array, stop: Stop = _IN_FULL
) -> Climb:
    """Return Newton's step from a point, and whether the point is a maximum."""
    step, definite = _solve(at, at.gradient)
    # Where the likelihood only levels off, the gain vanishes but the step does not: ask for both.
    no_gain = (step * at.gradient).sum() < stop.tolerance**2 * at.weight
    no_move = jnp.abs(step) < stop.tolerance * jnp.where(logarithmic, 1.0, 1 + jnp.abs(free))
    return Climb(free, at, step, definite & no_gain & no_move.all() & jnp.isfinite(at.value), steps)


def climb(
    expand: Callable[[Array], Expansion],
    starts: Array,
    logarithmic: Array,
    stop: Stop = _IN_FULL,
) -> Climb:
    """Maximise from each row of `starts`. A step that loses likelihood is tried again, shorter."""

    def advance(state: tuple[Climb, Array]) -> tuple[Climb, Array]:
        here, damping = state
        trial = here.free + damping[:, None] * here.step
        return _judge(here, damping, trial, expand(trial), logarithmic, stop)

    # The first pass takes a step of zero, so that the likelihood is compiled only once.
    lanes, size = starts.shape
    unseen = Expansion(np.tile([-np.inf] + [0.0] * (sum_count(size) - 1), (lanes, 1)))
    first = Climb(
        starts, unseen, np.zeros(starts.shape), np.zeros(lanes, bool), np.zeros(lanes, int)
    )
    end, _ = jax.lax.while_loop(lambda state: state[1].any(), advance, (first, jnp.ones(lanes)))
    return end


@jax.jit
def _judge(
    here: Climb, damping: Array, trial: Array, at: Expansion, logarithmic: Array, stop: Stop
) -> tuple[Climb, Array]:
    """Move to the trial points that are no worse. A damping of zero marks a finished lane."""

    def lane(here: Climb, damping: Array, trial: Array, at: Expansion) -> tuple[Climb, Array]:
        running = damping > 0
        here = here._replace(steps=here.steps + running)
        there = assess(trial, at, here.steps, logarithmic, stop)
        rounding = 1e-10 * (jnp.abs(here.at.value) + here.at.weight)
        better = running & (at.value >= here.at.value - rounding) & jnp.isfinite(there.step).all()
        kept = jax.tree.map(lambda new, old: jnp.where(better, new, old), there, here)

        reach = jnp.max(jnp.where(logarithmic, jnp.abs(there.step), 0.0)) / _LONGEST_LOG_STEP
        bolder = jnp.minimum(8 * damping, 1 / jnp.maximum(reach, 1.0))
        damping = jnp.where(better, bolder, damping / 4)
        finished = kept.converged | (kept.steps >= stop.steps) | (damping < 1e-30)
        return kept, jnp.where(finished, 0.0, damping)

    return jax.vmap(lane)(here, damping, trial, at)


def inverse(at: Expansion) -> Array:
    """Return the inverse of the information."""
    return jax.vmap(lambda column: _solve(at, column)[0])(jnp.eye(at.size))


def _solve(at: Expansion, vector: Array) -> tuple[Array, Array]:
    """Divide a vector by the information, and tell whether that is positive definite.

    Gauss-Jordan elimination with each pivot made positive turns a saddle into a hill. Written
    out on scalars it also fuses into a few kernels, which a LAPACK call cannot.
    """
    sums, right, size = list(at.sums), list(vector), at.size
    table = [[*(sums[c] for c in row), right[i]] for i, row in enumerate(pair_columns(size))]
    floors = [_SMALLEST_PIVOT * jnp.abs(table[i][i]) + 1e-300 for i in range(size)]
    definite = jnp.asarray(True)
    for i, floor in enumerate(floors):
        definite &= table[i][i] > floor
        scale = 1 / jnp.maximum(jnp.abs(table[i][i]), floor)
        pivot = [scale * entry for entry in table[i]]
        table = [[a - row[i] * b for a, b in zip(row, pivot, strict=True)] for row in table]
        table[i] = pivot
    return jnp.stack([row[-1] for row in table]), definite
