"""The inputs of a map, and the audit of what becomes of them."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

Geometries = NDArray[Any]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Layer:
    """One file or frame of geometries.

    `attributes` has a row for each geometry, and its index is the row's place in the source.
    """

    source: str
    geometry: Geometries
    attributes: pd.DataFrame
    crs: Any


@dataclass
class Audit:
    """A record of every input row that was changed, left out or looks wrong.

    The arrays have an item for each input trace.
    """

    source: NDArray[Any]
    source_row: Indices
    set: NDArray[Any]
    entries: list[tuple[Any, ...]] = field(default_factory=list)

    @classmethod
    def empty(cls) -> "Audit":
        """Return an audit of no traces, for notes alone."""
        return cls(*np.empty((3, 0), int))

    def copy(self) -> "Audit":
        """Return an audit that can be added to without changing this one."""
        return replace(self, entries=list(self.entries))

    def add(self, rows: ArrayLike, action: Any, reason: Any) -> None:
        """Record input traces by their position, with one reason for all or one for each."""
        rows = np.asarray(rows)
        if rows.size:
            words = (np.broadcast_to(np.asarray(x, object), rows.shape) for x in (action, reason))
            chosen = self.source[rows], self.source_row[rows], self.set[rows]
            self.entries += zip(*chosen, *words, strict=True)

    def note(self, reason: str, source: str = "map", row: Any = None, action: str = "note") -> None:
        """Record something about a whole layer, or about a row of the boundary."""
        self.entries.append((source, row, None, action, reason))

    def name(self, rows: Indices) -> list[str]:
        """Return input traces as the user would look them up."""
        chosen = zip(self.source[rows], self.source_row[rows], strict=True)
        return [f"row {row} of {source}" for source, row in chosen]

    def to_frame(self) -> pd.DataFrame:
        """Return the notes first, then the rows in the order of their sources."""
        table = pd.DataFrame(
            self.entries, columns=["source", "source_row", "set", "action", "reason"]
        )
        table = table.drop_duplicates().astype({"source_row": "Int64"})
        order = np.lexsort((table.source_row.fillna(-1), table.source, table.source_row.notna()))
        return table.iloc[order].reset_index(drop=True)
