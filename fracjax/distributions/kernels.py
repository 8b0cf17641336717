"""How fracjax compiles the functions that it calls from the host.

JAX's persistent cache spares a later process the compilation, but not the tracing, which takes
seconds for a ranking. So while that cache is on, the traced programs are kept beside it.
"""

import hashlib
from collections.abc import Callable
from functools import cache
from itertools import starmap
from pathlib import Path
from typing import Any

import jax

from fracjax.distributions import BUILT_IN, Family
from fracjax.storage import staged

WIDE_VECTORS = {"xla_cpu_prefer_vector_width": 512}  # A quarter faster, where the CPU has them.
# For short loops that are called from a thread on each core: splitting them only costs time.
ONE_THREAD = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}

# On CPU, jax 0.10's older code generator compiles these kernels in half the time, and they run
# no slower. Later versions have only the new one, and refuse the option.
_OLDER_GENERATOR = {"xla_cpu_use_fusion_emitters": False} if jax.__version_info__ < (0, 11) else {}
_OPTIONS = WIDE_VECTORS | _OLDER_GENERATOR

_folder: Path | None = None


def keep_programs_in(folder: Path) -> None:
    """Keep the built-in families' traced programs in a folder, and reuse those found there."""
    global _folder
    _folder = folder


class Kernel:
    """A function that is compiled once for each value of its first argument, its subject.

    The subject is a family, or anything hashable. That may name a `family`, and may be
    `transient`: of no meaning to another process.
    """

    def __init__(self, function: Callable[..., Any], options: dict[str, Any] = _OPTIONS) -> None:
        self.function, self.options = function, options
        self._traced = jax.jit(function, static_argnums=0, compiler_options=options)

    def __call__(self, subject: Any, *args: Any) -> Any:
        family = getattr(subject, "family", subject)
        # Nothing tells whether a user's family has changed since an earlier process.
        own = isinstance(family, Family) and family not in BUILT_IN
        if _folder is None or own or getattr(subject, "transient", False):
            return self._traced(subject, *args)
        leaves, tree = jax.tree.flatten(args)
        shapes = tuple((leaf.shape, leaf.dtype) for leaf in leaves)
        return _kept(_folder, self, subject, tree, shapes, _platform())(*leaves)


def chunk_kernel(function: Callable[..., Any], *, short_sums: bool = False) -> Kernel:
    """Return a kernel for work that already runs on a thread for each core.

    The newer code generator is twice as fast where the sums have only a few terms.
    """
    return Kernel(function, (WIDE_VECTORS if short_sums else _OPTIONS) | ONE_THREAD)


@cache
def _kept(
    folder: Path, kernel: Kernel, subject: Any, tree: Any, shapes: Any, platform: str
) -> Callable[..., Any]:
    key = repr((_source_digest(), jax.__version__, subject, tree, shapes, platform))
    path = folder / f"{kernel.function.__name__}-{hashlib.sha256(key.encode()).hexdigest()}"
    if not path.exists():
        flat = jax.jit(lambda *leaves: kernel.function(subject, *tree.unflatten(leaves)))
        exporter = jax.export.export(flat, platforms=[platform])
        with staged(folder) as scratch:
            (scratch / path.name).write_bytes(
                exporter(*starmap(jax.ShapeDtypeStruct, shapes)).serialize()
            )
    program = jax.export.deserialize(bytearray(path.read_bytes()))
    return jax.jit(program.call, compiler_options=kernel.options)


def _platform() -> str:
    """Return the default device's platform. JAX's own function overlooks ``default_device``."""
    device = jax.config.jax_default_device  # type: ignore[attr-defined]
    on_cpu = getattr(device, "platform", device) == "cpu"
    return "cpu" if on_cpu else jax.export.default_export_platform()


@cache
def _source_digest() -> str:
    """Return a digest of the code that the programs are traced from."""
    files = sorted(Path(__file__).parent.parent.rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
