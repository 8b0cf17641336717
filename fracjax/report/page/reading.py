"""Telling a map, a table of lengths, a tape and a cloud apart, and reading whichever it is."""

import inspect
import os
from collections.abc import Callable, Mapping
from typing import Any

from fracjax.errors import InputError
from fracjax.io.maps import read_network
from fracjax.io.names import GIS_SUFFIXES, split_layer
from fracjax.io.points.files import read_cloud
from fracjax.io.tables import read_length_sets

_CLOUD_SUFFIXES = (".las", ".laz", ".ply")


def read(data: Any, boundary: Any, options: Mapping[str, Any]) -> Any:
    """Return what the files hold. Data that have been read already are returned as they are."""
    paths = list(data) if isinstance(data, list | tuple) else [data]
    are_paths = bool(paths) and all(isinstance(path, str | os.PathLike) for path in paths)
    suffix = split_layer(paths[0])[0].suffix.lower() if are_paths else None
    if boundary is not None or suffix in GIS_SUFFIXES:
        return _call(read_network, "a map", (data, boundary), options)
    if not are_paths:
        return _call(lambda found: found, "data that have been read", (data,), options)
    if len(paths) > 1:
        raise InputError(
            "Give one table at a time, or a boundary (--boundary) for files of traces."
        )
    if suffix in _CLOUD_SUFFIXES:
        return read_points(paths[0], options)
    return _read_table(paths[0], options)


def read_points(path: Any, options: Mapping[str, Any]) -> Any:
    """Return a file as a cloud, whatever its format."""
    return _call(read_cloud, "a cloud", (path,), options)


def _read_table(path: Any, options: Mapping[str, Any]) -> Any:
    return _call(read_length_sets, "a table", (path,), options)


def _call(reader: Callable[..., Any], kind: str, sources: Any, options: Mapping[str, Any]) -> Any:
    for name in sorted(options.keys() - inspect.signature(reader).parameters.keys()):
        flag = name.replace("_", "-")
        raise InputError(f"{name} (--{flag}) does not apply to {kind}. Leave it out.")
    return reader(*sources, **options)
