"""What a network remembers of its files, and further layers that are laid over it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from fracjax.errors import InputError
from fracjax.network import projection
from fracjax.network.layers import Audit, Layer
from fracjax.network.lines import Points
from fracjax.network.outcrop import Outcrop
from fracjax.network.traces import usable

# Reads a path, frame or geometry in some role, and takes its names from a column.
Reader = Callable[[Any, str, str | None], tuple[Layer, pd.Series]]


class Inputs(NamedTuple):
    """The traces' own attributes, what became of each row, and how the files were read."""

    attributes: Sequence[pd.DataFrame]
    audit: Audit
    read: Reader
    edge: str  # The boundary, in words.
    files: tuple[Path, ...] = ()
    set_column: str | None = None

    def unused(self) -> list[str]:
        """Return the attributes that no result rests on."""
        names = dict.fromkeys(str(name) for table in self.attributes for name in table)
        return [name for name in names if name != self.set_column]

    def traces(self, outcrop: Outcrop) -> gpd.GeoDataFrame:
        """Return the measured columns, then the input's own. A name that is taken gets a prefix."""
        columns = {
            "set": outcrop.sets,
            "source": self.audit.source[outcrop.rows],
            "source_row": self.audit.source_row[outcrop.rows],
            "length": outcrop.length,
            "azimuth": outcrop.azimuth,
            "censored_ends": outcrop.censored_ends,
        }
        own = pd.concat(self.attributes).iloc[outcrop.rows].reset_index(drop=True)
        taken = {*columns, "geometry", "geom", "fid"}  # A GeoPackage ignores letter case.
        for name, values in own.rename(columns=str).items():
            while name.lower() in taken:
                name = f"input_{name}"
            taken.add(name.lower())
            columns[name] = values
        return outcrop.frame(columns, outcrop.lines)

    def overlay(
        self, outcrop: Outcrop, data: Any, role: str, name_column: str | None = None
    ) -> tuple[Layer, pd.Series]:
        """Return a layer in the outcrop's coordinates, and its rows' names.

        Geometries in memory that have no CRS and no heights are in those coordinates already.
        """
        layer, names = self.read(data, role, name_column)
        shapes = np.where(usable(layer.geometry), layer.geometry, np.array(None))
        has_height = shapely.has_z(shapes)
        in_memory = _is_bare(data) or (layer.crs is None and not isinstance(data, str | PathLike))
        if not in_memory or has_height.any():
            own = outcrop.crs if in_memory or not outcrop.map_frame else outcrop.map_frame.own
            layer = replace(layer, geometry=shapes, crs=layer.crs or own)
            shapes = projection.onto_map(layer, outcrop.map_frame).geometry
            if outcrop.plane is not None:
                shapes = outcrop.plane.flatten(shapes, has_height)
        return replace(layer, geometry=shapely.force_2d(shapes), crs=outcrop.crs), names

    def points(self, outcrop: Outcrop, data: Any) -> Points:
        """Return the x and y of a layer's points, or of rows of numbers."""
        if _is_bare(data) and np.asarray(data).dtype.kind in "iuf":
            xy = np.atleast_2d(np.asarray(data, float))
        else:
            shapes = self.overlay(outcrop, data, "centres")[0].geometry
            xy = np.column_stack([shapely.get_x(shapes), shapely.get_y(shapes)])
        if xy.ndim != 2 or xy.shape[1] != 2 or not xy.size or not np.isfinite(xy).all():
            raise InputError("The centres must all be points, or rows of a finite x and y.")
        return xy


def _is_bare(data: Any) -> bool:
    return isinstance(data, shapely.Geometry | list | tuple | np.ndarray | dict)
