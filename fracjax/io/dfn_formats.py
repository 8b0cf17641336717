"""Fractures in the files of DFN generators and viewers. docs/dfn.md gives the conventions."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fracjax.dfn.fractures import Fractures

_PROPERTIES = ["dip_direction", "dip", "area", "radius"]
_VTK_POLYGON = 7


def write_vtk(fractures: Fractures, path: Path) -> None:
    """Write a legacy VTK grid of polygons. Sets are numbered from 1, by name."""
    sizes, table = [len(corners) for corners in fractures.polygons], fractures.table
    cells = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
    lines = [
        "# vtk DataFile Version 3.0",
        "fracjax fractures",
        "ASCII",
        "DATASET UNSTRUCTURED_GRID",
    ]
    lines += [f"POINTS {sum(sizes)} double", *map(_row, np.concatenate(fractures.polygons))]
    lines += [
        f"CELLS {len(sizes)} {sum(sizes) + len(sizes)}",
        *(f"{x.size} {_row(x)}" for x in cells),
    ]
    lines += [
        f"CELL_TYPES {len(sizes)}",
        *[str(_VTK_POLYGON)] * len(sizes),
        f"CELL_DATA {len(sizes)}",
    ]
    fields = table.select_dtypes("number").assign(set=_sets(fractures)[0]).fillna(-1)
    lines.append(f"FIELD attributes {fields.shape[1]}")
    for name, values in fields.items():
        lines += [f"{name} 1 {len(sizes)} double", _row(values.to_numpy(float))]
    _write(lines, path)


def write_porepy(fractures: Fractures, path: Path) -> None:
    """Write what ``network_from_csv`` reads: a box that holds them all, then a polygon a row."""
    bounds = fractures.bounds
    box = bounds + 0.01 * np.ptp(bounds, axis=0).max() * np.array([[-1], [1]])
    _write([_row(np.ravel(corners), ",") for corners in (box, *fractures.polygons)], path)


def write_fab(fractures: Fractures, path: Path) -> None:
    """Write FracMan's ASCII format, with x east, for fractures in metres."""
    numbers, names = _sets(fractures)
    header = {
        "Format": "Ascii",
        "Length_Unit": "M",
        "XAxis": "East",
        "Scale": np.ptp(fractures.bounds, axis=0).max(),
        "No_Fractures": len(fractures),
        "No_TessFractures": 0,
        "No_Nodes": sum(map(len, fractures.polygons)),
        "No_RockBlocks": 0,
        "No_NodesRockBlock": 0,
        "No_Properties": len(_PROPERTIES),
    }
    plain = [re.sub(r'[^ -~]|["=]', "_", name) for name in names]
    body = []
    rows = zip(
        fractures.polygons,
        numbers,
        fractures.table[_PROPERTIES].to_numpy(),
        fractures.normal,
        strict=True,
    )
    for number, (corners, set_number, values, normal) in enumerate(rows, 1):
        body.append(f"{number} {len(corners)} {set_number} {_row(values)}")
        body += [
            *(f"{i} {_row(corner)}" for i, corner in enumerate(corners, 1)),
            f"0 {_row(normal)}",
        ]
    sections = {
        "FORMAT": [f"{key} = {value}" for key, value in header.items()],
        "PROPERTIES": [f'Prop{i} = (Real*4) "{name}"' for i, name in enumerate(_PROPERTIES, 1)],
        "SETS": [f'Set{i} = "{name}"' for i, name in enumerate(plain, 1)],
        "FRACTURE": body,
        "TESSFRACTURE": [],
    }
    _write(
        [x for name, part in sections.items() for x in (f"BEGIN {name}", *part, f"END {name}", "")],
        path,
    )


def write_dfnworks_polygons(fractures: Fractures, path: Path) -> None:
    """Write dfnWorks's file of user polygons, about the middle of their bounds."""
    middle = fractures.bounds.mean(axis=0)
    rows = (
        f"{len(corners)} " + " ".join(f"{{{_row(x, ', ')}}}" for x in corners - middle)
        for corners in map(_no_triangle, fractures.polygons)
    )
    _write([f"nPolygons: {len(fractures)}", *rows], path)


def _no_triangle(corners: Any) -> Any:
    """Halve a triangle's second side: dfnWorks gives a polygon of three corners a wrong normal."""
    return corners if len(corners) > 3 else np.insert(corners, 2, corners[1:].mean(axis=0), axis=0)


def _sets(fractures: Fractures) -> tuple[Any, list[str]]:
    codes, names = pd.factorize(fractures.table["set"], sort=True)
    return codes + 1, list(map(str, names))


def _row(values: Any, separator: str = " ") -> str:
    return separator.join(map(repr, values.tolist()))


def _write(lines: list[str], path: Path) -> None:
    path.write_text("\n".join([*lines, ""]), "ascii")
