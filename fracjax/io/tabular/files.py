"""Reading a table from any file, by its suffix."""

import os

from fracjax.errors import InputError
from fracjax.io.kinds import check_kind
from fracjax.io.names import WORKBOOK_SUFFIXES, split_layer
from fracjax.io.tabular import delimited, workbook
from fracjax.io.tabular.layout import Wanted
from fracjax.io.tabular.table import Table


def read_table(
    path: str | os.PathLike[str], wanted: Wanted, decimal: str | None, sheet: str | None
) -> Table:
    """Read delimited text or a workbook, whose sheet may be given as ``book.xlsx:sheet`` too."""
    if decimal not in (None, ".", ","):
        raise InputError(f"The decimal mark must be '.' or ',', not {decimal!r}.")
    if not isinstance(path, str | os.PathLike):
        raise InputError(
            f"Give a path, not a {type(path).__name__}. For columns in memory, use Sample."
        )
    file, part = split_layer(path)
    sheet = part if sheet is None else sheet
    if not file.is_file():
        raise InputError(f"{file} is a folder. Give a table in it.")
    check_kind(file)
    if file.suffix.lower() in WORKBOOK_SUFFIXES:
        return workbook.read(file, sheet, wanted, decimal)
    if sheet is not None:
        raise InputError(f"{file.name} is no workbook, and has no sheet {sheet!r}. Leave that out.")
    return delimited.read(file, wanted, decimal)
