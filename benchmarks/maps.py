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


def command(cache, name, *options):
    """Run the whole command in a new process, with a compilation cache or an empty one."""
    with tempfile.TemporaryDirectory() as scratch:
        arguments = [name, traces, "--boundary", boundary, "--out", Path(scratch, "out")]
        subprocess.check_output(
            [sys.executable, "-m", "fracjax", *arguments, *options],
            env=os.environ | {"FRACJAX_CACHE": cache or str(Path(scratch, "cache"))},
        )


# FracAbility gives no intervals and no tests, so the first is the same job.
JOBS = [("lengths", "--replicates", "0"), ("lengths",), ("report", "--dip", "80")]
with tempfile.TemporaryDirectory() as kept:
    runs = [partial(command, cache, *job) for job in JOBS for cache in (None, kept)]
    for run in (flags, *runs[1::2]):
        run()
    peer, reading, first, later, full_first, full_later, report_first, report_later = alternate(
        partial(once, peer_job),
        partial(seconds, flags, budget=1),
        *(partial(once, run) for run in runs),
        rounds=3,
    )
board = Scoreboard()
board.ratio("shapefiles to flags", reading, "FracAbility", statistics.median(peer_flags), 100)
board.ratio("the same job, first run", first, "FracAbility", peer, 2)
board.ratio("the same job, later runs", later, "FracAbility", peer, 4)
board.ratio("the full report, later runs", report_later, "FracAbility", peer, 4)
untargeted = {
    "the full report, first run": report_first,
    "with intervals and tests, first run": full_first,
    "with intervals and tests, later runs": full_later,
}
for work, time in untargeted.items():
    board.figure(work, f"{duration(time)}, {peer / time:.1f}x")
sys.exit(bool(board.missed))
