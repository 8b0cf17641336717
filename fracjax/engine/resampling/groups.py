"""Each replicate's sandwich covariance, where whole groups of rows are drawn."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from fracjax.distributions.family import Family, Floats
from fracjax.distributions.kernels import Kernel
from fracjax.engine.padding import Indices, capacity, padded
from fracjax.engine.resampling.chunks import spread
from fracjax.engine.resampling.refit import Replicates
from fracjax.engine.resampling.urn import Drawing
from fracjax.engine.terms import term


class _Rows(NamedTuple):
    """The rows of one kind."""

    row: Any
    length: Any
    bound: Any
    weight: Any
    lot: Any


def group_covariances(
    family: Family, drawing: Drawing, replicates: Replicates, advance: Callable[[int], None]
) -> Floats:
    """Return covariances for which the scores are summed within each group, and then squared."""
    urn, chunks = drawing.urn, drawing.chunks
    assert urn.lot is not None
    table, kinds = urn.rows, {}
    for kind in table.kinds:
        rows = np.flatnonzero(table.kind == kind)
        columns = (
            rows,
            table.length[rows],
            table.bounds(kind, rows),
            table.weight[rows],
            urn.lot[rows],
        )
        kinds[kind] = _Rows(*(x if x is None else padded(x, capacity(rows.size)) for x in columns))
    zeros = np.zeros((capacity(urn.draws), len(family.parameters)))
    shared = chunks.share((kinds, table.selection, zeros))
    result = np.empty_like(replicates.covariance)

    def chunk(index: Indices, used: int) -> None:
        lanes = (drawing.counts(index), replicates.theta[index], replicates.bread[index])
        result[index[:used]] = np.asarray(_covariances(chunks, family, shared, lanes))[:used]
        advance(used)

    chunks.run(chunk, np.arange(len(result)))
    return result


@spread
@Kernel
def _covariances(family: Family, shared: Any, lanes: Any) -> Array:
    kinds, selection, zeros = shared

    def replicate(counts: Array, theta: Array, bread: Array) -> Array:
        total = zeros
        for kind, rows in kinds.items():
            slopes = jax.jacfwd(term(family, kind, selection))
            score = jnp.stack(slopes(tuple(theta), rows.length, rows.bound), axis=1)
            # A group that is drawn k times adds its square k times.
            weight = (rows.weight * jnp.sqrt(counts[rows.row].astype(float)))[:, None]
            total = total.at[rows.lot].add(jnp.where(weight > 0, weight * score, 0.0))
        influence = total @ bread
        return influence.T @ influence

    return jax.vmap(replicate)(*lanes)
