"""The weighted, censored log-likelihood, with its derivatives."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import combinations_with_replacement
from types import ModuleType
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from fracjax.distributions.domains import Domain
from fracjax.distributions.family import Family, Theta
from fracjax.distributions.special import joint_sums
from fracjax.engine.rows import Blocks, Rows
from fracjax.engine.terms import CENSORED, term


class Model(NamedTuple):
    """A family, and the names of the parameters that are held rather than solved for."""

    family: Family
    held: tuple[str, ...] = ()

    @property
    def solved(self) -> dict[str, Domain]:
        """The parameters that the solver moves."""
        return {k: domain for k, domain in self.family.parameters.items() if k not in self.held}

    @property
    def logarithmic(self) -> Any:
        """Which of the solver's coordinates are logarithms, and so have no unit."""
        return np.array([not domain.is_real for domain in self.solved.values()])

    def constrain(self, free: Any, held: Any, xp: ModuleType = jnp) -> Theta:
        """Return all the parameters, from the solver's coordinates and the held values."""
        values = dict(zip(self.held, held, strict=True))
        for (name, domain), coordinate in zip(self.solved.items(), free, strict=True):
            values[name] = domain.constrain(coordinate, xp)
        return tuple(values[name] for name in self.family.parameters)

    def jacobian(self, theta: Sequence[Any], xp: ModuleType) -> Any:
        """Return the derivatives of `constrain`, where it gives `theta`."""
        solved, parameters = self.solved, self.family.parameters.items()
        return xp.array(
            [
                [domain.slope(value) if name == column else 0.0 for column in solved]
                for (name, domain), value in zip(parameters, theta, strict=True)
            ]
        )

    def unconstrain(self, theta: Any) -> tuple[Any, Any]:
        """Invert `constrain`, on the host. Parameters are on the first axis of each array."""
        values = dict(zip(self.family.parameters, theta, strict=True))
        free = [domain.unconstrain(values[name]) for name, domain in self.solved.items()]
        return np.array(free, float), np.array([values[name] for name in self.held], float)


class Expansion(NamedTuple):
    """The log-likelihood about one point, in the solver's coordinates.

    It is kept as one vector of sums, because every array in a loop adds to the compile time.
    """

    sums: Any

    @property
    def value(self) -> Any:
        """The log-likelihood."""
        return self.sums[..., 0]

    @property
    def weight(self) -> Any:
        """The sum of the weights."""
        return self.sums[..., 1]

    @property
    def gradient(self) -> Any:
        """The first derivatives."""
        return self.sums[..., 2 : 2 + self.size]

    @property
    def information(self) -> Any:
        """Minus the second derivatives."""
        return self.sums[..., pair_columns(self.size)]

    @property
    def score_variance(self) -> Any:
        """The sum over traces of their weighted scores, squared."""
        return self.sums[..., pair_columns(self.size) + len(pairs(self.size))]

    @property
    def size(self) -> int:
        """The number of coordinates."""
        return round((self.sums.shape[-1] - 1) ** 0.5) - 1


def sum_count(size: int) -> int:
    """Return the length of an `Expansion` in `size` coordinates."""
    return (size + 1) ** 2 + 1


def pairs(size: int) -> list[tuple[int, int]]:
    """Return the distinct entries of a symmetric matrix."""
    return list(combinations_with_replacement(range(size), 2))


@cache
def pair_columns(size: int) -> Any:
    """Return the place of each entry of the information among the sums."""
    columns = np.zeros((size, size), int)
    for column, (i, j) in enumerate(pairs(size), start=2 + size):
        columns[i, j] = columns[j, i] = column
    return columns


def expand(
    model: Model, held: Array, rows: Rows, free: Array, *, order: int = 2, unlimited: bool = False
) -> Expansion:
    """Return each lane's expansion about its row of `free`. At order 1 the information is zero.

    The lanes share `held`, or a block's lengths, where these have no axis of lanes.
    """

    def add(total: Array, kind: int, blocks: Blocks) -> Array:
        value = term(model.family, kind, rows.selection, unlimited=unlimited)
        share = rows.censored_share if kind == CENSORED else 1.0

        def lane(free: Any, held: Any, length: Any, weight: Any, *bounds: Array) -> Any:
            def terms(*free: Array) -> Array:
                return value(model.constrain(free, held), length, bounds)

            return _weighted_sums(terms, tuple(free), weight, share, order)

        def add_block(i: Array, total: Array) -> Array:
            arrays = (free, held, *blocks.block(i))
            axes = [0 if x.ndim > 1 else None for x in arrays]
            return total + jax.vmap(lane, axes)(*arrays)

        return jax.lax.fori_loop(0, blocks.used, add_block, total)

    total = jnp.zeros((len(free), sum_count(len(model.solved))))
    for kind, blocks in rows.groups.items():
        total = add(total, kind, blocks)
    return Expansion(jnp.where(rows.pooled, total.sum(axis=0, keepdims=True), total))


def _weighted_sums(
    terms: Callable[..., Array], free: Sequence[Array], weight: Array, share: Any, order: int
) -> Array:
    """Return the sums of an `Expansion` over one block.

    Forward mode gives every row its own derivatives, so padding is masked even where it is NaN.
    Linearising evaluates the special functions once for all directions.
    """

    def in_each_direction(linear: Callable[..., Any]) -> list[Any]:
        traced_once = jax.jit(linear)
        return [traced_once(*direction) for direction in np.eye(len(free))]

    def first(*free: Array) -> tuple[list[Array], Array]:
        value, along = jax.linearize(terms, *free)
        return in_each_direction(along), value

    if order == 2:
        score, along, value = jax.linearize(first, *free, has_aux=True)
        hessian = in_each_direction(along)
    else:
        score, value = first(*free)
        hessian = [[jnp.zeros_like(value)] * len(free)] * len(free)
    columns = [value, 1.0, *score]
    columns += [-hessian[i][j] for i, j in pairs(len(free))]
    columns += [share * score[i] * score[j] for i, j in pairs(len(free))]
    used = weight != 0
    return jnp.stack(joint_sums([jnp.where(used, weight * column, 0.0) for column in columns]))
