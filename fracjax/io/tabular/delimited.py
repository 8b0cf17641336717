"""Delimited text as people and spreadsheets save it."""

import csv
import io
import re
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import charset_normalizer
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fracjax.display import listed
from fracjax.errors import InputError
from fracjax.io import sizes
from fracjax.io.tabular import layout
from fracjax.io.tabular.layout import COMMENT_MARK, HEADER_WITHIN, Cells, Wanted
from fracjax.io.tabular.table import Table, could_number_rows

_SEPARATORS = ("\t", ";", ",", "|", " ")
_SPARE_COLUMNS = 8
_ENCODINGS = ["ascii", "utf_8", "utf_16", "cp1252"]
_COMMENT = re.compile(rf"\n *{COMMENT_MARK}(?: [^\n]*)?(?=\n|$)")
_HEADING = re.compile(
    rf"{COMMENT_MARK} +(\S+( \S+)?|(set|family|tape|scanline|line|patch|plane|fracture)\b.*)",
    re.IGNORECASE,
)
_DIGIT = re.compile(r"\d")
_SAMPLED_ROWS = 100


class _Header(NamedTuple):
    row: int
    separator: str
    names: list[str]
    is_quoted: bool = False


def read(path: Path, wanted: Wanted, decimal: str | None) -> Table:
    """Read the table under the wanted header."""
    lines = read_text(path, wanted.most_rows).split("\n", HEADER_WITHIN)
    top = [line[:10_000] for line in lines[:HEADER_WITHIN]]
    if header := _named(top, wanted):
        lines = lines[header.row - 1 :]
    elif header := _numbered(top, wanted.headless):
        if wanted.check_headless:
            wanted.check_headless(
                path.name, [_split(x, header.separator) for x in top[header.row :]]
            )
        lines = [header.separator.join(header.names), *lines[header.row :]]
    else:
        raise wanted.missing(path.name, next((x.strip() for x in top if x.strip(" \t;,")), ""))
    text, notes = _without_comments("\n".join(lines), header.row, path.name)
    del lines
    columns = _parsed(text, header, path.name)
    if '"' in text:
        _check_quotes(columns, header, path.name)
    filled = layout.filled_cells(columns)
    data = layout.data_rows(columns, filled, path.name)
    names = _aligned(header, columns, filled, data, path.name)
    cells = layout.named_cells(columns, names, data, header.row)
    return Table(path.name, cells, decimal, header.separator, notes=notes)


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
    # A table is not prose, so the least is sampled for how much it looks like a language.
    return charset_normalizer.from_bytes(
        content, steps=1, chunk_size=1, threshold=np.inf, cp_isolation=_ENCODINGS
    ).best()


def _without_comments(text: str, first_row: int, source: str) -> tuple[str, tuple[str, ...]]:
    """Empty the lines under the header that are comments, and return a note on them."""
    comments = list(_COMMENT.finditer(text))
    if not comments or 2 * len(comments) > text.count("\n") > 10:  # Rows are named "# 1".
        return text, ()
    starts = [comment.start() + 1 for comment in comments]
    rows = first_row + np.cumsum([text.count("\n", a, b) for a, b in pairwise([0, *starts])])
    for row, comment in zip(rows, comments, strict=True):
        is_within = row > first_row + 2 and _DIGIT.search(text, comment.end())
        if is_within and _HEADING.fullmatch(comment[0].strip()):
            raise InputError(
                f"In {source}, row {row}, {comment[0].strip()[:40]!r} seems to head a group of "
                "rows. Name the groups in a column, such as set, tape or patch, and delete it."
            )
    note = f"Rows that are comments, and are not used: {listed(rows, 6)}."
    return _COMMENT.sub("\n", text), (note,)


def _check_quotes(columns: list[Cells], header: _Header, source: str) -> None:
    """Raise where two stray quotes, such as ditto marks, make one cell of the rows between them."""
    for column in columns:
        if "\n" not in "".join(column):
            continue
        for row, cell in enumerate(column, start=header.row):
            lines = (_split(line, header.separator) for line in cell.split("\n")[1:])
            if any(len(x) >= min(len(columns), 2) and any(map(layout.is_number, x)) for x in lines):
                raise InputError(
                    f"In {source}, a quote in row {row} runs on over further rows. Remove stray "
                    "quotes, and write out what ditto marks stand for."
                )


def _parsed(text: str, header: _Header, source: str) -> list[Cells]:
    """Return each column's cells, from the header down. Rows may be somewhat wider than it."""
    content = text.encode()
    for spare in (0, _SPARE_COLUMNS):  # Each takes as long to read as a full column.
        try:
            cells = pd.read_csv(
                io.BytesIO(content),
                sep=r"\s+" if header.separator == " " else header.separator,
                header=None,
                names=range(len(header.names) + spare),
                dtype=object,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
            )
        except pd.errors.ParserError as error:
            problem = str(error).strip()
            continue
        # Where the first line is wider than the names, pandas makes an index of the surplus.
        if isinstance(cells.index, pd.RangeIndex):
            # A column at a time: one array of all the cells would double the memory.
            return [column.to_numpy() for _, column in cells.items()]
        problem = "it has too many cells"
    raise InputError(
        f"{source} has a row that does not fit its header ({problem}, counting from row "
        f"{header.row}). Look for a stray quote or separator."
    )


