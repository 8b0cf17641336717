"""Each replicate's sandwich covariance, where whole groups of rows are drawn."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from fracjax.distributions.family import Family, Floats
from fracjax.distributions.kernels import chunk_kernel
from fracjax.engine.optimum import Optimum
from fracjax.engine.padding import Indices, capacity, padded
from fracjax.engine.resampling.chunks import spread
from fracjax.engine.resampling.compression import summed_terms
from fracjax.engine.resampling.nodes import MOST_NODES, nodes_for
from fracjax.engine.resampling.refit import Replicates
from fracjax.engine.resampling.urn import Drawing, Urn
from fracjax.engine.terms import term

_MOST_ON_NODES = 4096  # Groups.


class _Points(NamedTuple):
    """Where one kind's scores are taken, and how they add up in each group.

    Each row has a weight and a lot. Nodes have no lot, but a weight in every group.
    """

    length: Any
    bounds: tuple[Floats, ...]
    weight: Any
    lot: Any


def group_covariances(
    optimum: Optimum, drawing: Drawing, replicates: Replicates, advance: Callable[[int], None]
) -> Floats:
    """Return covariances for which the scores are summed within each group, and then squared."""
    urn, chunks, family = drawing.urn, drawing.chunks, optimum.model.family
    floor = -np.inf  # A term has a kink at the threshold, and is smooth only above the highest.
    if family.threshold is not None:
        column = list(family.parameters).index(family.threshold)
        floor = np.nanmax(replicates.theta[:, column], initial=optimum.theta[column])
    kinds = {kind: _points(urn, optimum, kind, floor) for kind in urn.rows.kinds}
    shared = chunks.share((kinds, urn.rows.selection))
    result = np.empty_like(replicates.covariance)

    def chunk(index: Indices, used: int) -> None:
        lanes = (drawing.lot_counts(index), replicates.theta[index], replicates.bread[index])
        result[index[:used]] = np.asarray(_covariances(chunks, family, shared, lanes))[:used]
        advance(used)

    chunks.run(chunk, np.arange(len(result)))
    return result


def _points(urn: Urn, optimum: Optimum, kind: int, floor: float) -> _Points:
    """Return nodes in place of the rows that they can stand for, unless the groups are many."""
    assert urn.lot is not None
    table, lots = urn.rows, capacity(urn.chance.size)
    rows = np.flatnonzero((table.kind == kind) & (table.weight > 0))
    smooth, short = rows[table.length[rows] > floor], rows[table.length[rows] <= floor]
    nodes = nodes_for(optimum, table.length[smooth], kind)
    if not table.has_bounds and nodes.size + short.size < MOST_NODES and lots <= _MOST_ON_NODES:
        weight = np.zeros((lots, MOST_NODES))
        weight[urn.lot[short], nodes.size + np.arange(short.size)] = table.weight[short]
        weight[:, : nodes.size] = (
            summed_terms(table, smooth, nodes, urn.lot, lots) @ nodes.to_series()
        )
        length = np.append(nodes.length, table.length[short])
        return _Points(padded(length, MOST_NODES, 1.0), (), weight, None)
    columns = table.length[rows], table.bounds(kind, rows), table.weight[rows], urn.lot[rows]
    return jax.tree.map(lambda column: padded(column, capacity(rows.size)), _Points(*columns))


@spread
@chunk_kernel
def _covariances(family: Family, shared: Any, lanes: Any) -> Array:
    kinds, selection = shared

    def sums(kind: int, theta: Array, lots: int) -> Array:
        points = kinds[kind]
        slopes = jax.jacfwd(term(family, kind, selection))
        score = jnp.stack(slopes(tuple(theta), points.length, points.bounds))
        # Only padding and the groups that were not drawn can lie outside a replicate's law.
        score = jnp.where(jnp.isfinite(score), score, 0.0)
        if points.lot is None:
            return score @ points.weight.T
        return jnp.zeros((len(score), lots)).at[:, points.lot].add(points.weight[None] * score)

    def replicate(counts: Array, theta: Array, bread: Array) -> Array:
        total = sum(sums(kind, theta, counts.size) for kind in kinds)
        # A group that is drawn k times adds its square k times.
        return bread @ ((total * counts[None]) @ total.T) @ bread  # type: ignore[union-attr]

    return jax.vmap(replicate)(*lanes)
