"""What one row adds to the log-likelihood.

Its kind sets what is known of the trace. If the sample holds only some traces, the term is less the
logarithm of the rate at which such traces are seen.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from fracjax.distributions.family import Family, Floats, Theta
from fracjax.distributions.host import in_chunks
from fracjax.distributions.kernels import Kernel
from fracjax.distributions.special import log1mexp

# Both ends seen; longer than seen; cut at both ends by a window; between two lengths.
COMPLETE, CENSORED, SPANNING, BETWEEN = range(4)

Term = Callable[[Theta, Array, Sequence[Array]], Array]


class Selection(NamedTuple):
    """Which traces a sample holds: those over a `limit`, and given a `width`, long ones oftener.

    The last two fields are those of an `Exposure`. A field that does not apply is None.
    """

    limit: Any = None
    area: Any = None
    width: Any = None


def term(family: Family, kind: int, selection: Selection, *, unlimited: bool = False) -> Term:
    """Return the term as a function of (theta, length, bounds).

    A `BETWEEN` row runs from its first bound up to its length. Any other bound is the row's own
    limit: it would not have been seen had it been shorter.
    """
    formulas = family.formulas
    log_density, log_survival = formulas.unlimited if unlimited else formulas[:2]
    curves = {COMPLETE: log_density, CENSORED: log_survival, SPANNING: formulas.log_excess}

    def value(theta: Theta, length: Array, bounds: Sequence[Array]) -> Array:
        if kind == BETWEEN:
            lower, *bounds = bounds
            known = _log_between(family, theta, lower, length)
        else:
            known = curves[kind](theta, length)
        if bounds:
            (limit,) = bounds
            return known - family.log_survival(theta, jnp.where(limit > 0, limit, -jnp.inf))
        if selection.limit is None and selection.width is None:
            return known
        return known - _log_rate(family, theta, selection)

    return value


def evaluate(
    family: Family,
    theta: Sequence[float],
    kind: int,
    selection: Selection,
    length: Floats,
    bounds: Sequence[Floats] = (),
) -> Floats:
    """Return some rows' terms, and then their derivative in each parameter, on a new first axis."""
    columns = [length, *bounds]
    return in_chunks(
        partial(_evaluate, _Subject(family, kind), np.asarray(theta), selection), columns, 2048
    )


def _log_rate(family: Family, theta: Theta, selection: Selection) -> Array:
    limit, area, width = selection
    if limit is None:
        return jnp.log(area + width * family.formulas.mean_and_variance(theta)[0])
    log_survival = family.formulas.log_survival(theta, limit)
    if width is None:
        return log_survival
    beyond = jnp.exp(family.formulas.log_excess(theta, limit) - log_survival)
    return log_survival + jnp.log(area + width * beyond)


def _log_between(family: Family, theta: Theta, lower: Array, upper: Array) -> Array:
    """Subtract within whichever tail is smaller. A lower bound of zero is open."""
    bounded = lower > 0
    ends = jnp.stack([jnp.where(bounded, lower, upper), upper])
    (from_f, to_f), (from_s, to_s) = (
        curve(theta, ends) for curve in (family.formulas.log_cdf, family.formulas.log_survival)
    )
    right = bounded & (from_s < -0.7)
    whole, part = jnp.where(right, from_s, to_f), jnp.where(right, to_s, from_f)
    counts = bounded & (part > -jnp.inf)
    return whole + jnp.where(counts, log1mexp(jnp.where(counts, part - whole, -1.0)), 0.0)


class _Subject(NamedTuple):
    family: Family
    kind: int


@Kernel
def _evaluate(
    subject: _Subject, theta: Array, selection: Selection, length: Array, *bounds: Array
) -> Array:
    value = term(subject.family, subject.kind, selection)
    slopes, found = jax.jacfwd(lambda x: (value(x, length, bounds),) * 2, has_aux=True)(
        tuple(theta)
    )
    return jnp.stack([found, *slopes])
