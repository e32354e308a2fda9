"""Names for the array types that every layer passes around, and blocks that fit the cache."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Curve = Callable[[Array], Array]

BLOCK = 1 << 15  # values worked on at once, so that intermediate arrays stay in cache


def blocks(count: int, width: int) -> Iterator[slice]:
    """Slices of range(count), such that a slice of items of `width` values stays in cache."""
    length = max(1, BLOCK // max(width, 1))
    return (slice(first, first + length) for first in range(0, count, length))
