"""A DXF drawing as a layer: what is seen in its model, and a reason for leaving out the rest.

GDAL's driver is not used. It passes over some entities in silence, fails at a spline that has only
fit points, cuts other splines short, and gives the lines of leaders and dimensions as any others.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from fracjax.io import sizes
from fracjax.io.curves import check_vertices
from fracjax.io.drawings import dxf_shapes
from fracjax.io.drawings.dxf_blocks import Entities, read_entities
from fracjax.io.drawings.dxf_tags import Tags, Texts, read_tags
from fracjax.io.gis_files import AREA_ROLES, check_rows
from fracjax.io.names import find_name
from fracjax.network.layers import Geometries, Indices, Layer, Mask, Remark
from fracjax.network.lines import Points

_FROZEN = 1
_DIMENSION_POINTS = "DEFPOINTS"  # The layer on which CAD keeps them. It is never printed.
_NOT_LINES = {
    "text": ("TEXT", "MTEXT", "ATTRIB", "ATTDEF", "TOLERANCE", "ACAD_TABLE"),
    "a dimension": ("DIMENSION", "ARC_DIMENSION", "LARGE_RADIAL_DIMENSION"),
    "a leader": ("LEADER", "MLEADER", "MULTILEADER"),
    "a hatch or fill": ("HATCH", "MPOLYGON", "SOLID", "TRACE", "WIPEOUT"),
    "a construction line": ("XLINE", "RAY"),
    "a solid or surface": ("3DSOLID", "BODY", "REGION", "SURFACE", "MESH"),
    "an image": ("IMAGE", "PDFUNDERLAY", "DWFUNDERLAY", "DGNUNDERLAY", "OLE2FRAME"),
    "parallel lines, which are read once they are exploded": ("MLINE",),
    "a block that is empty, missing or in another file": ("INSERT",),
}
_REASONS = {kind: f"{words} ({kind})" for words, kinds in _NOT_LINES.items() for kind in kinds}
_UNITS = {
    "1": "inches",
    "2": "feet",
    "3": "miles",
    "4": "millimetres",
    "5": "centimetres",
    "6": "metres",
    "7": "kilometres",
    "10": "yards",
    "13": "micrometres",
    "14": "decimetres",
    "21": "US survey feet",
}


def read(path: Path, name: str | None, role: str, source: str) -> Layer:
    """Read the entities on the named layer, even if it is hidden, or else on all that are seen."""
    sizes.check_text(path)
    tags = read_tags(path)
    with np.errstate(all="ignore"):  # Any number may stand for no data.
        return _read(tags, name, role, source)


def _read(tags: Tags, name: str | None, role: str, source: str) -> Layer:
    states = _layer_states(tags)
    frozen = {x.upper() for x, state in states.items() if state == "frozen"}
    entities, matrices, unused = read_entities(tags, frozen - {(name or "").upper()})
    check_rows(entities.record.size, tags.source)
    entities = entities._replace(layer=_spelled_alike(entities.layer, list(states)))
    rows = np.arange(entities.record.size)
    if name is not None:
        chosen = find_name(f"layer of {tags.source},", name, pd.unique(entities.layer))
        rows = rows[entities.layer == chosen]
        entities = entities.select(rows)
    reasons = _reasons(tags, entities, role, states if name is None else None)

    kept = np.flatnonzero(reasons == "")
    geometry = _geometry(tags, entities.select(kept), matrices, np.inf)
    is_hatch = tags.kind[entities.record[kept]] == "HATCH"
    reasons[kept[_fills_outline(geometry, is_hatch)]] = _REASONS["HATCH"]
    for row in kept[shapely.is_missing(geometry)]:
        reasons[row] = f"its definition is not complete ({tags.kind[entities.record[row]]})"
    geometry = geometry[reasons[kept] == ""]
    is_used = reasons == ""
    used = entities.select(is_used)

    left_out = zip(reasons[~is_used], rows[~is_used].tolist(), strict=True)
    remarks = (*_notes(tags, unused), *(Remark(why, row, "dropped") for why, row in left_out))
    layer = Layer(source, geometry, _attributes(tags, used, rows[is_used]), None, remarks)
    if dxf_shapes.has_curves(tags, np.unique(used.record)):
        return replace(layer, redraw=partial(_geometry, tags, used, matrices))
    return layer


def _layer_states(tags: Tags) -> dict[str, str]:
    """Return each layer in the file's table, with "frozen", "off", "not printed" or nothing."""
    records = np.flatnonzero(tags.kind == "LAYER")
    is_off = tags.integers(62, records) < 0  # That is its colour.
    not_printed = tags.integers(290, records, 1) == 0
    conditions = [tags.flag(_FROZEN, records), is_off, not_printed]
    states = np.select(conditions, ["frozen", "off", "not printed"], "")
    return dict(zip(tags.texts(2, records), states.tolist(), strict=True))


