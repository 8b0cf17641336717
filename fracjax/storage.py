"""Saving a folder of results without ever leaving a half-written file or harming an input."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from fracjax.errors import InputError


@contextmanager
def staged(folder: str | os.PathLike[str], inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield a scratch folder, whose files move into `folder` once all of them are written.

    After an error, or if one of them would replace one of `inputs`, none moves.
    """
    folder = Path(folder).expanduser()
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a folder for the results.")
    folder.mkdir(parents=True, exist_ok=True)
    inputs = [path for path in inputs if path.exists()]
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=folder) as name:
        scratch = Path(name)
        yield scratch
        moves = {file: folder / file.name for file in sorted(scratch.iterdir())}
        for target in moves.values():
            if target.exists() and any(map(target.samefile, inputs)):
                raise InputError(
                    f"The results would replace the input {target}. Choose another folder."
                )
        for file, target in moves.items():
            file.replace(target)
