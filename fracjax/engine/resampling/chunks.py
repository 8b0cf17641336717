"""Replicates in chunks that fit a memory budget, spread over the local devices."""

from collections.abc import Callable
from functools import cache, partial, wraps
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from fracjax.distributions.kernels import Kernel
from fracjax.distributions.settings import own_settings
from fracjax.engine.devices import local_devices, platform, threads
from fracjax.engine.padding import Indices
from fracjax.engine.runtime import concurrently

_AXIS = "replicate"
_NARROWEST_FULL_CHUNK = 2048


class Chunks(NamedTuple):
    """How replicates are divided: `size` at a time, evenly over `devices`."""

    devices: tuple[Any, ...]
    size: int

    @classmethod
    def within(cls, memory_mb: float | None, bytes_each: int, count: int) -> "Chunks":
        """Return the widest chunks that a run of `count` replicates needs and the budget allows."""
        devices, limits = local_devices(), platform()
        budget = 1e6 * (memory_mb or limits.memory_mb) / limits.threads / len(devices)
        lanes = min(limits.lanes, budget / bytes_each, max(2 * count, _NARROWEST_FULL_CHUNK))
        return cls(devices, len(devices) * 2 ** int(np.log2(max(lanes, 1))))

    @classmethod
    def single(cls) -> "Chunks":
        """Return chunks of one replicate."""
        return cls(local_devices()[:1], 1)

    def share(self, arrays: Any) -> Any:
        """Copy arrays that every replicate reads to the devices, once."""
        whole = NamedSharding(_mesh(self.devices), PartitionSpec())
        with own_settings():
            return jax.device_put(arrays, whole if len(self.devices) > 1 else None)

    def run(self, work: Callable[[Indices, int], None], index: Indices) -> None:
        """Call `work` with each padded chunk of `index`, and its length before padding."""

        def one(first: int) -> None:
            part = index[first : first + self.size]
            with own_settings():
                work(np.resize(part, self.size), part.size)

        firsts = range(0, index.size, self.size)
        for first in firsts[:1]:  # Alone, so that threads do not each compile the same program.
            one(first)
        concurrently(one, firsts[1:], threads())


def spread(compiled: Kernel) -> Callable[..., Any]:
    """Make a kernel of (subject, shared, lanes) divide its lanes among the devices of `Chunks`.

    Every array of `lanes`, and of the result, has the replicates on its first axis.
    """

    @cache
    def sharded(devices: tuple[Any, ...], subject: Any) -> Callable[..., Any]:
        # Each device runs its own loops to their end, and waits for no other.
        function = jax.shard_map(
            partial(compiled.function, subject),
            mesh=_mesh(devices),
            in_specs=(PartitionSpec(), PartitionSpec(_AXIS)),
            out_specs=PartitionSpec(_AXIS),
            check_vma=False,
        )
        return jax.jit(function, compiler_options=compiled.options)

    @wraps(compiled.function)
    def call(chunks: Chunks, subject: Any, shared: Any, lanes: Any) -> Any:
        if len(chunks.devices) == 1:
            return compiled(subject, shared, lanes)
        return sharded(chunks.devices, subject)(shared, lanes)

    return call


@cache
def _mesh(devices: tuple[Any, ...]) -> Mesh:
    return Mesh(np.array(devices), (_AXIS,))
