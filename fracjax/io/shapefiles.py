"""Shapefiles, loose or in a zip, and the faults in their side files that GDAL passes over."""

import glob
import struct
import zipfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from fracjax.errors import InputError
from fracjax.io.tabular.delimited import decode

_UNSTATED = (0, 87)  # A .dbf's code pages "none" and "that of the machine".
_SAMPLED_BYTES = 10_000_000


@dataclass(frozen=True)
class Shapefile:
    """A .shp file: `path` itself, or a `member` of that zip."""

    path: Path
    member: str | None = None

    @property
    def address(self) -> str:
        """The name by which GDAL opens it."""
        return str(self.path) if self.member is None else f"/vsizip/{{{self.path}}}/{self.member}"

    def checked_rows(self) -> int:
        """Return the number of rows. Raise if the side files disagree: GDAL would drop some."""
        index, table = self._start(".shx", 100), self._start(".dbf", 8)
        if index is None or len(index) < 100:
            raise self._error(".shx", "is missing or empty")
        rows = (2 * struct.unpack_from(">I", index, 24)[0] - 100) // 8
        if rows < 0:
            raise self._error(".shx", "is damaged")
        if table is not None and int.from_bytes(table[4:], "little") != rows:
            raise self._error(".dbf", f"does not have a row for each of the {rows:,} shapes")
        return int(rows)

    def encoding(self) -> str | None:
        """Return the encoding of attributes that do not state their own."""
        table = self._start(".dbf", _SAMPLED_BYTES) or b""
        if self._start(".cpg", 1) or len(table) < 32 or table[29] not in _UNSTATED:
            return None
        records = table[struct.unpack_from("<H", table, 8)[0] :].rpartition(b" ")[0]
        match = decode(records.replace(b"\0", b" "))
        return None if match is None else "CP1252" if match.encoding == "cp1252" else "UTF-8"

    def _start(self, suffix: str, size: int) -> bytes | None:
        """Return the first bytes of a side file, if it is there."""
        if self.member is None:
            for side in self.path.parent.glob(f"{glob.escape(self.path.stem)}.*"):
                if side.name[len(self.path.stem) :].lower() == suffix:
                    with side.open("rb") as file:
                        return file.read(size)
            return None
        with zipfile.ZipFile(self.path) as archive:
            for name in archive.namelist():
                if name.lower() == self.member[:-4].lower() + suffix:
                    with archive.open(name) as packed:
                        return packed.read(size)
        return None

    def _error(self, suffix: str, problem: str) -> InputError:
        shapes = PurePosixPath(self.member or self.path.name)
        place = "" if self.member is None else f"In {self.path.name}, "
        return InputError(
            f"{place}{shapes} needs {shapes.stem}{suffix} beside it, which {problem}. Copy all of "
            "its files, or export it again."
        )


def zipped(path: Path) -> dict[str, Shapefile]:
    """Return a zip's shapefiles by name, with their folders where names repeat."""
    with zipfile.ZipFile(path) as archive:
        if any(member.flag_bits & 1 for member in archive.infolist()):
            raise InputError(f"{path.name} has a password. Unpack it first.")
        members = map(PurePosixPath, archive.namelist())
    # macOS adds a small file that starts with ._ for each real one.
    shapes = [x for x in members if x.suffix.lower() == ".shp" and not x.name.startswith("._")]
    uses = Counter(x.stem for x in shapes)
    return {
        x.stem if uses[x.stem] == 1 else str(x.with_suffix("")): Shapefile(path, str(x))
        for x in shapes
    }
