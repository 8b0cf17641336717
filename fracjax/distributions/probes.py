"""Telling whether a user's family has changed, from its values at some fixed points.

Its functions may read a global variable, or be edited between two runs. A compiled program or a
saved result then belongs to formulas that are gone.
"""

import copy
from collections.abc import Mapping
from functools import partial

import jax
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from fracjax.distributions.family import Family, Floats
from fracjax.distributions.settings import own_settings
from fracjax.errors import InputError

# Saved files hold the values at these points, so they must stay as they are.
_LENGTHS = 1.07 * np.logspace(-4, 6, 41)
_SHARES = np.array([0.01, 0.3, 0.6, 0.99])
_REACHES = np.array([0.5, 0.5, 1, 1, 2, 4, 7, 7])  # Of the parameters, in the solver's coordinates.


def current(family: Family) -> Family:
    """Return the version of a family that has the values which its functions give now.

    At first that is the family itself. Later ones are copies, which are compiled anew.
    """
    if family.origin is not None:
        return family
    values = _probe(family)
    for version in family.versions:
        if agree(version.probes, values):
            return version
    version = copy.copy(family) if family.versions else family
    version.probes = values
    family.versions.append(version)
    return version


def check_unchanged(family: Family) -> None:
    """Raise if a family's functions no longer give the values of this version."""
    if family.probes and not agree(family.probes, _probe(family)):
        raise InputError(
            f"The {family.name} family has changed since this result was made: its functions, or a "
            "value that they use. Restore it, or make the result again."
        )


def agree(before: Mapping[str, ArrayLike], now: Mapping[str, ArrayLike]) -> bool:
    """Return whether the formulas that both have give the same values, but for rounding."""
    for name in before.keys() & now.keys():
        old, new = (np.nan_to_num(np.array(x[name], float)) for x in (before, now))
        with np.errstate(over="ignore"):
            if old.shape != new.shape or not np.allclose(old, new, rtol=1e-7, atol=1e-11):
                return False
    return True


def _probe(family: Family) -> dict[str, Floats]:
    """Return the values of each formula that the user gave. Raise if JAX cannot run one."""
    domains = family.parameters.values()
    turns = np.arange(len(domains) * _REACHES.size).reshape(len(domains), -1)
    free = _REACHES * np.sin(1 + 2.4 * turns)
    theta = tuple(domain.constrain(x, np) for domain, x in zip(domains, free, strict=True))
    values = {}
    for name in family.given:
        try:
            with own_settings(), np.errstate(all="ignore"):
                found = np.ravel(np.asarray(jax.vmap(partial(_values, family, name))(theta), float))
                # Far in a tail, a logarithm can be all rounding error.
                values[name] = np.exp(found) if name.startswith("log_") else found
        except Exception as error:
            raise InputError(
                f"The {name} of the {family.name} family fails ({type(error).__name__}: "
                f"{str(error).partition(chr(10))[0]}). It gets theta as a tuple, and must use "
                "jax.numpy."
            ) from error
    return values


def _values(family: Family, name: str, theta: tuple[Array, ...]) -> Array:
    formula = getattr(family.formulas, name)
    if name == "mean_and_variance":
        return formula(theta)
    return formula(theta, jax.numpy.asarray(_SHARES if name == "quantile" else _LENGTHS))
