"""Why a model cannot be fitted to a sample, in the user's terms."""

from collections.abc import Mapping

import numpy as np

from fracjax.display import counted, number
from fracjax.distributions import BUILT_IN
from fracjax.distributions.family import Family
from fracjax.engine.observations import Observations
from fracjax.engine.optimum import Optimum
from fracjax.engine.terms import BETWEEN
from fracjax.errors import FitError, InputError


def check_sample(family: Family, fixed: Mapping[str, float], rows: Observations) -> None:
    """Raise if the likelihood plainly has no maximum, or the fixed limits exclude some lengths."""
    complete, censored = (group.length for group in rows.roughly())
    if BETWEEN in rows.groups and family.threshold:
        if family.threshold not in fixed:
            raise FitError(
                f"Intervals do not show where {family.name} starts. Fix {family.threshold}."
            )
        complete = np.append(rows.complete.length, rows.groups[BETWEEN].length)
    if not complete.size:
        raise _no_maximum(
            family,
            "every length is censored, so longer traces always fit better. "
            "At least one complete length is needed.",
        )
    shortest = complete.min()
    longest = max(complete.max(), censored.max(initial=0.0))
    if family.threshold and shortest < (low := fixed.get(family.threshold, 0.0)):
        raise InputError(
            f"{family.threshold} = {low:g} lies above {counted((complete < low).sum(), 'length')}, "
            f"the shortest being {shortest:g}. Lower it, or fit the tail alone: "
            f"sample[sample.length >= {low:g}]."
        )
    if family.ceiling:
        high = fixed[family.ceiling]
        if longest > high or (censored >= high).any():
            raise InputError(
                f"{family.ceiling} = {high:g} leaves no room for the longest trace, of "
                f"{longest:g}. Raise it."
            )
    if (
        len(family.parameters) - len(fixed) > 1
        and BETWEEN not in rows.groups
        and longest <= shortest * (1 + 1e-12)
    ):
        raise _no_maximum(
            family,
            f"every complete length is {shortest:g} and no censored one is longer, so a narrower "
            "peak always fits better. Add lengths, or fit a one-parameter family.",
        )


def check_optimum(family: Family, optimum: Optimum) -> None:
    """Raise unless the solver reached a maximum."""
    if optimum.converged:
        return
    values = zip(family.parameters, optimum.theta, strict=True)
    where = ", ".join(f"{name} = {number(value)}" for name, value in values)
    if not np.isfinite(optimum.log_likelihood):
        raise FitError(
            f"The {family.name} likelihood or its derivatives are not finite at any start, such "
            f"as {where}. Check the family's functions and domains, or give it a start."
        )
    own = "" if family in BUILT_IN else ", or widen this one's domains, or give it a start"
    raise _no_maximum(
        family,
        f"it was still rising, or level, when the search reached {where}. These lengths favour a "
        f"limit of the family, or are too few for its parameters. Try another family{own}.",
    )


def _no_maximum(family: Family, reason: str) -> FitError:
    return FitError(f"The {family.name} likelihood has no maximum: {reason}")
