"""The formulas of an .xlsx workbook that no spreadsheet program has computed.

A script that writes a formula stores no result for it, or a zero, and asks Excel to compute all on
opening. calamine gives that stand-in as the cell's value, so the workbook's own XML is consulted.
"""

import re
import zipfile
from collections.abc import Collection
from pathlib import Path
from xml.etree import ElementTree

from xlsxwriter.utility import xl_cell_to_rowcol

Corner = tuple[int, int]

_BOOK, _LINKS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"


def not_computed(path: Path, sheets: Collection[str]) -> dict[str, list[Corner]]:
    """Return the row and column, from 0, of each such formula, by the name of its sheet."""
    if not zipfile.is_zipfile(path):
        return {}
    with zipfile.ZipFile(path) as archive:
        members = set(archive.namelist())
        if not {_BOOK, _LINKS} <= members:
            return {}
        book = ElementTree.fromstring(archive.read(_BOOK))
        settings = book.find("{*}calcPr")
        pending = settings is not None and settings.get("fullCalcOnLoad") in ("1", "true")
        if "xl/calcChain.xml" in members and not pending:  # Excel computed it.
            return {}
        links = ElementTree.fromstring(archive.read(_LINKS))
        targets = {link.get("Id"): link.get("Target", "") for link in links}
        found = {}
        for sheet in book.iterfind("{*}sheets/{*}sheet"):
            link = next((x for key, x in sheet.attrib.items() if key.endswith("}id")), None)
            target = targets.get(link, "")
            member = target[1:] if target.startswith("/") else f"xl/{target}"
            if (name := sheet.get("name", "")) in sheets and member in members:
                found[name] = _in_sheet(archive.read(member), pending=pending)
    return found


def _in_sheet(content: bytes, *, pending: bool) -> list[Corner]:
    if b"f>" not in content:  # The tag that ends a formula.
        return []
    results = {}
    for cell in ElementTree.fromstring(content).iterfind(".//{*}c"):
        place = cell.get("r", "")
        if cell.find("{*}f") is not None and re.fullmatch(r"[A-Z]{1,3}\d{1,7}", place):
            result = cell.findtext("{*}v")
            # A formula such as IF(A2="", "", A2) can truly give empty text.
            results[place] = result if result or cell.get("t") == "str" else None
    # Some scripts compute results themselves, and then they are not all zero.
    stand_ins = {None, "0"} if pending and set(results.values()) <= {None, "0"} else {None}
    return [xl_cell_to_rowcol(place) for place, result in results.items() if result in stand_ins]
