"""Closed forms for affine maps, φ_k(x) = s_k x + c_k, taken with probabilities p_k."""

import math

import numpy as np

from sgdtui.arrays import Array


def lyapunov(p: Array, slopes: Array) -> float:
    with np.errstate(divide="ignore"):
        return float(p @ np.log(np.abs(slopes)))


def moments(p: Array, slopes: Array, shifts: Array, count: int) -> list[float]:
    """E X^k for k = 0 … count. NaN from the first that does not exist.

    The equations still solve past that point, but what they give is no moment of anything.
    """
    found = [1.0]
    for k in range(1, count + 1):
        if p @ np.abs(slopes) ** k >= 1:
            return found + [math.nan] * (count + 1 - k)
        lower = sum(
            math.comb(k, j) * (p @ (slopes**j * shifts ** (k - j))) * found[j] for j in range(k)
        )
        found.append(float(lower / (1 - p @ slopes**k)))
    return found


def gap(p: Array, slopes: Array, tail_index: float) -> float:
    """1 − |λ₂|. On polynomials of the orders that have moments, the eigenvalues are E s^k."""
    orders = [k for k in range(1, 65) if k < tail_index]
    if math.isfinite(tail_index):  # near the tail index, E s^k tells of the tail and not the bulk
        orders = orders[:1] + [k for k in orders[1:2] if k < tail_index / 2]
    return 1 - max((abs(float(p @ slopes**k)) for k in orders), default=math.nan)
