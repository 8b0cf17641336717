"""Where compiled code runs, and where it is kept between runs."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, TypeVar

import jax
import platformdirs

from fracjax.distributions.kernels import keep_programs_in
from fracjax.errors import InputError

T = TypeVar("T")
R = TypeVar("R")

_worker = threading.local()


def on_device(name: str | None) -> AbstractContextManager[Any]:
    """Return a context that makes ``cpu``, ``gpu`` or, say, ``gpu:1`` JAX's default device."""
    if name is None:
        return nullcontext()
    platform, _, index = name.lower().partition(":")
    try:
        return jax.default_device(jax.devices(platform)[int(index or 0)])
    except (RuntimeError, IndexError, ValueError):
        found = {f"{d.platform}:{d.id}" for d in (*jax.devices(), *jax.devices("cpu"))}
        raise InputError(
            f"There is no device {name!r}. JAX sees {', '.join(sorted(found))}. "
            "For an NVIDIA GPU, install fracjax with its cuda extra."
        ) from None


def concurrently(
    function: Callable[[T], R],
    items: Sequence[T],
    threads: int | None = None,
    *,
    wide: bool = False,
) -> list[R]:
    """Map over items on a thread for each core, on the caller's default device.

    XLA compiles and runs outside Python's lock, so several models compile at once. A call from
    within another runs on its own thread, unless that other is `wide`. An error, or Ctrl-C, stops
    both after the items in hand.
    """
    device = jax.config.jax_default_device  # type: ignore[attr-defined]
    outer = getattr(_worker, "stops", ())
    if getattr(_worker, "narrow", False) or len(items) < 2:
        return [_unless_stopped(outer, function, item) for item in items]
    stop = threading.Event()

    def call(item: T) -> R:
        _worker.stops, _worker.narrow = (*outer, stop), not wide
        with jax.default_device(device):  # The setting does not reach new threads by itself.
            return _unless_stopped(outer, function, item)

    pool = ThreadPoolExecutor(threads or os.cpu_count())
    try:
        return [_awaited(future) for future in [pool.submit(call, item) for item in items]]
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def _awaited(future: Future[R]) -> R:
    # Ctrl-C can be delivered to another thread. Python then sees it only when this one wakes.
    while not future.done():
        wait([future], timeout=0.1)
    return future.result()


def _unless_stopped(stops: Sequence[threading.Event], function: Callable[[T], R], item: T) -> R:
    if any(stop.is_set() for stop in stops):
        raise CancelledError
    return function(item)


def enable_compilation_cache(folder: str | os.PathLike[str] | None = None) -> Path:
    """Keep compiled code on disk, so that later processes skip the compilation.

    This turns on JAX's persistent cache for the whole process. Call it before the first fit.

    Parameters
    ----------
    folder
        By default ``$FRACJAX_CACHE``, or else ``fracjax`` in the user's cache folder. Whoever
        can write to it can run code as you, so a folder that others can write to is refused.

    Returns
    -------
    Path
        The folder in use.
    """
    path = Path(folder or os.environ.get("FRACJAX_CACHE") or platformdirs.user_cache_dir("fracjax"))
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = path.stat()
    if os.name == "posix" and (status.st_uid != os.getuid() or status.st_mode & 0o022):
        raise InputError(
            f"Other users can write to {path}, so it is not safe for compiled code. "
            "Make it private with chmod 700, or set FRACJAX_CACHE to a folder of your own."
        )
    if not os.access(path, os.W_OK):
        raise InputError(f"{path} is read-only. Set FRACJAX_CACHE to a folder of your own.")
    jax.config.update("jax_compilation_cache_dir", str(path))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    keep_programs_in(path / "programs")
    return path
