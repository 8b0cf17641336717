"""The one place that brings any CRS to east, north and up in one unit, and back again."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import shapely
from numpy.typing import NDArray
from pyproj import CRS, Transformer
from pyproj.crs import CompoundCRS
from pyproj.exceptions import CRSError, ProjError

from fracjax.errors import InputError
from fracjax.network.layers import Geometries
from fracjax.units import short_name

Points = NDArray[np.float64]

MAX_DISTORTION = 0.01
MAX_CONVERGENCE = 15.0  # Degrees between the grid's north and true north.
_FAR_OUTSIDE = 20.0  # Degrees.
# A projection that shears can be true along both axes, and far off between them.
_AZIMUTHS = np.radians([0, 45, 90, 135])
_UNIT_STEPS = np.column_stack([np.sin(_AZIMUTHS), np.cos(_AZIMUTHS)])
_COMPASS = {"east": (1, 0), "north": (0, 1), "west": (-1, 0), "south": (0, -1)}
# Projections whose own formulas turn the axes, and their twins that do not.
_NORTH_ORIENTATED = {
    "Transverse Mercator (South Orientated)": "Transverse Mercator",
    "Krovak": "Krovak (North Orientated)",
    "Krovak Modified": "Krovak Modified (North Orientated)",
}


@dataclass(frozen=True, eq=False)
class Frame:
    """The coordinates in which lengths and angles are measured.

    Attributes
    ----------
    own
        The user's CRS, in which layers and points are saved.
    grid
        A CRS of x and y that is true to scale. The frame is that grid, with its axes turned to
        east and north, and with heights in its unit.
    """

    own: CRS
    grid: CRS

    @classmethod
    def of(cls, places: Iterable[tuple[CRS, Points]]) -> "Frame":
        """Return the frame for data that lie at these places, each in its CRS.

        Its grid is the first of them that is true there, or else the local UTM zone.
        """
        places = list(places)
        true = (_horizontal(crs) for crs, place in places if _is_true(crs, place))
        return cls(places[0][0], next(true, None) or _utm(*places[0]))

    @cached_property
    def crs(self) -> CRS:
        """The frame as a CRS: the user's own, if its coordinates need no change."""
        return self._turned or (self.own if self.change(self.own) is None else self.grid)

    @cached_property
    def _turned(self) -> CRS | None:
        return None if np.array_equal(_axes(self.grid), np.eye(2)) else _turned(self.grid)

    def change(self, source: CRS) -> str | None:
        """Return what `enter` does to a CRS's coordinates, in words, if it does anything."""
        if self._turned is not None and source == self._turned:
            return None
        if _horizontal(source) != self.grid:
            return f"Reprojected from {source.name} to {self.grid.name}."
        changes = []
        if not np.array_equal(_axes(source), np.eye(2)):
            first, second = (axis.direction for axis in source.axis_info[:2])
            changes.append(f"x and y run {first} and {second}, and are turned to east and north")
        if (scale := self._height_scale(source)) != 1:
            unit = unit_name(self.grid) or "the unit of x and y"
            changes.append(f"z is multiplied by {scale:.7g}, to give heights in {unit}")
        return f"In {source.name}, {'; '.join(changes)}." if changes else None

    def enter(self, points: Points, source: CRS) -> Points:
        """Return rows of x, y and perhaps z in the frame. They are copied only if they change."""
        if self.change(source) is None:
            return points
        moved = transform(points, source, self.grid)
        moved[:, :2] = moved[:, :2] @ _axes(self.grid)
        moved[:, 2:] *= self._height_scale(source)
        return moved

    def leave(self, points: Points) -> Points:
        """Return rows of x, y and perhaps z in the user's own CRS."""
        if self.change(self.own) is None:
            return points
        on_grid = np.column_stack(
            [points[:, :2] @ _axes(self.grid).T, points[:, 2:] / self._height_scale(self.own)]
        )
        return transform(on_grid, self.grid, self.own)

    def shapes_in(self, shapes: Geometries, source: CRS) -> Geometries:
        """Do as `enter` does, for geometries."""
        if self.change(source) is None:
            return shapes
        return shapely.transform(shapes, lambda x: self.enter(x, source), include_z=None)

    def shapes_out(self, shapes: Geometries) -> Geometries:
        """Do as `leave` does, for geometries."""
        if self.change(self.own) is None:
            return shapes
        if self.own.is_geocentric:  # Its x and y mean nothing without a z.
            shapes = shapely.force_3d(shapes)
        return shapely.transform(shapes, self.leave, include_z=None)

    def metres_in_z(self, source: CRS) -> float:
        """Return the height of a z of 1, in metres. Without an axis of its own, z is as x and y."""
        if len(source.axis_info) < 3 and source == _horizontal(self.own):
            source = self.own
        if source.is_geocentric:
            return 1.0
        if len(source.axis_info) == 3:
            axis = source.axis_info[2]
            return axis.unit_conversion_factor * (-1 if axis.direction == "down" else 1)
        return 1.0 if source.is_geographic else _metres(source)

    def _height_scale(self, source: CRS) -> float:
        scale = self.metres_in_z(source) / _metres(self.grid)
        return 1.0 if abs(scale - 1) < 1e-5 else scale  # The two kinds of foot differ by less.


