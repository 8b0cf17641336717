"""The page as HTML. The template escapes every value."""

import base64
import re
from numbers import Integral, Real
from typing import Any, NamedTuple

import jinja2
import numpy as np
import pandas as pd

from fracjax.display import Heading, number
from fracjax.report.charts import Chart

_LABELS = {
    "aic": "AIC",
    "delta_aic": "ΔAIC",
    "p_ad": "p of AD",
    "azimuth_stderr": "standard error",
    "azimuth_std": "standard deviation",
    "sha256": "SHA-256",
    **{name: name.upper() for name in ("ks", "kg", "ad", "p10", "p20", "p21", "rms")},
}
_WIDE = 6.0  # Inches. Narrower figures stand side by side.


class Grid(NamedTuple):
    """A table as text. The first cell of each row names it."""

    header: list[str]
    rows: list[list[str]]
    numeric: list[bool]


def render(**content: Any) -> str:
    """Return the page."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests |= {
        "heading": lambda item: isinstance(item, Heading),
        "chart": lambda item: isinstance(item, Chart),
        "narrow": lambda chart: chart.layout is not None and chart.layout.width < _WIDE,
    }
    environment.filters |= {
        "grid": grid,
        "base64": lambda image: base64.b64encode(image).decode(),
    }
    return environment.get_template("template.html").render(content)


def grid(table: pd.DataFrame, own_header: bool = False) -> Grid:
    """Return a table's cells. With `own_header`, its columns are users' names, kept as they are."""
    header = [x if own_header else _label(x) for x in map(str, table)]
    rows = [[str(name), *map(_cell, cells)] for name, *cells in table.itertuples()]
    numeric = [
        all(re.match(r"[-+]?\d|-$|infinite", x) for x in column)
        for column in zip(*rows, strict=True)
    ]
    return Grid([table.index.name or "", *header], rows, [False, *numeric[1:]])


def _label(column: str) -> str:
    name, space, unit = column.partition(" ")
    return _LABELS.get(name, name.replace("_", " ")) + space + unit


def _cell(value: Any) -> str:
    if pd.isna(value):
        return "-"
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return str(value)
    return number(float(value)) if isinstance(value, Real) else str(value)
