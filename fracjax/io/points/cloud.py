"""The points of a file, with all else that it holds."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fracjax.errors import InputError
from fracjax.io.names import find_column, plain

MAX_POINTS = 200_000_000
COLOURS = ["red", "green", "blue"]
_PATCH_COLUMNS = ("patch", "patch_id", "plane_id", "fracture", "fracture_id", "facet", "facet_id")


@dataclass(frozen=True, eq=False)
class Cloud:
    """Points as `fracjax.read_cloud` returns them.

    Attributes
    ----------
    xyz, fields
        The coordinates, in float64, and a row of the file's other values for each point.
    crs
        The coordinate system, where the file names one.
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

    @property
    def unit(self) -> str | None:
        """The unit of length, where it is known."""
        if self.crs is None:
            return self.named_unit
        from fracjax.network.projection import unit_name

        return unit_name(self.crs) or self.named_unit

    def labels(self, column: str | None = None) -> Any:
        """Return each point's patch from the named field, or from one named like ``patch``."""
        likely = [c for c in self.fields if plain(c).removeprefix("scalar_") in _PATCH_COLUMNS]
        if column is None and len(likely) > 1:
            raise InputError(
                f"In {self.source}, {' or '.join(likely)} could name the patches. Choose one with "
                "patch_column (--patch-column)."
            )
        if column is None and not likely:
            return None
        values = self.field(likely[0] if column is None else column)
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

    def table(self, own: pd.DataFrame, added: pd.DataFrame) -> pd.DataFrame:
        """Return x, y and z beside fields that are to be written."""
        own = own.reset_index(drop=True).rename(columns={x: f"input_{x}" for x in "xyz"})
        return pd.concat([pd.DataFrame(self.xyz, columns=["x", "y", "z"]), own, added], axis=1)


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
