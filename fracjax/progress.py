"""A progress bar that shows only on long work, and only where someone can see it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec

from rich.console import Console
from rich.progress import Progress

Advance = Callable[[int], None]

_QUIET_SECONDS = 1.0


@cache
def console() -> Console:
    """Return the console for all signs of progress, which nest when they share one."""
    return Console(stderr=True)


@contextmanager
def progress_bar(title: str, total: int, *, wanted: bool = True) -> Iterator[Advance]:
    """Yield a function that any thread can call with the number of steps that it has done."""
    in_notebook = console().is_jupyter
    seen = wanted and bool(find_spec("ipywidgets") if in_notebook else console().is_terminal)
    bar = Progress(console=console(), transient=True, disable=not seen)
    task, due = bar.add_task(title, total=total), time.monotonic() + _QUIET_SECONDS

    def advance(steps: int) -> None:
        bar.advance(task, steps)
        if time.monotonic() > due:
            bar.start()

    try:
        yield advance
    finally:
        bar.live.stop()
