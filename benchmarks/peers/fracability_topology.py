"""FracAbility's nodes, run by the Python of its own environment.

Usage: fracability_topology.py BOUNDARY TRACES... The last line printed is JSON: the seconds from
layers in memory to nodes. It gives no branches.
"""

import json
import sys
import time

import geopandas as gpd
from fracability import Entities

boundary, *sets = (gpd.read_file(x).explode(ignore_index=True) for x in sys.argv[1:])

start = time.perf_counter()
network = Entities.FractureNetwork()
for number, traces in enumerate(sets, 1):
    network.add_fractures(Entities.Fractures(gdf=traces, set_n=number))
network.add_boundaries(Entities.Boundary(gdf=boundary, group_n=1))
network.calculate_topology()
print("\n" + json.dumps({"seconds": time.perf_counter() - start}))
