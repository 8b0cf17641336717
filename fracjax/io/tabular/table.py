"""A table's cells, and the numbers and names in them."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fracjax.display import not_used
from fracjax.errors import InputError
from fracjax.io.names import set_names

_YES = ("true", "yes", "y", "t", "wahr", "ja", "vrai", "oui", "vero", "verdadero", "si", "sì", "sí")
_NO = ("false", "no", "n", "f", "falsch", "nein", "faux", "non", "falso")
YES_NO = dict.fromkeys(_YES, 1.0) | dict.fromkeys(_NO, 0.0)
MISSING = frozenset(
    {"na", "n/a", "n.a.", "<na>", "nan", "null", "none", "nil", "missing", "nd", "n.d."}
    | {"-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "?"}
)
NOT_COMPUTED = "#FORMULA?"  # Stands for a formula of which a workbook holds no result.
FAILED = re.compile(r"#(N/A|[A-Z/0]+[!?])")
_DITTO = ('"', "''", '-"-', "〃", "\N{RIGHT DOUBLE QUOTATION MARK}", "do.", "ditto", "idem", "dito")
_DATE = re.compile(r"\d+([-./])\d\d?\1\d+( .*)?|\d\d?[-.] ?[A-Z]\w\w|.*\d:\d\d.*")


@dataclass(frozen=True)
class Table:
    """Cells as text, indexed by the row that a spreadsheet shows them in.

    `stored` has the cells that a workbook holds as numbers, in which no mark is in doubt.
    `notes` say what became of other rows.
    """

    source: str
    cells: pd.DataFrame
    decimal: str | None
    separator: str | None = None
    stored: frozenset[str] = frozenset()
    notes: tuple[str, ...] = ()

    def error(self, position: int, problem: str) -> InputError:
        """Return an error about the row at a position among the data rows."""
        return InputError(f"In {self.source}, row {self.cells.index[position]}, {problem}")

    def numbers(
        self, column: str, words: dict[str, float] | None = None, missing: Collection[str] = ()
    ) -> NDArray[np.float64]:
        """Return a column's numbers. `words` stand for numbers; blanks and `missing` for NaN."""
        if self._is_plain(cells := self.cells[column].to_numpy()):
            with suppress(ValueError):  # It has a blank or a slip, which is found below.
                return cells.astype(float)
        codes, distinct = pd.factorize(self.cells[column])
        text = pd.Series([cell.strip().lstrip("'") for cell in distinct.to_numpy()], dtype=object)
        values = np.array(
            text.str.lower().map(words) if words else np.full(len(text), np.nan), float
        )
        spellings = {spell(x) for x in missing for spell in (str.lower, str.upper, str.title)}
        spellings |= {"NaN"} if "nan" in missing else set()
        wanted = np.isnan(values) & ~text.isin({"", *spellings}).to_numpy()
        if self.stored:
            stored = wanted & np.array([cell in self.stored for cell in text], bool)
            values[stored], wanted = text[stored].astype(float), wanted & ~stored
        values[wanted] = self._parse(text[wanted], column, codes)
        return values[codes]

    def unused(self, used: Collection[str | None]) -> tuple[str, ...]:
        """Return the notes on the table's rows, and one that lists the columns not `used`."""
        return (*self.notes, *not_used([name for name in self.cells if name not in used]))

    def labels(self, column: str) -> Any:
        """Return a column's names of sets or tapes, with blanks as missing."""
        codes, distinct = pd.factorize(self.cells[column].to_numpy())
        merged, names = pd.factorize(set_names(pd.Series(distinct, dtype=object)).to_numpy())
        codes = merged[codes]
        spellings: dict[str, str] = {}
        for code, name in enumerate(names):
            first = spellings.setdefault(normalize("NFKC", name).casefold().rstrip("."), name)
            if name.lower() in _DITTO:
                raise self.error(
                    int((codes == code).argmax()), f"{column} is a ditto mark. Write the name out."
                )
            if first != name or FAILED.fullmatch(name):
                problem = f"but {first!r} above. Spell them alike, or clearly apart."
                raise self.error(
                    int((codes == code).argmax()),
                    f"{column} is {name!r}, {_why(name) if first == name else problem}",
                )
        blank = codes < 0
        # Merged cells, once saved as text, leave each name in the first of its rows alone.
        heads = not blank[0] and not ((codes[1:] == codes[:-1]) & ~blank[1:]).any()
        if heads and blank.any() and (len(names) == (~blank).sum() or blank.mean() >= 0.5):
            raise self.error(
                int(blank.argmax()), f"{column} is empty, as under a merged cell. Fill every row."
            )
        return np.array([*names, None], object)[codes]

    def _is_plain(self, cells: NDArray[np.object_]) -> bool:
        """Return whether cells have only digits, signs and points that surely mark decimals."""
        text = "".join(cells).encode(errors="replace")
        if text.translate(None, b"0123456789.+-eE"):
            return False
        points = text.count(b".")
        if not points or self.decimal is not None:
            return not points or self.decimal == "."
        if self.stored:
            return self.stored.issuperset(cells)
        no_thousands = (re.search(r"\.(?!\d{3}$)", cell) for cell in cells[:1000])
        return self.separator == "," or points == len(cells) or any(no_thousands)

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
            raise refuse(failures[best], _why(text.iloc[failures[best].argmax()]))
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


def could_number_rows(cells: Iterable[str]) -> bool:
    """Return whether cells count up from row to row, but for a few gaps or fresh starts.

    >>> could_number_rows(["1", "2", "3", "5", "6", "7"]), could_number_rows(["1", "1", "2"])
    (True, False)
    """
    whole = [re.fullmatch(r"\s*(\d{1,15})([.,]0*)?\s*", cell) for cell in cells]
    numbers = [int(match[1]) for match in whole if match]
    if len(numbers) < max(2, 0.9 * len(whole)):
        return False
    return bool((np.diff(numbers) == 1).mean() >= 0.7)


def _why(cell: str) -> str:
    """Return why a cell is no number, and what to do about it."""
    if cell == NOT_COMPUTED:
        return (
            "which stands for a formula that no spreadsheet has computed. Open the workbook in "
            "Excel or LibreOffice, recalculate it all, and save it."
        )
    if FAILED.fullmatch(cell):
        return "which is the error of a formula. Correct that, or type the value."
    if _DATE.fullmatch(cell):
        return "which is a date or a time. Format the cell as a number, and type it again."
    return "which is not a number like the others. Correct it."


def _read_numbers(text: pd.Series, mark: str) -> NDArray[np.float64]:
    """Return the cells' values with `mark` before the decimals, and NaN where that fails."""
    group = "," if mark == "." else "."
    plain = text if mark == "." else text.map(lambda cell: cell.replace(".", "?").replace(",", "."))
    values = np.array(pd.to_numeric(plain, errors="coerce"), dtype=float)
    grouped = re.compile(rf"[-+]?([0-9]+|[1-9]\d{{0,2}}([{group}\s'\u2019]\d{{3}})+)(\{mark}\d+)?")
    for i in np.flatnonzero(np.isnan(values)):
        if grouped.fullmatch(cell := text.iat[i].replace("\N{MINUS SIGN}", "-")):
            values[i] = float(re.sub(rf"[^-\d{mark}]", "", cell).replace(",", "."))
    return values
