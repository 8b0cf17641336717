"""Every public function and command, at three sizes. Usage: python benchmarks/width [NAME ...]

Names choose the cases that start with them, or a group such as plots or commands. The inputs come
from a new seed each time, or from ``$SEED``. It needs Linux, for its measure of memory.

Cold is the first call at a size. Nothing is compiled before the smallest, and each larger size
compiles only what it adds. Memory is the peak of a command's process, or what a function adds.
"""

import inspect
import os
import secrets
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))

import inputs
import timing
from cases import COMMANDS, FUNCTIONS, UNTIMED
from harness import duration, seconds

import fracjax as fj
from fracjax.cli.app import app

HELP_SECONDS = 0.3


def untimed():
    """Return the public functions and the commands that have no case."""
    public = {name for name in fj.__all__ if inspect.isfunction(getattr(fj, name))}
    public |= {f"plot.{name}" for name in fj.plot.__all__}
    public |= {command.callback.__name__ for command in app.registered_commands}
    names = [*COMMANDS, *(name for group in FUNCTIONS.values() for name in group)]
    return public - UNTIMED - {name.partition(",")[0] for name in names}


def chosen(group, names):
    wanted = tuple(sys.argv[1:]) or ("",)
    return [name for name in names if group in wanted or name.startswith(wanted)]


def main(root):
    seed = int(os.environ.get("SEED") or secrets.randbelow(10**6))
    for size, scale in inputs.SIZES.items():
        inputs.write(root / size, scale, seed)
    command = [sys.executable, "-m", "fracjax", "--help"]
    answer = seconds(partial(subprocess.check_output, command), budget=2)
    print(f"Seed {seed}. fracjax --help: {duration(answer)}.\n\n{timing.HEADER}", flush=True)
    missed = ["--help"] * (answer > HELP_SECONDS)
    for group, cases in FUNCTIONS.items():
        if names := chosen(group, cases):
            with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
                missed += pool.submit(timing.time_functions, root, group, names).result()
    for name in chosen("commands", COMMANDS):
        missed += timing.time_command(root, name, COMMANDS[name])
    return missed


if __name__ == "__main__":
    if missing := untimed():
        sys.exit(f"Add a case for {', '.join(sorted(missing))}.")
    with tempfile.TemporaryDirectory() as scratch:
        missed = main(Path(scratch))
    sys.exit(f"Missed their targets: {'; '.join(missed)}." if missed else 0)
