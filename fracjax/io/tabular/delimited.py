"""Delimited text as people and spreadsheets save it."""

import csv
import io
import re
from pathlib import Path
from typing import NamedTuple

import charset_normalizer
import pandas as pd

from fracjax.errors import InputError
from fracjax.io import sizes
from fracjax.io.tabular import layout
from fracjax.io.tabular.layout import HEADER_WITHIN, Wanted
from fracjax.io.tabular.table import Table

_SEPARATORS = ("\t", ";", ",", "|", " ")
_SPARE_COLUMNS = 8
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


class _Header(NamedTuple):
    row: int
    separator: str
    names: list[str]


def read(path: Path, wanted: Wanted, decimal: str | None) -> Table:
    """Read the table under the wanted header."""
    lines = read_text(path, wanted.most_rows).split("\n", HEADER_WITHIN)
    top = [line[:10_000] for line in lines[:HEADER_WITHIN]]
    if header := _named(top, wanted):
        lines = lines[header.row - 1 :]
    elif header := _numbered(top, wanted.headless):
        lines = [header.separator.join(header.names), *lines[header.row :]]
    else:
        raise wanted.missing(path.name, next((x.strip() for x in top if x.strip(" \t;,")), ""))
    try:
        cells = pd.read_csv(
            io.BytesIO("\n".join(lines).encode()),
            sep=r"\s+" if header.separator == " " else header.separator,
            header=None,
            names=range(len(header.names) + _SPARE_COLUMNS),
            index_col=False,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        raise InputError(
            f"{path.name} has a row that does not fit its header ({str(error).strip()}, counting "
            f"from row {header.row}). Look for a stray quote or separator."
        ) from None
    cells.index += header.row
    rows = layout.data_rows(cells, header.names, path.name)
    return Table(path.name, rows, decimal, header.separator)


def read_text(path: Path, most_rows: float) -> str:
    """Return a file's text, with one kind of line end. Titles come on top of `most_rows`."""
    sizes.check_text(path)
    match = decode(path.read_bytes())
    if match is None or "\0" in str(match):
        raise InputError(f"{path.name} is not a text table. Save it as CSV, in UTF-8, or as .xlsx.")
    text = str(match).replace("\r\n", "\n").replace("\r", "\n")
    if (rows := text.count("\n")) > most_rows + HEADER_WITHIN:
        raise InputError(
            f"{path.name} has {rows:,} rows, and the limit is {most_rows:,}. Divide it."
        )
    return text


def decode(content: bytes) -> charset_normalizer.CharsetMatch | None:
    """Return bytes as UTF-8, UTF-16 or Windows-1252."""
    matches = charset_normalizer.from_bytes(content, threshold=1, cp_isolation=_ENCODINGS)
    # Its own ranking can put Windows-1252 above valid UTF-8.
    return min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)


def _named(lines: list[str], wanted: Wanted) -> _Header | None:
    """Return the first line with the key over a number, or else the last with the key."""
    header = None
    for row, line in enumerate(lines, start=1):
        if separator := _separator(line, wanted):
            header = _Header(row, separator, _split(line, separator))
            below = [_split(x, separator) for x in lines[row:]]
            if any(wanted.numbers_below(header.names, below)[:1]):
                break
    return header


def _numbered(lines: list[str], together: int) -> _Header | None:
    """Return a header for the rows from the first with so many numbers together.

    There is none if a line above them could be a header of other names, or a row with a slip.
    """
    for row, line in enumerate(lines if together else []):
        for separator in _SEPARATORS:
            cells = _split(line.replace("\t", " ") if separator == " " else line, separator)
            if layout.has_numbers(cells, together):
                above = next((x for x in reversed(lines[:row]) if x.strip(" \t;,")), "")
                if layout.could_name(_split(above, separator), cells):
                    return None
                return _Header(row, separator, layout.numbered(len(cells)))
        if re.match(r"\s*[-+]?[\d.,]+[\s;,|]+[-+\d.]", line):
            return None
    return None


def _separator(line: str, wanted: Wanted) -> str | None:
    """Return the separator that makes a line into a header, if one does."""
    used = (separator for separator in _SEPARATORS if separator in line.strip(" "))
    found = next((s for s in used if any(map(wanted.is_key, _split(line, s)))), None)
    if found in (None, " ") and wanted.is_key(line.strip().strip('"')):
        return "\t"  # One column: neither a comma nor a space splits its cells.
    return found


def _split(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]
