"""Units of length: their names and sizes."""

from fracjax.errors import InputError

METRES = {
    "km": 1e3,
    "m": 1.0,
    "dm": 0.1,
    "cm": 0.01,
    "mm": 1e-3,
    "µm": 1e-6,
    "yd": 0.9144,
    "ft": 0.3048,
    "US ft": 1200 / 3937,
    "in": 0.0254,
}
_PREFIXES = {"": "", "kilo": "k", "deci": "d", "centi": "c", "milli": "m", "micro": "µ"}
SPELLINGS = {
    **{
        prefix + word: f"{short}m"
        for prefix, short in _PREFIXES.items()
        for word in ("metre", "metres", "meter", "meters")
    },
    **dict.fromkeys(("um", "\N{GREEK SMALL LETTER MU}m"), "µm"),
    **dict.fromkeys(("foot", "feet"), "ft"),
    **dict.fromkeys(("us ft", "ftus", "us survey foot", "foot_us"), "US ft"),
    **dict.fromkeys(("inch", "inches"), "in"),
    **dict.fromkeys(("yard", "yards"), "yd"),
    **dict.fromkeys(("pixel", "pixels"), "px"),
}


def short_name(unit: str) -> str:
    """Return the usual symbol of a unit. One that is not known keeps its name.

    >>> short_name("Millimetres"), short_name("US survey foot"), short_name("Clarke's foot")
    ('mm', 'US ft', "Clarke's foot")
    """
    name = unit.strip().lower()
    return SPELLINGS.get(name, name if name in METRES else unit)


def checked_unit(own: str | None, given: str) -> str:
    """Return the unit that a user names for data. If the data have one, it must be the same."""
    if own not in (None, short_name(given)):
        raise InputError(f"The data are in {own}, not {given}. Leave out unit (--unit).")
    return short_name(given)
