"""Names of files, columns and sets, as users type them."""

import glob
import os
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from fracjax.errors import InputError, unknown

GEODATABASE = ".gdb"  # It is a folder.
GIS_SUFFIXES = (
    *(".shp", ".gpkg", GEODATABASE, ".geojson", ".json", ".zip", ".fgb", ".kml", ".gml"),
    *(".dxf", ".svg"),
)
TEXT_SUFFIXES = (".txt", ".csv", ".tsv", ".dat")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_SIDE_FILES = (".shx", ".dbf", ".prj", ".cpg")
SET_COLUMNS = ("set", "sets", "set_id", "set_name", "fracture_set", "f_set")


def split_layer(path: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """Return the file and the layer or sheet of ``file:name``, or the file alone."""
    whole = Path(path).expanduser()
    file, _, layer = str(whole).rpartition(":")
    if not whole.exists() and file and (Path(file).is_file() or is_geodatabase(Path(file))):
        return Path(file), layer
    if not whole.exists():
        raise InputError(f"There is no file {whole}. Check its name and folder.")
    return whole, None


def is_geodatabase(path: Path) -> bool:
    """Return whether a path is the folder of a file geodatabase."""
    return path.suffix.lower() == GEODATABASE and path.is_dir()


def files_behind(*sources: Any) -> tuple[Path, ...]:
    """Return the files of those sources that are paths.

    They include a shapefile's side files, and stand in for a geodatabase's folder.
    """
    named = (x for x in sources if isinstance(x, str | os.PathLike) and not envelope(x))
    files = []
    for path in (split_layer(x)[0].absolute() for x in named):
        if is_geodatabase(path):
            # ArcGIS keeps lock files there for as long as it has a layer open.
            files += sorted(x for x in path.iterdir() if x.is_file() and x.suffix != ".lock")
            continue
        beside = sorted(path.parent.glob(f"{glob.escape(path.stem)}.???"))
        is_shapefile = path.suffix.lower() == ".shp"
        files += [path, *(x for x in beside if is_shapefile and x.suffix.lower() in _SIDE_FILES)]
    return tuple(dict.fromkeys(files))


def envelope(boundary: Any) -> str | None:
    """Return the stand-in for a boundary that a user has chosen, if this is one.

    >>> envelope("Convex hull"), envelope("outcrop.shp")
    ('convex_hull', None)
    """
    choice = plain(boundary) if isinstance(boundary, str) else None
    return choice if choice in ("convex_hull", "bounding_box") else None


def plain(name: Any) -> str:
    """Return a column's name without its case, punctuation or bracketed unit.

    >>> plain(" Trace Length (m) ")
    'trace_length'
    """
    return re.sub(r"[\W_]+", "_", re.sub(r"[(\[].*", "", _composed(name)).casefold()).strip("_")


def find_name(kind: str, name: str, known: Iterable[Any]) -> Any:
    """Return the one of the `known` names that the user means, preferring an exact match."""
    known = list(known)
    matches = [x for x in known if x == name] or [x for x in known if plain(x) == plain(name)]
    if len(matches) != 1:
        raise unknown(kind, name, known)
    return matches[0]


def find_column(name: str, columns: Iterable[Any], source: str) -> Any:
    """Return the column that the user means."""
    if not (columns := list(columns)):
        side = " A shapefile keeps them in its .dbf file." if ".shp" in source.lower() else ""
        raise InputError(f"{source} has no attributes, and so no {name!r}.{side}")
    return find_name(f"column of {source},", name, columns)


def set_names(values: pd.Series) -> pd.Series:
    """Return set names as text, with 1.0 as "1", and a blank as missing.

    >>> set_names(pd.Series([1.0, "2.0", " b "])).tolist()
    ['1', '2', 'b']
    """
    names = {
        v: re.sub(r"^(\d+)[.,]0+$", r"\1", _composed(v).strip()) or None
        for v in values.dropna().unique()
    }
    return values.astype(object).map(names).astype(object)


def _composed(name: Any) -> str:
    """Return text with each accent and its letter as one character: macOS may part them."""
    return unicodedata.normalize("NFC", str(name))
