"""The CRS of a LAS file. Of its GeoTIFF keys, laspy reads only a horizontal system's EPSG code."""

from contextlib import suppress
from typing import Any

import laspy
from pyproj import CRS
from pyproj.crs import CompoundCRS
from pyproj.database import get_units_map
from pyproj.exceptions import CRSError

_PROJECTION, _UNIT, _HEIGHTS, _HEIGHT_UNIT = 3072, 3076, 4096, 4099
_USER_DEFINED = 32767


def read_crs(header: laspy.LasHeader) -> CRS | None:
    """Return the CRS, with the units that the keys give to x and y, and to z."""
    keys = {
        key.id: key.value_offset
        for record in header.vlrs.get("GeoKeyDirectoryVlr")
        for key in record.geo_keys
    }
    crs: CRS | None = header.parse_crs()
    if not keys or (crs is not None and len(crs.axis_info) == 3):
        return crs
    if crs is not None and crs.is_geographic and keys.get(_PROJECTION) == _USER_DEFINED:
        crs = None  # That is only the datum of a projection without a code.
    across = _unit(keys.get(_UNIT))
    if crs is None and across is not None:
        crs = _local("EngineeringCRS", "Cartesian", ["east", "north"], across)
    elif crs is not None and across is not None and crs.is_projected:
        crs = _in_unit(crs, across)

    up, heights = _unit(keys.get(_HEIGHT_UNIT)), _vertical(keys.get(_HEIGHTS))
    if up is not None:
        heights = _in_unit(heights or _local("VerticalCRS", "vertical", ["up"], up), up)
    if crs is None or heights is None:
        return crs
    # Heights that are like x and y need no word, and the CRS then keeps its EPSG code.
    is_plain = heights.axis_info[0].direction == "up" and _has_unit(crs, _factor(heights))
    return crs if is_plain else CompoundCRS(f"{crs.name} + {heights.name}", [crs, heights])


def _unit(code: int | None) -> dict[str, Any] | None:
    """Return a unit of length as PROJJSON has it."""
    for unit in get_units_map("EPSG", "linear").values():
        if unit.code == str(code):
            return {"type": "LinearUnit", "name": unit.name, "conversion_factor": unit.conv_factor}
    return None


def _vertical(code: int | None) -> CRS | None:
    with suppress(CRSError):  # Many files give the code of a datum, or of nothing.
        if code and (crs := CRS.from_epsg(code)).is_vertical and not crs.is_compound:
            return crs
    return None


def _factor(crs: CRS) -> float:
    return crs.axis_info[0].unit_conversion_factor


def _has_unit(crs: CRS, metres: float) -> bool:
    return abs(_factor(crs) / metres - 1) < 1e-5


def _in_unit(crs: CRS, unit: dict[str, Any]) -> CRS:
    """Return a CRS in a unit that overrides its own."""
    record = crs.to_json_dict()
    if _has_unit(crs, unit["conversion_factor"]) or "coordinate_system" not in record:
        return crs
    record.pop("id", None)
    record["name"] += f" ({unit['name']})"
    for axis in record["coordinate_system"]["axis"]:
        axis["unit"] = unit
    return CRS.from_json_dict(record)


def _local(kind: str, subtype: str, directions: list[str], unit: dict[str, Any]) -> CRS:
    """Return a CRS of which only the axes are known."""
    axes = [{"name": x, "abbreviation": x[0], "direction": x, "unit": unit} for x in directions]
    datum = "VerticalReferenceFrame" if kind == "VerticalCRS" else "EngineeringDatum"
    record = {
        "type": kind,
        "name": f"{'heights' if kind == 'VerticalCRS' else 'a local grid'} in {unit['name']}",
        "datum": {"type": datum, "name": "unknown"},
        "coordinate_system": {"subtype": subtype, "axis": axes},
    }
    return CRS.from_json_dict(record)
