"""The gradient flow of a block of particles, by an embedded Runge–Kutta pair.

Each particle has its own stride. Arrays hold a row of BLOCK values for each variable.
"""

import math

import numpy as np

from sgdtui_kernels import inline
from sgdtui_kernels.draws import BLOCK
from sgdtui_kernels.inline import abreast, lean, select, updated
from sgdtui_kernels.particles import Floats

# A row for each stage, the last of which is the result, and then the weights of its error.
BOGACKI_SHAMPINE = np.array(
    [
        [0, 0, 0, 0],
        [1 / 2, 0, 0, 0],
        [0, 3 / 4, 0, 0],
        [2 / 9, 1 / 3, 4 / 9, 0],
        [-5 / 72, 1 / 12, 1 / 9, -1 / 8],
    ]
)
DORMAND_PRINCE = np.array(
    [
        [0, 0, 0, 0, 0, 0, 0],
        [1 / 5, 0, 0, 0, 0, 0, 0],
        [3 / 40, 9 / 40, 0, 0, 0, 0, 0],
        [44 / 45, -56 / 15, 32 / 9, 0, 0, 0, 0],
        [19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729, 0, 0, 0],
        [9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656, 0, 0],
        [35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84, 0],
        [71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40],
    ]
)
_BLOWN_UP = 1e280  # a speed. Any nearer to overflow, moves would shrink for ever
REST = 256.0  # absolute tolerances: a flow that turns round within this distance has arrived


@lean
def combine(weights: Floats, slopes: Floats, h: Floats, x: Floats, out: Floats) -> None:
    """out = x − h Σ weights[s] slopes[s]."""
    for low in range(0, len(x), BLOCK):
        total, here = out[low : low + BLOCK], x[low : low + BLOCK]
        for j in range(BLOCK):
            total[j] = 0.0
        for stage in range(len(weights)):
            weight, slope = weights[stage], slopes[stage, low : low + BLOCK]
            for j in range(BLOCK if weight else 0):
                total[j] += weight * slope[j]
        for j in range(BLOCK):
            total[j] = here[j] - h[j] * total[j]


@lean
def judge(
    tableau: Floats,
    slopes: Floats,
    tolerances: tuple[float, float, float],
    h: Floats,
    trial: Floats,
    x: Floats,
    span: Floats,
    stride: Floats,
    spare: Floats,
) -> None:
    """Accept each move of length h to `trial` or not, and set the next stride.

    The error is held to a share of the move itself, which is an error in time alone. So the law
    is right however closely runs crowd to the end of a trap. No move across a kink could meet that,
    so each may also err by the time `instant`. A stride is negative just after a rejection.
    """
    relative, absolute, instant = tolerances
    stages, error, moved, speed, turned = len(slopes), spare[0], spare[1], spare[2], spare[3]
    spare[:4] = 0.0
    for low in range(0, len(x), BLOCK):
        here, there, total = x[low : low + BLOCK], trial[low : low + BLOCK], spare[4]
        first = slopes[0, low : low + BLOCK]
        total[:] = 0.0
        for stage in range(stages):
            weight, slope = tableau[stages, stage], slopes[stage, low : low + BLOCK]
            for j in range(BLOCK):
                total[j] += weight * slope[j]
                turned[j] = updated(slope[j] * first[j] < 0.0, 1.0, turned[j])
        for j in range(BLOCK):
            error[j] += abs(h[j] * total[j])
            speed[j] += abs(first[j]) + 0.0 * here[j]
        for j in range(BLOCK):
            moved[j] += abs(there[j] - here[j]) + 1e-15 / relative * abs(here[j])
    on_a_line, power = len(x) == BLOCK, -1.0 / (3 if stages < 7 else 5)
    for j in range(BLOCK):
        # On a line no flow turns round, so stages that do have overshot a zero or a kink.
        overshot = on_a_line & (turned[j] > 0.0)
        ratio = error[j] / (relative * moved[j] + instant * speed[j] + absolute)
        error[j] = select(ratio < math.inf, select(overshot & (ratio < 30.0), 30.0, ratio), 1e9)
        near = h[j] * speed[j] <= REST * absolute + 4e-15 * abs(x[j])
        lost = (not speed[j] < _BLOWN_UP) | (near & (not ratio < math.inf) & (not overshot))
        turned[j] = select(
            h[j] > 0.0, select(lost, math.nan, select(overshot & near, 1.0, 0.0)), 0.0
        )
    for j in range(BLOCK):
        moved[j] = inline.rough_log(error[j] + 1e-9)
        abreast()
    for j in range(BLOCK):
        most = select(stride[j] < 0.0, 1.0, 8.0)
        moved[j] = min(max(0.85 * inline.exp(power * moved[j]), 0.2), most) * h[j]
        abreast()
    for j in range(BLOCK):
        accepted, ended = error[j] <= 1.0, turned[j] != 0.0
        cut_short = (accepted & (moved[j] >= h[j])) | (h[j] == 0.0)
        wanted = select(cut_short, max(moved[j], abs(stride[j])), moved[j])
        stride[j] = select(ended, math.inf, select(accepted, wanted, -wanted))
        span[j] = select(ended, 0.0, select(accepted, span[j] - h[j], span[j]))
    for low in range(0, len(x), BLOCK):
        here, there = x[low : low + BLOCK], trial[low : low + BLOCK]
        for j in range(BLOCK):
            here[j] = select((error[j] <= 1.0) & (h[j] > 0.0), there[j], here[j]) + 0.0 * turned[j]
