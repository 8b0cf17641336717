"""The sheets of an Excel or OpenDocument workbook, as text."""

import zipfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
import python_calamine as calamine
from numpy.typing import NDArray

from fracjax.errors import InputError
from fracjax.io import sizes
from fracjax.io.names import find_name
from fracjax.io.tabular.formulas import Corner, not_computed
from fracjax.io.tabular.layout import HEADER_WITHIN, Rows
from fracjax.io.tabular.table import NOT_COMPUTED

MAX_BYTES = 500_000_000
MAX_CELLS = 20_000_000


@dataclass(frozen=True)
class Sheet:
    """A sheet from its first filled row and column. Rows and columns count from that `start`."""

    file: str
    name: str
    content: calamine.CalamineSheet
    not_computed: Sequence[Corner] = ()  # From the sheet's corner, A1.

    @property
    def source(self) -> str:
        """The sheet as messages name it."""
        return f"{self.file} (sheet {self.name!r})"

    @property
    def start(self) -> Corner:
        """The first row and column, from 0."""
        return self.content.start or (0, 0)

    @cached_property
    def top(self) -> Rows:
        """The rows among which a header may stand."""
        rows = self.content.to_python(nrows=HEADER_WITHIN, preserve_errors=True)
        return [[_text(cell) for cell in row] for row in rows]

    def cells(self) -> tuple[NDArray[Any], frozenset[str]]:
        """Return every cell, and those that are stored as numbers."""
        if self.content.height * self.content.width > MAX_CELLS:
            raise _too_wide(self.source)
        values = np.array(self.content.to_python(preserve_errors=True), object)
        text = np.frompyfunc(_text, 1, 1)(values)
        is_number = np.frompyfunc({int, float}.__contains__, 1, 1)(
            np.frompyfunc(type, 1, 1)(values)
        )
        return self._with_formulas(text), frozenset(text[is_number.astype(bool)])

    def _with_formulas(self, text: NDArray[Any]) -> NDArray[Any]:
        """Mark the formulas that have no result. calamine shows them as zeros, or not at all."""
        places = np.reshape(self.not_computed, (-1, 2)).astype(int) - self.start
        rows, columns = places[(places >= 0).all(axis=1)].T
        if not rows.size:
            return text
        height, width = np.maximum(text.shape, [rows.max() + 1, columns.max() + 1])
        if height * width > MAX_CELLS:
            raise _too_wide(self.source)
        more = [(0, height - text.shape[0]), (0, width - text.shape[1])]
        text = np.pad(text, more, constant_values="")
        text[rows, columns] = NOT_COMPUTED
        return text

    def merged(self) -> list[tuple[int, int, int]]:
        """Return the first row, last row and column of each cell that is merged downward."""
        row, column = self.start
        with suppress(calamine.MergedCellsNotSupported, calamine.MergedCellsNotLoaded):
            return [
                (top - row, bottom - row, left - column)
                for (top, left), (bottom, _) in self.content.merged_cell_ranges
                if row <= top < bottom and 0 <= left - column < self.content.width
            ]
        return []


def read_sheets(path: Path, name: str | None) -> list[Sheet]:
    """Return the named sheet, or else all that are neither hidden nor empty."""
    try:
        sizes.check_unpacked(path, MAX_BYTES)
        merges = path.suffix.lower() != ".ods"  # calamine cannot tell those of OpenDocument.
        # Given a path, calamine trusts the suffix, and many a .xls is a .xlsx.
        by_content = zipfile.is_zipfile(path) and path.suffix.lower() == ".xls"
        with path.open("rb") as file, calamine.load_workbook(file if by_content else path) as book:
            names = [
                sheet.name
                for sheet in book.sheets_metadata
                if sheet.visible == calamine.SheetVisibleEnum.Visible
            ]
            if name is not None:
                names = [find_name(f"sheet of {path.name},", str(name), book.sheet_names)]
            contents = {x: book.get_sheet_by_name(x, load_merged_cells=merges) for x in names}
        formulas = not_computed(path, names)
        sheets = [Sheet(path.name, x, contents[x], formulas.get(x, ())) for x in names]
    except calamine.PasswordError:
        raise InputError(f"{path.name} has a password. Save a copy without one.") from None
    except (
        calamine.CalamineError,
        *sizes.ZIP_ERRORS,
        ParseError,
        LookupError,
    ) as error:
        if "Cell limit" in str(error):
            raise _too_wide(f"A sheet of {path.name}") from None
        raise InputError(
            f"{path.name} is damaged, or is no workbook ({error}). Open it in your spreadsheet "
            "program, and save it as .xlsx."
        ) from None
    if not (filled := [sheet for sheet in sheets if sheet.content.start]):
        source = sheets[0].source if len(sheets) == 1 else path.name
        raise InputError(f"{source} is empty. Add the measurements, and save it.")
    return filled


def only(sheets: Sequence[Sheet], other_way: str = "") -> Sheet:
    """Return the one sheet that could hold a table, or ask for it."""
    first, *others = sheets
    if others:
        raise InputError(
            f"{first.file} has such a table in several sheets: "
            f"{', '.join(repr(sheet.name) for sheet in sheets)}. Name one, as in "
            f"'{first.file}:{first.name}'{other_way}."
        )
    return first


def _text(cell: Any) -> str:
    if isinstance(cell, str):
        return " ".join(cell.split())
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, calamine.CellError):
        return cell.value
    return str(cell).upper() if isinstance(cell, bool) else str(cell)


def _too_wide(source: str) -> InputError:
    return InputError(
        f"{source} spans more than the limit of {MAX_CELLS:,} cells. Delete any stray cell far "
        "from the table, or save the table as CSV."
    )
