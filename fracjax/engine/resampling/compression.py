"""From a replicate's counts to its weights on the nodes."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from fracjax.distributions.family import Floats
from fracjax.distributions.kernels import chunk_kernel
from fracjax.engine.optimum import Optimum
from fracjax.engine.padding import capacity, padded
from fracjax.engine.resampling.chunks import Chunks, spread
from fracjax.engine.resampling.nodes import MOST_NODES, nodes_for
from fracjax.engine.resampling.urn import Urn

_SLICE = 16384  # Rows whose terms are made at once.


class Basis(NamedTuple):
    """The linear map from rows to nodes, as the device reads it."""

    terms: Any  # (rows, series): each row's weight times the terms of its group's series.
    to_nodes: Any  # (series, full or rough, complete or censored, nodes)
    length: Any  # Only for a free threshold: each row's length,
    ended: Any  # and the same with infinity for all but the complete rows.


class Compression:
    """The nodes that serve an urn's replicates near one optimum, ready on the devices."""

    def __init__(self, urn: Urn, optimum: Optimum, free_threshold: bool, chunks: Chunks) -> None:
        family = optimum.model.family
        # A censored length below the threshold is certain to be exceeded, and adds nothing.
        params: dict[str | None, float] = dict(zip(family.parameters, optimum.theta, strict=True))
        used = (urn.weight > 0) & (urn.length >= params.get(family.threshold, -np.inf))
        groups = [np.flatnonzero(used & rows) for rows in (urn.complete, ~urn.complete)]
        self.nodes = [
            nodes_for(optimum, urn.length[rows], censored=bool(group))
            for group, rows in enumerate(groups)
        ]
        self.chunks = chunks

        size, series = capacity(urn.length.size), sum(nodes.size for nodes in self.nodes)
        series = max(32, 2 ** (series - 1).bit_length())
        terms, to_nodes = np.zeros((size, series)), np.zeros((series, 2, 2, MOST_NODES))
        for group, (nodes, rows) in enumerate(zip(self.nodes, groups, strict=True)):
            first = group * self.nodes[0].size
            columns = slice(first, first + nodes.size)
            for part in np.split(rows, range(_SLICE, rows.size, _SLICE)):
                terms[part, columns] = urn.weight[part, None] * nodes.terms(urn.length[part])
            for rough in (0, 1):
                to_nodes[columns, rough, group, : nodes.size] = nodes.to_series(rough=bool(rough))
        lengths = [None, None]
        if free_threshold:
            ended = np.where(used & urn.complete, urn.length, np.inf)
            lengths = [padded(values, size, np.inf) for values in (urn.length, ended)]  # type: ignore[misc]
        self.basis = chunks.share(Basis(terms, to_nodes, *lengths))

    @property
    def length(self) -> Floats:
        """The lengths at the complete nodes and at the censored ones, padded."""
        return np.array([padded(nodes.length, MOST_NODES, 1.0) for nodes in self.nodes])

    def weights(self, counts: Array) -> tuple[Array, Array]:
        """Return a chunk's weights on the nodes, and its free thresholds or else zeros."""
        return _weights(self.chunks, None, self.basis, counts)


@spread
@chunk_kernel
def _weights(_: None, basis: Basis, counts: Array) -> tuple[Array, Array]:
    shortest = jnp.zeros(len(counts))
    if basis.length is not None:
        shortest = jnp.where(counts > 0, basis.ended[None], jnp.inf).min(axis=1)
        counts = jnp.where(basis.length[None] < shortest[:, None], 0, counts)
    return jnp.tensordot(counts.astype(float) @ basis.terms, basis.to_nodes, 1), shortest
