"""Fits beside SciPy and R, on simulated lengths. Usage: python benchmarks/fits.py

R is ``Rscript`` on the path, or ``$RSCRIPT``, with the survival and flexsurv packages.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import jax
import numpy as np
from harness import Scoreboard, alternate, duration, once, peak_megabytes, seconds
from scipy import stats

import fracjax as fj

SCIPY = {
    "lognormal": (stats.lognorm, {"floc": 0}),
    "weibull": (stats.weibull_min, {"floc": 0}),
    "gamma": (stats.gamma, {"floc": 0}),
    "exponential": (stats.expon, {"floc": 0}),
    "normal": (stats.norm, {}),
}
R_TARGETS = {"lognormal": 4, "weibull": 4, "gamma": 4, "generalized_gamma": 20}
RSCRIPT = os.environ.get("RSCRIPT") or shutil.which("Rscript")


def draw(size, seed=0):
    """Return lengths and flags like Pontrelli's: lognormal, with a tenth of them censored."""
    rng = np.random.default_rng(seed)
    length, limit = rng.lognormal(1.0, 1.0, size), rng.exponential(38.0, size)
    return np.minimum(length, limit), limit < length


def ours(model, length, censored):
    """Fit from host arrays, and read the errors."""
    fit = fj.fit(fj.Sample(length, censored), model)
    return fit.loglik, fit.stderr


def scipy_fit(model, length, censored):
    family, options = SCIPY[model]
    return family(*family.fit(stats.CensoredData.right_censored(length, censored), **options))


def scipy_loglik(law, length, censored):
    return law.logpdf(length[~censored]).sum() + law.logsf(length[censored]).sum()


def check_accuracy(model, loglik, peer_loglik):
    """Refuse a comparison in which fracjax stopped at a lower likelihood than its peer."""
    if not -1e-9 < (loglik - peer_loglik) / abs(loglik) < 1e-6:
        sys.exit(f"{model}: the log-likelihoods differ, {loglik} against {peer_loglik}")


def beside_scipy(board, work, model, data, rounds):
    laws = []
    timers = (
        partial(seconds, partial(ours, model, *data)),
        partial(seconds, lambda: laws.append(scipy_fit(model, *data))),
    )
    mine, theirs = alternate(*timers, rounds=rounds)
    check_accuracy(model, ours(model, *data)[0], scipy_loglik(laws[0], *data))
    board.ratio(work, mine, "SciPy", theirs, 20)


def beside_r(board, work, model, data):
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "lengths.csv")
        fj.Sample(*data).to_frame().to_csv(table, index=False)
        command = [RSCRIPT, Path(__file__).parent / "peers" / "survival.R", table, model, "0.5"]

        def r_seconds():
            median, loglik = map(float, subprocess.check_output(command).split())
            check_accuracy(model, ours(model, *data)[0], loglik)
            return median

        mine, theirs = alternate(partial(seconds, partial(ours, model, *data)), r_seconds)
    peer = "flexsurv" if "gamma" in model else "survreg"
    board.ratio(work, mine, peer, theirs, R_TARGETS[model])


def single_fits(board):
    data = draw(2000)
    for model in R_TARGETS:
        board.figure(
            f"{model}: first call, with compilation", duration(once(partial(ours, model, *data)))
        )
        work = f"{model}, 2,000 lengths"
        if model in SCIPY:
            beside_scipy(board, work, model, data, rounds=5)
        if RSCRIPT:
            beside_r(board, work, model, data)
        else:
            board.figure(work, "R was not found")


def ranking(board):
    def rank(data):
        return fj.compare(fj.Sample(*data), fj.distributions.PAPER_MODELS).table

    data = draw(2000)
    rank(data)
    mine, theirs = alternate(
        partial(seconds, partial(rank, data)),
        partial(seconds, lambda: [scipy_fit(model, *data) for model in SCIPY]),
    )
    board.ratio("compare, the paper's six with distances", mine, "SciPy's five", theirs, 15)

    compilations = []
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, *_, **__: compilations.append("backend_compile" in event)
    )
    for seed, size in enumerate((40, 700, 1900, 2100, 5000), start=1):
        rank(draw(size, seed))
    board.limit("compilations for new samples of 40 to 5,000", sum(compilations), 0)


def batch(board):
    sizes = np.random.default_rng(0).integers(30, 2000, 500)
    samples = [fj.Sample(*draw(size, seed)) for seed, size in enumerate(sizes)]
    fj.fit_many(samples[:2], "weibull")
    mine = seconds(lambda: fj.fit_many(samples, "weibull"), budget=2)
    board.figure("fit_many, Weibull, 500 samples of 30 to 2,000", duration(mine))


def million(board):
    data = draw(10**6)
    for model in ("lognormal", "weibull", "gamma"):
        ours(model, *data)
        beside_scipy(board, f"{model}, 1,000,000 lengths", model, data, rounds=3)
    peak = float(subprocess.check_output([sys.executable, __file__, "peak"]))
    board.limit("peak memory of a process that makes those three fits", peak, 1000, " MB")


if __name__ == "__main__":
    if sys.argv[1:] == ["peak"]:
        for model in ("lognormal", "weibull", "gamma"):
            ours(model, *draw(10**6))
        print(peak_megabytes())
        sys.exit()
    print(f"jax {jax.__version__} on {jax.devices()[0].device_kind}\n")
    board = Scoreboard()
    for part in (single_fits, ranking, batch, million):
        part(board)
    sys.exit(bool(board.missed))