def given_crs(given: object, declared: CRS | None) -> CRS | None:
    """Return the CRS that a user has named, or None for ``"planar"``.

    One of x and y alone leaves the heights as the file has `declared` them.
    """
    try:
        crs = None if given == "planar" else CRS.from_user_input(given)
        if crs is None or declared is None or not declared.is_compound or len(crs.axis_info) != 2:
            return crs
        heights = declared.sub_crs_list[1]
        return CompoundCRS(f"{crs.name} + {heights.name}", [crs, heights])
    except CRSError:
        raise InputError(
            f"{given!r} is not a CRS. Give one such as EPSG:32633, or planar."
        ) from None


def unit_name(crs: CRS | None) -> str | None:
    """Return the short name of a CRS's unit of length."""
    name = crs.axis_info[0].unit_name if crs is not None and crs.axis_info else "unknown"
    return None if name.lower() == "unknown" else short_name(name)


def within_degrees(bounds: Points) -> bool:
    """Return whether bounds could be longitudes and latitudes."""
    return bool((np.abs(bounds) <= [360, 90, 360, 90]).all())


def transform(points: Points, source: CRS, target: CRS) -> Points:
    """Return x and y in another CRS. Any z stays as it was, unless one CRS is geocentric."""
    source, target = _horizontal(source), _horizontal(target)
    if source == target:
        return points.copy()
    count = 2
    if source.is_geocentric or target.is_geocentric:
        source, target, count = source.to_3d(), target.to_3d(), min(points.shape[1], 3)
    # Older pyproj takes an array of one item for a scalar, and NumPy then warns.
    columns = points[0, :count] if len(points) == 1 else points.T[:count]
    moved = _transformer(source, target).transform(*columns)
    return np.column_stack([*moved, points[:, count:]])


@lru_cache(maxsize=16)
def _transformer(source: CRS, target: CRS) -> Transformer:
    with suppress(ProjError):
        if source.geodetic_crs and target.geodetic_crs:
            return Transformer.from_crs(source, target, always_xy=True)
    raise InputError(
        f"{source.name} cannot be converted to {target.name}. If the layers share their "
        "coordinates, give one of the two as crs (--crs), or planar."
    )


@lru_cache(maxsize=16)
def _horizontal(crs: CRS) -> CRS:
    if crs.is_compound:
        return crs.sub_crs_list[0]
    return crs if len(crs.axis_info) < 3 or crs.is_geocentric else crs.to_2d()


def _metres(crs: CRS) -> float:
    return (crs.axis_info[0].unit_conversion_factor if crs.axis_info else 1.0) or 1.0


def _axes(crs: CRS) -> Points:
    """Return the east and north parts of a file's x, and then of its y."""
    directions = [axis.direction for axis in crs.axis_info[:2]]
    axes = np.array([_COMPASS.get(direction, (0, 0)) for direction in directions], float)
    # GIS files put east first even where the CRS lists north first, and a polar grid's axes both
    # run "north", or both "south".
    if directions == ["north", "east"] or axes.shape != (2, 2) or not np.linalg.det(axes):
        return np.eye(2)
    return axes


