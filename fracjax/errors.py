"""The two exceptions that fracjax raises, and the checks and wording that modules share."""

from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral, Real


class InputError(ValueError):
    """The input cannot be used. The message names the cause, the place and the remedy."""


class FitError(ValueError):
    """A model cannot be fitted to a valid sample. The message says why."""


def unknown(kind: str, name: object, known: Iterable[object]) -> InputError:
    """Return the error for a name that is not among the `known` ones."""
    choices = [str(choice) for choice in known]
    close = get_close_matches(str(name).lower(), choices, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(choices)}.")


def check_seed(seed: int) -> None:
    """Raise unless JAX's generator can take the seed."""
    if not (isinstance(seed, Integral) and 0 <= int(seed) < 2**63):
        raise InputError(f"The seed must be a whole number from 0 to 2**63 - 1, not {seed!r}.")


def check_length(value: object, name: str) -> None:
    """Raise unless a value is a positive, finite number."""
    if not (isinstance(value, Real) and 0 < float(value) < float("inf")):
        raise InputError(f"{name} must be a positive length, not {value!r}.")


def check_level(level: float) -> None:
    """Raise unless `level` is a confidence level."""
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise InputError(f"level is a share between 0 and 1, such as 0.95, not {level!r}.")
