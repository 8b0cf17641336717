"""The inputs of a map, and the audit of what becomes of them."""

from dataclasses import dataclass, field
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

    `rows` has the ``source``, ``source_row`` and ``set`` of each input trace.
    """

    rows: pd.DataFrame
    entries: list[tuple[Any, ...]] = field(default_factory=list)

    def add(self, rows: ArrayLike, action: str, reason: Any) -> None:
        """Record input traces by their position, with one reason for all or one for each."""
        rows = np.asarray(rows)
        if rows.size:
            reasons = np.broadcast_to(np.asarray(reason, dtype=object), rows.shape)
            chosen = self.rows.iloc[rows].itertuples(index=False)
            self.entries += [(*row, action, why) for row, why in zip(chosen, reasons, strict=True)]

    def note(self, reason: str, source: str = "map", row: Any = None, action: str = "note") -> None:
        """Record something about a whole layer, or about a row of the boundary."""
        self.entries.append((source, row, None, action, reason))

    def name(self, rows: Indices) -> list[str]:
        """Return input traces as the user would look them up."""
        chosen = self.rows.iloc[rows]
        return [f"row {r} of {s}" for s, r in zip(chosen.source, chosen.source_row, strict=True)]

    def to_frame(self) -> pd.DataFrame:
        """Return the notes first, then the rows in the order of their sources."""
        table = pd.DataFrame(self.entries, columns=[*self.rows.columns, "action", "reason"])
        table = table.drop_duplicates().astype({"source_row": "Int64"})
        order = np.lexsort((table.source_row.fillna(-1), table.source, table.source_row.notna()))
        return table.iloc[order].reset_index(drop=True)
