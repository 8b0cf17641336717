"""Delimited text as people and spreadsheets save it: the header, the cells, and their values."""

import csv
import io
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import charset_normalizer
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fracjax.errors import InputError

MAX_BYTES = 1_000_000_000
_HEADER_WITHIN = 50  # Lines.
_SEPARATORS = ("\t", ";", ",", "|", " ")
_SPARE_COLUMNS = 8
_SUMMARY = re.compile(
    r"\s*(grand )?(total[se]?|sum|summe|somm[ae]|suma|mean|average|median)[:\s]*", re.IGNORECASE
)
_NUMBER = re.compile(r"[-+]?[\d.,]*\d(\.|[eE][-+]?\d+)?|nan", re.IGNORECASE)
_SUMMARY_WITHIN = 10  # Rows from the end.

YES_NO = {
    **dict.fromkeys(("true", "yes", "y", "t", "wahr", "vrai", "vero", "verdadero"), 1.0),
    **dict.fromkeys(("false", "no", "n", "f", "falsch", "faux", "falso"), 0.0),
}


class _Header(NamedTuple):
    row: int
    separator: str
    names: list[str]


@dataclass(frozen=True)
class Table:
    """Cells as text, indexed by the row that a spreadsheet shows them in."""

    source: str
    cells: pd.DataFrame
    separator: str
    decimal: str | None

    def error(self, position: int, problem: str) -> InputError:
        """Return an error about the row at a position among the data rows."""
        return InputError(f"In {self.source}, row {self.cells.index[position]}, {problem}")

    def numbers(self, column: str, words: dict[str, float] | None = None) -> NDArray[np.float64]:
        """Return a column's numbers, with NaN for blanks. `words` stand for numbers too."""
        codes, distinct = pd.factorize(self.cells[column])
        text = pd.Series(distinct, dtype=object).map(lambda cell: cell.strip().lstrip("'"))
        values = np.array(
            text.str.lower().map(words) if words else np.full(len(text), np.nan), float
        )
        wanted = np.isnan(values) & (text != "").to_numpy()
        values[wanted] = self._parse(text[wanted], column, codes)
        return values[codes]

    def _parse(self, text: pd.Series, column: str, codes: NDArray[np.intp]) -> NDArray[np.float64]:
        """Read cells with the one decimal mark that suits them all."""

        def refuse(wrong: NDArray[np.bool_], problem: str) -> InputError:
            code = text.index[wrong.argmax()]
            return self.error(
                int((codes == code).argmax()), f"{column} is {text[code]!r}, {problem}"
            )

        usual = self.decimal or ("," if self.separator == ";" else ".")
        # The first cells usually rule one mark out, which spares reading the rest with it.
        marks = self.decimal or ".,"
        suited = [
            mark for mark in marks if not np.isnan(_read_numbers(text.head(1000), mark)).any()
        ]
        readings = {mark: _read_numbers(text, mark) for mark in suited or marks}
        failures = {mark: np.isnan(values) for mark, values in readings.items()}
        best = min(readings, key=lambda mark: (failures[mark].sum(), mark != usual))
        if failures[best].any():
            raise refuse(failures[best], "which is not a number like the others. Correct it.")
        if len(readings) == 1 or any(failed.any() for failed in failures.values()):
            return readings[best]

        # Both marks suit, so any mark has three digits after it: 1.250, or 1,250.
        marked = readings["."] != readings[","]
        if not marked.any():
            return readings["."]
        mark = "." if "." in text.iloc[marked.argmax()] else ","
        if (mark, self.separator) in ((".", ","), (",", ";")) or (mark == "." and marked.all()):
            return readings[mark]
        raise refuse(
            marked,
            f"where {mark!r} could mark decimals or thousands. Give the decimal mark: "
            "decimal='.' or ',' (--decimal).",
        )


def read_table(
    path: str | os.PathLike[str],
    is_key: Callable[[str], bool],
    wanted: str,
    decimal: str | None,
    *,
    headless: int = 0,
) -> Table:
    """Read the table under the first line with a cell that `is_key`, which `wanted` describes.

    A table whose rows have `headless` numbers together may lack that line. Its columns are then
    named 1, 2, 3 and so on.
    """
    if decimal not in (None, ".", ","):
        raise InputError(f"The decimal mark must be '.' or ',', not {decimal!r}.")
    if not isinstance(path, str | os.PathLike):
        raise InputError(
            f"Give a path, not a {type(path).__name__}. For columns in memory, use Sample."
        )
    path = Path(path).expanduser()
    text = io.StringIO(read_text(path), newline=None)
    try:
        row, separator, header = _find_header(text, is_key, f"{path.name} has no {wanted}")
    except InputError:
        if not headless or (numbered := _numbered(text.getvalue(), headless)) is None:
            raise
        (row, separator, header), text = numbered
    try:
        cells = pd.read_csv(
            text,
            sep=r"\s+" if separator == " " else separator,
            header=None,
            names=range(len(header) + _SPARE_COLUMNS),
            index_col=False,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        raise InputError(
            f"{path.name} has a row that does not fit its header ({str(error).strip()}, counting "
            f"from row {row}). Look for a stray quote or separator."
        ) from None
    cells.index += row
    return Table(path.name, _data_rows(cells, header, path.name), separator, decimal)


def read_text(path: Path) -> str:
    """Return a file's text, from UTF-8, UTF-16 or Windows-1252."""
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check its name and folder.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path.name} is over {MAX_BYTES:,} bytes. Save only the columns in use.")
    match = charset_normalizer.from_path(
        path, threshold=1, cp_isolation=["utf_8", "utf_16", "cp1252"]
    ).best()
    if match is None or "\0" in str(match):
        raise InputError(f"{path.name} is not a text table. Save it as CSV, in UTF-8.")
    return str(match)


