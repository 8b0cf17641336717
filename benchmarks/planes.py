"""Planes beside pgeof, NumPy and Open3D. Usage: python benchmarks/planes.py

It needs pgeof. ``$OPEN3D_PYTHON`` is the Python of an environment with Open3D. The peers get their
own best case: float32 points for pgeof, centred on the origin, and its index lists ready made.
"""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path

import jax
import numpy as np
from harness import Scoreboard, alternate, duration, once, seconds

import fracjax as fj

MILLION = 10**6
OPEN3D = os.environ.get("OPEN3D_PYTHON")
CORES = os.cpu_count()


def patches(points, seed=0):
    """Return points about a dipping plane, whose normal is not along an axis."""
    flat = np.random.default_rng(seed).standard_normal((points, 3))
    return flat @ np.array([[1.0, 0.2, 0.4], [-0.1, 0.8, -0.3], [0.0, 0.0, 0.02]])


def cloud(points):
    """Return a rough, stepped slope, in no order, and denser at one end."""
    rng = np.random.default_rng(0)
    x, y = 30 * rng.random(points) ** 1.3, 30 * rng.random(points)
    z = 0.6 * x + np.sin(y) + 0.4 * np.abs(np.sin(2 * x)) + rng.normal(0, 0.003, points)
    return np.column_stack([x, y, z])


def bandwidth():
    """Return the bytes a second that all cores read from memory."""
    values = np.ones((CORES, 2**26))
    with ThreadPoolExecutor(CORES) as pool:
        return values.nbytes / seconds(lambda: list(pool.map(np.max, values)), budget=1)


def numpy_normals(points):
    centred = points - points.mean(axis=1, keepdims=True)
    return np.linalg.eigh(centred.swapaxes(1, 2) @ centred)[1][..., 0]


def pgeof_normals(points, rows, offsets):
    import pgeof

    return pgeof.compute_features(points, rows, offsets)[:, 4:7]


def pgeof_local(points):
    import pgeof

    rows = pgeof.knn_search(points, points, 30)[0].ravel()
    return pgeof_normals(points, rows, np.arange(0, rows.size + 1, 30, dtype=np.uint32))


def check(ours, theirs, degrees):
    angle = np.degrees(np.linalg.norm(np.cross(ours, theirs), axis=1))
    if not np.quantile(angle, 0.99) < degrees:
        sys.exit(f"The normals differ, by {np.quantile(angle, 0.99)} degrees.")


def beside(board, work, ours, peer, theirs, target, degrees):
    check(ours().normal, theirs(), degrees)
    mine, other = alternate(partial(seconds, ours), partial(once, theirs), rounds=3)
    board.ratio(work, mine, peer, other, target)
    return mine


def share(board, work, size, time, rate):
    board.figure(f"{work}: input over time", f"{100 * size / time / rate:.0f} % of the bandwidth")


def for_pgeof(points, offsets):
    arrays = points.astype(np.float32), np.arange(len(points), dtype=np.uint32)
    return partial(pgeof_normals, *arrays, offsets.astype(np.uint32))


def equal(board, rate):
    for size in (10, 32, 100):
        work, flat = f"10^6 patches of {size}", patches(MILLION * size)
        points = flat.reshape(MILLION, size, 3)
        ours = partial(fj.fit_planes, points, progress=False)
        board.figure(f"{work}: first call, with compilation", duration(once(ours)))
        time = beside(
            board, work, ours, "pgeof", for_pgeof(flat, size * np.arange(MILLION + 1)), 3, 0.1
        )
        beside(board, work, ours, "NumPy", partial(numpy_normals, points), 20, 1e-7)
        share(board, work, points.nbytes, time, rate)


