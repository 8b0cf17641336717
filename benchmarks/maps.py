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

from harness import Scoreboard, alternate, once, seconds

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


def command(cache=None):
    """Run the whole command in a new process, by default with an empty compilation cache."""
    with tempfile.TemporaryDirectory() as scratch:
        arguments = ["lengths", traces, "--boundary", boundary, "--out", Path(scratch, "out")]
        subprocess.check_output(
            [sys.executable, "-m", "fracjax", *arguments],
            env=os.environ | {"FRACJAX_CACHE": cache or str(Path(scratch, "cache"))},
        )


with tempfile.TemporaryDirectory() as kept:
    command(kept)
    flags()
    peer, reading, first, later = alternate(
        partial(once, peer_job),
        partial(seconds, flags, budget=1),
        partial(once, command),
        partial(once, partial(command, kept)),
    )
board = Scoreboard()
board.ratio("shapefiles to flags", reading, "FracAbility", statistics.median(peer_flags), 100)
board.ratio("whole command, first run", first, "FracAbility", peer, 2)
board.ratio("whole command, later runs", later, "FracAbility", peer, 4)
sys.exit(bool(board.missed))
