"""surpyval's bootstrap tests of fit, run by the Python of its own environment.

Usage: surpyval_tests.py TABLE.csv MODEL. It prints JSON: the seconds for one replicate, and the
sample's Anderson-Darling distance.
"""

import json
import sys
import time

import numpy as np
import surpyval
from surpyval.diagnostics.univariate import bootstrap

REPLICATES = 40
FAMILIES = {"lognormal": surpyval.LogNormal, "weibull": surpyval.Weibull, "gamma": surpyval.Gamma}

length, censored, _ = np.loadtxt(sys.argv[1], delimiter=",", skiprows=1, unpack=True)
model = FAMILIES[sys.argv[2]].fit(length, censored.astype(int))
start = time.perf_counter()
result = bootstrap(model, REPLICATES, 0)
seconds = (time.perf_counter() - start) / REPLICATES
print(json.dumps({"seconds": seconds, "ad": result["observed"]["AD"]}))
