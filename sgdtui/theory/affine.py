"""Closed forms for affine maps, φ_k(x) = s_k x + c_k, taken with probabilities p_k."""

import math

import numpy as np

from sgdtui.arrays import Array
from sgdtui.theory.tails import moment_limit


def lyapunov(p: Array, slopes: Array) -> float:
    with np.errstate(divide="ignore"):
        return float(p @ np.log(np.abs(slopes)))


def moments(p: Array, slopes: Array, shifts: Array, count: int) -> list[float]:
    """E X^k for k = 0 … count. NaN from the first that does not exist.

    The equations still solve past that point, but what they give is no moment of anything.
    """
    found, orders = [1.0], np.arange(count + 1)[:, None]
    s = p * slopes**orders
    mixed, sizes = (s @ (shifts**orders).T).tolist(), np.abs(s).sum(axis=1).tolist()  # E s^j c^i
    for k in range(1, count + 1):
        if sizes[k] >= 1:
            return found + [math.nan] * (count + 1 - k)
        lower = sum(math.comb(k, j) * mixed[j][k - j] * found[j] for j in range(k))
        found.append(lower / (1 - mixed[k][0]))
    return found


def gap(p: Array, slopes: Array) -> float:
    """1 − |λ₂|. On polynomials of the orders that have moments, the eigenvalues are E s^k.

    Near the tail index, E s^k tells of the tail and not of the bulk. Without E s², slopes of both
    signs can cancel in E s and leave no usable eigenvalue. Then, and with no mean, this is NaN.
    """
    limit = moment_limit(p, np.stack([slopes, slopes])) if np.abs(slopes).max() > 1 else math.inf
    orders = [1, 2] if limit > 3 else [1] if limit > 1 and slopes.min() >= 0 else []
    return 1 - max((abs(float(p @ slopes**order)) for order in orders), default=math.nan)
