"""What every command shares: the device, the compilation cache, progress and error messages."""

import gc
import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from fracjax.errors import FitError, InputError

Device = Annotated[
    str | None, typer.Option(help="Where to compute: cpu, gpu or gpu:N. By default, JAX's choice.")
]


@contextmanager
def reporting() -> Iterator[Callable[[str], None]]:
    """Run a command's work. Yield a function that shows the current step on a terminal."""
    from fracjax.progress import console

    # Importing and tracing make a great many lasting objects, which the collector would keep
    # going through: that took a fifth of a run.
    gc.set_threshold(1_000_000)
    # NumPy's idle threads would spin after each small product, on the cores that JAX needs.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        with console().status("Starting") as status:
            yield status.update
    except (InputError, FitError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None
    finally:
        gc.freeze()


@contextmanager
def running(device: str | None) -> Iterator[Callable[[str], None]]:
    """Do as `reporting` does, for work that JAX compiles and runs on a device."""
    with reporting() as show:
        from fracjax.engine.runtime import enable_compilation_cache, on_device

        try:
            enable_compilation_cache()
        except (OSError, InputError) as error:
            typer.echo(f"Compiled code is not kept for later runs. {error}", err=True)
        with on_device(device):
            yield show
