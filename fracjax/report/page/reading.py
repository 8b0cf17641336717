"""Telling a map, a table of lengths, a tape and a cloud apart, and reading whichever it is."""

import inspect
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from fracjax.errors import InputError
from fracjax.io.maps import read_network, set_columns
from fracjax.io.names import GIS_SUFFIXES, split_layer
from fracjax.io.points.cloud import Cloud
from fracjax.io.points.files import read_cloud
from fracjax.io.tables import read_length_sets
from fracjax.io.tabular.layout import MissingHeaderError
from fracjax.io.tapes import check_header, read_tapes
from fracjax.network.network import Network
from fracjax.sample import Sample
from fracjax.units import checked_unit

_READERS: Any = (read_network, read_length_sets, read_tapes, read_cloud)
_CLOUD_SUFFIXES = (".las", ".laz", ".ply")


def read(data: Any, boundary: Any, options: Mapping[str, Any], *, own_sets: bool) -> Any:
    """Return what the files hold, or else data that have been read already.

    With `own_sets`, a map's column of sets is used without being named, as a table's is.
    """
    paths = list(data) if isinstance(data, list | tuple) else [data]
    are_paths = bool(paths) and all(isinstance(path, str | os.PathLike) for path in paths)
    suffix = split_layer(paths[0])[0].suffix.lower() if are_paths else None
    if boundary is None and suffix in GIS_SUFFIXES:
        raise InputError(
            "A map needs its boundary (--boundary): a polygon, or else convex_hull or "
            "bounding_box. To fit planes to 3D lines or points, give them as the cloud (--cloud)."
        )
    if boundary is not None:
        network = _call(read_network, "a map", (data, boundary), options)
        first, *others = network.inputs.attributes
        if own_sets and not (others or isinstance(data, Mapping) or "set_column" in options):
            for column in set_columns(first):
                return read_network(data, boundary, column, **options)
        return network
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


def with_unit(data: Any, unit: str) -> Any:
    """Return data with a name for their unit. One that they have already must be the same."""
    if isinstance(data, Mapping):
        return {name: with_unit(x, unit) for name, x in data.items()}
    if data is not None:
        unit = checked_unit(data.unit, unit)
    match data:
        case Network():
            return replace(data, outcrop=replace(data.outcrop, named_unit=unit))
        case Cloud():
            return replace(data, named_unit=unit)
        case Sample():
            return data.labelled(unit=unit)
    return data and replace(data, unit=unit)


def _read_table(path: Any, options: Mapping[str, Any]) -> Any:
    if "columns" in options:
        return read_points(path, options)
    if options.keys() & {"length_column", "censored_column"}:
        return _call(read_length_sets, "a table of lengths", (path,), options)
    # An option that does not apply is named once the kind of table is known.
    shared = {name: options.get(name) for name in ("decimal", "sheet")}
    for reader, kind in ((read_length_sets, "a table of lengths"), (read_cloud, "a cloud")):
        with suppress(MissingHeaderError):
            found = reader(path, **{k: x for k, x in options.items() if k in _takes(reader)})
            _refuse_others(reader, kind, options)
            return found
    try:
        if "position_column" not in options:
            check_header(path, **shared)
    except MissingHeaderError:
        raise InputError(
            f"{split_layer(path)[0].name} has no header with length; with position, for a "
            "tape; or with x, y and z. Add one, or name the column (--length-column, --columns). "
            "Traces in FracPaQ's format need a --boundary."
        ) from None
    return _call(read_tapes, "a tape", (path,), options)


def _call(reader: Callable[..., Any], kind: str, sources: Any, options: Mapping[str, Any]) -> Any:
    _refuse_others(reader, kind, options)
    return reader(*sources, **options)


def _refuse_others(reader: Callable[..., Any], kind: str, options: Mapping[str, Any]) -> None:
    for name in sorted(options.keys() - _takes(reader)):
        if name not in set().union(*map(_takes, _READERS)):
            raise InputError(f"There is no option {name!r}. help(fracjax.make_report) lists them.")
        flag = name.replace("_", "-")
        raise InputError(f"{name} (--{flag}) does not apply to {kind}. Leave it out.")


def _takes(reader: Callable[..., Any]) -> set[str]:
    return set(inspect.signature(reader).parameters)
