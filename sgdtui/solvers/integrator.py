"""Many flows dx/dt = v(x) at once, each with its own step, by Dormand–Prince of order 5."""

import numpy as np

from sgdtui.arrays import Array, Curve

TOLERANCE = 1e-12  # the error of one step, as a share of the scale

_STAGES = (
    (1 / 5,),
    (3 / 40, 9 / 40),
    (44 / 45, -56 / 15, 32 / 9),
    (19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729),
    (9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656),
    (35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84),
)
_ERROR = (71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40)
_AHEAD = 256  # in tolerances: nearer than this to a jump, steps would only chatter
_MOST_STEPS = 20_000


def step(velocity: Curve, x: Array, length: Array) -> tuple[Array, Array]:
    """The points after one step, and an estimate of each one's error."""
    slopes = [velocity(x)]
    for weights in _STAGES:
        moved = x + length * sum(w * slope for w, slope in zip(weights, slopes, strict=True))
        slopes.append(velocity(moved))
    return moved, np.abs(length * sum(w * slope for w, slope in zip(_ERROR, slopes, strict=True)))


def follow(
    velocity: Curve,
    x: Array,
    time: Array | float,
    scale: float,
    ends: Array,
    tolerance: float = TOLERANCE,
) -> Array:
    """Where each point is after its time. It stops on reaching its end, and is NaN if it is lost.

    A flow on a line never turns back, so it also stops just short of a turn in its velocity.
    """
    left = time + np.zeros_like(x)
    with np.errstate(all="ignore"):
        length, way = left.copy(), np.sign(velocity(x))
        for _ in range(_MOST_STEPS):
            allowed = tolerance * scale + (tolerance / 64) * np.abs(x)
            arrived = (way * (ends - x) <= 16 * allowed) & (left > 0) & (way != 0)
            x = np.where(arrived, ends, x)
            left[arrived | ~(way * velocity(x + way * _AHEAD * allowed) > 0)] = 0.0
            if not left.any():
                return x
            length = np.minimum(length, left)
            moved, error = step(velocity, x, length)
            ratio = np.nan_to_num(error / allowed, nan=np.inf)
            taken = (ratio <= 1) & (left > 0)
            x = np.where(taken, np.where(way * (ends - moved) < 0, ends, moved), x)
            left -= length * taken
            length = length * np.clip(0.9 * ratio**-0.2, 0.1, 5)
            x = np.where((left > 0) & (length < 1e-200), np.nan, x)
    return np.where(left > 0, np.nan, x)
