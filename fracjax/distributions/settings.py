"""The settings under which fracjax runs JAX, whatever the caller's are."""

from collections.abc import Iterator
from contextlib import contextmanager

import jax


@contextmanager
def own_settings() -> Iterator[None]:
    """Compute at once, compiled and in float64, even while the caller is tracing a function.

    JAX's contexts hold for one thread, so each thread that calls JAX must enter this one.
    """
    with (
        jax.core.eval_context(),
        jax.enable_x64(True),
        jax.disable_jit(False),
        jax.numpy_dtype_promotion("standard"),
        jax.debug_nans(False),  # Padding and failed replicates hold NaN by design.
        jax.debug_infs(False),
    ):
        yield
