"""Ulam's matrix: the share of each cell that each map sends to each other cell.

A cell is cut into segments. On a segment, a map is the parabola through its values at the ends and
the middle, split at its vertex. The shares are the lengths of the preimages under that parabola.
"""

import math
from typing import Any

import numpy as np

from sgdtui_kernels.jit import helper, kernel

u: Any = np.uint64  # an unsigned index is not checked for counting from the end
_ROUNDING = 2e-15


@helper
def _locate(edges: Any, y: float, cell: int) -> int:
    """The last cell that starts at or before y, searching out from `cell`; −1 if there is none."""
    last = len(edges) - 1
    low = high = min(max(cell, 0), last)
    stride = 1
    while high <= last and edges[high] <= y:
        low, high, stride = high, high + stride, 2 * stride
    while low >= 0 and edges[low] > y:
        low, high, stride = low - stride, low, 2 * stride
    low, high = max(low, -1), min(high, last + 1)
    while high - low > 1:
        middle = (low + high) >> 1
        if edges[middle] <= y:
            low = middle
        else:
            high = middle
    return low


@helper
def _landing(edges: Any, y: float, cell: int, snap: float) -> int:
    """Where a point lands: on the nearest atom within `snap`, or else in the cell around it."""
    cell = _locate(edges, y, cell)
    best = cell
    for near in range(max(cell - 2, 0), min(cell + 3, len(edges) - 1)):
        if edges[near] == edges[near + 1] and abs(edges[near] - y) <= snap:
            best, snap = near, abs(edges[near] - y)
    return best


@helper
def _preimage(rise: float, slope: float, bend: float, sign: float) -> float:
    """The t with slope·t + bend·t² = rise, on the branch that has this sign of derivative."""
    if bend == 0.0:
        return rise / slope
    size = abs(slope) + abs(bend)
    if size > 1e150:  # or the squares would overflow
        rise, slope, bend = rise / size, slope / size, bend / size
    root = sign * math.sqrt(max(slope * slope + 4.0 * bend * rise, 0.0))
    return 2.0 * rise / (slope + root) if sign * slope > 0.0 else (root - slope) / (2.0 * bend)


@helper
def _add(
    target: int, share: float, first: int, filled: int, slots: Any, targets: Any, entries: Any
) -> int:
    """Add a share to the row that begins at entry `first`. Returns the entries now filled."""
    if slots[u(target)] >= first:
        entries[u(slots[u(target)])] += share
        return filled
    slots[u(target)], targets[u(filled)], entries[u(filled)] = filled, target, share
    return filled + 1