def _aligned(
    header: _Header,
    columns: list[Cells],
    filled: NDArray[np.bool_],
    data: NDArray[np.bool_],
    source: str,
) -> list[str]:
    """Return a name, or an empty one, for each column. Raise if it is unsure which has which."""
    names = header.names[: layout.width(header.names)]
    if header.separator == " ":
        names = re.findall(r"[^\0]+(?:\0[(\[][^\0]*)?", "\0".join(names))  # As in Length (m).
        names = [name.replace("\0", " ") for name in names]
    rows = np.flatnonzero(data)
    widths = (filled.shape[1] - filled[:, ::-1].argmax(axis=1))[rows]
    usual = int(np.median(widths))
    # CloudCompare puts the number of points on a row of its own.
    full = rows[widths >= usual][:_SAMPLED_ROWS]
    first = [cell.strip() for cell in columns[0][full]]
    counts = could_number_rows(first)
    are_numbers = all(map(layout.is_number, first))
    is_measured = are_numbers and any(re.search(r"[.,]\d*[1-9]", cell) for cell in first)
    are_row_names = (
        header.is_quoted and all(map(str.isdigit, first)) and len(set(first)) == len(first)
    )

    if layout.is_mark(names[0]) and len(names) > 1:
        # The mark either comments the header out, or names a column of numbers or labels.
        narrower = widths.max() < len(names) and header.separator in " \t"
        if narrower or (is_measured and not counts):
            names = names[1:]
        elif header.separator == " " and not counts and are_numbers:
            raise InputError(
                f"In {source}, the {names[0]} in row {header.row} could be a comment mark or the "
                "name of the first column. Delete it, or replace it with id, and name every column."
            )
    elif usual == len(names) + 1 and (counts or are_row_names) and header.separator in " \t":
        names = ["", *names]  # R's write.table leaves its row numbers without a name.
    if usual > len(names) and is_measured and _are_numbers(columns[:usual], full):
        names = [*names, *[""] * (usual - len(names))]

    if (spilled := widths > len(names)).any():
        remedy = "Name every column."
        if header.separator == ",":
            remedy += " With decimal commas, save the table with semicolons or tabs."
        row = header.row + rows[spilled.argmax()]
        raise InputError(f"In {source}, row {row} has more cells than the header names. {remedy}")
    if header.separator == " ":
        _check_none_short(names, columns, widths, rows, header.row, source)
    return names


def _are_numbers(columns: list[Cells], rows: NDArray[np.intp]) -> bool:
    return all(layout.is_number(cell.strip()) for column in columns for cell in column[rows])


def _check_none_short(
    names: list[str],
    columns: list[Cells],
    widths: NDArray[np.intp],
    rows: NDArray[np.intp],
    first_row: int,
    source: str,
) -> None:
    """Between spaces an empty cell leaves no trace, and those after it move to the left."""
    if widths.max() < len(names):
        raise InputError(f"{source} has more names than values. Remove the spaces within names.")
    full = rows[widths == len(names)][:_SAMPLED_ROWS]
    numeric = [i for i in range(len(names)) if _are_numbers(columns[i : i + 1], full)]
    # A row may well lack a last remark, and one of a single cell is no measurement.
    if (short := (widths > 1) & (widths <= max(numeric, default=0))).any():
        raise InputError(
            f"In {source}, row {first_row + rows[short.argmax()]} has fewer values than the header "
            "names, and spaces do not show which is missing. Fill it, or save the table as CSV."
        )


def _named(lines: list[str], wanted: Wanted) -> _Header | None:
    """Return the first line with the key over a number, or else the last with the key."""
    header = None
    for row, line in enumerate(lines, start=1):
        if separator := _separator(line, wanted):
            header = _Header(row, separator, _split(line, separator), line.startswith('"'))
            below = (_split(x, separator) for x in lines[row:])
            if next(wanted.numbers_below(header.names, below), False):
                break
    return header


def _numbered(lines: list[str], together: int) -> _Header | None:
    """Return a header for the rows from the first with so many numbers together.

    There is none if a line above them could be a header of other names, or a row with a slip.
    """
    for row, line in enumerate(lines if together else []):
        if re.match(rf" *{COMMENT_MARK} ", line):
            continue
        for separator in _SEPARATORS:
            cells = _split(line, separator)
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
    line = line.replace("\t", " ") if separator == " " else line
    cells = next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]
