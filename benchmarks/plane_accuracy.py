"""Ellipses and robust fits on simulated patches. Usage: python benchmarks/plane_accuracy.py"""

import sys

import numpy as np
from scipy.spatial.transform import Rotation

import fracjax as fj

PATCHES, UTM = 4000, np.array([5e5, 5e6, 1e3])
SHAPES = {"round": [1, 1, 0.02], "elongate": [20, 0.2, 0.02]}
rng = np.random.default_rng(0)


def draw(size, spreads):
    axes = Rotation.random(PATCHES, rng).as_matrix()
    return (rng.normal(size=(PATCHES, size, 3)) * spreads) @ axes + UTM, axes[:, 2]


def run(size):
    analytic, resampled = [], []
    for spreads in SHAPES.values():
        points, normals = draw(size, spreads)
        planes = fj.fit_planes(points)
        analytic.append(100 * planes.ellipses().contains(normals).mean())
        resampled.append(100 * planes.bootstrap(200).ellipses().contains(normals).mean())
    points, normals = draw(size, [1, 1, 0.002])
    wild = round(0.3 * size)
    points[:, :wild] += rng.normal(0, 2, (PATCHES, wild, 3))
    found = fj.fit_planes(points, robust=True).normal
    error = np.degrees(np.arcsin(np.linalg.norm(np.cross(found, normals), axis=1)))
    cells = [", ".join(f"{value:.1f}" for value in found) for found in (analytic, resampled)]
    cells += [f"{100 * np.mean(error < 1):.2f} %", f"{error.max():.2f}°"]
    print(f"| {size} | {' | '.join(cells)} |", flush=True)
    return all(93 <= value <= 97 for value in analytic) and np.mean(error < 1) > 0.995


print("| Points | Formula | Bootstrap | Robust within 1° | Its worst |\n" + "|---" * 5 + "|")
met = [run(size) for size in (10, 30, 100, 1000)]
sys.exit(not all(met))
