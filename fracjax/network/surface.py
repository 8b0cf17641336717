"""The surface in which lengths are measured: the map, or a steep outcrop's best-fit plane."""

from dataclasses import dataclass

import numpy as np
import shapely

from fracjax.errors import InputError
from fracjax.network.layers import Audit, Geometries, Mask
from fracjax.network.lines import Points

MAX_PLAN_DIP = 10.0
_MAX_DRAPE_DIP = 80.0  # On a steeper plane, x and y no longer tell where a point lies.


@dataclass(frozen=True, eq=False)
class Plane:
    """A dipping plane, seen from above it: x runs along strike to the right, and y up the dip."""

    origin: Points
    normal: Points

    @property
    def dip(self) -> float:
        """The dip, in degrees."""
        return float(np.degrees(np.arctan2(np.hypot(*self.normal[:2]), self.normal[2])))

    @property
    def dip_direction(self) -> float:
        """The dip direction, in degrees clockwise from north."""
        return float(np.degrees(np.arctan2(*self.normal[:2])) % 360)

    @property
    def axes(self) -> Points:
        """The x and y directions in space, as rows."""
        along = np.array([-self.normal[1], self.normal[0], 0.0]) / np.hypot(*self.normal[:2])
        return np.array([along, np.cross(self.normal, along)])

    def flatten(self, geometry: Geometries, has_height: Mask) -> Geometries:
        """Return geometries in the plane's coordinates. Those with no height are draped on it."""
        xyz, owner = shapely.get_coordinates(geometry, include_z=True, return_index=True)
        offset, draped = xyz - self.origin, ~has_height[owner]
        offset[draped, 2] = -(offset[draped, :2] @ self.normal[:2]) / (self.normal[2] or 1.0)
        return shapely.set_coordinates(shapely.force_2d(geometry), offset @ self.axes.T)

    def lift(self, geometry: Geometries) -> Geometries:
        """Return geometries from the plane's coordinates to those of the map, with heights."""
        xyz = self.origin + shapely.get_coordinates(geometry) @ self.axes
        return shapely.set_coordinates(shapely.force_3d(geometry), xyz)


def flatten(
    traces: Geometries, boundary: Geometries, audit: Audit
) -> tuple[Geometries, Geometries, Plane | None]:
    """Return the traces and the boundary in two dimensions, and the plane if one was used."""
    geometry = np.concatenate([traces, boundary])
    if not shapely.has_z(geometry).any():
        return traces, boundary, None
    has_height = _has_height(geometry, len(traces))
    plane = _best_fit(shapely.get_coordinates(geometry[has_height], include_z=True), audit)
    if plane is None or plane.dip < MAX_PLAN_DIP:
        audit.note(
            f"The outcrop dips {plane.dip if plane else 0:.1f}°: lengths are measured in plan."
        )
        return shapely.force_2d(traces), shapely.force_2d(boundary), None

    attitude = f"{plane.dip:.1f}° towards {plane.dip_direction:03.0f}°"
    if not has_height.all():
        lacking = "The boundary has" if has_height[: len(traces)].all() else "Some traces have"
        if plane.dip > _MAX_DRAPE_DIP:
            raise InputError(
                f"{lacking} no Z coordinates, which an outcrop that dips {attitude} needs. "
                "Digitise all layers in 3D, or all in the outcrop's own plane."
            )
        audit.note(f"{lacking} no Z coordinates: heights are taken from the best-fit plane.")
    audit.note(
        f"The outcrop dips {attitude}: lengths are measured in its best-fit plane, and azimuths "
        "clockwise from up-dip."
    )
    flat = plane.flatten(geometry, has_height)
    return flat[: len(traces)], flat[len(traces) :], plane


def _has_height(geometry: Geometries, n_traces: int) -> Mask:
    """Mark the geometries with real heights. A GIS writes zeros for those that have none."""
    xyz, owner = shapely.get_coordinates(geometry, include_z=True, return_index=True)
    z = xyz[:, 2]
    known = np.bincount(owner, ~np.isfinite(z), len(geometry)) == 0
    zeros = np.bincount(owner, z != 0, len(geometry)) == 0
    others = z[(known & ~zeros)[owner]]
    # On a wall in local coordinates, a trace can truly run along z = 0.
    zero_is_real = others.size > 0 and np.abs(others).min() <= np.ptp(others)
    return known & (~zeros | (zero_is_real & (np.arange(len(geometry)) < n_traces)))


def _best_fit(xyz: Points, audit: Audit) -> Plane | None:
    if len(xyz) < 2 or not np.ptp(xyz[:, 2]):
        return None
    origin = xyz.mean(axis=0)
    _, spread, axes = np.linalg.svd(np.vstack([xyz - origin, np.zeros(3)]), full_matrices=False)
    normal = axes[2]
    if spread[1] < 1e-7 * spread[0]:  # One line lies in many planes: take the gentlest.
        normal = np.cross(axes[0], np.cross([1e-12, 0.0, 1.0], axes[0]))
    elif spread[2] > 0.3 * spread[1]:
        audit.note("The outcrop is far from planar, which shortens traces. Map each face apart.")
    return Plane(origin, normal / np.copysign(np.linalg.norm(normal), normal[2]))
