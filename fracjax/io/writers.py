"""Tables and layers as files that other programs open."""

import json
import math
import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

_FORMULA = re.compile(r"^(?![-+]?[\d.]+$)(?=[-=+@\t\r])")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write a table for a spreadsheet. Text that would run as a formula gets an apostrophe."""
    safe = table.copy()
    for name in table.select_dtypes(include=[object, "string"]):
        cells = table[name].dropna().unique()
        safe[name] = table[name].map({cell: _FORMULA.sub("'", str(cell)) for cell in cells})
    safe.to_csv(path, index=False, encoding="utf-8-sig")


def write_json(content: Mapping[str, Any], path: Path) -> None:
    """Write strict JSON, in which a missing number is null and an infinite one is "inf"."""
    path.write_text(json.dumps(_strict(content), indent=2, allow_nan=False) + "\n", "utf-8")


def write_layers(layers: Mapping[str, Any], path: Path) -> None:
    """Write GeoDataFrames as the layers of one GeoPackage."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        for name, frame in layers.items():
            durations = dict.fromkeys(frame.select_dtypes("timedelta"), str)  # No such field type.
            frame.astype(durations).to_file(path, layer=name, driver="GPKG")


def _strict(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value
