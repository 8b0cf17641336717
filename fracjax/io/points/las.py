"""LAS and LAZ files."""

import copy
import copyreg
import struct
from contextlib import suppress
from pathlib import Path

import laspy
import lazrs
import numpy as np
import pandas as pd
from pyproj.exceptions import CRSError

from fracjax.errors import InputError
from fracjax.io.points.cloud import Cloud, check_count, numeric, with_colours
from fracjax.io.points.las_crs import read_crs

_SMALLEST_RECORD = 54  # Bytes.
_LARGEST_SCALE = 1e15


def read(path: Path) -> Cloud:
    """Read the points, with the file's scales and offsets applied."""
    _check_record_count(path)
    try:
        with laspy.open(path) as reader:
            check_count(count := reader.header.point_count, path.name)
            needed = count * reader.header.point_format.size
            if not reader.header.are_points_compressed and needed > path.stat().st_size:
                raise _damaged(path.name, f"it is too short for its {count:,} points")
            las = reader.read()
    except InputError:
        raise
    except MemoryError:
        raise InputError(
            f"{path.name} has {count:,} points by its header, and they do not fit in memory. "
            "Thin or divide the cloud."
        ) from None
    except (laspy.LaspyException, lazrs.LazrsError, ValueError, struct.error) as error:
        raise _damaged(path.name, str(error)) from None
    if len(las.points) != count:
        raise _damaged(path.name, f"it has {len(las.points):,} of its {count:,} points")
    if las.header.number_of_evlrs and path.stat().st_size < las.header.start_of_first_evlr + 60:
        raise _damaged(path.name, "it lacks the records after the points")
    if not (np.abs([las.header.scales, las.header.offsets]) < _LARGEST_SCALE).all():
        raise _damaged(path.name, "its scales or offsets are impossible")
    values = {name: np.asarray(las[name]) for name in list(las.point_format.dimension_names)[3:]}
    fields = pd.DataFrame({name: x for name, x in values.items() if x.ndim == 1}, copy=False)
    try:
        crs = read_crs(las.header)
    except CRSError:
        raise _damaged(path.name, "its CRS cannot be read") from None
    step = float(las.header.scales.max())
    return Cloud(path.name, las.xyz, fields, crs, step, las=las)


def write(cloud: Cloud, added: pd.DataFrame, path: Path) -> None:
    """Write the points with extra dimensions. A LAS input keeps its header and its records."""
    if cloud.las is None:
        own = with_colours(numeric(cloud.fields.reset_index(drop=True), path.suffix))
        las = _new(cloud, coloured="red" in own)
        standard = [name for name in own if _fits(las, name, own[name])]
        for name in standard:
            las[name] = own[name].to_numpy()
        added = pd.concat([own.drop(columns=standard), added], axis=1)
    else:
        las = laspy.LasData(copy.deepcopy(cloud.las.header), cloud.las.points.copy())
        if las.header.version.minor == 0:  # laspy does not write LAS 1.0, whose layout 1.2 keeps.
            las.header.version = laspy.header.Version(1, 2 if las.point_format.id <= 3 else 4)
        # A COPC file's index would not suit the new one, and laspy refuses to write it.
        for records in filter(None, (las.header.vlrs, las.header.evlrs)):
            records[:] = [record for record in records if record.user_id != "copc"]
    added, taken = numeric(added, path.suffix), set(las.point_format.dimension_names)
    names = [f"input_{name}" if name in taken else name for name in added]
    if long := [name for name in names if len(name.encode()) > 32]:
        raise InputError(
            f"The name {long[0]!r} is too long for a LAS field. Write ply or csv instead."
        )
    las.add_extra_dims(
        [laspy.ExtraBytesParams(*pair) for pair in zip(names, added.dtypes, strict=True)]
    )
    for name, column in zip(names, added, strict=True):
        las[name] = added[column].to_numpy()
    # The input's header may have accents, which LAS does not allow.
    try:
        with laspy.open(path, "w", header=las.header, encoding_errors="ignore") as writer:
            writer.write_points(las.points)
            if las.evlrs:
                writer.write_evlrs(las.evlrs)
    except lazrs.LazrsError as error:
        raise OSError(f"{path.name} could not be written ({error}). Is the disk full?") from error


def _unpickled(header: laspy.LasHeader, records: np.ndarray) -> laspy.LasData:
    return laspy.LasData(header, laspy.PackedPointRecord(records, header.point_format))


# By themselves, laspy's records recurse without end when they are unpickled.
copyreg.pickle(laspy.LasData, lambda las: (_unpickled, (las.header, las.points.array)))


def _new(cloud: Cloud, *, coloured: bool) -> laspy.LasData:
    """Return the coordinates at the finest decimal step that 32 bits allow."""
    if not np.isfinite(cloud.own_xyz).all():
        raise InputError(
            "A LAS file cannot hold coordinates that are NaN. Write ply or csv instead."
        )
    header = laspy.LasHeader(version="1.4", point_format=7 if coloured else 6)
    header.offsets = np.floor(cloud.own_xyz.min(axis=0))
    span = np.ptp(cloud.own_xyz, axis=0) + 1
    # Degrees need a finer step than the heights beside them.
    span = np.full(3, span.max()) if cloud.frame is None else span
    header.scales = 10 ** np.ceil(np.log10(span / 2**31))
    header.global_encoding.wkt = True
    if cloud.own_crs is not None:
        header.add_crs(cloud.own_crs)
        with suppress(CRSError):  # That is WKT 2. LAS 1.4 asks for WKT 1, which most systems have.
            header.vlrs.get("WktCoordinateSystemVlr")[0].string = cloud.own_crs.to_wkt(
                "WKT1_GDAL", output_axis_rule=True
            )
    las = laspy.LasData(
        header, laspy.ScaleAwarePointRecord.zeros(len(cloud.own_xyz), header=header)
    )
    las.x, las.y, las.z = cloud.own_xyz.T
    las.return_number[:] = las.number_of_returns[:] = 1  # The format counts them from 1.
    return las


def _check_record_count(path: Path) -> None:
    """Raise if the header lists more records than the file can hold. laspy would try each."""
    with path.open("rb") as file:
        count = int.from_bytes(file.read(104)[100:], "little")
    if count * _SMALLEST_RECORD > path.stat().st_size:
        raise _damaged(path.name, f"its header lists {count:,} records")


def _fits(las: laspy.LasData, name: str, values: pd.Series) -> bool:
    """Return whether a standard dimension of that name, such as intensity, can hold the values."""
    if name not in list(las.point_format.dimension_names)[3:]:
        return False
    slot = las.point_format.dimension_by_name(name)
    whole = values.dtype.kind in "iu" or slot.kind == laspy.DimensionKind.FloatingPoint
    return whole and bool(values.between(slot.min, slot.max).all())


def _damaged(source: str, reason: str) -> InputError:
    return InputError(f"{source} is cut off or damaged ({reason}). Copy or export it again.")
