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


class _Rows(NamedTuple):
    """The complete rows, or the censored ones."""

    row: Any
    length: Any
    weight: Any
    lot: Any


def group_covariances(
    family: Family, drawing: Drawing, replicates: Replicates, advance: Callable[[int], None]
) -> Floats:
    """Return covariances for which the scores are summed within each group, and then squared."""
    urn, chunks = drawing.urn, drawing.chunks
    assert urn.lot is not None
    columns = (np.arange(urn.length.size), urn.length, urn.weight, urn.lot)
    kinds = [
        _Rows(*(padded(column[rows], capacity(rows.sum())) for column in columns))
        for rows in (urn.complete, ~urn.complete)
    ]
    shared = chunks.share((kinds, np.zeros((capacity(urn.draws), len(family.parameters)))))
    result = np.empty_like(replicates.covariance)

    def chunk(index: Indices, used: int) -> None:
        lanes = (drawing.counts(index), replicates.theta[index], replicates.bread[index])
        result[index[:used]] = np.asarray(_covariances(chunks, family, shared, lanes))[:used]
        advance(used)

    chunks.run(chunk, np.arange(len(result)))
    return result


@spread
@Kernel
def _covariances(family: Family, shared: tuple[list[_Rows], Array], lanes: Any) -> Array:
    kinds, zeros = shared

    def replicate(counts: Array, theta: Array, bread: Array) -> Array:
        total = zeros
        for curve, rows in zip(family.formulas[:2], kinds, strict=True):
            score = jnp.stack(jax.jacfwd(curve)(tuple(theta), rows.length), axis=1)
            # A group that is drawn k times adds its square k times.
            weight = (rows.weight * jnp.sqrt(counts[rows.row].astype(float)))[:, None]
            total = total.at[rows.lot].add(jnp.where(weight > 0, weight * score, 0.0))
        influence = total @ bread
        return influence.T @ influence

    return jax.vmap(replicate)(*lanes)
