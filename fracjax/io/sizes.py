"""The checks on a file's size that come before it is read."""

import zipfile
import zlib
from pathlib import Path

from fracjax.errors import InputError

# zipfile takes a damaged header for one of a later version, or of another compression.
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError)
MAX_TEXT_BYTES = 1_000_000_000


def check_text(path: Path) -> None:
    """Raise if a file that must be parsed whole is too large."""
    if (size := path.stat().st_size) > MAX_TEXT_BYTES:
        raise InputError(
            f"{path.name} has {size:,} bytes of text, and the limit is {MAX_TEXT_BYTES:,}. "
            "Divide it, or save only what is in use."
        )


def check_unpacked(path: Path, limit: int) -> None:
    """Raise if a file is too large, with a zip's members counted as they unpack."""
    size = path.stat().st_size
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    if size > limit:
        raise InputError(
            f"{path.name} holds {size:,} bytes when unpacked, and the limit is {limit:,}. "
            "Save the part that is in use as a file of its own."
        )
