"""LAS and LAZ files."""

import copy
from pathlib import Path

import laspy
import lazrs
import numpy as np
import pandas as pd

from fracjax.errors import InputError
from fracjax.io.names import plain
from fracjax.io.points.cloud import Cloud, check_count, numeric

_COLOURS = ("red", "green", "blue")


def read(path: Path) -> Cloud:
    """Read the points, with the file's scales and offsets applied."""
    try:
        with laspy.open(path) as reader:
            check_count(count := reader.header.point_count, path.name)
            las = reader.read()
    except InputError:
        raise
    except (laspy.LaspyException, lazrs.LazrsError, ValueError) as error:
        raise _damaged(path, str(error)) from None
    if len(las.points) != count:
        raise _damaged(path, f"it has {len(las.points):,} of its {count:,} points")
    values = {name: np.asarray(las[name]) for name in list(las.point_format.dimension_names)[3:]}
    fields = pd.DataFrame({name: x for name, x in values.items() if x.ndim == 1}, copy=False)
    header = las.header
    return Cloud(
        path.name, las.xyz, fields, header.parse_crs(), float(header.scales.max()), las=las
    )


def write(cloud: Cloud, added: pd.DataFrame, path: Path) -> None:
    """Write the points with extra dimensions. A LAS input keeps its header and its records."""
    if cloud.las is None:
        own = _with_colours(numeric(cloud.fields.reset_index(drop=True), path.suffix))
        las = _new(cloud, coloured="red" in own)
        standard = [name for name in own if _fits(las, name, own[name])]
        for name in standard:
            las[name] = own[name].to_numpy()
        added = pd.concat([own.drop(columns=standard), added], axis=1)
    else:
        las = laspy.LasData(copy.deepcopy(cloud.las.header), cloud.las.points.copy())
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
    las.write(path)


def _with_colours(fields: pd.DataFrame) -> pd.DataFrame:
    """Return the fields with any 8-bit R, G and B as the format's own 16-bit colours."""
    named = {plain(name): name for name in fields}
    for spelling in ("rgb", _COLOURS):
        names = [named.get(band) for band in spelling]
        if all(names) and fields[names].isin(range(256)).all(axis=None):
            colours = 256 * fields[names].astype(np.uint16).set_axis(list(_COLOURS), axis=1)
            return pd.concat([colours, fields.drop(columns=names)], axis=1)
    return fields


def _new(cloud: Cloud, *, coloured: bool) -> laspy.LasData:
    """Return the coordinates at the finest decimal step that 32 bits allow."""
    if not np.isfinite(cloud.xyz).all():
        raise InputError(
            "A LAS file cannot hold coordinates that are NaN. Write ply or csv instead."
        )
    header = laspy.LasHeader(version="1.4", point_format=7 if coloured else 6)
    header.offsets = np.floor(cloud.xyz.min(axis=0))
    header.scales = np.full(
        3, 10 ** np.ceil(np.log10((np.ptp(cloud.xyz, axis=0).max() + 1) / 2**31))
    )
    if cloud.crs is not None:
        header.add_crs(cloud.crs)
    las = laspy.LasData(header, laspy.ScaleAwarePointRecord.zeros(len(cloud.xyz), header=header))
    las.x, las.y, las.z = cloud.xyz.T
    return las


def _fits(las: laspy.LasData, name: str, values: pd.Series) -> bool:
    """Return whether a standard dimension of that name, such as intensity, can hold the values."""
    if name not in list(las.point_format.dimension_names)[3:]:
        return False
    slot = las.point_format.dimension_by_name(name)
    whole = values.dtype.kind in "iu" or slot.kind == laspy.DimensionKind.FloatingPoint
    return whole and bool(values.between(slot.min, slot.max).all())


def _damaged(path: Path, reason: str) -> InputError:
    return InputError(f"{path.name} is cut off or damaged ({reason}). Copy or export it again.")
