"""Timing a function or a command at each size, and its row of the table."""

import inspect
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import jax
import matplotlib
from cases import FUNCTIONS
from harness import duration, once, peak_megabytes, seconds
from inputs import SIZES, Inputs

MOST_GROWTH = 15  # Of the warm time, from the usual size to ten times that.
HEADER = (
    "| Work | Small: cold, warm | Usual | Ten times | Growth | MB, usual and ten times |\n"
    "|---|---|---|---|---|---|"
)
# The command's own high-water mark: the parent's would be counted in its ru_maxrss.
_COMMAND = """
import atexit, sys
from harness import peak_megabytes
from fracjax.cli.app import app
atexit.register(lambda: print(peak_megabytes()))
app()
"""


def time_functions(root, group, names):
    """Print a row for each of a group's named cases, and return those that grow too fast."""
    matplotlib.use("Agg")
    sizes = [Inputs(root / size, scale) for size, scale in SIZES.items()]
    missed = []
    for name in names:
        case = FUNCTIONS[group][name]
        wanted = inspect.signature(case).parameters
        calls = [
            partial(case, *(x if k == "files" else getattr(x, k) for k in wanted)) for x in sizes
        ]
        jax.clear_caches()
        missed += _row(name, [_call(call) for call in calls])
    return missed


def time_command(root, name, arguments):
    """Do the same for a command, whose cache of compiled code starts empty."""
    with tempfile.TemporaryDirectory() as cache:
        found = []
        for size in SIZES:
            peaks = []
            run = partial(_run, arguments, root / size, cache, peaks)
            found.append((once(run), once(run), max(peaks)))
        return _row(f"fracjax {name}", found)


def _call(call):
    Path("/proc/self/clear_refs").write_text("5")  # This resets the high-water mark.
    before = peak_megabytes()
    return once(call), seconds(call, budget=0.2), peak_megabytes() - before


def _run(arguments, folder, cache, peaks):
    settings = {"FRACJAX_CACHE": cache, "PYTHONPATH": str(Path(__file__).parents[1])}
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-c", _COMMAND, *arguments.split(), "--out", out]
        printed = subprocess.check_output(command, cwd=folder, env=os.environ | settings)
    peaks.append(float(printed.split()[-1]))


def _row(name, found):
    times = [f"{duration(cold)}, {duration(warm)}" for cold, warm, _ in found]
    growth, memory = found[2][1] / found[1][1], f"{found[1][2]:.0f}, {found[2][2]:.0f}"
    print(f"| {' | '.join([name, *times, f'{growth:.1f}', memory])} |", flush=True)
    return [name] * (growth > MOST_GROWTH)
