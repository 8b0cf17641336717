"""fractopo's nodes, branches and intensity grid, run by the Python of its own environment.

Usage: fractopo_job.py TOLERANCE CELL BOUNDARY TRACES... A CELL of 0 leaves out the grid. The last
line printed is JSON. Its times run from layers in memory, so they leave out imports and reading.
"""

import json
import os
import sys
import time

os.environ["FRACTOPO_DISABLE_CACHE"] = "1"  # Or else it would time the reading of a saved result.

import geopandas as gpd
import pandas as pd
from fractopo import Network

tolerance, cell, boundary, *files = sys.argv[1:]
traces = pd.concat(map(gpd.read_file, files), ignore_index=True).explode(ignore_index=True)
traces = gpd.GeoDataFrame(geometry=traces.force_2d())
area = gpd.GeoDataFrame(geometry=gpd.read_file(boundary).force_2d()).dissolve()

start = time.perf_counter()
network = Network(
    traces,
    area,
    name="map",
    determine_branches_nodes=True,
    snap_threshold=float(tolerance),
    truncate_traces=True,
)
result = {"nodes": network.node_counts, "branches": len(network.branch_gdf)}
result["seconds"] = time.perf_counter() - start
if float(cell):
    start = time.perf_counter()
    grid = network.contour_grid(cell_width=float(cell))
    result |= {"grid_seconds": time.perf_counter() - start, "cells": len(grid)}
print("\n" + json.dumps(result))
