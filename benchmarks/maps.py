"""The Pontrelli map beside FracAbility. Usage: python benchmarks/maps.py FOLDER PYTHON

FOLDER holds Set_a.shp and Interpretation_boundary.shp. PYTHON is that of an environment with
fracability and shapely==2.0.7.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from harness import Scoreboard, alternate, duration, once, seconds

import fracjax as fj

folder, peer_python = Path(sys.argv[1]), sys.argv[2]
traces, boundary = folder / "Set_a.shp", folder / "Interpretation_boundary.shp"
peer_flags = []


def flags():
    return fj.read_network(traces, boundary).lengths().censored


def peer_job():
    script = Path(__file__).parent / "peers" / "fracability_job.py"
    with tempfile.TemporaryDirectory() as out:
        printed = subprocess.check_output(
            [peer_python, script, traces, boundary, out],
            env=os.environ | {"MPLBACKEND": "Agg"},
            stderr=subprocess.DEVNULL,
        )
    result = json.loads(printed.splitlines()[-1])
    if result["censored"] != flags().sum():
        sys.exit("FracAbility and fracjax flag different numbers of traces.")
    peer_flags.append(result["seconds"])


def command(cache=None, *options):
    """Run the whole command in a new process, by default with an empty compilation cache."""
    with tempfile.TemporaryDirectory() as scratch:
        arguments = ["lengths", traces, "--boundary", boundary, "--out", Path(scratch, "out")]
        subprocess.check_output(
            [sys.executable, "-m", "fracjax", *arguments, *options],
            env=os.environ | {"FRACJAX_CACHE": cache or str(Path(scratch, "cache"))},
        )


SAME_JOB = ("--replicates", "0")  # FracAbility gives no intervals and no tests.
with tempfile.TemporaryDirectory() as kept:
    runs = [partial(command, cache, *job) for job in (SAME_JOB, ()) for cache in (None, kept)]
    for run in (flags, *runs[1::2]):
        run()
    peer, reading, first, later, full_first, full_later = alternate(
        partial(once, peer_job),
        partial(seconds, flags, budget=1),
        *(partial(once, run) for run in runs),
        rounds=3,
    )
board = Scoreboard()
board.ratio("shapefiles to flags", reading, "FracAbility", statistics.median(peer_flags), 100)
board.ratio("the same job, first run", first, "FracAbility", peer, 2)
board.ratio("the same job, later runs", later, "FracAbility", peer, 4)
for work, time in (("first run", full_first), ("later runs", full_later)):
    board.figure(f"with intervals and tests, {work}", f"{duration(time)}, {peer / time:.1f}x")
sys.exit(bool(board.missed))
