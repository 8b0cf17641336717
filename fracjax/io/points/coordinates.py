"""Bringing a cloud to east, north and up in one unit, as angles need."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fracjax.display import counted
from fracjax.errors import InputError
from fracjax.io.no_data import could_lack_data, is_no_data
from fracjax.io.points.cloud import Cloud
from fracjax.units import METRES


def in_frame(cloud: Cloud, crs: object = None) -> Cloud:
    """Return the cloud in the frame of its CRS, or of the `crs` that the user gave in its place."""
    if crs is not None:
        from fracjax.network.frames import given_crs  # A cloud with no CRS needs no pyproj.

        cloud = replace(cloud, crs=given_crs(crs, cloud.crs))
    cloud = _without_no_data(cloud)
    sampled = cloud.xyz[:: max(len(cloud.xyz) // 10_000, 1)]
    sampled = sampled[np.isfinite(sampled).all(axis=1)]
    if not sampled.size:
        return cloud
    in_degrees = (np.abs(sampled[:, :2]) <= [360, 90]).all()
    if cloud.crs is None:
        if in_degrees and crs is None:
            _check_not_degrees(cloud.source, sampled)
        return cloud
    if cloud.crs.is_geographic and not in_degrees:
        raise InputError(
            f"{cloud.source} is taken to be in longitude and latitude ({cloud.crs.name}), but its "
            "coordinates are not degrees. Give its real CRS as crs (--crs)."
        )
    from fracjax.network.frames import Frame

    place = sampled[np.argsort(sampled[:, 0])[len(sampled) // 2]]
    frame = Frame.of([(cloud.crs, place)])
    metres = METRES.get(cloud.named_unit or "")
    if metres and not np.isclose(metres, abs(frame.metres_in_z(cloud.crs)), rtol=1e-4):
        raise InputError(
            f"The columns of {cloud.source} are in {cloud.named_unit}, which is not the unit of "
            f"heights in {cloud.crs.name}. Convert them, or give a CRS with the heights' own unit, "
            "such as EPSG:26910+6360 for US feet."
        )
    if (change := frame.change(cloud.crs)) is None:
        return cloud
    step = np.full(3, cloud.resolution) if cloud.las is None else cloud.las.header.scales
    corners = frame.enter(np.array([place, place + step]), cloud.crs)
    return replace(
        cloud,
        xyz=frame.enter(cloud.xyz, cloud.crs),
        crs=frame.crs,
        named_unit=None,
        resolution=float(np.ptp(corners, axis=0).max()),
        notes=(*cloud.notes, change),
        frame=frame,
        as_read=cloud.xyz,
    )


def _without_no_data(cloud: Cloud) -> Cloud:
    """Return the cloud with NaN for coordinates such as -9999, which would tilt every plane."""
    if cloud.las is not None or cloud.offsets is not None:  # LAS has none, and layers are clean.
        return cloud
    if not could_lack_data(cloud.xyz):
        return cloud
    missing = np.column_stack([is_no_data(values) for values in cloud.xyz.T])
    if not (count := missing.any(axis=1).sum()):
        return cloud
    note = (
        f"{counted(count, 'point')} with a coordinate that stands for no data, such as "
        f"{cloud.xyz[missing][0]:g}: it is read as missing."
    )
    return replace(cloud, xyz=np.where(missing, np.nan, cloud.xyz), notes=(*cloud.notes, note))


def _check_not_degrees(source: str, xyz: NDArray[np.float64]) -> None:
    """Raise if points are thousands of times higher than wide, as they are in degrees."""
    *across, height = np.ptp(xyz, axis=0)
    if 0 < 2000 * max(across) < height:
        raise InputError(
            f"{source} has no CRS, and looks like longitude and latitude, with heights in metres. "
            "Say which it is: crs='EPSG:4326' or crs='planar' (--crs)."
        )
