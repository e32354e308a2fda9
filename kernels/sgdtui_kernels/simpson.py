"""An expectation under a law on a grid, with its error bar."""

import math
from typing import Any

from sgdtui_kernels.jit import kernel

DENSE_SAMPLES = 256
_POLE = 100.0  # a value at an edge that is larger than the others by more than this is a pole's


@kernel("Tuple((f8, f8, i8))(f8[::1], f8[::1], f8[::1], f8, i8[::1])")
def simpson(
    values: Any, mass: Any, slack: Any, rounding: float, rough: Any
) -> tuple[float, float, int]:
    """From a function's `values` at the edges and then at the middles of the cells.

    Returns the expectation, its error, and how many cells it left out and listed in `rough`. The
    error allows for the caller's averaging DENSE_SAMPLES values over each of those.
    """
    size, total, error, count = len(mass), 0.0, 0.0, 0
    at_middles, at_rights = values[size + 1 :], values[1:]
    for cell in range(size):
        if mass[cell] == 0.0 and slack[cell] == 0.0:
            continue
        low, middle, high = values[cell], at_middles[cell], at_rights[cell]
        bend = abs(low - 2.0 * middle + high)
        if not math.isfinite(bend):  # it may be undefined just at an end, as log x is at 0
            low = low if math.isfinite(low) else 2.0 * middle - high
            high = high if math.isfinite(high) else 2.0 * middle - low
            bend = abs(high - low) if math.isfinite(high - low) else 0.0
            low, high = (low, high) if bend > 0.0 else (middle, middle)
        variation = abs(middle - low) + abs(high - middle)
        most = _POLE * (abs(middle) + min(abs(low), abs(high))) if middle != 0.0 else math.inf
        error += slack[cell] * min(variation, most) + rounding * mass[cell] * abs(middle)
        is_jump = bend > 0.9 * variation and (middle - low) * (high - middle) >= 0.0
        if is_jump and count < len(rough) and mass[cell] * bend > 1e-14 * mass[cell] * abs(middle):
            rough[count], count = cell, count + 1
            error += mass[cell] * min(bend, most) / DENSE_SAMPLES
        else:
            total += mass[cell] * (middle + (low - 2.0 * middle + high) * (1 / 6))
            error += mass[cell] * bend * (1 / 3)
    return total, error, count
