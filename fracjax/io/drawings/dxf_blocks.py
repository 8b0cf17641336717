"""A DXF's entities where they are drawn, with each insert replaced by its block's contents."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fracjax.io.drawings.dxf_shapes import object_axes
from fracjax.io.drawings.dxf_tags import Tags, Texts, damaged
from fracjax.io.gis_files import check_rows
from fracjax.network.layers import Indices, Mask
from fracjax.network.lines import Points
from fracjax.network.segments import repeated

_DEEPEST_NESTING = 50
_PARTS = ["VERTEX", "SEQEND", "BLOCK", "ENDBLK"]  # Records that are not entities of their own.
_PAPER = "it is in paper space, not in the model"


class Entities(NamedTuple):
    """An item for each time that an entity is drawn.

    Attributes
    ----------
    layer
        Its own, or its insert's if it is on layer 0 of a block.
    placement
        The number of the matrix that takes it from its block to the model.
    hidden
        Why it is not seen in the model, whatever its own layer's state, or else empty.
    """

    record: Indices
    layer: Texts
    placement: Indices
    hidden: Texts

    def select(self, rows: Indices | Mask) -> "Entities":
        """Return some of the entities."""
        return Entities._make(values[rows] for values in self)

    def followed_by(self, others: "Entities") -> "Entities":
        """Return these entities and then the others."""
        return Entities._make(map(np.concatenate, zip(self, others, strict=True)))


class _Blocks(NamedTuple):
    """Each block's name in capitals, its base point, and its run of `members`."""

    names: pd.Index
    base: Points
    first: Indices
    size: Indices
    members: Entities


def read_entities(tags: Tags, frozen: set[str]) -> tuple[Entities, Points, list[str]]:
    """Return the entities, the matrices that place them, and the names of the unused blocks.

    `frozen` holds the names, in capitals, of the layers on which an insert hides its whole block.
    """
    records = tags.section("ENTITIES")
    if records is None:
        raise damaged(tags.source, "it has no ENTITIES section")
    blocks = _read_blocks(tags)
    entities = _with_layouts(_listed(tags, records), blocks)
    matrices = np.eye(4)[None]
    unused = (blocks.size > 0) & ~blocks.names.str.match(r"[*$_]")  # CAD's own start with these.
    for _ in range(_DEEPEST_NESTING):
        inserts = np.flatnonzero((tags.kind[entities.record] == "INSERT") & (entities.hidden == ""))
        block = blocks.names.get_indexer(_capitals(tags.texts_at(2, entities.record[inserts])))
        is_filled = np.append(blocks.size, 0)[block] > 0
        if not is_filled.any():
            return entities, matrices, blocks.names[unused].tolist()
        unused[block[is_filled]] = False
        entities, matrices = _explode(
            tags, entities, matrices, blocks, inserts[is_filled], block[is_filled], frozen
        )
    raise damaged(tags.source, "a block holds itself")


def _capitals(names: Texts) -> pd.Index:
    return pd.Index(names, dtype=object).str.upper()


def _listed(tags: Tags, records: Indices) -> Entities:
    records = records[~pd.Index(tags.kind[records], dtype=object).isin(_PARTS)]
    hidden = np.full(records.size, "", object)
    hidden[tags.integers(60, records) == 1] = "it is invisible"
    hidden[tags.integers(67, records) == 1] = _PAPER
    layer = tags.texts(8, records, "0")
    return Entities(records, layer, np.zeros(records.size, np.intp), hidden)


def _read_blocks(tags: Tags) -> _Blocks:
    records = tags.section("BLOCKS")
    records = np.empty(0, np.intp) if records is None else records
    headings = records[tags.kind[records] == "BLOCK"]
    members = _listed(tags, records)
    limits = np.searchsorted(members.record, np.append(headings, tags.kind.size))
    names = _capitals(tags.texts(2, headings))
    kept = ~names.duplicated()
    base = tags.points(10, headings)
    return _Blocks(names[kept], base[kept], limits[:-1][kept], np.diff(limits)[kept], members)


def _with_layouts(entities: Entities, blocks: _Blocks) -> Entities:
    """Add what the blocks of the layouts hold, as those of all sheets but the current one do."""
    is_sheet = blocks.names.str.match(r"[*$]PAPER_SPACE")
    is_model = blocks.names.str.match(r"[*$]MODEL_SPACE")
    block, place = repeated(np.where(is_sheet | is_model, blocks.size, 0))
    added = blocks.members.select(blocks.first[block] + place)
    added.hidden[is_sheet[block]] = _PAPER
    return entities.followed_by(added)


def _explode(
    tags: Tags,
    entities: Entities,
    matrices: Points,
    blocks: _Blocks,
    inserts: Indices,
    block: Indices,
    frozen: set[str],
) -> tuple[Entities, Points]:
    """Replace the `inserts` by the members of their `block`, once for each cell of an array."""
    records, which = np.unique(entities.record[inserts], return_inverse=True)
    columns = tags.integers(70, records, 1).clip(1)[which]
    cells = columns * tags.integers(71, records, 1).clip(1)[which]
    added = (cells * blocks.size[block].astype(float)).sum() - inserts.size
    check_rows(int(entities.record.size + added), tags.source)

    insert, cell = repeated(cells)
    row, column = np.divmod(cell, columns[insert])
    own = _placements(tags, records, which[insert], column, row, blocks.base[block[insert]])
    placed = matrices[entities.placement[inserts[insert]]] @ own

    copy, place = repeated(blocks.size[block[insert]])
    members = blocks.members.select(blocks.first[block[insert[copy]]] + place)
    outer = entities.layer[inserts]
    is_frozen = _capitals(outer).isin(frozen)[insert[copy]]
    members = Entities(
        members.record,
        np.where(members.layer == "0", outer[insert[copy]], members.layer),
        len(matrices) + copy,
        np.where(is_frozen, "its block is inserted on a frozen layer", members.hidden),
    )
    others = np.delete(np.arange(entities.record.size), inserts)
    both = entities.select(others).followed_by(members)
    order = np.argsort(np.append(others, inserts[insert[copy]]), kind="stable")
    return both.select(order), np.concatenate([matrices, placed])


def _placements(
    tags: Tags, records: Indices, which: Indices, column: Indices, row: Indices, base: Points
) -> Points:
    """Return a matrix for each cell, given `which` insert it is of and its block's base point."""
    angle = np.radians(tags.numbers(50, records))
    rotation = np.tile(np.eye(3), (records.size, 1, 1))
    rotation[:, 0, 0] = np.cos(angle)
    rotation[:, 0, 1] = -np.sin(angle)
    rotation[:, 1, 0] = np.sin(angle)
    rotation[:, 1, 1] = np.cos(angle)
    axes = object_axes(tags, records)
    turned = (axes @ rotation)[which]
    origin = np.matmul(axes, tags.points(10, records)[:, :, None])[which]
    scale = np.column_stack([tags.numbers(code, records, 1.0) for code in (41, 42, 43)])[which]
    # An array's spacing turns with the insert, but is not scaled.
    offset = -scale * base
    offset[:, 0] += column * tags.numbers(44, records)[which]
    offset[:, 1] += row * tags.numbers(45, records)[which]
    matrices = np.tile(np.eye(4), (which.size, 1, 1))
    matrices[:, :3, :3] = turned * scale[:, None, :]
    matrices[:, :3, 3:] = origin + turned @ offset[:, :, None]
    return matrices
