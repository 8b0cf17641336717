"""Reading and writing any point file, by its suffix."""

import os
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fracjax.errors import InputError, unknown
from fracjax.io.kinds import check_kind
from fracjax.io.names import GIS_SUFFIXES, files_behind, plain, split_layer
from fracjax.io.points.cloud import Cloud
from fracjax.io.points.coordinates import in_frame
from fracjax.units import checked_unit

_MODULES = {".las": "las", ".laz": "las", ".ply": "ply", **dict.fromkeys(GIS_SUFFIXES, "gis")}
FORMATS = {"csv": "text", "laz": "las", "ply": "ply"}


def read_points(path: str | os.PathLike[str], **options: Any) -> NDArray[np.float64]:
    """Return a file's points as float64, with shape (n, 3). The options are `read_cloud`'s."""
    return read_cloud(path, **options).xyz


def read_cloud(
    path: str | os.PathLike[str],
    *,
    columns: Sequence[Any] | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    crs: Any = None,
    unit: str | None = None,
) -> Cloud:
    """Read points with their fields, from text, a workbook, LAS, LAZ, PLY, DXF or a GIS file.

    Parameters
    ----------
    columns, decimal, sheet
        For a table: the columns of x, y and z, by name or, with no header, by number from 1; the
        decimal mark, where it is ambiguous; and a workbook's sheet, if several hold points.
    crs
        The points' CRS, in place of what the file declares; ``"planar"`` for none.
    unit
        The name of the unit of length, where the file gives none.
    """
    file, layer = split_layer(path)
    check_kind(file)
    kind = _MODULES.get(file.suffix.lower(), "text")
    if kind != "text" and (columns or decimal or sheet):
        raise InputError(
            f"columns, decimal and sheet are for tables, not for {file.name}. Leave them out."
        )
    if layer is not None and kind in ("las", "ply"):
        raise InputError(f"{file.name} has no layers. Leave out ':{layer}'.")
    if columns is not None and len(set(columns)) != 3:
        raise InputError(f"columns must name three columns, for x, y and z, not {columns!r}.")
    arguments = {"text": (path, columns, decimal, sheet), "gis": (path,)}.get(kind, (file,))
    cloud: Cloud = _module(kind).read(*arguments)
    cloud = in_frame(cloud, crs)
    named = checked_unit(cloud.unit, unit) if unit else cloud.named_unit
    return replace(cloud, files=files_behind(path), named_unit=named)


def output_format(cloud: Cloud, wanted: str | None) -> str:
    """Return the suffix for a cloud's output: the one that is wanted, or one like the input's."""
    own = Path(cloud.source).suffix.lower()[1:].replace("las", "laz")
    kind = (wanted or (own if own in FORMATS else "csv")).lower()
    if kind not in FORMATS:
        raise unknown("point format", wanted, FORMATS)
    return kind


def write_cloud(cloud: Cloud, added: pd.DataFrame, path: Path) -> None:
    """Write points with their own fields and more. An added name that is taken gets a prefix."""
    taken, names = {plain(name).removeprefix("scalar_") for name in cloud.fields}, []
    for name in added:
        while name in taken:
            name = f"new_{name}"
        names.append(name)
    _module(FORMATS[path.suffix[1:]]).write(cloud, added.set_axis(names, axis=1), path)


def _module(name: str) -> Any:
    """Import a format only when it is used: each needs a library of its own."""
    return import_module(f"fracjax.io.points.{name}")
