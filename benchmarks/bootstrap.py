"""Bootstraps beside loops in SciPy, R and surpyval. Usage: python benchmarks/bootstrap.py

R is found as for fits.py. ``$SURPYVAL_PYTHON`` is the Python of an environment with surpyval.
fracjax draws every replicate. A peer draws a few, and its time is scaled to the full count.
"""

import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import jax
import numpy as np
from fits import RSCRIPT, SCIPY, check_accuracy, draw, scipy_fit, scipy_loglik
from harness import Scoreboard, alternate, duration, once, peak_megabytes, seconds
from scipy import stats

import fracjax as fj

REPLICATES, MILLION = 10_000, 10**6
TARGETS = {"lognormal": (500, 100), "weibull": (500, 100), "gamma": (200, 200)}
SURPYVAL = os.environ.get("SURPYVAL_PYTHON")
PEERS = Path(__file__).parent / "peers"
DATA = draw(2000)


def intervals(model, count=REPLICATES, method="studentised"):
    """Go from host arrays to an interval: the fit, the draws, the refits and their errors."""
    result = fj.bootstrap(fj.fit(fj.Sample(*DATA), model), count, progress=False)
    return result, result.interval("mean", method=method)


def choice():
    ranking = fj.compare(fj.Sample(*DATA), fj.distributions.PAPER_MODELS)
    return fj.bootstrap(ranking, REPLICATES, progress=False).table


def tests(model):
    return fj.goodness_of_fit(fj.fit(fj.Sample(*DATA), model), REPLICATES, progress=False).table


def scipy_loop(models):
    """Return a timer of resampling and refitting, with each fit started at the sample's own."""
    rng, starts = (
        np.random.default_rng(0),
        {model: scipy_fit(model, *DATA).args for model in models},
    )

    def replicate():
        rows = rng.integers(2000, size=2000)
        data = stats.CensoredData.right_censored(*(column[rows] for column in DATA))
        for model, (*shapes, loc, scale) in starts.items():
            family, options = SCIPY[model]
            family.fit(data, *shapes, scale=scale, **(options or {"loc": loc}))

    return lambda: REPLICATES * seconds(replicate, budget=1)


def peer_output(program, script, data, *arguments):
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "lengths.csv")
        fj.Sample(*data).to_frame().to_csv(table, index=False)
        return subprocess.check_output([program, PEERS / script, table, *arguments])


def r_loop(model, data, loglik):
    printed = peer_output(RSCRIPT, "survival.R", data, model, "1", "resample")
    median, theirs = map(float, printed.split())
    check_accuracy(model, loglik, theirs)
    return REPLICATES * median


def surpyval_loop(model, distance):
    found = json.loads(peer_output(SURPYVAL, "surpyval_tests.py", DATA, model))
    if abs(found["ad"] / distance - 1) > 1e-3:
        sys.exit(f"{model}: the distances differ, {distance} against {found['ad']}")
    return REPLICATES * found["seconds"]


def resampling(board):
    for model, (over_scipy, over_r) in TARGETS.items():
        ours = partial(seconds, partial(intervals, model))
        board.figure(
            f"{model}: first call, with compilation", duration(once(partial(intervals, model)))
        )
        result = intervals(model)[0]
        drawn = result.resample(0)
        first = [np.repeat(x, drawn.weights.astype(int)) for x in (drawn.length, drawn.censored)]
        check_accuracy(model, result.loglik[0], scipy_loglik(scipy_fit(model, *first), *first))
        mine, theirs = alternate(ours, scipy_loop([model]))
        board.ratio(model, mine, "SciPy", theirs, over_scipy)

        if RSCRIPT:
            mine, theirs = alternate(ours, partial(r_loop, model, first, result.loglik[0]))
            board.ratio(model, mine, "flexsurv" if model == "gamma" else "survreg", theirs, over_r)
        else:
            board.figure(model, "R was not found")
    bca = partial(intervals, "lognormal", method="bca")
    bca()
    board.figure("lognormal, with a BCa interval", duration(seconds(bca, budget=1)))


def model_choice(board):
    board.figure("model choice: first call, with compilation", duration(once(choice)))
    mine, theirs = alternate(partial(seconds, choice), scipy_loop(SCIPY))
    board.ratio("choice among the paper's six", mine, "SciPy's five", theirs, 100)


def p_values(board):
    for model in TARGETS:
        work, ours = f"p-values, {model}", partial(tests, model)
        board.figure(f"{work}: first call, with compilation", duration(once(ours)))
        if not SURPYVAL:
            board.figure(work, f"{duration(seconds(ours))}; surpyval was not found")
            continue

        theirs = partial(surpyval_loop, model, ours().ad[model])
        mine, theirs = alternate(partial(seconds, ours), theirs, rounds=3)
        board.ratio(work, mine, "surpyval", theirs, 100)


def million(board):
    intervals("lognormal", MILLION // 10)
    timers = (partial(once, partial(intervals, "lognormal", n)) for n in (MILLION // 10, MILLION))
    tenth, whole = alternate(*timers, rounds=3)
    board.figure("1,000,000 lognormal replicates", duration(whole))
    board.limit("their time over that of 100,000", whole / tenth, 12)
    if jax.default_backend() == "cpu":
        peak = float(subprocess.check_output([sys.executable, __file__, "peak"]))
        board.limit("peak memory of a process that draws them", peak, 1500, " MB")
        return
    board.limit("their time on the GPU", whole, 2, " s")
    with jax.default_device(jax.devices("cpu")[0]):
        on_cpu = intervals("lognormal", MILLION)[0].theta
    difference = np.abs(intervals("lognormal", MILLION)[0].theta / on_cpu - 1).max()
    board.limit("their largest relative difference from the CPU's", difference, 1e-9)


if __name__ == "__main__":
    if sys.argv[1:] == ["peak"]:
        intervals("lognormal", MILLION)
        print(peak_megabytes())
        sys.exit()
    print(f"jax {jax.__version__} on {jax.devices()[0].device_kind}\n")
    board = Scoreboard()
    for part in (resampling, model_choice, p_values, million):
        part(board)
    sys.exit(bool(board.missed))
