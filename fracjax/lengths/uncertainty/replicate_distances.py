"""The distances of each simulated replicate from its own fit."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from fracjax.distributions import host
from fracjax.distributions.family import Family, Floats
from fracjax.distributions.kernels import Kernel
from fracjax.engine.resampling.chunks import Indices, capacity, padded, spread
from fracjax.engine.resampling.nodes import Nodes
from fracjax.engine.resampling.urn import Drawing
from fracjax.lengths.distances import gaps
from fracjax.lengths.result import Fit
from fracjax.progress import Advance

_NODES = 48


class _Rows(NamedTuple):
    """An urn's rows, in order of length."""

    weight: Any
    complete: Any
    log_survival: Any  # Under the sample's own fit.
    from_nodes: Any
    free_threshold: Any


def replicate_distances(fit: Fit, drawing: Drawing, theta: Floats, advance: Advance) -> Floats:
    """Return a row of distances for each row of `theta`; NaN for a failed replicate.

    A replicate's log S differs from the fit's by a small, smooth amount, which is interpolated.
    """
    urn, chunks, family = drawing.urn, drawing.chunks, fit.family
    logarithmic = not family.whole_line and urn.length.min() > 0
    nodes = Nodes.spanning(urn.length[urn.complete], logarithmic=logarithmic)._replace(count=_NODES)
    at_rows, at_nodes = (
        host.log_curves(family, fit.theta, x)[2] for x in (urn.length, nodes.length)
    )
    columns = (urn.weight, urn.complete, at_rows, nodes.terms(urn.length) @ nodes.to_series())
    size = capacity(urn.length.size)
    rows = _Rows(*(padded(column, size) for column in columns), np.bool_(fit.free_threshold))  # type: ignore[call-arg]
    rows, reference = chunks.share((rows, (nodes.length, at_nodes)))
    result = np.empty((len(theta), 3))

    def chunk(index: Indices, used: int) -> None:
        lanes = drawing.counts(index), _changes(chunks, family, reference, theta[index])
        result[index[:used]] = np.asarray(_distances(chunks, None, rows, lanes))[:used]
        advance(used)

    chunks.run(chunk, np.arange(len(theta)))
    result[np.isnan(theta[:, 0])] = np.nan
    return result


@spread
@Kernel
def _changes(family: Family, reference: tuple[Array, Array], theta: Array) -> Array:
    length, fitted = reference

    def change(theta: Array) -> Array:
        # The curve is continued below a replicate's threshold, where the family allows.
        log_survival = family.formulas.unlimited[1](tuple(theta), length)
        return jnp.where(jnp.isfinite(log_survival), log_survival - fitted, 0.0)

    return jax.vmap(change)(theta)


@spread
@Kernel
def _distances(_: None, rows: _Rows, lanes: tuple[Array, Array]) -> Array:
    def replicate(counts: Array, change: Array) -> Array:
        weight, row = counts * rows.weight, jnp.arange(counts.size)
        # As for the sample, the lengths that set a free threshold are left out.
        first = jnp.where(rows.complete & (counts > 0), row, row.size).min()
        weight = jnp.where(rows.free_threshold & (row == first), 0.0, weight)
        total = weight.sum()
        remaining = total - jnp.cumsum(weight)
        ended = jnp.where(rows.complete, weight, 0.0)
        above = jnp.cumprod(jnp.where(ended > 0, remaining / (remaining + ended), 1.0))

        log_s = jnp.minimum(rows.log_survival + rows.from_nodes @ change, -1e-300)
        # The estimate is known up to the longest row, or everywhere if it has reached zero.
        last = jnp.where(weight > 0, row, 0).max()
        end = jnp.where(rows.complete[last], -jnp.inf, log_s[last])
        log_s = jnp.hstack([0.0, jnp.where(row <= last, log_s, end), end])
        z = jnp.where(log_s > -1e-9, -log_s, 1 - jnp.exp(log_s))
        return jnp.stack(gaps(z, jnp.log(z), log_s, jnp.hstack([1.0, above]), total, jnp))

    return jax.vmap(replicate)(*lanes)
