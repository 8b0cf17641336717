"""What a reader needs to repeat a report: its inputs, its settings and the software."""

import hashlib
import platform
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from fracjax.distributions.family import Family
from fracjax.storage import files_of

_LIBRARIES = ("fracjax", "jax", "numpy", "scipy", "shapely")


def checksums(*data: Any) -> pd.DataFrame:
    """Return the name, size and SHA-256 of each file that the data were read from."""
    files = files_of(*data)
    rows = [(path.name, path.stat().st_size, _digest(path)) for path in files]
    return pd.DataFrame(rows, pd.Index(files, dtype=object), ["file", "bytes", "sha256"])


def title(inputs: pd.DataFrame) -> str:
    """Return a title from the first file's name."""
    return f"Fractures of {inputs.index[0].stem}" if len(inputs) else "Fracture statistics"


def settings(given: Mapping[str, Any], seed: int) -> pd.DataFrame:
    """Return the seed, the settings that were given, and the software's versions."""
    rows = {"seed": str(seed)} | {k: _text(x) for k, x in given.items() if x is not None}
    rows |= {name: version(name) for name in _LIBRARIES} | {"python": platform.python_version()}
    return pd.DataFrame(rows.items(), columns=["setting", "value"])


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _text(value: Any) -> str:
    if isinstance(value, Mapping):
        return "; ".join(f"{key}: {_text(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(_text, value))
    return value.name if isinstance(value, Family) else str(value)
