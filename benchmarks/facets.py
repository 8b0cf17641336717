"""Facets beside Open3D, and a large cloud from file to file. Usage: python benchmarks/facets.py

``$OPEN3D_PYTHON`` is the Python of an environment with Open3D.
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import laspy
import numpy as np
from harness import Scoreboard, alternate, duration, once, peak_megabytes
from scipy.spatial.transform import Rotation

import fracjax as fj

MILLION = 10**6


def blocks(size, count):
    """Return a scan, with 3 mm of noise, of blocks turned at random, and each point's face."""
    rng = np.random.default_rng(0)
    face = rng.integers(6 * count, size=size)
    points = rng.uniform(-0.5, 0.5, (size, 3))
    points[np.arange(size), face % 3] = face // 3 % 2 - 0.5
    for block, turn in enumerate(Rotation.random(count, rng).as_matrix()):
        rows = face // 6 == block
        place = 4 * np.array([block % 10, block // 10, 0])
        points[rows] = points[rows] * rng.uniform(1, 2, 3) @ turn + place
    return points + rng.normal(0, 0.003, points.shape), face


def scores(labels, face):
    """Return precision and recall. A patch and a face match if each holds most of the other."""
    shared = np.zeros((labels.max() + 2, face.max() + 1))
    np.add.at(shared, (labels, face), 1)
    matched = (2 * shared > shared.sum(axis=0)) & (2 * shared > shared.sum(axis=1)[:, None])
    return matched[:-1].sum() / np.array(matched[:-1].shape)


def beside_open3d(board, folder):
    script = Path(__file__).parent / "peers" / "open3d_patches.py"
    command = [os.environ["OPEN3D_PYTHON"], script, folder / "points.npy", folder / "labels.npy"]
    for count in (2, 20):
        work, (points, face) = f"10^6 points on {6 * count} faces", blocks(MILLION, count)
        np.save(folder / "points.npy", points)
        ours = partial(fj.find_facets, points, progress=False)
        board.figure(f"{work}: first call, with compilation", duration(once(ours)))
        times = alternate(
            partial(once, ours), lambda: float(subprocess.check_output(command)), rounds=3
        )
        board.ratio(work, times[0], "Open3D", times[1], 2)
        mine, other = scores(ours().labels, face), scores(np.load(folder / "labels.npy"), face)
        cells = [str(mine.round(2)), f"Open3D {other.round(2)}", "", "at least"]
        board.row(f"{work}: precision and recall", cells, (mine >= other).all())


def from_file_to_file(board, folder):
    times = []
    for size in (MILLION, 10 * MILLION):
        scan = laspy.create(point_format=0)
        scan.header.scales, scan.header.offsets = [1e-4] * 3, [5e5, 5e6, 0]
        scan.xyz = blocks(size, size // 100_000)[0] + scan.header.offsets
        scan.write(folder / "scan.laz")
        command = [sys.executable, __file__, "command", folder]
        times.append(once(partial(subprocess.run, command, check=True, capture_output=True)))
    work = "10^7 points, LAZ to LAZ, with figures"
    board.figure(work, duration(times[1]))
    board.limit(f"{work}: time over that of a tenth", times[1] / times[0], 13)
    board.limit(f"{work}: memory", float((folder / "peak").read_text()) / 1000, 4, " GB")


if __name__ == "__main__":
    if sys.argv[1:2] == ["command"]:
        from fracjax.cli.app import app

        os.chdir(sys.argv[2])
        app(["facets", "scan.laz"], standalone_mode=False)
        Path("peak").write_text(str(peak_megabytes()))
        sys.exit()
    board = Scoreboard()
    with tempfile.TemporaryDirectory() as scratch:
        for part in (beside_open3d, from_file_to_file):
            if part.__name__ in sys.argv or len(sys.argv) == 1:
                part(board, Path(scratch))
    sys.exit(bool(board.missed))
