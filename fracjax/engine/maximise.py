"""Maximum likelihood from several starts, for one sample or a batch."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from fracjax.distributions.family import Floats
from fracjax.distributions.kernels import Kernel
from fracjax.distributions.settings import own_settings
from fracjax.engine import lbfgs, newton
from fracjax.engine.likelihood import Expansion, Model, expand
from fracjax.engine.newton import Climb
from fracjax.engine.optimum import Optimum
from fracjax.engine.rows import LANES, Batch, Rows
from fracjax.engine.starts import starts
from fracjax.errors import InputError, unknown

_TIE = 1e-8


class _End(NamedTuple):
    """Where one start ended, on the host."""

    converged: bool
    value: float
    free: list[float]
    sums: list[float]

    def merit(self) -> float:
        """Rank ends by height. A maximum wins ties, but not against a point clearly above it."""
        return self.value + _TIE * (1 + abs(self.value)) if self.converged else self.value


def maximise(model: Model, batch: Batch, held: Floats, solver: str = "newton") -> list[Optimum]:
    """Fit each sample in float64, on the caller's default device. Failure is data.

    `held` has a row of values for each sample, in the order of ``model.held``.
    """
    if solver not in SOLVERS:
        raise unknown("solver", solver, SOLVERS)
    # A start that runs away overflows, and is then judged not to have converged.
    with own_settings(), np.errstate(all="ignore"):
        try:
            ends = SOLVERS[solver](model, batch, held, starts(model, batch, held))
        except NotImplementedError as error:
            raise InputError(
                f"JAX cannot differentiate the {model.family.name} family as the {solver} solver "
                f"needs ({error}). With solver='lbfgs', first derivatives are enough."
            ) from error
        return [
            Optimum(model, model.constrain(end.free, values, np), end.sums, end.converged)
            for end, values in zip(map(_best, ends), held.tolist(), strict=True)
        ]


def _search_by_newton(model: Model, batch: Batch, held: Floats, start: Floats) -> list[list[_End]]:
    """Climb from every start on a sketch of each sample, then from the top on the whole of it."""

    def finish(points: list[Any]) -> list[_End]:
        pooled = _newton(model, batch.whole, held, np.array([[free] * LANES for free in points]))
        return [lanes[0] for lanes in _read(model, pooled)]

    rough = _read(model, _newton(model, batch.sketched, held, start))
    if batch.sketches_are_whole:
        return rough
    tops = list(map(_best, rough))
    ends = finish([top.free if top.converged else s[0] for top, s in zip(tops, start, strict=True)])
    if all(map(_settled, rough, ends)):
        return [[end] for end in ends]
    # There are several hills, or the sketch has misled: let the whole sample judge each start.
    converged = np.array([[[end.converged] for end in lanes] for lanes in rough])
    resumed = np.where(converged, [[end.free for end in lanes] for lanes in rough], start)
    others = [finish(list(resumed[:, lane])) for lane in range(LANES)]
    return [list(lanes) for lanes in zip(ends, *others, strict=True)]


def _best(ends: list[_End]) -> _End:
    return max(ends, key=_End.merit)


def _settled(rough: list[_End], end: _End) -> bool:
    """Return whether the sketch has no hill, or has one and the whole sample has it too."""
    hills = [lane for lane in rough if lane.converged]
    top = _best(rough)
    return not hills or (end.converged and all(hill.merit() >= top.value for hill in hills))


def _search_by_lbfgs(model: Model, batch: Batch, held: Floats, start: Floats) -> list[list[_End]]:
    return _read(model, _lbfgs(model, batch.whole, held, start))


SOLVERS = {"newton": _search_by_newton, "lbfgs": _search_by_lbfgs}


@Kernel
def _newton(model: Model, rows: Rows, held: Array, start: Array) -> Array:
    def one(rows: Rows, held: Array, start: Array) -> Climb:
        return newton.climb(partial(expand, model, held, rows), start, model.logarithmic)

    return _for_each_sample(one, rows, held, start)


@Kernel
def _lbfgs(model: Model, rows: Rows, held: Array, start: Array) -> Array:
    def one(rows: Rows, held: Array, start: Array) -> Climb:
        @jax.jit
        def pooled(free: Array) -> Expansion:
            return Expansion(expand(model, held, rows, jnp.tile(free, (LANES, 1)), order=1).sums[0])

        return jax.vmap(lambda free: lbfgs.climb(pooled, free, model.logarithmic))(start)

    return _for_each_sample(one, rows, held, start)


def _for_each_sample(solve: Callable[..., Climb], rows: Rows, held: Array, start: Array) -> Array:
    """Solve a batch, and return each lane's end as one row, for a single trip to the host."""
    if len(start) > 1:
        end = jax.vmap(solve, (rows.axes(), 0, 0))(rows, held, start)
    else:  # Batching a loop traces it several times over, which a batch of one has no use for.
        end = jax.tree.map(lambda values: values[None], solve(rows.first(), held[0], start[0]))
    converged = end.converged[..., None]
    free = end.free + jnp.where(converged, end.step, 0.0)
    return jnp.concatenate([converged.astype(free.dtype), free, end.at.sums], axis=-1)


def _read(model: Model, table: Array) -> list[list[_End]]:
    """Return each sample's ends."""
    split = 1 + len(model.solved)
    return [
        [_End(bool(row[0]), row[split], row[1:split], row[split:]) for row in lanes]
        for lanes in np.asarray(table).tolist()
    ]
