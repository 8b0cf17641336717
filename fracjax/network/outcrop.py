"""The geometry that every measure of a map starts from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from fracjax import orientation
from fracjax.errors import InputError, unknown
from fracjax.network.clipping import Window, clip
from fracjax.network.frames import Frame, unit_name
from fracjax.network.layers import Geometries, Indices, Mask
from fracjax.network.lines import simple_parts
from fracjax.network.segments import Lengths, Segments
from fracjax.network.surface import Plane


@dataclass(frozen=True, eq=False)
class Outcrop:
    """Traces within a window, a row for each visible piece.

    Attributes
    ----------
    on_boundary
        Whether each piece's first and last point is censored.
    sets, rows
        Each piece's set, and its place among all the input rows.
    map_frame
        How the coordinates were made east and north, if the map has a CRS.
    order
        Sets that are listed first, in this order.
    named_unit
        The unit of length, for a map whose CRS does not tell it.
    """

    lines: Geometries
    on_boundary: Mask
    sets: NDArray[Any]
    rows: Indices
    window: Window
    tolerance: float
    map_frame: Frame | None
    plane: Plane | None
    order: Sequence[str] = ()
    named_unit: str | None = None

    @cached_property
    def segments(self) -> Segments:
        """The pieces' straight segments."""
        return Segments.of(self.lines)

    @cached_property
    def length(self) -> Lengths:
        """The pieces' lengths."""
        return shapely.length(self.lines)

    @cached_property
    def azimuth(self) -> Lengths:
        """The azimuth from each piece's one end to the other."""
        chord = np.diff(self.segments.tips()[0])[::2]
        return orientation.azimuth(chord.real, chord.imag)

    @property
    def censored_ends(self) -> Indices:
        """How many ends of each piece lie on the boundary."""
        return self.on_boundary.sum(axis=1)

    @cached_property
    def names(self) -> list[str]:
        """The sets that have a piece, by `order` and then as they first appear."""
        found = list(pd.unique(self.sets))
        return list(dict.fromkeys([*(name for name in self.order if name in found), *found]))

    @property
    def crs(self) -> Any:
        """The CRS of the coordinates, where it is known."""
        return None if self.map_frame is None else self.map_frame.crs

    @property
    def unit(self) -> str | None:
        """The unit of length, where it is known."""
        return unit_name(self.crs) or self.named_unit

    def in_set(self, set: str | int | None) -> Mask:
        """Mark a set's pieces. Its name may be left out when there is one set."""
        if set is None and len(self.names) > 1:
            raise InputError(
                f"This map has several sets. Name one of them: {', '.join(self.names)}."
            )
        name = self.names[0] if set is None else str(set)
        if name not in self.names:
            raise unknown("set", set, self.names)
        return self.sets == name

    def by_set(self) -> dict[str, Any]:
        """Return the rows of each set's pieces."""
        rows = pd.Series(self.sets, dtype=object).groupby(self.sets).indices
        return {name: rows[name] for name in self.names}

    def with_sets(self, sets: NDArray[Any], order: Sequence[str]) -> "Outcrop":
        """Return the same pieces in other sets."""
        return replace(self, sets=sets, order=order)

    def within(self, polygon: Any) -> "Outcrop | None":
        """Return what a polygon shows of the outcrop, if it shows a trace."""
        parts = simple_parts(np.array([polygon.intersection(self.window.polygon)]))[0]
        area = shapely.multipolygons(parts[shapely.get_dimensions(parts) == 2])
        if area is None or area.is_empty:
            return None
        window, near = Window.of(area), np.sort(self._tree.query(area))
        pieces = clip(self.lines[near], window, self.tolerance)
        if not (rows := near[pieces.trace]).size:
            return None
        kept: Any = {"sets": self.sets[rows], "rows": self.rows[rows], "order": self.names}
        return replace(
            self, lines=pieces.lines, on_boundary=pieces.on_boundary, window=window, **kept
        )

    def lifted(self, layer: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
        """Return a copy of a layer where a GIS expects it: in the user's CRS, and 3D if steep."""
        layer, shapes = layer.copy(), layer.geometry.to_numpy()
        shapes = shapes if self.plane is None else self.plane.lift(shapes)
        if (frame := self.map_frame) is not None:
            shapes = frame.shapes_out(shapes)
        layer["geometry"] = gpd.GeoSeries(shapes, index=layer.index)
        return layer.set_crs(frame and frame.own, allow_override=True)

    def frame(self, columns: Mapping[str, Any], shapes: Geometries) -> gpd.GeoDataFrame:
        """Return a layer in the coordinates of the pieces."""
        geometry = gpd.GeoSeries(shapes, crs=None if self.plane else self.crs).array
        return gpd.GeoDataFrame({**columns, "geometry": geometry}, copy=True)

    @cached_property
    def _tree(self) -> Any:
        return shapely.STRtree(self.lines)
