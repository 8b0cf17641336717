"""How results print, in a terminal and in Jupyter."""

import html
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

import pandas as pd


class Heading(NamedTuple):
    """The start of a part of a summary."""

    text: str


Block: TypeAlias = str | Heading | pd.DataFrame


class Printable:
    """A result that describes itself once, as sentences and tables."""

    def blocks(self) -> Iterable[Block]:
        """Return the sentences and tables of the printed summary, in order."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n".join(map(_as_text, self.blocks())).strip("\n")

    def _repr_html_(self) -> str:
        # These classes keep Jupyter from typesetting a set's name, such as $a_1$, as mathematics.
        body = "\n".join(map(_as_html, self.blocks()))
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def number(value: float, unit: str | None = None) -> str:
    """Return `value` to four significant digits, with its unit.

    >>> number(4.20145, "m"), number(12345.6), number(float("inf"), "m")
    ('4.201 m', '12346', 'infinite')
    """
    if math.isinf(value):
        return "infinite"
    digits = f"{value:.0f}" if 1e3 <= abs(value) < 1e7 else f"{value:#.4g}".rstrip(".")
    return f"{digits} {unit}" if unit else digits


def with_error(value: float, stderr: float, unit: str | None = None) -> str:
    """Return `value` with its standard error, both to the error's second digit.

    >>> with_error(4.20145, 0.1, "m"), with_error(2.5e-9, 1e-10)
    ('4.20 ± 0.10 m', '2.500e-09 ± 1.0e-10')
    """
    if not (math.isfinite(value) and 0 < stderr < math.inf):
        return number(value, unit)
    decimals = max(1 - math.floor(math.log10(stderr)), 0)
    text = f"{value:.{decimals}f} ± {stderr:.{decimals}f}"
    if decimals > 6 or stderr > 1e6:
        text = f"{number(value)} ± {stderr:.1e}"
    return f"{text} {unit}" if unit else text


def with_limits(value: float, low: float, high: float, unit: str | None = None) -> str:
    """Return `value` with its interval, if it has one.

    >>> with_limits(4.20145, 3.9, 4.55, "m")
    '4.201 m (3.900 to 4.550)'
    """
    return number(value, unit) + ("" if math.isnan(low) else f" ({number(low)} to {number(high)})")


def rounded(value: float, low: float, high: float, unit: str | None = None) -> str:
    """Return `value` with its interval as a paper would: to two digits of the nearer gap.

    >>> rounded(4.20145, 3.9, 4.55, "m"), rounded(1234.5, 1001, 1788), rounded(2.0, 1.0, math.inf)
    ('4.20 m (3.90 to 4.55)', '1230 (1000 to 1790)', '2.0 (1.0 to infinite)')
    >>> rounded(261.3, 3.31, 20240)
    '260 (3.3 to 20000)'
    """
    gap = min(value - low, high - value)
    if 0 < 10 * low < high < math.inf:  # One step would round the lower limit away.
        value, low, high = (float(f"{x:.2g}") for x in (value, low, high))
        return f"{value:.10g}{f' {unit}' if unit else ''} ({low:.10g} to {high:.10g})"
    if not 1e-7 < gap < 1e6:
        return with_limits(value, low, high, unit)
    decimals = 1 - math.floor(math.log10(gap))
    middle, first, last = (
        number(x) if math.isinf(x) else f"{round(x, decimals):.{max(decimals, 0)}f}"
        for x in (value, low, high)
    )
    return f"{middle}{f' {unit}' if unit else ''} ({first} to {last})"


def limits_column(table: pd.DataFrame, name: str) -> list[str]:
    """Return a column's values with the limits that stand beside it, in NAME_low and NAME_high."""
    rows = table[[name, f"{name}_low", f"{name}_high"]].to_numpy(float)
    return ["-" if math.isnan(row[0]) else with_limits(*row) for row in rows]


def counted(count: float, noun: str) -> str:
    """Return a count with its noun, in the singular or plural.

    >>> counted(1, "trace"), counted(1941, "trace")
    ('1 trace', '1,941 traces')
    """
    return f"{count:,.10g} {noun}{'' if count == 1 else 's'}"


def listed(values: Iterable[float], most: int = 12) -> str:
    """Return numbers between commas, and how many more there are.

    >>> listed([3, 4.5]), listed(range(20), 2)
    ('3, 4.5', '0, 1 and 18 more')
    """
    items = [f"{value:.10g}" for value in values]
    return ", ".join(items[:most]) + f" and {len(items) - most:,} more" * (len(items) > most)


def not_used(columns: Sequence[object], most: int = 30) -> tuple[str, ...]:
    """Return a sentence that lists the columns which a result does not rest on, if there are any.

    >>> not_used(["id", "dip"]), not_used([])
    (("Columns that are not used: 'id', 'dip'.",), ())
    """
    names = ", ".join(repr(str(name)) for name in columns[:most])
    more = f" and {len(columns) - most:,} more" if len(columns) > most else ""
    return (f"Columns that are not used: {names}{more}.",) if columns else ()


def set_title(name: str) -> str:
    """Return a set's name as a heading.

    >>> set_title("1"), set_title("Set_a"), set_title("all")
    ('Set 1', 'Set_a', 'All the data')
    """
    if name == "all":
        return "All the data"
    return name if name.lower().startswith("set") else f"Set {name}"


def _as_text(block: Block) -> str:
    if isinstance(block, str):
        return block
    if isinstance(block, Heading):
        return f"\n== {block.text} =="
    table = block.rename_axis(index=None).to_string(float_format=number, na_rep="-")
    return f"\n{table}\n"


def _as_html(block: Block) -> str:
    if isinstance(block, str):
        return f"<p>{html.escape(block)}</p>"
    if isinstance(block, Heading):
        return f"<h4>{html.escape(block.text)}</h4>"
    return str(block.to_html(float_format=number, na_rep="-"))
