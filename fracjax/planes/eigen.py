"""The eigenvalues and axes of a symmetric 3 by 3 matrix, in closed form.

The usual cubic formula loses half its digits where two eigenvalues are close, as they are for a
round patch and for a long trace. Here it finds only the one that stands apart. The other two
come from a rotation in the plane across its axis, which is exact whatever their gap.

Vectors and matrices are tuples of scalars, so that a batch compiles to plain elementwise code.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

Vector = tuple[Any, ...]
Matrix = tuple[Vector, ...]


def dot(a: Vector, b: Vector) -> Any:
    """Return the scalar product."""
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def cross(a: Vector, b: Vector) -> Vector:
    """Return the vector product."""
    return tuple(a[i - 2] * b[i - 1] - a[i - 1] * b[i - 2] for i in range(3))


def times(matrix: Matrix, vector: Vector) -> Vector:
    """Return a matrix times a vector."""
    return tuple(dot(row, vector) for row in matrix)


def unit(vector: Vector) -> Vector:
    """Return the vector of length one."""
    scale = 1 / jnp.sqrt(dot(vector, vector))
    return tuple(scale * x for x in vector)


def choose(condition: Array, first: Any, second: Any) -> Any:
    """Return one of two like tuples."""
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), first, second)


def once(values: Any) -> Any:
    """Return the same values, and have them computed only once.

    On a CPU, XLA repeats cheap work for every output that needs it, but keeps a quotient.
    """
    return jax.tree.map(lambda x: x / jnp.where(jnp.isnan(x), 2.0, 1.0).astype(x.dtype), values)


@jax.custom_jvp
def decompose(matrix: Matrix) -> tuple[Vector, Matrix]:
    """Return the eigenvalues, largest first, and a unit axis for each."""
    axis, is_largest = _lone_axis(matrix)
    lone = once(dot(axis, times(matrix, axis)))
    (upper, lower), (first, second) = across(matrix, axis)
    return choose(
        is_largest,
        ((lone, upper, lower), (axis, first, second)),
        ((upper, lower, lone), (first, second, axis)),
    )


@decompose.defjvp
def _perturbation(primals: tuple[Matrix], tangents: tuple[Matrix]) -> Any:
    """Equal eigenvalues leave their axes free to turn, which must not spoil the third axis."""
    values, axes = decompose(*primals)
    change = [[dot(a, times(tangents[0], b)) for b in axes] for a in axes]
    rounding = 8 * jnp.finfo(values[0].dtype).eps * jnp.abs(values[0])

    def turn(i: int) -> Vector:
        gaps = [values[i] - value for value in values]
        rates = [1 / jnp.where(jnp.abs(gap) > rounding, gap, jnp.inf) for gap in gaps]
        mix = tuple(c * rate for c, rate in zip(change[i], rates, strict=True))
        return times(tuple(zip(*axes, strict=True)), mix)

    return (values, axes), (tuple(change[i][i] for i in range(3)), tuple(map(turn, range(3))))


def across(matrix: Matrix, axis: Vector) -> tuple[Vector, Matrix]:
    """Return the two eigenvalues and axes in the plane across a unit vector, larger first."""
    x, y, z = axis
    sign = jnp.where(z < 0, -1.0, 1.0).astype(z.dtype)
    k = -1 / (sign + z)
    u, v = (1 + sign * x * x * k, sign * x * y * k, -sign * x), (x * y * k, sign + y * y * k, -y)
    image = times(matrix, u)
    within = once((dot(u, image), dot(v, image), dot(v, times(matrix, v))))
    values, (cos, sin) = once(principal(within[0], within[1], within[2], jnp))
    pairs = list(zip(u, v, strict=True))
    return values, (
        tuple(cos * a + sin * b for a, b in pairs),
        tuple(cos * b - sin * a for a, b in pairs),
    )


def principal(a: Any, b: Any, c: Any, xp: Any) -> tuple[Vector, Vector]:
    """Return the eigenvalues of [[a, b], [b, c]], larger first, and the first one's axis."""
    mean = (a + c) / 2
    scale = xp.abs(a) + xp.abs(b) + xp.abs(c) + xp.finfo(a.dtype).tiny
    half, b = (a - c) / 2 * (1 / scale), b * (1 / scale)
    radius = xp.sqrt(half * half + b * b)
    long = xp.abs(half) + radius + xp.finfo(a.dtype).eps ** 2
    shrink = 1 / xp.sqrt(long * long + b * b)
    axis = shrink * xp.where(half < 0, b, long), shrink * xp.where(half < 0, long, b)
    return (mean + scale * radius, mean - scale * radius), axis


def _lone_axis(matrix: Matrix) -> tuple[Vector, Array]:
    """Return the axis of the eigenvalue that is farthest from the others, and if it is the top."""
    mean = (matrix[0][0] + matrix[1][1] + matrix[2][2]) / 3
    precision = jnp.finfo(mean.dtype)

    def shifted(rows: Matrix, shift: Any, scale: Any) -> Matrix:
        return tuple(
            tuple(scale * (x - shift if i == j else x) for j, x in enumerate(row))
            for i, row in enumerate(rows)
        )

    rows = shifted(matrix, mean, 1 / (jnp.abs(mean) + precision.tiny))
    rows = shifted(rows, 0.0, 1 / jnp.sqrt(sum(dot(r, r) for r in rows) / 6 + precision.eps**4))
    determinant = dot(rows[0], cross(rows[1], rows[2]))
    # The eigenvalues of these rows solve b³ = 3 b + determinant. The outer one is from √3 to 2.
    size = jnp.abs(determinant)
    root = 1.732069 + size * (0.166376 + size * (-0.022929 + size * (0.004376 - size * 0.000508)))
    root = jnp.where(determinant < 0, -root, root)
    for _ in range(2):
        root = (2 * root**3 + determinant) / (3 * root * root - 3)
    rows = shifted(rows, root, 1.0)
    # Every column of the adjugate lies along the axis: take the longest.
    first, second, third = (cross(rows[i - 2], rows[i - 1]) for i in range(3))
    longer = choose(first[0] > second[1], first, second)
    longest = choose(third[2] >= jnp.maximum(first[0], second[1]), third, longer)
    return unit(longest), root > 0