@kernel(
    "UniTuple(i8, 2)(f8[::1], b1[::1], i8, i8[::1], f8[::1], f8[:, ::1], f8[:, ::1], f8[::1],"
    " b1, f8, i8, i8[::1], i4[::1], f8[::1], f8[::1], i4[::1], i8[::1])"
)
def assemble(
    edges: Any,
    gaps: Any,
    first_cell: int,
    segments: Any,
    shares: Any,
    ends: Any,
    middles: Any,
    weights: Any,
    closed: bool,
    snap: float,
    filled: int,
    starts: Any,
    targets: Any,
    entries: Any,
    leaks: Any,
    slots: Any,
    cursors: Any,
) -> tuple[int, int]:
    """Append rows from `first_cell` on. Returns how many fitted, and the entries filled so far.

    The c-th cell has the segments from `segments[c]` to `segments[c + 1]`. Segment s is `shares[s]`
    of its cell, and map k takes it from `ends[k, s]` through `middles[k, s]` to `ends[k, s + 1]`;
    with no middles, along a line. What leaves the grid goes to the end cells if it is `closed`,
    and to `leaks` otherwise. What rounding puts in one of the `gaps` goes to the nearer cell beside
    it. `slots` (−1 at first) and `cursors` are working space that lasts between calls.
    """
    size, curved = len(edges) - 1, middles.size > 0
    for c in range(len(segments) - 1):
        if filled + size > len(targets):
            return c, filled
        first, leak = filled, 0.0
        for k in range(len(weights)):
            cell = cursors[k]
            for s in range(u(segments[c]), u(segments[c + 1])):
                weight, start, end = weights[k] * shares[s], ends[k, s], ends[k, s + u(1)]
                noise = _ROUNDING * max(abs(start), abs(end))
                if not curved and weight > 0.0 and 0 < cell < size - 1:
                    # A short cut for the usual line: onto two cells, beside the last one.
                    low, high = (start, end) if start < end else (end, start)
                    cell -= start > end and low < edges[u(cell)]
                    cut = edges[u(cell + 1)]
                    fits = edges[u(cell)] <= low < cut - noise and high <= edges[u(cell + 2)]
                    is_wide = high - low > snap + 2.0 * noise
                    if fits and is_wide and not (gaps[u(cell)] or gaps[u(cell + 1)]):
                        if cut < high - noise:
                            share = weight * (high - cut) / (high - low)
                            filled = _add(cell + 1, share, first, filled, slots, targets, entries)
                            weight *= (cut - low) / (high - low)
                        filled = _add(cell, weight, first, filled, slots, targets, entries)
                        cell += start < end and cut < high - noise
                        continue
                bend = 2.0 * (start + end - 2.0 * middles[k, s]) if curved else 0.0
                if not abs(bend + start - end) < math.inf:
                    leak += 0.0 if closed else weight
                    continue
                bend = 0.0 if abs(bend) <= 4.0 * noise else bend
                slope = end - start - bend
                turns, vertex, peak = slope * (slope + 2.0 * bend) < 0.0, 1.0, end
                if turns:
                    vertex = -slope / (2.0 * bend)
                    peak = start + 0.5 * slope * vertex
                for branch in range(1 + turns):
                    t, low = (0.0, start) if branch == 0 else (1.0, end)
                    last_t, high = vertex, peak
                    if high < low:
                        t, low, last_t, high = last_t, high, t, low
                    sign = 1.0 if last_t > t else -1.0
                    if high - low <= snap + 2.0 * noise:
                        cell, high = _landing(edges, low, cell, snap + 2.0 * noise), -math.inf
                    elif not (
                        0 <= cell < size and edges[u(cell)] <= low + noise < edges[u(cell + 1)]
                    ):
                        cell = _locate(edges, low + noise, cell)
                    while True:
                        done = cell == size or edges[u(cell + 1)] >= high - noise
                        next_t = last_t
                        if not done:
                            next_t = _preimage(edges[u(cell + 1)] - start, slope, bend, sign)
                        share, target = weight * sign * (next_t - t), min(max(cell, 0), size - 1)
                        if target != cell and not closed:
                            leak += max(share, 0.0)
                        elif share > 0.0:
                            if gaps[u(target)]:
                                is_left = 2.0 * low < edges[target] + edges[target + 1]
                                target = (
                                    max(target - 1, 0) if is_left else min(target + 1, size - 1)
                                )
                            filled = _add(target, share, first, filled, slots, targets, entries)
                        if done:
                            break
                        t, cell = next_t, cell + 1
            cursors[k] = cell
        starts[first_cell + c + 1], leaks[first_cell + c] = filled, leak
    return len(segments) - 1, filled


@kernel("UniTuple(i8, 2)(i8[::1], i4[::1], f8[::1], f8[::1], f8[::1], i8, i8, i8)")
def push(
    starts: Any, targets: Any, entries: Any, mass: Any, spare: Any, low: int, high: int, steps: int
) -> tuple[int, int]:
    """Take `steps` steps, in place. Only cells `low` to `high` hold mass; returns the new range.

    `spare` is zero before and after.
    """
    for _ in range(steps):
        first, last = len(mass), 0
        for source in range(low, high):
            amount, mass[source] = mass[source], 0.0
            if amount > 1e-30:
                for entry in range(starts[source], starts[source + 1]):
                    target = targets[entry]
                    spare[target] += amount * entries[entry]
                    first, last = min(first, target), max(last, target + 1)
        low, high = first, last
        for cell in range(low, high):
            mass[cell], spare[cell] = spare[cell], 0.0
    return low, high
