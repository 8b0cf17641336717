"""Maximum likelihood from several starts, for one sample or a batch."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from fracjax.distributions.family import Floats
from fracjax.engine import lbfgs, newton
from fracjax.engine.likelihood import Expansion, Model, expand
from fracjax.engine.newton import Climb
from fracjax.engine.rows import BATCH_AXES, LANES, Batch, Rows
from fracjax.engine.starts import starts
from fracjax.errors import InputError, unknown


class Optimum(NamedTuple):
    """The best point that any start reached. The matrices are zero for held parameters."""

    theta: Floats
    log_likelihood: float
    inverse_information: Floats
    sandwich: Floats
    converged: bool
    steps: int


def maximise(model: Model, batch: Batch, held: Floats, solver: str = "newton") -> list[Optimum]:
    """Fit each sample in float64, on the caller's default device. Failure is data.

    `held` has a row of values for each sample, in the order of ``model.held``.
    """
    if solver not in SOLVERS:
        raise unknown("solver", solver, SOLVERS)
    # A start that runs away overflows, and is then judged not to have converged.
    with jax.enable_x64(True), np.errstate(all="ignore"):
        try:
            ends = SOLVERS[solver](model, batch, held, starts(model, batch, held))
        except NotImplementedError as error:
            raise InputError(
                f"JAX cannot differentiate the {model.family.name} family as the {solver} solver "
                f"needs ({error}). With solver='lbfgs', first derivatives are enough."
            ) from error
        return _report(model, held, _winners(ends))


def _search_by_newton(model: Model, batch: Batch, held: Floats, start: Floats) -> Climb:
    """Climb from every start on a sketch of each sample, then from the top on the whole of it."""

    def finish(free: Floats) -> Climb:
        return _to_host(_newton(model, batch.whole, held, np.repeat(free[:, None], LANES, axis=1)))

    rough = _to_host(_newton(model, batch.sketched, held, start))
    if batch.sketches_are_whole:
        return rough
    top = _winners(rough)
    ends = finish(np.where(top.converged[:, None], top.free, start[:, 0]))
    lower = rough.converged & (rough.at.value < (top.at.value - 1e-9 * top.at.weight)[:, None])
    if not lower.any() and (ends.converged[:, 0] | ~top.converged).all():
        return ends
    # There are several hills, or the sketch has misled: let the whole sample judge each start.
    resumed = np.where(lower[..., None], rough.free, start)
    others = [finish(resumed[:, lane]) for lane in range(LANES)]
    return jax.tree.map(lambda *lanes: np.concatenate(lanes, axis=1), ends, *others)


def _search_by_lbfgs(model: Model, batch: Batch, held: Floats, start: Floats) -> Climb:
    return _to_host(_lbfgs(model, batch.whole, held, start))


SOLVERS = {"newton": _search_by_newton, "lbfgs": _search_by_lbfgs}


@partial(jax.jit, static_argnums=0)
def _newton(model: Model, rows: Rows, held: Array, start: Array) -> Climb:
    def one(rows: Rows, held: Array, start: Array) -> Climb:
        return newton.climb(partial(expand, model, held, rows), start, model.logarithmic)

    if len(start) > 1:
        return jax.vmap(one, (BATCH_AXES, 0, 0))(rows, held, start)
    # Batching a loop traces it several times over, which a batch of one has no use for.
    first = jax.tree.map(
        lambda axis, x: x if axis is None else x[0], BATCH_AXES, rows, is_leaf=_none
    )
    return jax.tree.map(lambda x: x[None], one(first, held[0], start[0]))


@partial(jax.jit, static_argnums=0)
def _lbfgs(model: Model, rows: Rows, held: Array, start: Array) -> Climb:
    def one(rows: Rows, held: Array, start: Array) -> Climb:
        @jax.jit
        def pooled(free: Array) -> Expansion:
            return Expansion(expand(model, held, rows, jnp.tile(free, (LANES, 1)), order=1).sums[0])

        return jax.vmap(lambda free: lbfgs.climb(pooled, free, model.logarithmic))(start)

    return jax.vmap(one, (BATCH_AXES, 0, 0))(rows, held, start)


def _none(value: Any) -> bool:
    return value is None


def _to_host(ends: Climb) -> Climb:
    return jax.tree.map(np.asarray, ends)


def _winners(ends: Climb) -> Climb:
    """Return each sample's highest maximum or, if no start reached one, its highest point."""
    eligible = (ends.converged | ~ends.converged.any(axis=1, keepdims=True)) & (
        ends.at.value < np.inf
    )
    lane = np.where(eligible, ends.at.value, -np.inf).argmax(axis=1)
    chosen = (np.arange(lane.size), lane)
    return jax.tree.map(lambda values: values[chosen], ends)


def _report(model: Model, held: Floats, end: Climb) -> list[Optimum]:
    """Take the last, tiny step, and carry the errors over to the family's own parameters."""
    free = end.free + np.where(end.converged[:, None], end.step, 0.0)
    theta = np.array(model.constrain(free.T, held.T, np)).T
    jacobian = np.zeros((*theta.shape, len(model.solved)))
    for column, (name, domain) in enumerate(model.solved.items()):
        row = list(model.family.parameters).index(name)
        jacobian[:, row, column] = domain.slope(theta[:, row])
    information = np.where(end.converged[:, None, None], end.at.information, np.eye(free.shape[1]))
    bread = jacobian @ np.linalg.inv(information)
    inverse, sandwich = bread @ jacobian.mT, bread @ end.at.score_variance @ bread.mT
    columns = (end.at.value.tolist(), inverse, sandwich, end.converged.tolist(), end.steps.tolist())
    return [Optimum(*fields) for fields in zip(theta, *columns, strict=True)]
