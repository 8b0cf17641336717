"""Inputs of three sizes, unlike those of the other benchmarks, and what is built from them."""

from functools import cached_property

import geopandas as gpd
import laspy
import numpy as np
import pandas as pd
import shapely
import trimesh
from scipy.spatial.transform import Rotation

import fracjax as fj

SIZES = {"small": 0.05, "usual": 1, "ten times": 10}
TRACES, POINTS, PATCHES, POSITIONS = 3000, 500_000, 1000, 600  # At the usual size.
_ORIGIN = np.array([412_000.0, 5_310_000.0, 840.0])


def write(folder, scale, seed):
    """Write a map, tables and point files."""
    rng = np.random.default_rng(seed)
    folder.mkdir()
    _write_map(folder, int(TRACES * scale), rng)
    length = np.ceil(1000 * np.exp(rng.logistic(0.3, 0.35, int(TRACES * scale)))) / 1000
    limit = np.ceil(rng.weibull(1.4, length.size) * 600) / 100
    table = pd.DataFrame({"Length (m)": np.minimum(length, limit), "Censored": limit < length})
    table.to_csv(folder / "lengths.csv", sep=";", decimal=",", index=False)
    table.to_excel(folder / "lengths.xlsx", index=False)
    position = rng.gamma(0.7, 0.4, int(POSITIONS * scale)).cumsum()
    pd.DataFrame({"position": position}).to_csv(folder / "tape.csv", index=False)
    _write_points(folder, scale, rng)
    (folder / "plan.toml").write_text(
        f"replicates = {int(400 * scale)}\ntraces = 250\ncensored = [0.15, 0.45]\n"
        '[[laws]]\nfamily = "weibull"\nshape = 1.2\nscale = 2\n'
    )


def _write_map(folder, count, rng):
    """Curved traces of three sets, in a ragged boundary with holes."""
    radius, turn = (count / 4) ** 0.5, np.linspace(0, 2 * np.pi, count // 3, endpoint=False)
    edge = radius * (1 + 0.15 * np.sin(4 * turn) + 0.004 * rng.normal(size=turn.size))
    outline = shapely.Polygon(np.column_stack([edge * np.cos(turn), edge * np.sin(turn)]))
    holes = shapely.buffer(shapely.points(rng.uniform(-0.6, 0.6, (5, 2)) * radius), radius / 12)
    boundary = gpd.GeoSeries([outline.difference(shapely.union_all(holes))], crs=32632)
    sets = rng.choice(3, (count, 1), p=[0.5, 0.3, 0.2])
    angle = 0.4 + sets + rng.normal(0, 0.12, (count, 1)) + rng.normal(0, 0.05, (count, 7)).cumsum(1)
    start = radius * np.sqrt(rng.random((count, 1))) * np.exp(2j * np.pi * rng.random((count, 1)))
    points = start + (np.exp(rng.logistic(-1.6, 0.3, (count, 1)) + 1j * angle)).cumsum(axis=1)
    lines = gpd.GeoSeries(shapely.linestrings(points.view(float).reshape(count, 7, 2)), crs=32632)
    traces = gpd.GeoDataFrame({"Set": sets[:, 0] + 1}, geometry=lines.translate(*_ORIGIN[:2]))
    traces.to_file(folder / "traces.shp")
    boundary.translate(*_ORIGIN[:2]).to_file(folder / "boundary.shp")


def _write_points(folder, scale, rng):
    """Elliptical faces of unequal size in three sets, as a scan and as picked patches."""

    def faces(count, size):
        owner = np.sort(rng.choice(count, size, p=rng.dirichlet(np.full(count, 4))))
        turns = Rotation.from_rotvec(
            rng.normal(0, 0.08, (count, 3)) + 1.3 * np.eye(3)[np.arange(count) % 3]
        )
        flat = np.sqrt(rng.random(size)) * np.exp(2j * np.pi * rng.random(size))
        local = np.column_stack([flat.real, 0.7 * flat.imag, rng.normal(0, 0.002, size)])
        across = int(count**0.5) + 1
        place = 2.2 * np.column_stack([owner % across, owner // across, 0 * owner])
        return np.einsum("nij,nj->ni", turns.as_matrix()[owner], local) + place, owner

    xyz = rng.permutation(faces(int(120 * scale), int(POINTS * scale))[0])
    scan = laspy.create(point_format=0)
    scan.header.scales, scan.header.offsets = [1e-4] * 3, _ORIGIN
    scan.xyz = xyz + _ORIGIN
    scan.write(folder / "scan.laz")
    trimesh.PointCloud(xyz).export(folder / "scan.ply")
    np.savetxt(folder / "scan.txt", xyz + _ORIGIN, "%.4f")
    xyz, owner = faces(int(PATCHES * scale), int(40 * PATCHES * scale))
    picks = pd.DataFrame(xyz + _ORIGIN, columns=list("xyz")).assign(patch=owner)
    picks.to_csv(folder / "picks.csv", index=False, float_format="%.4f")


class Inputs:
    """One size's files, and the results that later steps start from. Each is built once."""

    def __init__(self, folder, scale):
        self.folder, self.scale = folder, scale

    def __truediv__(self, name):
        return self.folder / name

    def read_network(self):
        return fj.read_network(self / "traces.shp", self / "boundary.shp", "Set")

    def __getattr__(self, name):
        value = vars(self)[name] = _BUILT[name](self)
        return value

    @cached_property
    def joints(self):
        return fj.FractureSet(
            "gamma", {"shape": 1.6, "scale": 1.1}, density=TRACES * self.scale / 900
        )


_BUILT = {
    "network": Inputs.read_network,
    "sample": lambda x: x.network.lengths("1"),
    "table": lambda x: fj.read_lengths(x / "lengths.csv"),
    "fit": lambda x: fj.fit(x.table, "weibull"),
    "map_fit": lambda x: fj.fit(x.sample, "lognormal"),
    "halves": lambda x: {"a": x.table[::2], "b": x.table[1::2]},
    "fits": lambda x: fj.fit_many(x.halves, "weibull"),
    "ranking": lambda x: fj.compare(x.table),
    "replicates": lambda x: fj.bootstrap(x.fit),
    "saved": lambda x: x.replicates.save(x / "saved.npz") or x / "saved.npz",
    "methods": lambda x: fj.compare_methods(x.table, "weibull"),
    "estimate": lambda x: fj.kaplan_meier(x.table),
    "tail": lambda x: fj.power_law_tail(x.table, replicates=0),
    "positions": lambda x: pd.read_csv(x / "tape.csv").position.to_numpy(),
    "cloud": lambda x: fj.read_cloud(x / "scan.laz"),
    "picks": lambda x: fj.read_cloud(x / "picks.csv"),
    "planes": lambda x: fj.fit_planes(x.picks.xyz, x.picks.labels()),
    "facets": lambda x: fj.find_facets(x.cloud.xyz),
    "sets": lambda x: fj.find_sets(x.facets),
    "fractures": lambda x: fj.fractures(x.planes),
    "model": lambda x: fj.dfn_model(x.network, 75),
    "check": lambda x: x.model.check(),
    "plan": lambda x: fj.Experiment.read(x / "plan.toml"),
    "results": lambda x: x.plan.run(x / "experiment"),
}
