"""Saving results without ever leaving a half-written file."""

import json
import os
import shutil
import tempfile
import time
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fracjax.errors import InputError

_MANIFEST = "manifest.json"
_SCRATCH, _LOCK = ".unfinished-", "lock"
_STARTING_SECONDS = 5


class Format(NamedTuple):
    """A kind of file, and the newest version of it."""

    name: str
    version: int

    @property
    def header(self) -> dict[str, Any]:
        """The keys by which a document says what it is."""
        return {"format": self.name, "format_version": self.version}


@contextmanager
def staged(folder: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch folder, whose files move into `folder` once all of them are written."""
    folder = Path(folder).expanduser()
    with scratch_folder(folder) as scratch:
        yield scratch
        move_into(scratch, folder)


@contextmanager
def scratch_folder(folder: Path, only_writer_of: str | None = None) -> Iterator[Path]:
    """Yield a hidden folder within `folder`, having cleared those that killed runs left there.

    Each holds a lock, which the system releases when its process ends. With `only_writer_of`, it is
    an error if another process, or thread, is at work under the same name.
    """
    import filelock

    check_is_folder(folder)
    folder.mkdir(parents=True, exist_ok=True)
    prefix = _SCRATCH if only_writer_of is None else f"{_SCRATCH}{only_writer_of}-"
    with (
        tempfile.TemporaryDirectory(prefix=prefix, dir=folder) as name,
        filelock.FileLock(Path(name, _LOCK)),
    ):
        for other in folder.glob(f"{_SCRATCH}*"):
            if other.name == Path(name).name or other.is_symlink():
                continue
            if not _is_in_use(other):
                shutil.rmtree(other, ignore_errors=True)
            elif only_writer_of and other.name.startswith(prefix):
                raise InputError(f"Another run is writing to {folder}. Wait, or choose another.")
        (files := Path(name, "files")).mkdir()
        yield files


def _is_in_use(scratch: Path) -> bool:
    import filelock

    try:
        if not any(scratch.iterdir()):  # Its lock may be about to be made.
            return time.time() - scratch.stat().st_mtime < _STARTING_SECONDS
        with filelock.FileLock(scratch / _LOCK, blocking=False):
            return False
    except FileNotFoundError:  # Its run has just ended.
        return False
    except OSError:  # It is locked, or it is another user's.
        return True


def move_into(scratch: Path, folder: Path) -> None:
    """Move a scratch folder's files into place. If one cannot be replaced, none moves."""
    files = sorted(path for path in scratch.rglob("*") if path.is_file())
    moves = {file: folder / file.relative_to(scratch) for file in files}
    for target in moves.values():
        check_replaceable(target)
    for parent in {target.parent for target in moves.values()}:
        parent.mkdir(exist_ok=True)
    for file, target in moves.items():
        file.replace(target)


def check_is_folder(folder: Path) -> None:
    """Raise if a file has the name that the results' folder is to have."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a folder for the results.")


def check_replaceable(target: Path) -> None:
    """Raise if a file is read-only, or another program has it open."""
    if not target.exists():
        return
    try:
        target.open("r+b").close()  # Windows would refuse the move, once others had been made.
    except OSError as error:
        raise InputError(
            f"{target} cannot be replaced ({error.strerror}). Close it in other programs, or "
            "choose another folder."
        ) from None


def files_of(*data: Any) -> list[Path]:
    """Return the ``files`` that data, or dicts of them, were read from. None has no files."""
    items = (x for item in data for x in (item.values() if isinstance(item, Mapping) else [item]))
    return list(dict.fromkeys(path for item in items if item is not None for path in item.files))


def write_archive(path: str | os.PathLike[str], kind: Format, content: Any) -> None:
    """Write plain values and arrays as a NumPy archive. An array that recurs is stored once."""
    path = Path(path).expanduser()
    if path.suffix.lower() != ".npz":
        raise InputError(f"The result is saved as a NumPy archive: end {path.name} in .npz.")
    arrays: dict[int, tuple[str, Any]] = {}

    def refer(array: Any) -> dict[str, str]:
        return {"array": arrays.setdefault(id(array), (f"array_{len(arrays)}", array))[0]}

    document = kind.header | {"content": content}
    manifest = json.dumps(document, default=refer, indent=1)
    with staged(path.parent) as scratch, (scratch / path.name).open("w+b") as file:
        np.savez(file, **dict(arrays.values()))
        with zipfile.ZipFile(file, "a") as archive:
            archive.writestr(_MANIFEST, manifest)


def read_archive(path: str | os.PathLike[str], kind: Format) -> Any:
    """Return the content of a file that `write_archive` wrote."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    with path.open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file) as archive:
                # NumPy reads only as much as a header says, and so can stop short of the checksum.
                if archive.zip is not None and (entry := archive.zip.testzip()):
                    raise zipfile.BadZipFile(f"{entry} fails its checksum")
                array = cache(archive.__getitem__)
                document = json.loads(
                    bytes(archive[_MANIFEST]),
                    object_hook=lambda x: array(x["array"]) if _is_reference(x) else x,
                )
            name, version = str(document["format"]), int(document["format_version"])
            content = document["content"]
        except Exception as error:  # The zip, deflate, NumPy and JSON readers each have their own.
            raise damaged_archive(path, error) from error
    if name != kind.name or version > kind.version:
        raise InputError(
            f"{path} holds {name!r} in version {version}, and this fracjax reads {kind.name!r} up "
            f"to version {kind.version}. Upgrade fracjax."
        )
    return content


def damaged_archive(path: str | os.PathLike[str], error: Exception) -> InputError:
    """Return the error for an archive that cannot be read, or whose content makes no sense."""
    return InputError(
        f"{path} is cut off, damaged or not saved by fracjax ({type(error).__name__}: {error}). "
        "Save it again."
    )


def _is_reference(item: dict[str, Any]) -> bool:
    return item.keys() == {"array"} and isinstance(item["array"], str)