def _turned(grid: CRS) -> CRS:
    """Return a grid whose axes point otherwise as one of east and north."""
    record = (grid.source_crs if grid.is_bound and grid.source_crs else grid).to_json_dict()
    for key in ("id", "ids"):
        record.pop(key, None)
    record["name"] += " (east, north)"
    for axis, name in zip(record["coordinate_system"]["axis"], ("east", "north"), strict=False):
        axis |= {"name": f"{name.title()}ing", "abbreviation": name[0].upper(), "direction": name}
    conversion = record.get("conversion", {})
    if method := _NORTH_ORIENTATED.get(conversion.get("method", {}).get("name")):
        conversion.pop("id", None)
        conversion["method"] = {"name": method}
    return CRS.from_json_dict(record)


def _is_true(crs: CRS, place: Points) -> bool:
    """Return whether a CRS is true to scale at a place, and its north is about true north."""
    if not crs.is_projected:
        return not (crs.is_geographic or crs.is_geocentric)
    around = place[:2] + np.vstack([np.zeros(2), _UNIT_STEPS]) @ _axes(crs).T
    try:
        lon, lat = _degrees(around, crs).T
    except InputError:  # PROJ lacks a few old projections. Their grids are all true to scale.
        return True
    start = np.full(len(_UNIT_STEPS), lon[0]), np.full(len(_UNIT_STEPS), lat[0])
    geod = _horizontal(crs).get_geod()
    assert geod is not None
    azimuth, _, metres = geod.inv(*start, lon[1:], lat[1:])
    turn = (azimuth - np.degrees(_AZIMUTHS) + 180) % 360 - 180
    # NaN means local coordinates under a nominal CRS, which are best left as they are.
    stretched = np.abs(metres / _metres(crs) - 1) > MAX_DISTORTION
    return not (stretched.any() or (np.abs(turn) > MAX_CONVERGENCE).any())


def _degrees(points: Points, crs: CRS) -> Points:
    """Return longitudes and latitudes. Some datums count in grads, or from their own meridian."""
    geodetic = CRS.from_epsg(4326) if crs.is_geocentric else _horizontal(crs).geodetic_crs
    assert geodetic is not None
    assert geodetic.prime_meridian is not None
    meridian = geodetic.prime_meridian
    radians = transform(points, crs, geodetic)[:, :2] * _metres(geodetic)
    radians[:, 0] += meridian.longitude * float(meridian.unit_conversion_factor)
    return np.degrees(radians)


def _is_far_outside(crs: CRS, lon: float, lat: float) -> bool:
    """Return whether a place cannot be meant, in a projection for one part of the world."""
    if not crs.is_projected or (area := _horizontal(crs).area_of_use) is None:
        return False
    width = area.east - area.west + 360 * (area.east < area.west)
    beside = (lon - area.west + _FAR_OUTSIDE) % 360 > width + 2 * _FAR_OUTSIDE
    return beside or not area.south - _FAR_OUTSIDE < lat < area.north + _FAR_OUTSIDE


def _utm(crs: CRS, place: Points) -> CRS:
    """Return the UTM zone at a place, or a like grid on the CRS's own datum if not Earth's."""
    lon, lat = _degrees(place[None], crs)[0]
    ellipsoid = _horizontal(crs).ellipsoid
    if ellipsoid is None or not np.isfinite([lon, lat]).all() or _is_far_outside(crs, lon, lat):
        raise InputError(
            f"The point ({place[0]:.8g}, {place[1]:.8g}) is far from where {crs.name} is used. "
            "Check the CRS, and that x and y are not swapped. If they are local coordinates, give "
            "crs='planar' (--crs planar)."
        )
    if abs(ellipsoid.semi_major_metre / 6378137 - 1) < 0.01:
        zone = int((lon + 180) // 6) % 60 + 1
        return CRS.from_epsg((32600 if lat >= 0 else 32700) + zone)
    axes = {"a": ellipsoid.semi_major_metre, "b": ellipsoid.semi_minor_metre}
    return CRS.from_dict({"proj": "tmerc", "lon_0": lon, "lat_0": lat, **axes})
