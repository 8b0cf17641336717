"""Kinds of file that geologists have, and that fracjax does not read."""

import re
from pathlib import Path
from typing import NamedTuple

from fracjax.errors import InputError

_FIRST_BYTES = 1000

_TO_POINTS = "Export its points as LAZ or PLY, from CloudCompare say."
_TO_VECTORS = "Digitise the traces in your GIS, or export the cells as points with x, y and z."
_TO_TABLE = "Save the table as CSV or .xlsx."
_TO_LAYER = "Export the layer as a GeoPackage."
_SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg", ".sbn", ".sbx", ".qix")


class _Kind(NamedTuple):
    """A kind is known by its suffix, or by how its files start where the suffix says little."""

    name: str
    remedy: str
    suffixes: tuple[str, ...] = ()
    start: bytes | None = None


_KINDS = (
    _Kind("a height grid (Esri ASCII)", _TO_VECTORS, (), rb"(?i)\s*n(cols|rows)\s+\d+\s+n"),
    _Kind("a height grid (GRASS ASCII)", _TO_VECTORS, (), rb"north:\s.*\s+south:"),
    _Kind("a height grid (Surfer)", _TO_VECTORS, (".grd",), rb"DS(AA|BB|RB)"),
    _Kind("a height grid", _TO_VECTORS, (".dem", ".hgt", ".bil", ".flt", ".adf", ".zmap", ".vrt")),
    _Kind("an image or a height grid (TIFF)", _TO_VECTORS, (".tif", ".tiff"), rb"II\*\0|MM\0\*"),
    _Kind(
        "an image",
        "Digitise the traces in your GIS or a drawing program.",
        (".png", ".jpg", ".jpeg", ".jp2", ".bmp", ".gif", ".ecw", ".webp"),
        rb"\x89PNG|\xff\xd8\xff",
    ),
    _Kind("an E57 scan", _TO_POINTS, (".e57",), rb"ASTM-E57"),
    _Kind("a PTX scan", _TO_POINTS, (".ptx",)),
    _Kind("a PCD cloud", _TO_POINTS, (".pcd",), rb"# \.PCD|VERSION [\d.]+\s+FIELDS"),
    _Kind("a CloudCompare project", _TO_POINTS, (), rb"CCB2"),
    _Kind("a scanner's own file", _TO_POINTS, (".fls", ".rcp", ".rcs", ".rxp", ".zfs", ".psx")),
    _Kind("a mesh", _TO_POINTS, (".obj", ".stl", ".off", ".glb", ".gltf", ".fbx", ".dae")),
    _Kind("a VTK file", _TO_POINTS, (".vtk", ".vtp", ".vtu"), rb"# vtk DataFile"),
    _Kind("a GOCAD object", "Export it as DXF.", (".ts", ".pl", ".vs"), rb"GOCAD [A-Z]\w+"),
    _Kind("a well log (Log ASCII Standard)", _TO_TABLE, (), rb"(?i)(#.*\n\s*)*~V"),
    _Kind(
        "an AutoCAD or MicroStation drawing", "Save it as DXF.", (".dwg", ".dgn"), rb"AC10\d\d\0"
    ),
    _Kind("a PDF or Illustrator file", "Save it as SVG.", (".pdf", ".ai", ".eps"), rb"%PDF-"),
    _Kind("a GIS project", _TO_LAYER, (".qgz", ".qgs", ".mxd", ".aprx", ".lyr", ".lyrx")),
    _Kind("a side file of a shapefile", "Give the .shp file.", _SHAPEFILE_PARTS),
    _Kind("a document", _TO_TABLE, (".doc", ".docx", ".odt", ".rtf", ".html", ".htm", ".numbers")),
    _Kind(
        "another program's data file",
        _TO_TABLE,
        (".mat", ".rds", ".rdata", ".rda", ".h5", ".nc", ".npy", ".npz", ".parquet", ".sav"),
    ),
    _Kind("an archive", "Unpack it.", (".gz", ".7z", ".rar", ".tar", ".tgz", ".bz2", ".xz")),
)


def check_kind(path: Path) -> None:
    """Raise if a file is of a kind that no reader takes. Some would pass for a table of points."""
    if not path.is_file():
        return
    with path.open("rb") as file:
        first = file.read(_FIRST_BYTES).removeprefix(b"\xef\xbb\xbf")
    for kind in _KINDS:
        if path.suffix.lower() in kind.suffixes or (kind.start and re.match(kind.start, first)):
            raise InputError(
                f"{path.name} is {kind.name}, which fracjax does not read. {kind.remedy}"
            )
