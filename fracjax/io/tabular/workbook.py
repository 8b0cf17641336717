"""Finding a table among the sheets of a workbook."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fracjax.errors import InputError
from fracjax.io.tabular import layout
from fracjax.io.tabular.layout import Rows, Wanted
from fracjax.io.tabular.sheets import Sheet, only, read_sheets
from fracjax.io.tabular.table import Table


def read(path: Path, name: str | None, wanted: Wanted, decimal: str | None) -> Table:
    """Read the table of the named sheet, or of the only one with the wanted header."""
    sheets = read_sheets(path, name)
    headed = [sheet for sheet in sheets if _header(sheet.top, wanted) is not None]
    if not headed and len(sheets) > 1:
        names = ", ".join(repr(sheet.name) for sheet in sheets)
        raise InputError(
            f"{path.name} has no {wanted.name} in any of its sheets: {names}. Add or rename the "
            "header."
        )
    # A sheet of notes can explain the columns by name.
    measured = [sheet for sheet in headed if _has_numbers(sheet.top, wanted)]
    sheet = only(measured or headed or sheets, ", or with sheet=")
    cells, stored = sheet.cells()
    if (row := _header(sheet.top, wanted)) is not None:
        cells = _unmerged(cells, sheet, row, wanted.key(cells[row]))[row:]
    else:
        row, cells = _numbered(cells, sheet, wanted)
    header, columns = list(cells[0]), list(cells.T)
    first, end = sheet.start[0] + row + 1, layout.width(header)
    # Remarks and sums beside the table make no rows of it, but they may flag those that it has.
    data = layout.data_rows(columns[:end], layout.filled_cells(columns[:end]), sheet.source)
    if end < len(header) and columns[end][data].all():
        raise InputError(
            f"In {sheet.source}, the column after {header[end - 1]!r} has no name in row {first}. "
            "Name it, or delete it."
        )
    rows = layout.named_cells(columns, header, data, first)
    return Table(sheet.source, rows, decimal, None, stored)


def _header(top: Rows, wanted: Wanted) -> int | None:
    """Return the first row with the key over a number, or else the last with the key."""
    rows = [i for i, names in enumerate(top) if any(map(wanted.is_key, names))]
    sure = (i for i in rows if next(wanted.numbers_below(top[i], top[i + 1 :]), False))
    return next(sure, rows[-1]) if rows else None


def _has_numbers(top: Rows, wanted: Wanted) -> bool:
    row = _header(top, wanted) or 0
    return any(wanted.numbers_below(top[row], top[row + 1 :]))


def _unmerged(cells: NDArray[Any], sheet: Sheet, header: int, key: int) -> NDArray[Any]:
    """Give a merged cell's value to each of its rows that has a measurement of its own."""
    own, merged = cells[:, key] != "", sheet.merged()
    for top, bottom, column in merged:
        if top < len(cells):
            rows = slice(top, bottom + 1)
            cells[rows, column] = np.where(own[rows], cells[top, column], "")
    for top, bottom, column in merged:
        if (top, column) == (header, key):  # The header is several rows high.
            names = [" ".join(filter(None, parts)) for parts in cells[top : bottom + 1].T]
            cells[top : bottom + 1], cells[top] = "", names
    return cells


def _numbered(cells: NDArray[Any], sheet: Sheet, wanted: Wanted) -> tuple[int, NDArray[Any]]:
    """Return the rows from the first of numbers under a numbered header, and that header's row."""
    above: Any = []
    for row, names in enumerate(sheet.top if wanted.headless else []):
        if layout.has_numbers(names, wanted.headless):
            if layout.could_name(above, names):
                break
            rows = cells[row:, (cells[row:] != "").any(axis=0)]
            if wanted.check_headless:
                wanted.check_headless(sheet.source, rows[: layout.HEADER_WITHIN].tolist())
            return row - 1, np.vstack([layout.numbered(rows.shape[1]), rows])
        if layout.has_numbers(names, 2):
            break  # It is a row with a slip, not a title.
        above = names if any(names) else above
    raise wanted.missing(sheet.source, ", ".join(filter(None, cells[0])))
