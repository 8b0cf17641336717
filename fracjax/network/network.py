"""A trace map, clipped to its boundary."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from fracjax.display import Block, Printable, counted, number
from fracjax.errors import InputError, unknown
from fracjax.network.surface import Plane
from fracjax.orientation import mean_azimuth
from fracjax.sample import Sample

_CELLS = 30


@dataclass(frozen=True, eq=False, repr=False)
class Network(Printable):
    """Fracture traces within a boundary. `fracjax.read_network` makes one.

    Attributes
    ----------
    traces
        A row for each visible piece: ``set``, ``source``, ``source_row`` (from 0), ``length``,
        ``azimuth``, ``censored_ends`` and ``geometry``, with the input's own attributes.
    boundary
        The mapped area, as a shapely polygon or multipolygon.
    audit
        Each input row that was clipped, split, joined, dropped or looks wrong, with the reason,
        and notes on whole layers.
    tolerance
        How near the boundary an end must be to count as censored.
    crs, unit
        The map's coordinate system and unit of length, where known.
    plane
        For a steep outcrop, the plane whose coordinates `traces` and `boundary` are in.
    """

    traces: gpd.GeoDataFrame
    boundary: Any
    audit: pd.DataFrame
    tolerance: float
    crs: Any
    unit: str | None
    plane: Plane | None

    @property
    def sets(self) -> list[str]:
        """The names of the sets that have a trace inside the boundary."""
        return list(self.traces["set"].unique())

    def lengths(self, set: str | int | None = None) -> Sample:
        """Return a set's lengths. Its name may be left out when there is one set."""
        rows = self.traces.loc[self._in_set(set), ["length", "censored_ends"]]
        return Sample(rows["length"], censored_ends=rows["censored_ends"], unit=self.unit)

    def cells(self, set: str | int | None = None, size: float | None = None) -> NDArray[np.int64]:
        """Return, for each of a set's `lengths`, the square that holds the trace's midpoint.

        These are the ``groups`` of a bootstrap over spatial blocks. By default, a square's `size`
        makes its area a thirtieth of the outcrop's.
        """
        side = (self.boundary.area / _CELLS) ** 0.5 if size is None else size
        if not (isinstance(side, Real) and 0 < float(side) < np.inf):
            raise InputError(f"The size of a block must be a positive length, not {size!r}.")
        lines = self.traces.geometry.to_numpy()[self._in_set(set)]
        middle = shapely.get_coordinates(
            shapely.line_interpolate_point(lines, 0.5, normalized=True)
        )
        square = (middle - self.boundary.bounds[:2]) // side
        return np.unique(square, axis=0, return_inverse=True)[1].ravel()

    def summary(self) -> pd.DataFrame:
        """Return each set's counts, total length, and mean azimuth weighted by length."""
        rows = {
            name: {
                "traces": len(traces),
                "one_end_censored": (traces["censored_ends"] == 1).sum(),
                "both_censored": (traces["censored_ends"] == 2).sum(),
                "total_length": traces["length"].sum(),
                "mean_azimuth": mean_azimuth(traces["azimuth"], traces["length"]),
            }
            for name, traces in self.traces.groupby("set", sort=False)
        }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("set")

    def in_map_coordinates(self) -> tuple[gpd.GeoDataFrame, gpd.GeoDataFrame]:
        """Return the traces and the boundary where a GIS expects them: in 3D on a steep outcrop."""
        traces, boundary = self.traces.copy(), gpd.GeoDataFrame(geometry=[self.boundary])
        for frame in (traces, boundary):
            shapes = frame.geometry.to_numpy()
            lifted = shapes if self.plane is None else self.plane.lift(shapes)
            frame["geometry"] = gpd.GeoSeries(lifted, index=frame.index, crs=self.crs)
        return traces, boundary

    def blocks(self) -> Iterator[Block]:
        area = number(self.boundary.area, self.unit and f"{self.unit}²")
        yield (
            f"{counted(len(self.traces), 'trace')} in an area of {area}. Ends within "
            f"{self.tolerance:.2g} {self.unit or 'map units'} of the boundary are censored."
        )
        yield self.summary()
        is_note = self.audit["action"] == "note"
        for source, reason in self.audit.loc[is_note, ["source", "reason"]].to_numpy():
            yield reason if source == "map" else f"{source}: {reason}"
        actions = self.audit.loc[~is_note, "action"].value_counts()
        listed = ", ".join(f"{count:,} {action}" for action, count in actions.items())
        yield f"Audit of input rows: {listed or 'all are used as they are'}."

    def _in_set(self, set: str | int | None) -> pd.Series:
        names = self.sets
        if set is None and len(names) > 1:
            raise InputError(f"This map has several sets. Name one of them: {', '.join(names)}.")
        name = names[0] if set is None else str(set)
        if name not in names:
            raise unknown("set", set, names)
        return self.traces["set"] == name
