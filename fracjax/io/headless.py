"""Telling points from traces, and from other tables, where only the numbers can tell."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fracjax.errors import InputError
from fracjax.io.tabular.layout import Rows, is_number
from fracjax.io.tabular.table import could_number_rows

Floats = NDArray[np.float64]

GIVE_COLUMNS = "Give the columns of x, y and z: columns=[...] (--columns A,B,C)."
_IF_POINTS = "If it holds points, give their columns: columns=[1, 2, 3] (--columns 1,2,3)."
_FEWEST_ROWS = 5
_WIDEST_CLOUD = 30  # Columns.


def check_points(source: str, rows: Rows) -> None:
    """Raise unless the first rows of a table without a header look like x, y, z and fields."""
    rows = [cells for row in rows if len(cells := list(filter(None, row))) > 1]
    if not rows:
        return
    first, *others = zip(*(row[:4] for row in rows), strict=False)
    counts, *whole = (all(re.fullmatch(r"\d+([.,]0*)?", x) for x in c) for c in (first, *others))
    named = all(re.match(r"\s*[^-+.,\dn]", cell) for cell in first)
    numbered = could_number_rows(first) and not np.ptp(np.diff(_numbers(first))) and len(rows) > 9
    if named or numbered or (len(whole) == 3 and counts and not any(whole)):
        raise InputError(
            f"{source} has no header, and starts with point numbers or names. {GIVE_COLUMNS}"
        )
    numbers = [_numbers(row) for row in rows if all(map(is_number, row))]
    if len(numbers) >= _FEWEST_ROWS and (other := _other_kind(numbers)):
        raise InputError(f"{source} has no header, and looks like {other} {_IF_POINTS}")


def check_traces(source: str, rows: Sequence[Floats]) -> None:
    """Raise if the first rows of a file of traces look like points with their fields."""
    if len(rows) < 2 * _FEWEST_ROWS or len({len(row) for row in rows}) > 1:
        return
    table = np.array(rows)
    start, second = table[:, :2], table[:, 2:4]
    with np.errstate(all="ignore"):
        # Traces that fan out from one place also start close together, but they surround it.
        far = np.abs(np.median(second - start, axis=0)).max() > 10 * np.ptp(start, axis=0).max()
    if far:
        raise InputError(
            f"{source} looks like points: its third and fourth columns are far from the first two, "
            "so they are no x and y of a trace. Give it as a cloud (fracjax planes, or --cloud). "
            "If it does hold traces, save them as a GIS layer."
        )


def _other_kind(rows: Sequence[Floats]) -> str | None:
    """Return what else than points the rows seem to be, and what to do if they are."""
    traces = "traces, as x1, y1, x2, y2 and so on. For a map, give its boundary (--boundary)."
    widths = np.array([len(row) for row in rows])
    if np.ptp(widths):
        is_traces = (widths % 2 == 0).all() and widths.min() >= 4
        return traces if is_traces else None
    columns = np.array(rows).T
    if len(columns) > _WIDEST_CLOUD or (len(columns) > 4 and _is_grid(columns)):
        return "a height grid, which fracjax does not read. Export its cells with x, y and z."
    if len(columns) >= 4 and len(columns) % 2 == 0 and _are_pairs(columns):
        return traces
    flags = [set(column) for column in columns[:3]]
    has_flags = any({0} < kinds <= {0, 1, 2} for kinds in flags[1:]) and len(rows) > 9
    if has_flags and len(flags[0]) > 0.6 * len(rows):
        return "a table of lengths and flags. For that, add a header that names them."
    return None


def _is_grid(columns: Floats) -> bool:
    """Return whether each column continues the one beside it, more than the one beyond that."""
    with np.errstate(all="ignore"):
        beside = np.abs(np.diff(columns, axis=0)).mean(axis=1)
        beyond = np.abs(columns[2:] - columns[:-2]).mean()
        return bool(beside.max() < 0.1 * np.abs(columns).mean() and beside.mean() < 1.2 * beyond)


def _are_pairs(columns: Floats) -> bool:
    """Return whether the third and fourth columns are a second x and y."""
    with np.errstate(all="ignore"):
        low, high = columns[:4].min(axis=1), columns[:4].max(axis=1)
        shared = np.minimum(high[:2], high[2:]) - np.maximum(low[:2], low[2:])
        alike = shared > 0.4 * (np.maximum(high[:2], high[2:]) - np.minimum(low[:2], low[2:]))
        # In map coordinates, no height and no field comes near an easting and a northing.
        near = np.abs(columns[2:4] - columns[:2]).max(axis=1) < 0.1 * np.abs(columns[:2]).min(
            axis=1
        )
        follows = np.std(columns[3] - columns[1]) < 0.5 * np.std(columns[1])
    return bool((alike | near).all() or (alike[1] and follows))


def _numbers(cells: Sequence[str]) -> Floats:
    """Return rough values: the decimal mark need not be right to tell the kind of a table."""
    plain = (re.sub(r"[.,](?=.*[.,])", "", cell).replace(",", ".") for cell in cells)
    return np.array([float(cell) if is_number(cell) else np.nan for cell in plain])
