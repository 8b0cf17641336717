"""PLY files. The format has no place for a CRS, so fracjax keeps one in a comment."""

from itertools import takewhile
from pathlib import Path

import numpy as np
import pandas as pd

from fracjax.errors import InputError
from fracjax.io.points.cloud import Cloud, check_count, numeric

_CRS = b"comment crs "
_TYPES = {
    "i1": "char",
    "u1": "uchar",
    "i2": "short",
    "u2": "ushort",
    "i4": "int",
    "u4": "uint",
    "f4": "float",
}


def read(path: Path) -> Cloud:
    """Read the vertices and their properties. A mesh's faces are not used."""
    from trimesh.exchange.ply import load_ply

    try:
        with path.open("rb") as file:
            vertex = load_ply(file, fix_texture=False, skip_materials=True)["metadata"]["_ply_raw"][
                "vertex"
            ]
            file.seek(0)
            named = [
                x for x in takewhile(lambda x: b"end_header" not in x, file) if x.startswith(_CRS)
            ]
        columns = {name: np.ravel(vertex["data"][name]) for name in vertex["properties"]}
        fields = pd.DataFrame(
            {name: x.astype(x.dtype.newbyteorder("=")) for name, x in columns.items()}
        )
        xyz = fields[["x", "y", "z"]].to_numpy()
        if len(xyz) != vertex["length"]:
            raise ValueError(f"it has {len(xyz):,} of its {vertex['length']:,} points")
    except (ValueError, KeyError, IndexError, TypeError) as error:
        raise InputError(
            f"{path.name} is cut off, or lacks x, y and z ({error}). Export it again."
        ) from None
    check_count(len(xyz), path.name)
    step = 0.0 if xyz.dtype == np.float64 else float(np.spacing(np.fmax.reduce(np.abs(xyz), None)))
    crs = None
    if named:
        from pyproj import CRS

        crs = CRS(named[0].removeprefix(_CRS).decode())
    return Cloud(
        path.name, np.array(xyz, float, order="C"), fields.drop(columns=["x", "y", "z"]), crs, step
    )


def write(cloud: Cloud, added: pd.DataFrame, path: Path) -> None:
    """Write binary vertices, in float64: trimesh's own writer would round them to float32."""
    xyz = pd.DataFrame(cloud.xyz, columns=["x", "y", "z"])
    # CloudCompare loads a property as a scalar field if its name holds "scal".
    parts = [xyz, cloud.fields.reset_index(drop=True), added.add_prefix("scalar_")]
    table = numeric(pd.concat(parts, axis=1), path.suffix).rename(
        columns=lambda c: "_".join(c.split())
    )
    codes = {
        name: kind.str[1:] if kind.str[1:] in _TYPES else "f8"
        for name, kind in table.dtypes.items()
    }
    header = [b"ply", b"format binary_little_endian 1.0"]
    header += [] if cloud.crs is None else [_CRS + cloud.crs.to_wkt().encode()]
    header += [f"element vertex {len(table)}".encode()]
    header += [
        f"property {_TYPES.get(code, 'double')} {name}".encode() for name, code in codes.items()
    ]
    with path.open("wb") as file:
        file.write(b"\n".join([*header, b"end_header", b""]))
        table.to_records(False, {name: f"<{code}" for name, code in codes.items()}).tofile(file)
