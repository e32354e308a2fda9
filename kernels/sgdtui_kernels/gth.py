"""Grassmann–Taksar–Heyman elimination of a Markov chain Q, stored as a band.

`band[i, lower + j − i]` is the chance of going from i to j. The diagonal is never read: a pivot is
the sum of the chances of leaving, not one minus the chance of staying. Nothing is subtracted, so
every result keeps its relative accuracy however rare the passages between states are.
"""

import math
from typing import Any

import numpy as np

from sgdtui_kernels.jit import helper, kernel

_NO_WAY_OUT = 1e-200
_RESCALE = 1e100


@helper
def _add_scaled(target: Any, at: int, source: Any, start: int, count: int, factor: float) -> None:
    for offset in range(count):  # unsigned indices cannot wrap around, so this vectorises
        target[np.uint64(at + offset)] += factor * source[np.uint64(start + offset)]


@kernel("f8[::1](f8[:, ::1], i8, f8[::1])")
def eliminate(band: Any, lower: int, leaks: Any) -> Any:
    """Factorise I − Q in place, first state first, and return the pivots."""
    size, width = band.shape
    flat, pivots = band.reshape(-1), np.empty(size)
    for k in range(size):
        onward, count, pivot = k * width + lower + 1, 0, leaks[k]
        for offset in range(min(width - lower - 1, size - k - 1)):
            if flat[onward + offset] > 0.0:
                pivot, count = pivot + flat[onward + offset], offset + 1
        pivots[k] = pivot
        if pivot > 0.0:
            for below in range(1, min(lower, size - k - 1) + 1):
                into = (k + below) * width + lower - below
                if flat[into] > 0.0:
                    factor = flat[into] / pivot
                    _add_scaled(flat, into + 1, flat, onward, count, factor)
                    leaks[k + below] += factor * leaks[k]
    return pivots


@kernel("Tuple((f8[::1], f8[::1], b1))(f8[:, ::1], i8, f8[::1], f8[::1])")
def visits(band: Any, lower: int, pivots: Any, start: Any) -> tuple[Any, Any, bool]:
    """x with x (I − Q) = start, as `values · exp(scales)`, so that it cannot overflow.

    If the chain has a closed class, the flag is set and x is in proportion to its stationary law.
    """
    size, width = band.shape
    flat, values, scales = band.reshape(-1), np.zeros(size), np.zeros(size)
    top = size - 1
    for k in range(size):
        if pivots[k] < _NO_WAY_OUT:
            top = k
            break
    closed, source = pivots[top] < _NO_WAY_OUT, start.copy()
    for k in range(0 if closed else size):
        count = min(width - lower - 1, size - k - 1)
        _add_scaled(source, k + 1, flat, k * width + lower + 1, count, source[k] / pivots[k])
    scale, gain = 0.0, 0.0 if closed else 1.0
    for k in range(top, -1, -1):
        value = 1.0 if closed and k == top else (values[k] + gain * source[k]) / pivots[k]
        values[k], scales[k], count = value, scale, min(lower, k)
        _add_scaled(values, k - count, flat, k * width + lower - count, count, value)
        if abs(value) > _RESCALE or (closed and 0.0 < value < 1.0 / _RESCALE):
            largest = abs(value)
            for pending in range(k - count, k):
                largest = max(largest, abs(values[pending]))
            for pending in range(k - count, k):
                values[pending] /= largest
            scale, gain = scale + math.log(largest), gain / largest
    return values, scales, closed


@kernel("void(f8[::1], f8[::1])")
def normalise(values: Any, scales: Any) -> None:
    """Turn what `visits` gave into a law, in `values`, and its logarithm, in `scales`."""
    top, total = -math.inf, 0.0
    for k in range(len(values)):
        scales[k] += math.log(values[k])
        top = max(top, scales[k])
    for k in range(len(values)):
        values[k] = math.exp(scales[k] - top)
        total += values[k]
    shift = top + math.log(total)
    for k in range(len(values)):
        values[k], scales[k] = values[k] / total, scales[k] - shift


@kernel("f8[::1](f8[:, ::1], i8, f8[::1], f8[::1])")
def rewards(band: Any, lower: int, pivots: Any, reward: Any) -> Any:
    """The expected sum of `reward` over a run that ends on leaving the first len(reward) states."""
    size, width = len(reward), band.shape[1]
    total = reward.copy()
    for i in range(size):
        for k in range(max(i - lower, 0), i):
            if band[i, lower + k - i] > 0.0:
                total[i] += band[i, lower + k - i] * total[k]
        total[i] = total[i] / pivots[i] if total[i] > 0.0 else 0.0
    for k in range(size - 1, -1, -1):
        for j in range(k + 1, min(k + width - lower, size)):
            if band[k, lower + j - k] > 0.0:
                total[k] += band[k, lower + j - k] / pivots[k] * total[j]
    return total
