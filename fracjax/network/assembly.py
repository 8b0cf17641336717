"""From layers of traces and a boundary to a `Network`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from fracjax import orientation
from fracjax.errors import InputError
from fracjax.network import projection, surface, traces
from fracjax.network.clipping import Pieces, clip
from fracjax.network.layers import Audit, Geometries, Indices, Layer
from fracjax.network.lines import ends, simple_parts
from fracjax.network.network import Network
from fracjax.network.tolerance import default_tolerance
from fracjax.network.window import window

UNASSIGNED = "unassigned"


def assemble(
    layers: Sequence[Layer], sets: pd.Series, boundary: Layer, tolerance: float | None
) -> Network:
    """Build a network. `sets` names the set of each row of `layers`, in order."""
    if tolerance is not None and not 0 < tolerance < np.inf:
        raise InputError(f"The tolerance must be a positive length, not {tolerance}.")
    audit = _open_audit(layers, sets)
    sources = [_without_broken_rows(layer) for layer in layers] + [_checked(boundary, audit)]
    _check_kinds(sources[:-1], boundary)

    # An empty layer's CRS says nothing about the map, so it takes no part in the projection.
    filled = {i: x for i, x in enumerate(sources) if not shapely.is_missing(x.geometry).all()}
    projected, crs = projection.to_common_crs(list(filled.values()), audit)
    moved = dict(zip(filled, projected, strict=True))
    geometry = np.concatenate([moved.get(i, x).geometry for i, x in enumerate(sources[:-1])])
    lines, rows = traces.line_parts(geometry, audit)
    lines, outline, plane = surface.flatten(lines, rows, projected[-1].geometry, audit)

    tolerance = tolerance or default_tolerance(lines, outline, list(filled.values()), crs, audit)
    area = window(replace(projected[-1], geometry=outline), tolerance, audit)
    lines, rows = traces.clean(lines, rows, tolerance, audit)
    pieces = clip(lines, area, tolerance)
    if not pieces.trace.size:
        raise _nothing_inside(lines, area, boundary.source, audit)
    _audit_clipping(lines, rows, pieces, tolerance, audit)

    table = _table(pieces, rows[pieces.trace], layers, audit)
    frame = gpd.GeoDataFrame(table, geometry=pieces.lines, crs=None if plane else crs)
    return Network(frame, area, audit.to_frame(), tolerance, crs, projection.unit_name(crs), plane)


def _open_audit(layers: Sequence[Layer], sets: pd.Series) -> Audit:
    rows = {
        "source": np.repeat([layer.source for layer in layers], [len(x.geometry) for x in layers]),
        "source_row": np.concatenate([layer.attributes.index for layer in layers]),
        "set": sets.fillna(UNASSIGNED).to_numpy(),
    }
    audit = Audit(pd.DataFrame(rows))
    audit.add(
        np.flatnonzero(sets.isna()), "suspect", f"it has no set, and is put in {UNASSIGNED!r}"
    )
    return audit


def _without_broken_rows(layer: Layer) -> Layer:
    geometry = layer.geometry.copy()
    geometry[~traces.usable(geometry)] = None
    return replace(layer, geometry=geometry)


def _checked(boundary: Layer, audit: Audit) -> Layer:
    usable = traces.usable(boundary.geometry)
    if not usable.any():
        raise InputError(f"The boundary, {boundary.source}, is empty. Draw it as a polygon.")
    for row in boundary.attributes.index[~usable]:
        audit.note("no usable geometry", boundary.source, row, "dropped")
    return replace(
        boundary, geometry=boundary.geometry[usable], attributes=boundary.attributes[usable]
    )


def _check_kinds(layers: Sequence[Layer], boundary: Layer) -> None:
    """Raise unless there is an open line among the traces."""
    parts, _ = simple_parts(np.concatenate([layer.geometry for layer in layers]))
    dimension, closed = shapely.get_dimensions(parts), shapely.is_closed(parts)
    if ((dimension == 1) & ~closed).any():
        return
    names = ", ".join(layer.source for layer in layers)
    if ((dimension > 0) & (shapely.length(parts) > 0)).any():
        raise InputError(
            f"The traces, {names}, are all polygons or closed lines. Traces and boundary look "
            f"swapped: give the traces first, and the boundary (now {boundary.source}) second."
        )
    raise InputError(f"There is no line with a length in {names}. Give a layer of traces.")


def _nothing_inside(lines: Geometries, area: Any, boundary: str, audit: Audit) -> InputError:
    if not len(lines):
        reasons = "; ".join(audit.to_frame().query("action == 'dropped'").reason.unique()[:3])
        return InputError(f"No trace is left ({reasons}). Check the traces and the tolerance.")
    spans = [
        "({:.8g}, {:.8g}) to ({:.8g}, {:.8g})".format(*shapely.total_bounds(shape))
        for shape in (lines, area)
    ]
    return InputError(
        f"No trace lies inside the boundary. The traces span {spans[0]}, and {boundary} spans "
        f"{spans[1]}. Check that both are of this outcrop, and that their CRSs are right."
    )


def _audit_clipping(
    lines: Geometries, rows: Indices, pieces: Pieces, tolerance: float, audit: Audit
) -> None:
    count = np.bincount(pieces.trace, minlength=len(lines))
    hidden = shapely.length(lines) - np.bincount(
        pieces.trace, shapely.length(pieces.lines), len(lines)
    )
    audit.add(rows[count == 0], "dropped", "outside the boundary")
    split, clipped = (
        count > 1,
        (count == 1) & (hidden > 1e-6 * tolerance + 1e-9 * shapely.length(lines)),
    )
    audit.add(rows[split], "split", [f"the boundary cuts it into {n} pieces" for n in count[split]])
    audit.add(
        rows[clipped],
        "clipped",
        [f"{x:.4g} of it is outside the boundary" for x in hidden[clipped]],
    )
    if not pieces.censored_ends.any():
        audit.note(
            "No trace reaches the boundary, so none is censored. If ends were drawn near it but "
            "not snapped to it, give a larger tolerance."
        )


def _table(pieces: Pieces, rows: Indices, layers: Sequence[Layer], audit: Audit) -> pd.DataFrame:
    """Return the measured columns, then the input's own. A name that is taken gets a prefix."""
    first, last = ends(pieces.lines)
    table = audit.rows.iloc[rows][["set", "source", "source_row"]].reset_index(drop=True)
    table["length"] = shapely.length(pieces.lines)
    table["azimuth"] = orientation.azimuth(*(last - first).T)
    table["censored_ends"] = pieces.censored_ends

    attributes = pd.concat([layer.attributes for layer in layers]).iloc[rows].reset_index(drop=True)
    taken = {*table.columns, "geometry", "geom", "fid"}  # A GeoPackage ignores letter case.
    names = []
    for name in map(str, attributes.columns):
        while name.lower() in taken:
            name = f"input_{name}"
        taken.add(name.lower())
        names.append(name)
    return pd.concat([table, attributes.set_axis(names, axis=1)], axis=1)