def _spelled_alike(layers: Texts, declared: list[str]) -> Texts:
    """Return the layers with one spelling for each, since CAD ignores their letter case."""
    index, distinct = pd.factorize(layers)
    spellings = {name.upper(): name for name in reversed([*declared, *distinct])}
    return np.array([spellings[name.upper()] for name in distinct], object)[index]


def _reasons(tags: Tags, entities: Entities, role: str, states: dict[str, str] | None) -> Texts:
    """Return why each entity is left out, or else nothing. With no `states`, all layers are on."""
    index, kinds = pd.factorize(tags.kind[entities.record])
    reasons = np.array([_reason_for_kind(kind, role) for kind in kinds], object)[index]
    polylines = np.flatnonzero(tags.kind[entities.record] == "POLYLINE")
    records, which = np.unique(entities.record[polylines], return_inverse=True)
    reasons[polylines[tags.flag(dxf_shapes.MESH, records)[which]]] = "a mesh (POLYLINE)"
    if states is not None:
        index, layers = pd.factorize(entities.layer)
        by_layer = np.array([_reason_for_layer(x, states.get(x)) for x in layers], object)[index]
        reasons = np.where(by_layer != "", by_layer, reasons)
    return np.where(entities.hidden != "", entities.hidden, reasons)


def _reason_for_kind(kind: str, role: str) -> str:
    if kind in dxf_shapes.READERS and (kind != "HATCH" or role in AREA_ROLES):
        return ""
    return _REASONS.get(kind, f"a kind of entity that is not read ({kind[:40]})")


def _reason_for_layer(name: str, state: str | None) -> str:
    if name.upper() == _DIMENSION_POINTS:
        return f"its layer, {name}, is never printed"
    return f"its layer, {name}, is {state}" if state else ""


def _fills_outline(geometry: Geometries, is_hatch: Mask) -> Mask:
    """Mark the hatches that are ornament: those beside closed lines, and around none of them."""
    if not is_hatch.any():
        return is_hatch
    outlines = geometry[shapely.is_closed(geometry) & (shapely.length(geometry) > 0)]
    if not outlines.size:
        return np.zeros_like(is_hatch)
    hatches = np.flatnonzero(is_hatch)
    hatch, outline = shapely.STRtree(outlines).query(geometry[hatches], "contains_properly")
    # Two lines along one curve differ slightly, so either can lie within the other.
    boxes = shapely.envelope(outlines[outline]), shapely.envelope(geometry[hatches[hatch]])
    has_hole = shapely.area(boxes[0]) < 0.95 * shapely.area(boxes[1])
    ornament = is_hatch.copy()
    ornament[hatches[hatch[has_hole]]] = False
    return ornament


def _geometry(tags: Tags, entities: Entities, matrices: Points, deviation: float) -> Geometries:
    """Return the entities in the model's coordinates, with no Z if all heights are 0."""
    records, which = np.unique(entities.record, return_inverse=True)
    with np.errstate(all="ignore"):
        stretch = np.linalg.norm(matrices[:, :3, :3], axis=1).max(axis=1)
        largest = np.zeros(records.size)
        np.fmax.at(largest, which, stretch[entities.placement])
        shapes = dxf_shapes.shapes(tags, records, deviation / largest)[which]
        check_vertices(shapely.get_num_coordinates(shapes).sum(), tags.source)
        shapes = dxf_shapes.transformed(shapes, matrices, entities.placement)
        has_heights = shapely.get_coordinates(shapes, include_z=True)[:, 2].any()
        return shapes if has_heights else shapely.force_2d(shapes)


def _attributes(tags: Tags, entities: Entities, rows: Indices) -> pd.DataFrame:
    columns = {
        "Layer": entities.layer,
        "Linetype": tags.texts_at(6, entities.record, None),
        "EntityHandle": tags.texts_at(5, entities.record, None),
    }
    return pd.DataFrame(columns, index=rows)


def _notes(tags: Tags, unused_blocks: list[str]) -> list[Remark]:
    notes = []
    if unit := _UNITS.get(tags.variable("$INSUNITS")):
        notes.append(
            f"The drawing states its unit as {unit}. Programs write a unit whether or not it was "
            "chosen, so the coordinates are not converted, and take no unit from it."
        )
    if (tags.kind == "SPATIAL_FILTER").any():
        notes.append("Some blocks are clipped in the drawing (XCLIP), and are read whole.")
    if unused_blocks:
        names = ", ".join(unused_blocks[:10]) + (" and more" if unused_blocks[10:] else "")
        notes.append(f"These blocks are not inserted in the model, and are not read: {names}.")
    return [Remark(note) for note in notes]
