"""Reading a trace map and its boundary."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import geopandas as gpd
import pandas as pd
import shapely

from fracjax.errors import InputError
from fracjax.io.names import SET_COLUMNS, find_column, plain, set_names, split_layer
from fracjax.io.vector import read_layer
from fracjax.network.assembly import assemble
from fracjax.network.layers import Layer
from fracjax.network.network import Network


def read_network(
    traces: Any,
    boundary: Any,
    set_column: str | None = None,
    tolerance: float | None = None,
    *,
    crs: Any = None,
) -> Network:
    """Read traces, clip them to a boundary, and count the ends that it censors.

    Parameters
    ----------
    traces
        A GeoDataFrame, or a path to a shapefile, GeoPackage, GeoJSON or DXF file, with
        ``:layer`` after it where it has several. For a set in each source, give a list of them
        or ``{set name: source}``.
    boundary
        The mapped area: a path, a GeoDataFrame or a shapely geometry, of polygons or closed lines.
    set_column
        The attribute that names each trace's set.
    tolerance
        How near the boundary an end must be to count as censored, in the unit of the lengths.
        By default 1/10,000 of the median length, or more if the coordinates were rounded.
    crs
        The CRS of all the inputs, in place of what they declare; ``"planar"`` for none.

    Examples
    --------
    >>> from shapely import LineString, box
    >>> network = read_network(LineString([(5, 5), (12, 5)]), box(0, 0, 10, 10))
    >>> network.traces[["length", "censored_ends"]].to_numpy().tolist()
    [[5.0, 1.0]]
    """
    if boundary is None:
        raise InputError(
            "A map needs its boundary, to tell which traces are cut short. Give the polygon of "
            "the mapped area as boundary (--boundary)."
        )
    if isinstance(traces, Mapping) and set_column is not None:
        raise InputError("Name the sets either by source or by set_column, not by both.")
    sources = _named(traces)
    layers = [read_layer(source, "traces", crs) for source in sources.values()]
    if len({layer.source for layer in layers}) < len(layers):
        layers = [
            replace(layer, source=f"{layer.source} ({name})")
            for name, layer in zip(sources, layers, strict=True)
        ]
    sets = pd.concat(_sets(name, x, set_column) for name, x in zip(sources, layers, strict=True))
    network = assemble(layers, sets, read_layer(boundary, "boundary", crs), tolerance)
    return network if set_column is not None else _noting_pooled_sets(network, layers)


def _named(traces: Any) -> dict[str, Any]:
    if isinstance(traces, Mapping):
        named = {str(name): source for name, source in traces.items()}
    else:
        traces = traces if isinstance(traces, list | tuple) else [traces]
        if traces and all(isinstance(item, shapely.Geometry) for item in traces):
            traces = [gpd.GeoSeries(traces)]
        names = [_name(source) for source in traces]
        clash = len(set(names)) < len(names)
        named = {
            f"{n}_{i + 1}" if clash else n: s
            for i, (n, s) in enumerate(zip(names, traces, strict=True))
        }
    if not named:
        raise InputError("No traces were given. Give at least one file or GeoDataFrame.")
    return named


def _name(source: Any) -> str:
    if not isinstance(source, str | os.PathLike):
        return "all"
    path, layer = split_layer(source)
    return layer or path.stem


def _sets(name: str, layer: Layer, set_column: str | None) -> pd.Series:
    if set_column is None:
        return pd.Series(name, index=layer.attributes.index, dtype=object)
    return set_names(layer.attributes[find_column(set_column, layer.attributes, layer.source)])


def _noting_pooled_sets(network: Network, layers: list[Layer]) -> Network:
    notes = [
        {
            "source": layer.source,
            "action": "note",
            "reason": f"The column {column!r} names several sets, which are pooled. To analyse "
            "them apart, give it as set_column (--set-column).",
        }
        for layer in layers
        for column, values in layer.attributes.items()
        if plain(column) in SET_COLUMNS and values.nunique() > 1
    ]
    if not notes:
        return network
    audit = pd.concat([pd.DataFrame(notes), network.audit], ignore_index=True)
    return replace(network, audit=audit[network.audit.columns])
