"""Time one of the paper's own spacing scripts, run by the Python of FracAbility's environment.

Usage: paper_spacing.py SCRIPT. The last line printed is JSON: the seconds from the script's first
reading of a file until it starts to save or fit, and its numbers of spacings and of censored ones.
"""

import json
import os
import runpy
import sys
import time
from pathlib import Path

from fracability import Entities

find_topology = Entities.FractureNetwork.calculate_topology


def finish(network, *args, **options):
    find_topology(network, *args, **options)
    seconds, flags = time.perf_counter() - start, network.fractures.entity_df["censored"]
    counts = {"spacings": len(flags), "censored": int(flags.sum())}
    print("\n" + json.dumps({"seconds": seconds, **counts}))
    sys.exit()


Entities.FractureNetwork.calculate_topology = finish
script = Path(sys.argv[1]).resolve()
os.chdir(script.parent)
start = time.perf_counter()
runpy.run_path(str(script))
