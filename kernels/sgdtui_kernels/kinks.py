"""Flows on a line that meet a jump of the gradient, at a place that is known.

An integrator would find the jump by a dozen rejected moves. Here a move sees the gradient as it is
on its own side, and constant from the kink on. If it ends beyond, it is taken back to the kink, and
gets the time back that it spent there. `kinks` has a point just either side of each, in order.
"""

import math

from sgdtui_kernels.clocks import CROSSED, SPAN, STRIDE
from sgdtui_kernels.draws import BLOCK
from sgdtui_kernels.inline import lean, select, updated
from sgdtui_kernels.particles import Floats

# The rows of `walls`: the ends of each run's piece, the points past them, and where its move began
# and by how much it overran.
_LOW, _HIGH, _BELOW, _ABOVE, _FROM, _OVER = (BLOCK * k for k in range(6))
WALLS = 6 * BLOCK
_CRAWL = 64.0  # widths of a kink. A flow that is slower over a whole move only tends to the kink


@lean
def enclose(kinks: Floats, x: Floats, walls: Floats) -> None:
    """Find the piece of the line that each run is in."""
    for j in range(BLOCK):
        walls[_LOW + j], walls[_HIGH + j], walls[_FROM + j] = -math.inf, math.inf, x[j]
    for k in range(len(kinks)):
        left, right = kinks[k, 0], kinks[k, 1]
        for j in range(BLOCK):
            past = walls[_FROM + j] > 0.5 * (left + right)
            walls[_LOW + j] = updated(past, min(right, walls[_FROM + j]), walls[_LOW + j])
            walls[_BELOW + j] = updated(past, left, walls[_BELOW + j])
            first = (not past) & (walls[_HIGH + j] == math.inf)
            walls[_HIGH + j] = updated(first, max(left, walls[_FROM + j]), walls[_HIGH + j])
            walls[_ABOVE + j] = updated(first, right, walls[_ABOVE + j])


@lean
def confine(walls: Floats, trial: Floats) -> None:
    for j in range(BLOCK):
        low, high, free = walls[_LOW + j], walls[_HIGH + j], trial[j]
        trial[j] = select(free < low, low, select(free > high, high, free))
        walls[_OVER + j] = free - trial[j]


@lean
def cross(walls: Floats, slope: Floats, h: Floats, clocks: Floats, x: Floats) -> None:
    """After the moves have been judged, put those that overran on the other side of their kink.

    A run that is sent straight back rests there until its span ends.
    """
    span, stride, crossed = clocks[SPAN], clocks[STRIDE], clocks[CROSSED]
    for j in range(BLOCK):
        over = walls[_OVER + j]
        if not (stride[j] > 0.0 and h[j] > 0.0):
            continue
        bounced, crossed[j] = crossed[j] > 0.0 and x[j] == walls[_FROM + j], 0.0
        if not abs(over) > 0.0:
            continue
        beyond, speed = walls[_ABOVE + j] if over > 0.0 else walls[_BELOW + j], abs(slope[j])
        if bounced or not h[j] * speed > _CRAWL * abs(beyond - x[j]):
            span[j] = 0.0
        else:
            x[j], crossed[j] = beyond, 1.0
            span[j] += min(abs(over) / speed, h[j])
