"""The first-order solver: jaxopt's L-BFGS, for families that have no second derivative."""

import warnings
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from fracjax.engine.likelihood import Expansion, pair_columns
from fracjax.engine.newton import Climb, assess

_MAX_STEPS = 200
_TOLERANCE = 1e-6
_DIFFERENCE = 1e-5


def climb(expand: Callable[[Array], Expansion], start: Array, logarithmic: Array) -> Climb:
    """Maximise from one start, then judge the result as a Newton fit is judged."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "JAXopt is no longer maintained")
        from jaxopt import LBFGS, OptStep

    # L-BFGS needs coordinates of about unit curvature, whatever the unit of length.
    first = expand(start)
    scale = _natural_scale(first, logarithmic)

    def loss(offset: Array) -> tuple[Array, Array]:
        at = expand(start + scale * offset)
        return (first.value - at.value) / at.weight, -scale * at.gradient / at.weight

    # Every call of the loss is compiled anew. This line search and this loop make the fewest.
    solver = LBFGS(loss, value_and_grad=True, linesearch="backtracking")
    offset, state = jax.lax.while_loop(
        lambda step: (step.state.error > _TOLERANCE) & (step.state.iter_num < _MAX_STEPS),
        lambda step: solver.update(*step),
        OptStep(jnp.zeros_like(start), solver.init_state(jnp.zeros_like(start))),
    )

    # A line search on values stalls at the square root of their rounding error. Short steps on
    # the differenced gradient, which the errors need anyway, close that gap.
    def settle(here: Climb, _: None) -> tuple[Climb, None]:
        free = here.free + jnp.where((jnp.abs(here.step) < 1e-2 * scale).all(), here.step, 0.0)
        return assess(free, differenced(expand, free, scale), here.steps, logarithmic), None

    end = Climb(start + scale * offset, first, 0 * start, jnp.asarray(False), state.iter_num)
    return jax.lax.scan(settle, end, length=3)[0]


def _natural_scale(at: Expansion, logarithmic: Array) -> Array:
    """Return the change in each coordinate that moves a typical row's term by about one."""
    scale = jnp.sqrt(at.weight / jnp.diag(at.score_variance))
    scale = jnp.where(jnp.isfinite(scale), scale, 1.0)
    return jnp.where(logarithmic, jnp.minimum(scale, 1.0), scale)


def differenced(expand: Callable[[Array], Expansion], free: Array, scale: Array) -> Expansion:
    """Return the expansion, with the information from central differences of the gradient.

    `free` is one point, or a row of coordinates for each lane.
    """
    size, lanes = scale.size, tuple(range(1, free.ndim))
    step = jnp.diag(_DIFFERENCE * scale)
    shifts = jnp.expand_dims(jnp.vstack([jnp.zeros(size), step, -step]), lanes)
    around = jax.lax.map(expand, free[None] + shifts)
    ahead, behind = jnp.split(around.gradient[1:], 2)
    slopes = (behind - ahead) / jnp.expand_dims(2 * _DIFFERENCE * scale, (*lanes, -1))
    information = jnp.moveaxis(slopes, 0, -2)
    symmetric = (information + information.swapaxes(-1, -2)) / 2
    return Expansion(around.sums[0].at[..., pair_columns(size)].set(symmetric))
