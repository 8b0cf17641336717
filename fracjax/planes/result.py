"""Fitted planes, a row for each patch."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fracjax import orientation
from fracjax.display import Block, Printable, counted
from fracjax.distributions.family import Floats
from fracjax.errors import InputError
from fracjax.planes import measures
from fracjax.planes.ellipses import SHOWN, Ellipses, tilt_variances
from fracjax.planes.guard import Guard
from fracjax.planes.inputs import Points
from fracjax.planes.patches import Chunk, Patches, Source, each_chunk
from fracjax.planes.quality import TESTS, Thresholds, statuses

COLUMNS = 14  # The fields of `PlaneFit`. Three more hold an `Estimate`'s tilt, if it has one.
_METHODS = {
    "tls": "total least squares",
    "ols": "ordinary least squares, which fails on steep planes",
}


class Fitted(NamedTuple):
    """The input and the raw output of a fit."""

    points: Points
    source: Source
    method: str
    table: Floats
    outliers: Any
    coarse: bool
    progress: bool
    guard: Guard

    def checked_points(self) -> Points:
        """Return the points, having checked that they are still those that were fitted."""
        self.guard.check()
        return self.points


@dataclass(frozen=True, eq=False, repr=False)
class Planes(Printable):
    """Best-fit planes. Arrays have a row for each patch, and angles are in degrees.

    A rejected patch keeps its numbers. One that defines no plane has NaN. `status` says why.
    `unit` is that of a `Cloud` that was analysed. Bare points have none.
    """

    fitted: Fitted
    thresholds: Thresholds
    names: Any
    unit: str | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        self.fitted.table.flags.writeable = False

    def __len__(self) -> int:
        return len(self.fitted.table)

    @property
    def patch(self) -> NDArray[Any]:
        """Each patch's label, or its number from 0."""
        return np.arange(len(self)) if self.names is None else self.names

    @property
    def centroid(self) -> Floats:
        """The weighted mean of the points."""
        return self.fitted.table[:, :3]

    @property
    def eigenvalues(self) -> Floats:
        """λ1, λ2 and λ3: the variances along `axes`. The last is the mean squared residual."""
        return self.fitted.table[:, 3:6]

    @property
    def normal(self) -> Floats:
        """The upward unit normal."""
        return self.fitted.table[:, 9:12]

    @property
    def axes(self) -> Floats:
        """The long axis, the short axis and the normal, with shape (patches, 3, 3)."""
        long = self.fitted.table[:, 6:9]
        return np.stack([long, np.cross(self.normal, long), self.normal], axis=1)

    @property
    def count(self) -> NDArray[np.int64]:
        """The number of points that the fit rests on: those with weight, less outliers."""
        return self.fitted.table[:, 12].astype(np.int64)

    @property
    def dip(self) -> Floats:
        """The dip, from 0 to 90."""
        return orientation.dip(self.normal)

    @property
    def dip_direction(self) -> Floats:
        """Clockwise from north. It is 0 for a level plane, and under 180 for a vertical one."""
        return orientation.dip_direction(self.normal)

    @property
    def strike(self) -> Floats:
        """The strike by the right-hand rule."""
        return (self.dip_direction + 270) % 360

    @property
    def m(self) -> Floats:
        """Fernández's M, ln(λ1 / λ3). It decides nothing."""
        with np.errstate(divide="ignore"):
            return np.log(self.eigenvalues[:, 0] / self.eigenvalues[:, 2])

    @property
    def k(self) -> Floats:
        """Fernández's K, ln(λ1 / λ2) / ln(λ2 / λ3). It decides nothing."""
        first, second, third = self.eigenvalues.T
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log(first / second) / np.log(second / third)

    @property
    def tests(self) -> pd.DataFrame:
        """Whether each patch passes the ``collinearity``, ``variance`` and ``ratio`` tests."""
        passed = ~self.thresholds.failures(self.eigenvalues) & (self._defect == 0)
        return pd.DataFrame(dict(zip(TESTS, passed, strict=True)), self._index)

    @property
    def accepted(self) -> NDArray[np.bool_]:
        """Whether the patch defines a plane that passes all the tests."""
        return (self._defect == 0) & ~self.thresholds.failures(self.eigenvalues).any(axis=0)

    @cached_property
    def status(self) -> NDArray[Any]:
        """``"accepted"``, or the reason why not."""
        failures = self.thresholds.failures(self.eigenvalues)
        return statuses(self._defect, failures, coarse=self.fitted.coarse)

    def with_thresholds(self, **thresholds: float | None) -> "Planes":
        """Return the same planes, judged with some `Thresholds` changed."""
        kept = vars(self.thresholds) | ({"min_breadth": None} if "precision" in thresholds else {})
        return replace(self, thresholds=Thresholds.of(kept | thresholds))

    @cached_property
    def residuals(self) -> Floats:
        """Each point's height above its plane, along the normal, in the input's order and shape."""
        points = self.fitted.checked_points()
        if not isinstance(self.fitted.source, Patches):
            return np.sum((points.xyz - self.centroid) * self.normal, axis=1)
        heights = measures.residuals(points, self._each_chunk, self.centroid, self.normal)
        return heights.reshape(points.shape)

    @property
    def outliers(self) -> NDArray[np.bool_]:
        """The points that a robust fit left out, in the input's order and shape."""
        marks, shape = self.fitted.outliers, self.fitted.points.shape
        return np.zeros(shape, bool) if marks is None else marks.reshape(shape)

    @cached_property
    def extent(self) -> Floats:
        """The length and breadth that the fitted points span, along the first two `axes`."""
        return measures.extents(self._inliers, self._each_chunk, self.centroid, self.axes)

    @property
    def outlines(self) -> list[Floats]:
        """Each patch's convex outline in its plane: up to 32 corners, with shape (corners, 3)."""
        return [found.corners for found in self._outlines]

    @property
    def area(self) -> Floats:
        """The area of each patch's convex hull in its plane."""
        return np.array([found.area for found in self._outlines])

    def ellipses(self, level: float = 0.95) -> Ellipses:
        """Return the poles' confidence ellipses, for noise that is independent between points."""
        tilt = tuple(self.fitted.table[:, COLUMNS:].T)
        if not tilt:
            with np.errstate(all="ignore"):
                first, second = tilt_variances(tuple(self.eigenvalues.T), self.count, np)
            tilt = first, 0 * first, second
        return Ellipses.of(tilt, self.axes, self.count, level)

    def bootstrap(self, n: int = 500, *, seed: int = 0) -> measures.PoleBootstrap:
        """Resample each patch's points `n` times and fit them again. Outliers stay out."""
        method = self.fitted.method
        return measures.bootstrap(
            self._inliers, self._each_chunk, method, self.axes, self.count, n, seed
        )

    def members(self, patch: Any = None) -> tuple[int, NDArray[np.int64]]:
        """Return a patch's row and its points' rows. One patch alone need not be named."""
        source, rows = self._patches, np.flatnonzero(self.patch == patch)
        if not rows.size and (patch is not None or len(self) > 1):
            raise InputError(
                f"Name one of the patches, such as {self.patch.tolist()[0]!r}, not {patch!r}."
            )
        row = int(rows[0]) if rows.size else 0
        return row, source.members(row)

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each patch: its attitude, errors, status, centroid, shape and tests."""
        ellipses = self.ellipses()
        groups = {
            ("dip_direction", "dip", "strike"): (self.dip_direction, self.dip, self.strike),
            ("error_major", "error_minor"): (ellipses.major, ellipses.minor),
            ("accepted", "status", "points"): (self.accepted, self.status, self.count),
            ("x", "y", "z"): self.centroid.T,
            ("normal_x", "normal_y", "normal_z"): self.normal.T,
            ("lambda_1", "lambda_2", "lambda_3"): self.eigenvalues.T,
            ("rms", "m", "k"): (np.sqrt(self.eigenvalues[:, 2]), self.m, self.k),
            ("length", "breadth"): self.extent.T,
            tuple(f"passes_{test}" for test in TESTS): self.tests.to_numpy().T,
        }
        columns = {
            name: x for names, xs in groups.items() for name, x in zip(names, xs, strict=True)
        }
        return pd.DataFrame(columns, self._index)

    def blocks(self) -> Iterator[Block]:
        fitted = self.fitted
        robust = (
            ""
            if fitted.outliers is None
            else f", without {counted(fitted.outliers.sum(), 'outlier')}"
        )
        yield (
            f"{counted(len(self), 'plane')} by {_METHODS[fitted.method]}{robust}. "
            f"{self.accepted.sum():,} accepted ({self.thresholds.describe()})."
        )
        for status, count in pd.Series(self.status[~self.accepted]).value_counts().items():
            yield f"{count:,} {status}."
        head = replace(self, fitted=fitted._replace(table=fitted.table[:SHOWN]))
        ellipses = head.ellipses()
        angles = (head.dip_direction, head.dip, ellipses.major, ellipses.minor)
        names = ("dip_direction", "dip", "error_major", "error_minor")
        table = pd.DataFrame(dict(zip(names, angles, strict=True)), self._index[:SHOWN])
        yield table.map("{:.2f}".format, na_action="ignore").assign(
            points=head.count, rms=np.sqrt(head.eigenvalues[:, 2]), accepted=head.accepted
        )
        more = f" These are the first {SHOWN} planes." if len(self) > SHOWN else ""
        yield f"The errors are the semi-axes of the pole's 95 % ellipse, in degrees.{more}"

    @cached_property
    def _outlines(self) -> list[Any]:
        from fracjax.planes.outlines import outline  # SciPy's geometry is slow to import.

        points, source, axes = self._inliers, self._patches, self.axes
        members = (source.members(row) for row in range(len(self)))
        used = (x if points.weights is None else x[points.weights[x] > 0] for x in members)
        return [outline(points.xyz[x], self.centroid[i], axes[i]) for i, x in enumerate(used)]

    @property
    def _patches(self) -> Patches:
        if not isinstance(self.fitted.source, Patches):
            raise InputError("Local planes keep no list of their points. Use fit_planes.")
        return self.fitted.source

    def _each_chunk(self, work: Callable[[Chunk], None], cost: int) -> None:
        each_chunk(self.fitted.source, work, cost=cost, progress=self.fitted.progress)

    @property
    def _defect(self) -> Floats:
        return self.fitted.table[:, 13]

    @property
    def _index(self) -> pd.Index:
        return pd.Index(self.patch, name="patch")

    @property
    def _inliers(self) -> Points:
        points, marks = self.fitted.checked_points(), self.fitted.outliers
        if marks is None:
            return points
        return points._replace(
            weights=np.where(marks, 0.0, 1.0 if points.weights is None else points.weights)
        )
