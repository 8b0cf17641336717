"""FracAbility's version of the job, run by the Python of its own environment.

Usage: fracability_job.py TRACES BOUNDARY OUT. The last line printed is JSON: the seconds from
shapefiles to flags, imports aside, and the number of censored traces.
"""

import json
import sys
import time
from pathlib import Path

import matplotlib.pyplot as plt
from fracability import Entities, Statistics

traces, boundary, out = sys.argv[1], sys.argv[2], Path(sys.argv[3])

start = time.perf_counter()
network = Entities.FractureNetwork()
network.add_fractures(Entities.Fractures(shp=traces, set_n=1))
network.add_boundaries(Entities.Boundary(shp=boundary, group_n=1))
network.calculate_topology()
seconds = time.perf_counter() - start

fitter = Statistics.NetworkFitter(network)
for name in ("lognorm", "weibull_min", "gamma", "expon", "norm", "powerlaw"):
    fitter.fit(name)
fitter.fit_result_to_csv(str(out / "ranking.csv"))
network.save_shp(str(out))

plots = {
    "map": lambda: network.mat_plot(show_plot=False),
    "pit": lambda: fitter.plot_PIT(show_plot=False),
    "summary": lambda: fitter.plot_summary(show_plot=False, position=[1]),
}
for name, draw in plots.items():
    draw()
    plt.savefig(out / f"{name}.png", dpi=150)
    plt.close("all")

censored = int(network.fractures.entity_df["censored"].sum())
print("\n" + json.dumps({"seconds": seconds, "censored": censored}))
