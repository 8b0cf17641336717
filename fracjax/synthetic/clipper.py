"""Clipping straight traces to a polygon, in JAX and in float64."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

BLOCK = 256  # Edges that are tested at once. More than these must come in whole blocks.
_BATCH = 64  # Traces that are tested at once, where only a few need it.
_FAR = np.array(np.inf).view(np.int64)[()]


class Traces(NamedTuple):
    """Each trace's start, unit direction and length. One of length zero is not there."""

    x: Any
    y: Any
    east: Any
    north: Any
    length: Any


class Pieces(NamedTuple):
    """Visible lengths, of which the zeros are padding, and their numbers of censored ends."""

    length: Any
    ends: Any


class Clearance(NamedTuple):
    """A grid over a box about the origin, with its far corner at `half`.

    No edge is within a cell's `distance` of any point of it. Outside the window that is negative.
    """

    distance: Any
    half: Any


def clip(
    traces: Traces, edges: Array, spare: int, clearance: Clearance | None = None
) -> tuple[Pieces, Array]:
    """Return each trace's first piece, then up to `spare` later ones, and whether those were all.

    `edges` has the rows x, y, next x and next y, with the area on their left. Only a concave window
    needs spare room. Each pass over the edges finds one more piece of the traces that have one.
    With a `clearance`, only the traces near an edge are tested.
    """
    if clearance is None:
        first, resume = _next_pieces(traces, jnp.zeros_like(traces.x), edges)
    else:
        first, resume = _first_pieces(traces, edges, clearance)
    if not spare:
        return first, jnp.isinf(resume).all()
    width = min(spare, max(traces.x.size // 16, 64) if clearance is None else _BATCH)

    def another(state: tuple[Pieces, Array, Array]) -> tuple[Pieces, Array, Array]:
        later, resume, used = state
        waiting = jnp.isfinite(resume)
        (rows,) = jnp.nonzero(waiting, size=width, fill_value=resume.size)
        found, beyond = _next_pieces(_taken(traces, rows), _taken(resume, rows), edges)
        later = jax.tree.map(
            lambda x, new: jax.lax.dynamic_update_slice(x, new, (used,)), later, found
        )
        return (
            later,
            resume.at[rows].set(beyond, mode="drop"),
            used + jnp.minimum(waiting.sum(), width),
        )

    def unfinished(state: tuple[Pieces, Array, Array]) -> Array:
        return jnp.isfinite(state[1]).any() & (state[2] + width <= spare)

    empty = Pieces(*(jnp.zeros(spare, x.dtype) for x in first))
    later, resume, _ = jax.lax.while_loop(unfinished, another, (empty, resume, jnp.zeros((), int)))
    return Pieces(*map(jnp.append, first, later)), jnp.isinf(resume).all()


def _first_pieces(traces: Traces, edges: Array, clearance: Clearance) -> tuple[Pieces, Array]:
    """Do as `_next_pieces` does from the traces' starts, for those near an edge, in batches."""
    reach, size = traces.length / 2, traces.x.size
    middle = traces.x + reach * traces.east, traces.y + reach * traces.north
    cell = (
        jnp.clip((x / half + 1) * count / 2, 0, count - 1).astype(jnp.int32)
        for x, half, count in zip(middle, clearance.half, clearance.distance.shape, strict=True)
    )
    distance = clearance.distance[tuple(cell)]
    near, width = (jnp.abs(distance) <= reach) & (reach > 0), _BATCH
    (waiting,) = jnp.nonzero(near, size=size + width, fill_value=size)

    def batch(number: Array, known: Any) -> Any:
        rows = jax.lax.dynamic_slice(waiting, (number * width,), (width,))
        found = _next_pieces(_taken(traces, rows), jnp.zeros(width), edges)
        return jax.tree.map(lambda x, new: x.at[rows].set(new, mode="drop"), known, found)

    whole = Pieces(jnp.where(distance > 0, traces.length, 0.0), jnp.zeros(size, jnp.int8))
    return jax.lax.fori_loop(0, -(-near.sum() // width), batch, (whole, jnp.full(size, jnp.inf)))


def _taken(arrays: Any, rows: Array) -> Any:
    return jax.tree.map(lambda x: x.at[rows].get(mode="fill", fill_value=0), arrays)


def _next_pieces(traces: Traces, after: Array, edges: Array) -> tuple[Pieces, Array]:
    """Return each trace's first piece beyond `after`, and where to seek the next, or infinity."""

    def add_block(least: list[Array], block: Array) -> tuple[list[Array], None]:
        found = jax.vmap(_crossings, (0, 0, None))(traces, after, block)
        return list(map(jnp.minimum, least, found)), None

    blocks = edges.reshape(4, -1, min(edges.shape[1], BLOCK)).swapaxes(0, 1)
    least, _ = jax.lax.scan(add_block, [jnp.full(after.shape, _FAR)] * 3, blocks)
    enter, leave, rest = (jax.lax.bitcast_convert_type(x, after.dtype) for x in least)
    last_entry = traces.length - rest
    inside = leave < enter
    length = jnp.minimum(leave, traces.length) - jnp.where(inside, after, enter)
    ends = jnp.where(inside, 0, 1) + jnp.where(leave < traces.length, 1, 0)
    more = (length > 0) & (last_entry > leave)
    resume = jnp.where(more, leave + 1e-9 * (last_entry - leave) + 1e-14 * leave, jnp.inf)
    return Pieces(jnp.where(length > 0, length, 0.0), ends.astype(jnp.int8)), resume


def _crossings(trace: Traces, after: Array, edges: Array) -> Any:
    """Return the bits of how far a trace runs to enter, to leave, and after it last enters."""
    x, y = edges[0] - trace.x, edges[1] - trace.y
    to_x, to_y = edges[2] - trace.x, edges[3] - trace.y
    side, to_side = trace.east * y - trace.north * x, trace.east * to_y - trace.north * to_x
    along = (x * to_y - y * to_x) / (to_side - side)
    enters, leaves = (side > 0) & (to_side <= 0), (side <= 0) & (to_side > 0)
    distances = [
        jnp.where(enters & (along > after), along, jnp.inf),
        jnp.where(leaves & (along > after), along, jnp.inf),
        jnp.where(enters & (along < trace.length), trace.length - along, jnp.inf),
    ]
    # Positive floats are ordered as their bit patterns are, whose minimum is ten times faster.
    bits = [jax.lax.bitcast_convert_type(x, jnp.int64) for x in distances]
    return jax.lax.reduce(bits, [_FAR] * 3, lambda a, b: list(map(jax.lax.min, a, b)), (0,))
