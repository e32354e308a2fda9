"""Integrals of a density that is known by its logarithm at Gauss nodes, panel by panel."""

import math

import numpy as np
from numpy.typing import NDArray

from sgdtui_kernels.jit import helper, kernel

Array = NDArray[np.float64]

_GAUSS = math.sqrt(0.15)  # the outer nodes of the three-point rule, from the middle of [0, 1]


@kernel("void(f8[::1], i8, f8[::1])")
def sum_outward(rises: Array, anchor: int, heights: Array) -> None:
    """Partial sums that are 0 at `anchor`, so that huge terms far from it cost no digits."""
    heights[anchor] = 0.0
    for j in range(anchor, len(rises)):
        heights[j + 1] = heights[j] + rises[j]
    for j in range(anchor - 1, -1, -1):
        heights[j] = heights[j + 1] - rises[j]


@kernel("void(f8[:, ::1], f8[:, ::1], f8[:, ::1], f8[::1], i8, f8[::1], f8[:, ::1], f8[:, ::1])")
def summarise(
    a: Array,
    b: Array,
    climbs: Array,
    heights: Array,
    anchor: int,
    weights: Array,
    levels: Array,
    out: Array,
) -> None:
    """Fill in `levels`, A + ∫B at each panel's nodes, and sum each panel up.

    `heights` is ∫B at the edges, and `climbs` from a panel's edge on the side of `anchor` to its
    nodes. The rows of `out` are log Σ weights·exp(levels), the finite range of the levels, and a
    bound on their peak that allows for what can hide between two nodes.
    """
    count = levels.shape[1]
    for j in range(len(levels)):
        rising = 0
        for k in range(count):
            rising += b[j, k] > 0
        # Where B keeps its sign ∫B stays between its ends, even if its interpolant does not.
        floor, ceiling = -math.inf, math.inf
        if rising == 0 or rising == count:
            floor, ceiling = min(heights[j], heights[j + 1]), max(heights[j], heights[j + 1])
        base = heights[j + 1] if j < anchor else heights[j]
        top, bottom, at = -math.inf, math.inf, 0
        for k in range(count):
            level = levels[j, k] = a[j, k] + min(max(base + climbs[j, k], floor), ceiling)
            if level > top:
                top, at = level, k
            if -math.inf < level < bottom:
                bottom = level
        total = 0.0
        for k in range(count):
            if levels[j, k] - top > -40:
                total += weights[k] * math.exp(levels[j, k] - top)
        beside = min(levels[j, max(at - 1, 0)], levels[j, min(at + 1, count - 1)])
        out[0, j] = top + math.log(total)
        out[1, j] = max(top - bottom, 0.0)
        out[2, j] = top + (top - beside) / 2 if beside > -math.inf else top


@kernel("void(f8[:, ::1], f8[::1], f8[::1], i8, i8, f8, f8[:, ::1])")
def judge(
    panels: Array, edges: Array, heights: Array, first: int, last: int, limit: float, out: Array
) -> None:
    """Fill `out` with each panel's part of the CDF's error, its pieces, and their urgency.

    The rows of `panels` are their shares of the mass, how far each log-density lies below the whole
    (infinite if beyond floats), its range, and the last Legendre terms of A and of B. The outermost
    wells are in panels `first` and `last`, and an error over `limit` has a panel cut up.
    """
    count, below, above = len(edges) - 1, 0.0, 0.0
    for j in range(count - 1, -1, -1):
        above += panels[0, j]
        out[0, j] = above
    for j in range(count):
        share, depth, span = panels[0, j], panels[1, j], panels[2, j]
        half, below = (edges[j + 1] - edges[j]) / 2, below + share
        rough_a = panels[3, j] if panels[3, j] < 1 else 1.0
        rough_b = panels[4, j] * half if panels[4, j] * half < 1e300 else 1e300
        # An error in B tilts all that lies on one side of the panel against all on the other.
        lever = below if below < out[0, j] else out[0, j]
        error = rough_a * share + min(rough_b, 1e3) * lever
        # Nodes are rounded to floats, and no splitting takes that noise away.
        grain = np.spacing(max(-edges[j], edges[j + 1])) / half
        noise = 4 * grain * (span + 1) + 1e-14 * abs(heights[j + 1] - heights[j])
        tilt = max(rough_b - noise, 0.0) * (1.0 if first <= j < last else lever)
        excess = (rough_a - noise) * share + tilt
        steep = min(span / min(max(4 + depth / 2, 4.0), 32.0), 16.0) if depth < math.inf else 0.0
        pieces, urgency = 4.0 if excess > limit else 1.0, max(excess, 0.0)
        if steep > 1:
            error += share * min(1e-9 * steep**8, 1.0)
            pieces, urgency = max(pieces, np.ceil(1.5 * steep)), max(urgency, share)
        out[0, j], out[1, j], out[2, j] = error, 1.0 if grain > 1 / 256 else pieces, urgency


@helper
def _piece(powers: Array, j: int, ceiling: float, first: float, length: float) -> float:
    """∫ exp(polynomial j) over [first, first + length], by the three-point rule."""
    middle = first + length / 2
    before, after = middle - _GAUSS * length, middle + _GAUSS * length
    a = b = c = 0.0
    for k in range(powers.shape[1] - 1, -1, -1):
        a, b, c = a * before + powers[j, k], b * middle + powers[j, k], c * after + powers[j, k]
    outer = math.exp(min(a, ceiling)) + math.exp(min(c, ceiling))
    return length * (5 * outer + 8 * math.exp(min(b, ceiling))) / 18


@kernel("void(f8[::1], f8[:, ::1], f8[::1], f8[::1], f8[::1], f8[:, ::1])")
def thirds(
    panels: Array, powers: Array, ceilings: Array, spans: Array, edges: Array, out: Array
) -> None:
    """Add the mass of each third of each cell to `out`.

    On panel j, mapped to [−1, 1], the log-density is the polynomial `powers[j]`. It stays below
    `ceilings[j]` and varies by about `spans[j]`. A panel whose span is negative is empty.
    """
    j = 0
    for cell in range(len(edges) - 1):
        width = edges[cell + 1] - edges[cell]
        for third in range(3):
            # Offsets from the cell's edge keep their digits in a narrow cell far from 0.
            low, high = third * width / 3, (third + 1) * width / 3
            while j < len(spans):
                left, right = panels[j] - edges[cell], panels[j + 1] - edges[cell]
                first, last, half = max(low, left), min(high, right), (right - left) / 2
                if last > first and spans[j] >= 0:
                    pieces = 1 + int((last - first) / half * (4 + 2 * spans[j]))
                    begin, length = (first - left) / half - 1, (last - first) / half / pieces
                    for piece in range(pieces):
                        at = begin + piece * length
                        out[cell, third] += half * _piece(powers, j, ceilings[j], at, length)
                if right > high:
                    break
                j += 1