def ragged(board, rate):
    work, sizes = "10^6 patches of 8 to 56", np.random.default_rng(0).integers(8, 57, MILLION)
    offsets, points = np.append(0, np.cumsum(sizes)), patches(sizes.sum())
    ours = partial(fj.fit_planes, points, offsets=offsets, progress=False)
    board.figure(f"{work}: first call, with compilation", duration(once(ours)))
    time = beside(board, work, ours, "pgeof", for_pgeof(points, offsets), 2, 0.1)
    share(board, work, points.nbytes, time, rate)
    labels = np.random.default_rng(0).permutation(np.repeat(np.arange(MILLION), sizes))
    board.figure(
        f"{work}, by shuffled labels", duration(once(partial(fj.fit_planes, points, labels)))
    )


def local(board, rate):
    work, points = "local planes at 10^6 points", cloud(MILLION)
    ours = partial(fj.local_planes, points, 30, progress=False)
    board.figure(f"{work}: first call, with compilation", duration(once(ours)))
    centred = (points - points.mean(axis=0)).astype(np.float32)
    time = beside(board, work, ours, "pgeof", partial(pgeof_local, centred), 2, 0.5)
    share(board, work, points.nbytes, time, rate)
    if not OPEN3D:
        board.figure(work, "Open3D was not found")
        return
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "points.npy"), points - points.mean(axis=0))
        script = Path(__file__).parent / "peers" / "open3d_normals.py"

        def theirs():
            return float(subprocess.check_output([OPEN3D, script, path, Path(folder, "out.npy")]))

        mine, other = alternate(partial(once, ours), theirs, rounds=3)
        check(ours().normal, np.load(Path(folder, "out.npy")), 0.01)
    board.ratio(work, mine, "Open3D", other, 2)


def anonymous_megabytes():
    """Return the memory that Linux counts for this process, less the pages of mapped files."""
    return int(Path("/proc/self/status").read_text().split("RssAnon:")[1].split()[0]) / 1024


def large(board, rate):
    with tempfile.TemporaryDirectory() as folder:
        stored = np.lib.format.open_memmap(
            Path(folder, "p.npy"), "w+", float, (10 * MILLION, 32, 3)
        )
        stored.reshape(100, -1, 3)[:] = patches(MILLION * 32 // 10)
        single = stored.reshape(-1, 3)[: 10 * MILLION]
        for work, points in (
            ("one patch of 10^7 points", single),
            ("10^7 mapped patches of 32", stored),
        ):
            runs = [partial(fj.fit_planes, x, progress=False) for x in (points[:MILLION], points)]
            for run in runs:
                run()
            tenth, whole = alternate(*(partial(once, run) for run in runs), rounds=3)
            board.figure(work, duration(whole))
            board.limit(f"{work}: time over that of a tenth", whole / tenth, 13)
            share(board, work, points.nbytes, whole, rate)
            peak = before = anonymous_megabytes()
            with ThreadPoolExecutor(1) as pool:
                running = pool.submit(runs[1])
                while not wait([running], 0.002).done:
                    peak = max(peak, anonymous_megabytes())
            output = running.result().fitted.table.nbytes / 2**20
            board.limit(
                f"{work}: memory beyond input and output",
                max(peak - before - output, 0),
                2000,
                " MB",
            )


def on_the_device(board):
    with jax.enable_x64(True):
        points = jax.random.normal(jax.random.key(0), (10 * MILLION, 32, 3))
        fit = jax.jit(jax.vmap(fj.plane_kernel))
        jax.block_until_ready(fit(points))
        time = seconds(lambda: jax.block_until_ready(fit(points)))
    board.limit("10^7 patches of 32, already on the GPU", 1e3 * time, 20, " ms")


if __name__ == "__main__":
    rate = bandwidth()
    print(
        f"jax {jax.__version__} on {jax.devices()[0].device_kind}, reading {rate / 1e9:.1f} GB/s\n"
    )
    board = Scoreboard()
    if jax.default_backend() != "cpu":
        on_the_device(board)
    for part in (equal, ragged, local, large):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part(board, rate)
    sys.exit(bool(board.missed))
