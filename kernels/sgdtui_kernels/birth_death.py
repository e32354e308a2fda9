"""The law in time of a chain that only moves between neighbouring cells."""

import math

import numpy as np
from numpy.typing import NDArray

from sgdtui_kernels.jit import helper, kernel

Array = NDArray[np.float64]

_POLE = 8.0
_ENVELOPE = 16.0  # a bound on the Laguerre polynomials at _POLE, for the orders used
_MOST_TERMS = 24
_NEGLIGIBLE = 1e-200  # far above the subnormal numbers, which are slow


@helper
def _factor(right: Array, left: Array, time: float, work: Array) -> None:
    """Factor I − time·A without a subtraction, so that a long step keeps a slow rate's digits."""
    excess = 1.0
    for j in range(len(right)):
        inverse = 1 / (excess + time * right[j])
        back = time * left[j + 1] * inverse if j + 1 < len(right) else 0.0
        work[0, j], work[1, j], work[2, j] = inverse, time * right[j] * inverse, back
        excess = 1 + back * excess


@helper
def _resolve(work: Array, source: int) -> None:
    """work[3] = (I − time·A)⁻¹ work[source]."""
    value = share = 0.0
    for j in range(work.shape[1]):
        value = (work[source, j] + _NEGLIGIBLE) + share * value
        work[3, j], share = value * work[0, j], work[1, j]
    carried = 0.0
    for j in range(work.shape[1] - 1, -1, -1):
        carried = work[3, j] + work[2, j] * carried
        work[3, j] = carried


@helper
def _step(work: Array, tolerance: float) -> int:
    """Replace work[5] by exp(hA) work[5], and return the number of terms; 0 if they do not settle.

    With R = (I − hA/x)⁻¹, exp(hA) = Σ L_n(x) (I − R)ⁿ R for the Laguerre polynomials L_n. The
    first term is an implicit Euler step, and the others carry no mass.
    """
    _resolve(work, 5)
    for j in range(work.shape[1]):
        work[4, j] = work[5, j] = work[3, j]
    before, laguerre = 0.0, 1.0
    for n in range(1, _MOST_TERMS):
        before, laguerre = laguerre, ((2 * n - 1 - _POLE) * laguerre - (n - 1) * before) / n
        _resolve(work, 4)
        size = 0.0
        for j in range(work.shape[1]):
            work[4, j] -= work[3, j]
            work[5, j] += laguerre * work[4, j]
            size += abs(work[4, j])
        if _ENVELOPE * size < tolerance:
            return n
    return 0


@kernel("UniTuple(f8, 3)(f8[::1], f8[::1], f8[::1], f8, f8, f8, i8, f8[:, ::1])")
def advance(
    mass: Array,
    right: Array,
    left: Array,
    duration: float,
    stride: float,
    tolerance: float,
    attempts: int,
    work: Array,
) -> tuple[float, float, float]:
    """Move `mass` on by up to `duration`, given each cell's rates of moving right and left.

    Returns the time that remains after so many attempts, the next stride, and the L¹ error made.
    `work` has six rows of the length of `mass`.
    """
    error = 0.0
    for _ in range(attempts):
        if duration <= 0:
            break
        time = min(stride, duration)
        _factor(right, left, time / _POLE, work)
        for j in range(len(mass)):
            work[5, j] = mass[j]
        terms = _step(work, tolerance)
        if not terms:
            stride = time / 3
            continue
        total = 0.0
        for j in range(len(mass)):
            total += max(work[5, j], 0.0)
        for j in range(len(mass)):
            mass[j] = work[5, j] / total if work[5, j] > 1e20 * _NEGLIGIBLE else 0.0
        duration, error = duration - time, error + tolerance + 2 * abs(total - 1)
        stride = max(stride, time * math.exp(min(max(19 - terms, 0) / 6, 2.0)))
    return duration, stride, error
