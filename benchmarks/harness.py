"""Timing beside a peer, and the table of results."""

import resource
import statistics
import time
from dataclasses import dataclass, field
from pathlib import Path

ROUNDS = 5


def seconds(work, budget=0.4):
    """Return the median time of `work`, repeated for about `budget` seconds."""
    times = []
    while sum(times) < budget:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def once(work):
    """Return the time that one call takes."""
    return seconds(work, budget=1e-9)


def alternate(*timers, rounds=ROUNDS):
    """Return each timer's median. They take turns, so that a slow spell hits all alike."""
    results = [[timer() for timer in timers] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*results, strict=True)]


def peak_megabytes():
    """Return the most memory that this process has held."""
    # Linux's ru_maxrss starts from the parent's size, so read the process's own high-water mark.
    status = Path("/proc/self/status")
    if status.exists():
        return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


@dataclass
class Scoreboard:
    """Prints a Markdown row for each result, and remembers the missed targets."""

    missed: list = field(default_factory=list)

    def __post_init__(self):
        print("| Work | fracjax | Peer | Ratio | Target | Met |\n|---|---|---|---|---|---|")

    def ratio(self, work, ours, peer, theirs, target):
        ratio = theirs / ours
        cells = [duration(ours), f"{peer} {duration(theirs)}", f"{ratio:.1f}x", f"{target}x"]
        self.row(work, cells, ratio >= target)

    def limit(self, work, value, limit, unit=""):
        self.row(work, [f"{value:.3g}{unit}", "", "", f"at most {limit}{unit}"], value <= limit)

    def figure(self, work, value):
        print(f"| {work} | {value} | | | | |", flush=True)

    def row(self, work, cells, met):
        if not met:
            self.missed.append(work)
        print(f"| {' | '.join([work, *cells, 'yes' if met else 'NO'])} |", flush=True)


def duration(value):
    return f"{value * 1e3:.3g} ms" if value < 1 else f"{value:.3g} s"
