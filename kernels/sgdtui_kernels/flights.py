"""Where a run that follows one loss from a cell is, when its loss is next drawn afresh.

For each way (left, right), loss and cell, `out` is the chance of leaving that way from an even
start, and `through` that of crossing the whole cell.
"""

import numpy as np
from numpy.typing import NDArray

from sgdtui_kernels.jit import kernel

Array = NDArray[np.float64]


@kernel("f8[:, ::1](f8[::1], f8[:, :, ::1], f8[:, :, ::1], i8)")
def flight_band(p: Array, out: Array, through: Array, reach: int) -> Array:
    """The chances from cell to cell, as a band. A flight of `reach` cells ends there."""
    size = out.shape[2]
    band = np.zeros((size, 2 * reach + 1))
    for loss in range(len(p)):
        for side in range(2):
            way, onward = 2 * side - 1, through[side, loss]
            for cell in range(size):
                flying = p[loss] * out[side, loss, cell]
                for length in range(1, reach + 1):
                    if flying < 1e-100:
                        break
                    going = onward[cell + way * length] if length < reach else 0.0
                    band[cell, reach + way * length] += flying * (1.0 - going)
                    flying *= going
    return band


@kernel("f8[:, ::1](f8[::1], f8[:, :, ::1], f8[:, :, ::1])")
def landings(mass: Array, out: Array, through: Array) -> Array:
    """For each loss, the law after one flight from `mass`."""
    _, count, size = out.shape
    landed = np.empty((count, size))
    for loss in range(count):
        for cell in range(size):
            staying = max(1.0 - out[0, loss, cell] - out[1, loss, cell], 0.0)
            landed[loss, cell] = mass[cell] * staying
        for side in range(2):
            flying = 0.0
            for step in range(size):
                cell = step if side else size - 1 - step
                going = through[side, loss, cell]
                landed[loss, cell] += flying * (1.0 - going)
                flying = flying * going + mass[cell] * out[side, loss, cell]
    return landed