def _find_header(text: io.StringIO, is_key: Callable[[str], bool], missing: str) -> _Header:
    """Return the header, and leave `text` at its start. `missing` is the error for none."""
    offsets, lines = zip(
        *((text.tell(), text.readline()[:10_000]) for _ in range(_HEADER_WITHIN)), strict=True
    )
    found = [
        _Header(row, separator, _split(line, separator))
        for row, line in enumerate(lines, start=1)
        if (separator := _separator(line, is_key))
    ]
    if not found:
        first = next((line.strip() for line in lines if line.strip(" \n\t;,")), "")
        raise InputError(f"{missing}. Its first line is {first[:100]!r}. Add or rename the header.")

    def has_number_below(header: _Header) -> bool:
        key = next(i for i, name in enumerate(header.names) if is_key(name))
        cells = ("".join(_split(x, header.separator)[key : key + 1]) for x in lines[header.row :])
        return bool(re.fullmatch(r"[-+'\d.,eE\s]+", next(filter(None, cells), "")))

    # A title can mention the key too.
    header = next(filter(has_number_below, found), found[-1])
    text.seek(offsets[header.row - 1])
    return header


def _numbered(content: str, together: int) -> tuple[_Header, io.StringIO] | None:
    """Return the rows from the first with so many numbers together, under a numbered header.

    There are none if a line above them could be a header of other names, or a row with a slip.
    """
    lines = content.split("\n", _HEADER_WITHIN)
    for row, line in enumerate(lines[:_HEADER_WITHIN]):
        for separator in _SEPARATORS:
            cells = _split(line.replace("\t", " ") if separator == " " else line, separator)
            if "#" * together in "".join("#" if _NUMBER.fullmatch(cell) else " " for cell in cells):
                above = next((x for x in reversed(lines[:row]) if x.strip(" \t;,")), "")
                if sum(map(bool, _split(above, separator))) == sum(map(bool, cells)):
                    return None
                names = [str(i + 1) for i in range(len(cells))]
                text = io.StringIO("\n".join([separator.join(names), *lines[row:]]))
                return _Header(row, separator, names), text
        if re.match(r"\s*[-+]?[\d.,]+[\s;,|]+[-+\d.]", line):
            return None
    return None


def _separator(line: str, is_key: Callable[[str], bool]) -> str | None:
    """Return the separator that makes a line into a header, if one does."""
    used = (separator for separator in _SEPARATORS if separator in line.strip(" \n"))
    found = next((s for s in used if any(map(is_key, _split(line, s)))), None)
    if found in (None, " ") and is_key(line.strip().strip('"')):
        return "\t"  # One column: neither a comma nor a space splits its cells.
    return found


def _split(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line.strip(" \n")], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _data_rows(cells: pd.DataFrame, header: list[str], source: str) -> pd.DataFrame:
    """Return the named columns, without empty rows and without the header, wherever it stands."""
    values = cells.to_numpy()
    filled = values != ""
    for row in np.flatnonzero(filled.sum(axis=1) == 1):
        filled[row] &= bool("".join(values[row]).strip())
    width = max(i for i, name in enumerate(header) if name) + 1
    if (spilled := filled[:, width:].any(axis=1)).any():
        raise InputError(
            f"In {source}, row {cells.index[spilled.argmax()]} has more cells than the header "
            "names. With decimal commas, save the table with semicolons or tabs."
        )
    data = filled.any(axis=1) & (values[:, :width] != values[0, :width]).any(axis=1)
    if not data.any():
        raise InputError(f"{source} has a header but no rows. Add the measurements under it.")
    for row in np.flatnonzero(data)[-_SUMMARY_WITHIN:]:
        for label in filter(_SUMMARY.fullmatch, values[row]):
            raise InputError(
                f"In {source}, row {cells.index[row]} is labelled {label!r}, so it is no "
                "measurement. Delete it."
            )
    named = [i for i, name in enumerate(header) if name]
    return cells.loc[data, named].set_axis([header[i] for i in named], axis=1)


def _read_numbers(text: pd.Series, mark: str) -> NDArray[np.float64]:
    """Return the cells' values with `mark` before the decimals, and NaN where that fails."""
    group = "," if mark == "." else "."
    plain = text if mark == "." else text.map(lambda cell: cell.replace(".", "?").replace(",", "."))
    values = np.array(pd.to_numeric(plain, errors="coerce"), dtype=float)
    grouped = re.compile(rf"\+?[1-9]\d{{0,2}}([{group}\s'\u2019]\d{{3}})+(\{mark}\d+)?")
    for i in np.flatnonzero(np.isnan(values)):
        if grouped.fullmatch(cell := text.iat[i]):
            values[i] = float(re.sub(rf"[^\d{mark}]", "", cell).replace(",", "."))
    return values
