"""The points of a file, with all else that it holds."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fracjax.display import not_used
from fracjax.errors import InputError
from fracjax.io.names import find_column, plain

if TYPE_CHECKING:
    from fracjax.network.frames import Frame

MAX_POINTS = 200_000_000
COLOURS = ["red", "green", "blue"]
_PATCH_COLUMNS = ("patch", "patch_id", "plane_id", "fracture", "fracture_id", "facet", "facet_id")


@dataclass(frozen=True, eq=False)
class Cloud:
    """Points as `fracjax.read_cloud` returns them.

    Attributes
    ----------
    xyz, fields
        East, north and up, in float64, and a row of the file's other values for each point.
    crs
        The coordinate system of `xyz`, where the file names one.
    resolution
        The step to which the file's format rounds coordinates, or 0.
    lines, offsets
        For 3D polylines: their GeoDataFrame, and the row at which each one's points start.
    las
        For a LAS or LAZ file: its laspy header and points.
    files
        Those that were read.
    named_unit
        The unit of length, for a file with no CRS.
    notes
        What the file was taken for, and what of it was left out or converted.
    frame, as_read
        Where the file's axes are not east, north and up in one unit: how `xyz` was made so, and
        the file's own coordinates.
    """

    source: str
    xyz: NDArray[np.float64]
    fields: pd.DataFrame
    crs: Any = None
    resolution: float = 0.0
    lines: Any = None
    offsets: NDArray[np.int64] | None = None
    las: Any = None
    files: tuple[Path, ...] = ()
    named_unit: str | None = None
    notes: tuple[str, ...] = ()
    frame: "Frame | None" = None
    as_read: NDArray[np.float64] | None = None

    @property
    def own_xyz(self) -> NDArray[np.float64]:
        """The coordinates as the file has them."""
        return self.xyz if self.as_read is None else self.as_read

    @property
    def own_crs(self) -> Any:
        """The CRS of `own_xyz`, in which points and layers are saved."""
        return self.crs if self.frame is None else self.frame.own

    @property
    def unit(self) -> str | None:
        """The unit of length, where it is known."""
        if self.crs is None:
            return self.named_unit
        from fracjax.network.frames import unit_name

        return unit_name(self.crs) or self.named_unit

    def patch_column(self, given: str | None = None) -> str | None:
        """Return the field that was given, or else the one named like ``patch``, if any."""
        likely = [c for c in self.fields if plain(c).removeprefix("scalar_") in _PATCH_COLUMNS]
        if given is None and len(likely) > 1:
            raise InputError(
                f"In {self.source}, {' or '.join(likely)} could name the patches. Choose one with "
                "patch_column (--patch-column)."
            )
        return given or next(iter(likely), None)

    def labels(self, column: str | None = None) -> Any:
        """Return each point's patch from the named field, or from one named like ``patch``."""
        if (column := self.patch_column(column)) is None:
            return None
        values = self.field(column)
        if values.isna().any():
            raise InputError(
                f"In {self.source}, row {values.isna().idxmax()} has no {values.name}. "
                "Name its patch, or remove it."
            )
        whole = values.dtype.kind == "f" and (values % 1 == 0).all()
        return values.to_numpy(np.int64 if whole else None)

    def field(self, name: str) -> pd.Series:
        """Return a field, whatever the case of its name. A line's holds for all its points."""
        if self.offsets is not None:
            values = self.lines[find_column(name, self.lines.columns.drop("geometry"), self.source)]
            return values.repeat(np.diff(self.offsets))
        # CloudCompare shows a PLY file's fields without their prefix.
        known = set(map(plain, self.fields))
        if plain(name) not in known and f"scalar_{plain(name)}" in known:
            name = f"scalar_{name}"
        return self.fields[find_column(name, self.fields, self.source)]

    def remarks(self, used: Collection[object] = ()) -> tuple[str, ...]:
        """Return the `notes`, and one on the fields not `used`. Those of LAS are in every file."""
        own = self.fields if self.lines is None else self.lines.drop(columns="geometry")
        standard = () if self.las is None else tuple(self.las.point_format.standard_dimension_names)
        taken = {plain(name).removeprefix("scalar_") for name in (*used, *standard) if name}
        unused = [name for name in own if plain(name).removeprefix("scalar_") not in taken]
        return (*self.notes, *not_used(unused))

    def table(self, own: pd.DataFrame, added: pd.DataFrame) -> pd.DataFrame:
        """Return x, y and z beside fields that are to be written."""
        own = own.reset_index(drop=True).rename(columns={x: f"input_{x}" for x in "xyz"})
        return pd.concat([pd.DataFrame(self.own_xyz, columns=["x", "y", "z"]), own, added], axis=1)


def check_count(count: int, source: str) -> None:
    """Raise unless a file's number of points is within the limit."""
    if not 0 < count <= MAX_POINTS:
        raise InputError(f"{source} has {count:,} points, and must have 1 to {MAX_POINTS:,}.")


def numeric(fields: pd.DataFrame, suffix: str) -> pd.DataFrame:
    """Return fields for a format that holds only numbers."""
    for name in fields.select_dtypes(exclude=["number", "bool"]):
        raise InputError(
            f"The field {name!r} is text, which {suffix} cannot hold. Write csv instead."
        )
    return fields.astype(dict.fromkeys(fields.select_dtypes("bool"), np.uint8))


def with_colours(fields: pd.DataFrame) -> pd.DataFrame:
    """Return the fields with any 8-bit R, G and B as 16-bit ``red``, ``green`` and ``blue``."""
    named = {plain(name): name for name in fields}
    for spelling in ("rgb", COLOURS):
        names = [named.get(band) for band in spelling]
        if all(names) and fields[names].isin(range(256)).all(axis=None):
            colours = 256 * fields[names].astype(np.uint16).set_axis(COLOURS, axis=1)
            return pd.concat([colours, fields.drop(columns=names)], axis=1)
    return fields
