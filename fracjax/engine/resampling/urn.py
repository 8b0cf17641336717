"""Drawing lots with replacement, on the device.

Replicate i's draws depend on the seed, the stream and i alone, however the work is divided.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from fracjax.distributions.family import Floats
from fracjax.distributions.kernels import ONE_THREAD, WIDE_VECTORS, Kernel
from fracjax.distributions.settings import own_settings
from fracjax.engine.observations import Table
from fracjax.engine.padding import Indices, capacity, padded
from fracjax.engine.resampling.chunks import Chunks, spread

_WORD = 2**32
_GENERATOR = "threefry2x32"  # Philox compiles faster, but jax 0.10 cannot shard it.


class Urn(NamedTuple):
    """The rows that replicates share, and how they are drawn.

    Attributes
    ----------
    rows
        Each row's weight is what it has in the likelihood for each time that its lot is drawn.
    chance
        Each lot's share of the draws, up to a common factor.
    draws
        The number of lots in a replicate.
    stream
        Urns of different streams draw independently under one seed.
    lot
        Each row's lot, where rows are drawn in groups. By default each row is a lot.
    """

    rows: Table
    chance: Floats
    draws: int
    stream: int
    lot: Indices | None = None


class _Lots(NamedTuple):
    """An urn as the device reads it."""

    seed: Any
    stream: Any
    count: Any
    draws: Any
    alias: Any  # None where all lots are equally likely.
    lot: Any


class Drawing:
    """An urn and a seed, ready on the devices."""

    def __init__(self, urn: Urn, seed: int, chunks: Chunks) -> None:
        self.urn, self.chunks = urn, chunks
        lots = capacity(urn.chance.size)
        self._sizes = lots, capacity(urn.draws // 8)
        alias = padded(_alias_table(urn.chance), lots) if np.ptp(urn.chance) else None
        lot = None if urn.lot is None else padded(urn.lot, capacity(urn.rows.length.size))
        numbers = map(np.uint64, (seed, urn.stream, urn.chance.size, urn.draws))
        self._lots = chunks.share(_Lots(*numbers, alias, lot))  # type: ignore[call-arg]

    def counts(self, index: Indices) -> Array:
        """Return how often each of a chunk of replicates draws each row. Rows are padded."""
        return _counts(self.chunks, self._sizes, self._lots, index)

    def lot_counts(self, index: Indices) -> Array:
        """Return how often each of a chunk of replicates draws each lot. Lots are padded."""
        return _counts(self.chunks, self._sizes, self._lots._replace(lot=None), index)

    def counts_of(self, replicate: int) -> NDArray[np.int32]:
        """Return how often one replicate draws each row, on the host."""
        with own_settings():
            return np.asarray(self.counts(np.full(self.chunks.size, replicate)))[0]


def _draw(sizes: tuple[int, int], lots: _Lots, index: Array) -> Array:
    slots, block = sizes
    root = jax.random.fold_in(jax.random.key(lots.seed, impl=_GENERATOR), lots.stream)

    def replicate(number: Array) -> Array:
        key = jax.random.fold_in(root, number)

        def add_block(i: Array, counts: Array) -> Array:
            words = jax.random.bits(jax.random.fold_in(key, i), (block // 2,), jnp.uint64)
            # A 32-bit fraction times the count: the whole part picks a lot, the rest is a coin.
            scaled = jnp.concatenate([words >> 32, words % _WORD]) * lots.count
            lot = scaled >> 32
            if lots.alias is not None:
                entry = lots.alias.at[lot].get(mode="promise_in_bounds")
                lot = jnp.where(scaled % _WORD < entry % _WORD, lot, entry >> 32)
            wanted = i * block + jnp.arange(block, dtype=jnp.uint64) < lots.draws
            return counts.at[lot.astype(jnp.int32)].add(
                wanted.astype(jnp.int32), mode="promise_in_bounds"
            )

        blocks = (lots.draws + block - 1) // block
        counts = jax.lax.fori_loop(0 * blocks, blocks, add_block, jnp.zeros(slots, jnp.int32))
        return counts if lots.lot is None else counts[lots.lot]

    return jax.vmap(replicate)(index)


# The older code generator, which the other kernels use, scatters at half the speed.
_counts = spread(Kernel(_draw, WIDE_VECTORS | ONE_THREAD))


def _alias_table(chance: Floats) -> NDArray[np.uint64]:
    """Return Walker's table: for each lot another lot, and below it the 32-bit odds of staying.

    Light lots are filled up in order from the heavy ones. A heavy lot that has given away more
    than its surplus is filled up from the next.
    """
    odds = chance * (chance.size / chance.sum())
    other = np.arange(chance.size)
    is_light = odds < min(odds.max(), 1.0)
    light, heavy = other[is_light], other[~is_light]
    needed, spare = np.append(0.0, np.cumsum(1 - odds[light])), np.cumsum(odds[heavy] - 1)
    other[light] = heavy[np.searchsorted(spare[:-1], needed[:-1], side="right")]
    other[heavy[:-1]] = heavy[1:]
    odds[heavy] = 1 + spare - needed[np.searchsorted(needed[:-1], spare)]
    staying = np.clip(odds * _WORD, 0, _WORD - 1)
    return other.astype(np.uint64) << np.uint64(32) | staying.astype(np.uint64)
