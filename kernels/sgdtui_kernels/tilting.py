"""The exponential tilt of the gradients that the WKB density is made of."""

import math

import numpy as np
from numpy.typing import NDArray

from sgdtui_kernels.jit import helper, kernel

Array = NDArray[np.float64]


@helper
def _exprel(z: float) -> tuple[float, float]:
    """(e^z − 1)/z and its derivative."""
    if abs(z) < 0.01:
        slope = 1 / 2 + z * (1 / 3 + z * (1 / 8 + z * (1 / 30 + z * (1 / 144 + z / 840))))
        return 1 + z * (1 / 2 + z * (1 / 6 + z * (1 / 24 + z * (1 / 120 + z / 720)))), slope
    grown = math.expm1(z)
    return grown / z, (grown + 1 - grown / z) / z


@kernel("void(f8[:, ::1], f8[::1], f8[:, ::1])")
def tilt(gradients: Array, p: Array, out: Array) -> None:
    """For each row g: the nonzero root q of E e^(−qg) = 1, and S = −E[g e^(−qg)]/q.

    q is the only root of ψ = E[(1 − e^(−qg))/q], which falls with slope −S. In that form nothing
    is singular where E g = 0. Both are NaN where the g do not differ in sign.
    """
    surprise = -np.log(p)
    q = 0.0
    for j in range(len(gradients)):
        low, high, size = -math.inf, math.inf, 0.0
        for i in range(len(p)):  # no single term of E e^(−qg) can pass 1
            g = gradients[j, i]
            size = max(size, abs(g))
            if g < 0:
                high = min(high, -surprise[i] / g)
            elif g > 0:
                low = max(low, -surprise[i] / g)
        if not math.isfinite(high - low):
            out[0, j] = out[1, j] = math.nan
            continue
        q, steepness = min(max(q, low), high), math.nan  # neighbouring rows have like roots
        for _ in range(200):
            value = steepness = 0.0
            for i in range(len(p)):
                g = gradients[j, i]
                ratio, slope = _exprel(-q * g)
                value += p[i] * g * ratio
                steepness += p[i] * g * g * slope
            low, high = (q, high) if value > 0 else (low, q)
            step = value / steepness
            if min(abs(step), high - low) <= 1e-13 * (abs(q) + 1 / size):
                q = min(max(q + step, low), high)
                break
            q = q + step if low < q + step < high else (low + high) / 2
        out[0, j], out[1, j] = q, steepness
