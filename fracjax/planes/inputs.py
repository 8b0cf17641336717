"""A user's points, patches and weights, checked."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from fracjax.errors import InputError
from fracjax.planes.estimators import Patch
from fracjax.planes.patches import Chunk, Patches

MAX_PATCH_POINTS = 50_000_000
MAX_COPIED_POINTS = 100_000


class Points(NamedTuple):
    """All the points, a row each, with their weights and errors. `shape` is the caller's."""

    xyz: Any
    weights: Any
    errors: Any
    shape: tuple[int, ...]

    @classmethod
    def of(cls, points: Any, weights: Any = None, errors: Any = None) -> "Points":
        """Check points of shape (n, 3) or (patches, k, 3). Large arrays are not copied."""
        xyz = _numbers(points, "points")
        if xyz.ndim not in (2, 3) or xyz.shape[-1] != 3 or not xyz.size:
            raise InputError(
                f"points must have shape (n, 3) or (patches, k, 3), with x, y and z last, and "
                f"not be empty. Theirs is {xyz.shape}."
            )
        shape = xyz.shape[:-1]
        if weights is not None:
            weights = _numbers(weights, "weights")
            if weights.shape != shape:
                raise InputError(
                    f"weights must have shape {shape}, one a point, not {weights.shape}."
                )
            _require(weights.ravel(), np.isfinite(weights) & (weights >= 0), "weight", "0 or more")
            weights = weights.ravel()
        errors = None if errors is None else _errors(errors, shape)
        arrays = np.ascontiguousarray(xyz).reshape(-1, 3), weights, errors
        own = (x.copy() if x is not None and len(x) <= MAX_COPIED_POINTS else x for x in arrays)
        xyz, weights, errors = own
        return cls(xyz, weights, errors, shape)

    @property
    def is_copied(self) -> bool:
        """Whether the arrays are small enough to be copies, which the caller cannot change."""
        return len(self.xyz) <= MAX_COPIED_POINTS

    def lanes(self, chunk: Chunk) -> tuple[Any, ...]:
        """Return a chunk's arrays, for `opened`."""
        weights = None if self.weights is None else chunk.take(self.weights)
        errors = self.errors
        if errors is not None:
            shared = (len(chunk.first), 1, 3)
            errors = np.broadcast_to(errors, shared) if len(errors) == 1 else chunk.take(errors)
        return chunk.window(self.xyz), chunk.size, weights, errors


def opened(lanes: tuple[Any, ...]) -> tuple[Any, ...]:
    """Return the arrays of `Points.lanes` on the device, each with a first axis of lanes."""
    return lanes[0].points(), *lanes[1:]


def patch(points: jax.Array, size: Any, weights: Any, errors: Any) -> Patch:
    """Return one lane of `opened`, with no weight on its padding."""
    points, origin = points.astype(float), None
    weight = None if weights is None else weights.astype(float)
    if size is not None:
        real = jnp.arange(len(points), dtype=jnp.int32) < size.astype(jnp.int32)
        origin = points[0] if weight is None else None
        weight = jnp.where(real, 1.0 if weight is None else weight, 0.0)
    return Patch(points, weight, None if errors is None else errors.astype(float), origin)


def divide(points: Points, labels: Any, offsets: Any) -> tuple[Patches, Any]:
    """Return the patches, and their labels if they have any."""
    if (labels is not None) + (offsets is not None) + (len(points.shape) == 2) > 1:
        raise InputError("Give one of: points of shape (patches, k, 3), labels, or offsets.")
    names = None
    if labels is not None:
        patches, names = _by_label(labels, len(points.xyz))
    elif offsets is not None:
        patches = _by_offset(np.array(offsets), len(points.xyz))
    else:
        patches = Patches(len(points.xyz) // points.shape[-1], points.shape[-1])
    largest = patches.width if patches.offsets is None else np.diff(patches.offsets).max()
    if largest > MAX_PATCH_POINTS:  # type: ignore[operator]
        raise InputError(
            f"A patch holds up to {MAX_PATCH_POINTS:,} points, not {largest:,}. Thin it."
        )
    return patches, names


def by_code(codes: Any) -> Any:
    """Return the rows in the order of their codes, which are whole numbers from 0."""
    # Sorting each code with its row in one integer is several times faster than argsort.
    bits = codes.size.bit_length()
    packed = np.sort(codes.astype(np.int64, copy=False) << bits | np.arange(codes.size))
    packed &= 2**bits - 1
    return packed


def _by_label(labels: Any, count: int) -> tuple[Patches, Any]:
    if np.shape(labels) != (count,):
        raise InputError(
            f"labels must hold one for each of {count} points, not shape {np.shape(labels)}."
        )
    codes, names = pd.factorize(pd.Series(labels, copy=False), sort=True)
    if codes.min() < 0:
        raise InputError(
            f"Point {codes.argmin()} (counting from 0) has no label. Give it one, or remove it."
        )
    order = by_code(codes) if (codes[1:] < codes[:-1]).any() else None
    offsets = np.append(0, np.cumsum(np.bincount(codes)))
    return Patches(len(names), offsets=offsets, order=order), np.asarray(names)


def _by_offset(offsets: Any, count: int) -> Patches:
    listed = offsets.ndim == 1 and offsets.size > 1 and offsets.dtype.kind in "iu"
    if not listed or offsets[0] != 0 or offsets[-1] != count or (offsets[1:] < offsets[:-1]).any():
        raise InputError(
            f"offsets must be whole numbers that rise from 0 to the number of points, {count}: "
            "one for the start of each patch, and one for the end."
        )
    return Patches(offsets.size - 1, offsets=offsets.astype(np.int64, copy=False))


def _errors(given: Any, shape: tuple[int, ...]) -> Any:
    """Return one row of errors in x, y and z, or one for each point."""
    errors = _numbers(given, "errors")
    if errors.shape not in ((3,), shape, (*shape, 3)):
        raise InputError(
            f"errors must have shape (3,) for the axes, {shape} for the points, or {(*shape, 3)} "
            f"for both, not {errors.shape}."
        )
    _require(errors.ravel(), np.isfinite(errors) & (errors > 0), "error", "above 0")
    by_point = errors.shape == shape != (3,)
    return np.repeat(errors.reshape(-1, 1), 3, axis=1) if by_point else errors.reshape(-1, 3)


def _numbers(values: Any, name: str) -> Any:
    try:
        array = (
            np.ma.filled(values.astype(float), np.nan)
            if np.ma.isMaskedArray(values)
            else np.asarray(values)
        )
        return array if array.dtype in (np.float16, np.float32, np.float64) else array.astype(float)
    except (TypeError, ValueError):
        raise InputError(
            f"{name} must be an array of numbers. Read a file with read_points, and give patches "
            "of different sizes as one array, with labels or offsets."
        ) from None


def _require(values: Any, valid: Any, name: str, rule: str) -> None:
    if not valid.all():
        place = int(valid.argmin())
        raise InputError(
            f"The {name} at place {place} (counting from 0) is {values[place]:g}. "
            f"It must be finite and {rule}."
        )
