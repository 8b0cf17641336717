"""How fracjax compiles the functions that it calls from the host.

JAX's persistent cache spares a later process the compilation, but not the tracing and lowering,
which take seconds for a ranking. So while that cache is on, whole programs are kept beside it.
"""

import hashlib
import os
import pickle
import platform
import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from itertools import starmap
from pathlib import Path
from typing import Any

import jax
import jaxlib
from jax.experimental import serialize_executable

from fracjax.distributions.family import Family
from fracjax.distributions.probes import check_unchanged
from fracjax.storage import staged

WIDE_VECTORS = {"xla_cpu_prefer_vector_width": 512}  # A quarter faster, where the CPU has them.
# For short loops that are called from a thread on each core: splitting them only costs time.
ONE_THREAD = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}

# On CPU, jax 0.10's older code generator compiles these kernels in half the time, and they run
# no slower. Later versions have only the new one, and refuse the option.
_OLDER_GENERATOR = {"xla_cpu_use_fusion_emitters": False} if jax.__version_info__ < (0, 11) else {}
_OPTIONS = WIDE_VECTORS | _OLDER_GENERATOR

_folder: Path | None = None
_locks: dict[Any, threading.Lock] = {}


def keep_programs_in(folder: Path) -> None:
    """Keep the built-in families' programs in a folder, and reuse those found there."""
    global _folder
    _folder = folder


class Kernel:
    """A function that is compiled once for each value of its first argument, its subject.

    The subject is a family, or anything hashable. That may name a `family`, and may be
    `transient`: of no meaning to another process.
    """

    def __init__(self, function: Callable[..., Any], options: dict[str, Any] = _OPTIONS) -> None:
        @wraps(function)
        def checked(subject: Any, *args: Any) -> Any:
            # A program that is already compiled stays true to its family. A new one might not.
            if family := _family_of(subject):
                check_unchanged(family)
            return function(subject, *args)

        self.function, self.options = checked, options
        self._traced = jax.jit(checked, static_argnums=0, compiler_options=options)

    def __call__(self, subject: Any, *args: Any) -> Any:
        family = _family_of(subject)
        # Another process may give the name of a user's family to other formulas.
        own = family is not None and family.origin is None
        if _folder is None or own or getattr(subject, "transient", False):
            return self._traced(subject, *args)
        leaves, tree = jax.tree.flatten(args)
        shapes = tuple((leaf.shape, leaf.dtype) for leaf in leaves)
        label = family and family.origin
        key = _folder, self, subject, label, tree, shapes, _device()
        # Threads that want one program at once would each compile it.
        with _locks.setdefault(key, threading.Lock()):
            program = _kept(*key)
        return program(*leaves)


def chunk_kernel(function: Callable[..., Any], *, short_sums: bool = False) -> Kernel:
    """Return a kernel for work that already runs on a thread for each core.

    The newer code generator is twice as fast where the sums have only a few terms.
    """
    return Kernel(function, (WIDE_VECTORS if short_sums else _OPTIONS) | ONE_THREAD)


@cache
def _kept(
    folder: Path, kernel: Kernel, subject: Any, label: Any, tree: Any, shapes: Any, device: Any
) -> Callable[..., Any]:
    key = repr((_setting(device), kernel.options, subject, label, tree, shapes))
    path = folder / f"{kernel.function.__name__}-{hashlib.sha256(key.encode()).hexdigest()}"
    if path.exists():
        code, takes, gives = pickle.loads(path.read_bytes())
        return serialize_executable.deserialize_and_load(
            code, takes, gives, device.client, [device]
        )

    def flat(*leaves: Any) -> Any:
        return kernel.function(subject, *tree.unflatten(leaves))

    # A program that came from JAX's own cache is saved without its code. A new name is not there.
    flat.__name__ = f"{kernel.function.__name__}_{secrets.token_hex(8)}"
    traced = jax.jit(flat, compiler_options=kernel.options)
    program = traced.lower(*starmap(jax.ShapeDtypeStruct, shapes)).compile()
    with suppress(OSError), staged(folder) as scratch:  # A full disk costs only a later run's time.
        (scratch / path.name).write_bytes(pickle.dumps(serialize_executable.serialize(program)))
    return program


def _family_of(subject: object) -> Family | None:
    family = getattr(subject, "family", subject)
    return family if isinstance(family, Family) else None


def _device() -> Any:
    chosen = jax.config.jax_default_device  # type: ignore[attr-defined]
    return chosen if isinstance(chosen, jax.Device) else jax.local_devices(backend=chosen)[0]


@cache
def _setting(device: Any) -> tuple[Any, ...]:
    """Return all else that a program depends on. A cluster's unlike machines may share a folder."""
    described = Path("/proc/cpuinfo")
    lines = described.read_text().splitlines() if described.exists() else []
    features = {line for line in lines if line.startswith(("flags", "Features"))}
    hardware = platform.machine(), sorted(features), device.id, device.device_kind
    software = jax.__version__, jaxlib.__version__, device.client.platform_version
    return hardware, software, os.environ.get("XLA_FLAGS"), _source_digest()


def _source_digest() -> str:
    files = sorted(Path(__file__).parent.parent.rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
