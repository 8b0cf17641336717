"""Arrays lengthened to a few sizes, so that new data need no new program."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]


def capacity(size: int) -> int:
    """Return the length to which an array is padded, so that a few programs serve all samples."""
    size = max(size, 256)
    octave = 2 ** int(np.log2(size))
    step = octave if size <= 65536 else octave // 8
    return -(-size // step) * step


def padded(values: NDArray[Any], size: int, fill: float = 0) -> NDArray[Any]:
    """Return an array lengthened to `size` along its first axis."""
    result = np.full((size, *values.shape[1:]), fill, values.dtype)
    result[: len(values)] = values
    return result
