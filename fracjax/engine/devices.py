"""The devices in use, and how much work each takes at once."""

import os
from typing import Any, NamedTuple

import jax


class Platform(NamedTuple):
    """How much work a kind of device takes at once."""

    lanes: int  # The most replicates that one device takes at once.
    threads: int
    memory_mb: float


# A CPU's chunk stays in a core's cache, and a GPU's is wide. A thread waits for each chunk's
# result, so there are two threads to keep each core, or the GPU, busy.
_CPU = Platform(128, min(2 * (os.cpu_count() or 1), 16), 512)
_ACCELERATOR = Platform(65536, 2, 4096)


def local_devices() -> tuple[Any, ...]:
    """Return the device that the caller chose as JAX's default, or else all the local ones."""
    chosen = jax.config.jax_default_device  # type: ignore[attr-defined]
    if chosen is None or isinstance(chosen, str):
        return tuple(jax.local_devices(backend=chosen))
    return (chosen,)


def threads() -> int:
    """Return how many chunks are in progress at once."""
    return platform().threads


def platform() -> Platform:
    """Return the settings for the devices in use."""
    return _CPU if local_devices()[0].platform == "cpu" else _ACCELERATOR
