"""PLY files. The format has no place for a CRS, so fracjax keeps one in comments."""

import io
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fracjax.errors import InputError
from fracjax.io import sizes
from fracjax.io.points.cloud import COLOURS, Cloud, check_count, numeric, with_colours

_CRS = "comment crs "
_LONGEST_HEADER = 1_000_000  # Bytes.
_TYPES = {
    "i1": "char",
    "u1": "uchar",
    "i2": "short",
    "u2": "ushort",
    "i4": "int",
    "u4": "uint",
    "f4": "float",
}


class _AnyComments(io.BufferedReader):
    """trimesh stops at a header line that is not UTF-8, such as a comment made on Windows."""

    def readline(self, size: int | None = -1) -> bytes:
        return super().readline(size).decode(errors="replace").encode()


def read(path: Path) -> Cloud:
    """Read the vertices and their properties. A mesh's faces are not used."""
    with path.open("rb") as file:
        header = file.read(_LONGEST_HEADER).partition(b"end_header")[0].decode(errors="replace")
    if declared := re.search(r"^element\s+vertex\s+(\d+)", header, re.MULTILINE):
        check_count(int(declared[1]), path.name)
    if re.search(r"^format\s+ascii", header, re.MULTILINE):
        sizes.check_text(path)
    try:
        fields = _vertices(path)
        xyz = fields[["x", "y", "z"]].to_numpy()
    except (ValueError, KeyError, IndexError, TypeError) as error:
        raise InputError(
            f"{path.name} is cut off, lacks x, y and z, or mixes triangles with other faces "
            f"({error}). Export it again, as points."
        ) from None
    step = 0.0 if xyz.dtype == np.float64 else float(np.spacing(np.fmax.reduce(np.abs(xyz), None)))
    fields = fields.drop(columns=["x", "y", "z"])
    return Cloud(path.name, np.array(xyz, float, order="C"), fields, _crs(header), step)


def write(cloud: Cloud, added: pd.DataFrame, path: Path) -> None:
    """Write binary vertices, in float64: trimesh's own writer would round them to float32."""
    own = with_colours(cloud.fields)
    # CloudCompare takes colours as bytes, and a property as a scalar field if it is named so.
    for band in own.columns.intersection(COLOURS):
        if own[band].dtype == np.uint16:
            own = own.assign(**{band: (own[band] // 256).astype(np.uint8)})
    table = numeric(cloud.table(own, added.add_prefix("scalar_")), path.suffix)
    table = table.rename(columns=lambda name: "_".join(name.split()))
    codes = {
        name: kind.str[1:] if kind.str[1:] in _TYPES else "f8"
        for name, kind in table.dtypes.items()
    }
    # The PLY reader of CloudCompare and others refuses a line of 1,024 bytes.
    crs = [] if cloud.own_crs is None else re.findall(".{1,200}", cloud.own_crs.to_wkt())
    header = [
        "ply",
        "format binary_little_endian 1.0",
        *(_CRS + part for part in crs),
        f"element vertex {len(table)}",
        *(f"property {_TYPES.get(code, 'double')} {name}" for name, code in codes.items()),
        "end_header\n",
    ]
    with path.open("wb") as file:
        file.write("\n".join(header).encode())
        table.to_records(False, {name: f"<{code}" for name, code in codes.items()}).tofile(file)


def _vertices(path: Path) -> pd.DataFrame:
    from trimesh.exchange.ply import load_ply

    with _AnyComments(io.FileIO(path)) as file:
        loaded = load_ply(file, fix_texture=False, skip_materials=True)
    vertex = loaded["metadata"]["_ply_raw"]["vertex"]
    columns = {name: np.ravel(vertex["data"][name]) for name in vertex["properties"]}
    if any(x.dtype == object or x.size != vertex["length"] for x in columns.values()):
        raise ValueError(f"it lacks values of its {vertex['length']:,} points")
    return pd.DataFrame({name: x.astype(x.dtype.newbyteorder("=")) for name, x in columns.items()})


def _crs(header: str) -> Any:
    if not (parts := re.findall(rf"^{_CRS}([^\r\n]*)", header, re.MULTILINE)):
        return None
    from pyproj import CRS
    from pyproj.exceptions import CRSError

    try:
        return CRS("".join(parts))
    except CRSError:
        return None  # It is another program's comment.
