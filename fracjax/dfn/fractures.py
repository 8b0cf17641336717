"""Fractures as flat, convex polygons in space."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fracjax import orientation
from fracjax.display import Block, Printable, counted, number
from fracjax.errors import InputError
from fracjax.units import METRES, short_name

Floats = NDArray[np.float64]

CORNERS = 16
# A polygon of so many corners has its disc's area if they lie this much farther out.
WIDER = (2 * np.pi / (CORNERS * np.sin(2 * np.pi / CORNERS))) ** 0.5
_POWERS = {"x": 1, "y": 1, "z": 1, "radius": 1, "rms": 1, "area": 2, "exposed_area": 2}


@dataclass(frozen=True, eq=False, repr=False)
class Fractures(Printable):
    """A discrete fracture network.

    Attributes
    ----------
    polygons
        Each fracture's corners, with shape (corners, 3), anticlockwise about its upward normal.
    table
        A row for each: ``set``, ``x``, ``y``, ``z``, ``dip_direction``, ``dip``, ``area``, the
        ``radius`` of a disc of that area, and whatever else is known.
    unit
        The unit of the coordinates, where it is known.
    """

    polygons: list[Floats]
    table: pd.DataFrame
    unit: str | None = None

    @classmethod
    def of(
        cls,
        centre: Floats,
        normal: Floats,
        area: Floats,
        sets: Any,
        polygons: Any = None,
        **more: Any,
    ) -> "Fractures":
        """Return fractures that have these `polygons`, or else are discs."""
        normal, radius = orientation.facing(normal, [0, 0, 1]), np.sqrt(area / np.pi)
        dip_direction, dip = orientation.dip_direction(normal), orientation.dip(normal)
        if polygons is None:
            down = orientation.normal(dip_direction, dip + 90)
            turn = 2 * np.pi * np.arange(CORNERS)[:, None] / CORNERS
            rim = np.cos(turn) * down[:, None] + np.sin(turn) * np.cross(normal, down)[:, None]
            polygons = centre[:, None] + WIDER * radius[:, None, None] * rim
        columns = {"set": sets, **dict(zip("xyz", centre.T, strict=True))}
        columns |= {"dip_direction": dip_direction, "dip": dip, "area": area, "radius": radius}
        return cls(list(polygons), pd.DataFrame(columns | more).rename_axis("fracture"))

    def __len__(self) -> int:
        return len(self.polygons)

    @property
    def normal(self) -> Floats:
        """The upward unit normals."""
        return orientation.normal(self.table.dip_direction.to_numpy(), self.table.dip.to_numpy())

    @property
    def bounds(self) -> Floats:
        """The least x, y and z, and then the greatest, with shape (2, 3)."""
        corners = np.concatenate(self.polygons)
        return np.array([corners.min(axis=0), corners.max(axis=0)])

    def in_metres(self) -> "Fractures":
        """Return the fractures with their coordinates, sizes and areas converted to metres."""
        scale = metres_per(self.unit)
        powers = {name: power for name, power in _POWERS.items() if name in self.table}
        table = self.table.assign(**{k: self.table[k] * scale**p for k, p in powers.items()})
        return Fractures([corners * scale for corners in self.polygons], table, "m")

    def blocks(self) -> Iterator[Block]:
        area = number(self.table["area"].sum(), self.unit and f"{self.unit}²")
        yield f"{counted(len(self), 'fracture')}, with an area of {area} in all."
        if self.unit != "m":
            taken = "They have no unit, and are taken to be" if self.unit is None else "They are"
            remedy = " Name their unit (--unit) to convert them." * (self.unit is None)
            yield f"{taken} in metres in the files for dfnWorks, PorePy and FracMan.{remedy}"


def metres_per(unit: str | None) -> float:
    """Return a unit's length in metres. Where there is no unit, lengths are taken as metres.

    >>> metres_per("feet"), metres_per(None)
    (0.3048, 1.0)
    """
    if unit is None or short_name(unit) in METRES:
        return METRES[short_name(unit or "m")]
    from pyproj.database import get_units_map  # Older national grids have units of their own.

    if known := get_units_map(category="linear").get(unit):
        return float(known.conv_factor)
    raise InputError(
        f"Lengths in {unit} cannot be converted to the metres that DFN programs take. Scale the "
        f"data to one of {', '.join(METRES)}, and name that as the unit (--unit)."
    )
