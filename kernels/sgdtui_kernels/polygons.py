"""Ulam's matrix in the plane: the share of a cell's image that lies in each cell.

The image of a cell is the quadrilateral through the images of its corners. By Green's theorem, its
area to the lower left of a grid point is a sum over its four sides.
"""

import math
from typing import Any

import numpy as np

from sgdtui_kernels.jit import helper, kernel

u: Any = np.uint64  # an unsigned index is not checked for counting from the end
_THIN = 1e-5  # of a polygon's length: a thinner one is widened to this, so that it has an area
_SLIVER = 1e-10  # a smaller share is rounding


@helper
def _side(x0: float, y0: float, x1: float, y1: float) -> float:
    """∫ min(x, 0) dy along a side, where y ≤ 0."""
    low, high = min(y0, 0.0), min(y1, 0.0)
    if low == high:
        return 0.0
    slope = (x1 - x0) / (y1 - y0)
    a, b = x0 + slope * (low - y0), x0 + slope * (high - y0)
    left, right = min(a, b), max(a, b)
    if right <= 0.0:
        return 0.5 * (a + b) * (high - low)
    return 0.0 if left >= 0.0 else -0.5 * left * left / (right - left) * (high - low)


@helper
def _area(xs: Any, ys: Any, x: float, y: float) -> float:
    """The signed area of the polygon below y and left of x."""
    x0, x1, x2, x3 = xs[0] - x, xs[1] - x, xs[2] - x, xs[3] - x
    y0, y1, y2, y3 = ys[0] - y, ys[1] - y, ys[2] - y, ys[3] - y
    return (
        _side(x0, y0, x1, y1)
        + _side(x1, y1, x2, y2)
        + _side(x2, y2, x3, y3)
        + _side(x3, y3, x0, y0)
    )


@helper
def _with_an_area(xs: Any, ys: Any, least: float) -> tuple[Any, Any]:
    """The polygon itself if it is convex and not too thin; otherwise a parallelogram like it."""
    ax, ay = 0.25 * (xs[1] - xs[0] + xs[2] - xs[3]), 0.25 * (ys[1] - ys[0] + ys[2] - ys[3])
    bx, by = 0.25 * (xs[3] - xs[0] + xs[2] - xs[1]), 0.25 * (ys[3] - ys[0] + ys[2] - ys[1])
    tx, ty = 0.25 * (xs[0] - xs[1] + xs[2] - xs[3]), 0.25 * (ys[0] - ys[1] + ys[2] - ys[3])
    if ax * ax + ay * ay < bx * bx + by * by:
        ax, ay, bx, by = bx, by, ax, ay
    length, area = ax * ax + ay * ay, ax * by - ay * bx
    twist = abs(ax * ty - ay * tx) + abs(bx * ty - by * tx)
    if abs(area) - twist > _THIN * length > least * least:
        return xs, ys
    if length < least * least:
        ax, ay, bx, by = least, 0.0, 0.0, least
    else:
        widen = math.copysign(_THIN, area)
        bx, by = bx - widen * ay, by + widen * ax
    cx, cy = 0.25 * (xs[0] + xs[1] + xs[2] + xs[3]), 0.25 * (ys[0] + ys[1] + ys[2] + ys[3])
    return (
        (cx - ax - bx, cx + ax - bx, cx + ax + bx, cx - ax + bx),
        (cy - ay - by, cy + ay - by, cy + ay + by, cy - ay + by),
    )


@helper
def _walk(edges: Any, value: float, cell: int) -> int:
    """The cell that holds a value, or the nearest one, walking from `cell`."""
    while cell < len(edges) - 2 and edges[u(cell + 1)] <= value:
        cell += 1
    while cell > 0 and edges[u(cell)] > value:
        cell -= 1
    return cell


@kernel(
    "UniTuple(i8, 2)(f8[::1], f8[::1], i4[:, ::1], i8[::1], i8[::1], i8, f8[:, :, :, ::1], f8[::1],"
    " i8[::1], i4[::1], f8[::1], f8[::1])"
)
def assemble(
    x_edges: Any,
    y_edges: Any,
    states: Any,
    columns: Any,
    rows: Any,
    first_column: int,
    images: Any,
    weights: Any,
    ends: Any,
    targets: Any,
    entries: Any,
    leaks: Any,
) -> tuple[int, int]:
    """The rows for cells (`columns[c]`, `rows[c]`). Returns how many fitted, and their entries.

    Map k takes grid point (i, j) to `images[:, k, i − first_column, j]`. Cell (i, j) is state
    `states[i, j]`; what lands off the grid, or where that is negative, goes to `leaks`.
    """
    slots, cursors = np.full(states.size, -1, np.int32), np.zeros((len(weights), 2), np.int64)
    below, filled = np.empty(len(y_edges)), 0
    for c in range(len(columns)):
        i, j, first, leak = columns[c] - first_column, rows[c], filled, 0.0
        # Work in the cell's own size, so that "thin" means the same along both variables.
        width = x_edges[columns[c] + 1] - x_edges[columns[c]]
        stretch = width / (y_edges[j + 1] - y_edges[j])
        for k in range(len(weights)):
            x, y = images[0, k, i, j], images[1, k, i, j]
            xs = (
                0.0,
                images[0, k, i + 1, j] - x,
                images[0, k, i + 1, j + 1] - x,
                images[0, k, i, j + 1] - x,
            )
            ys = (
                0.0,
                (images[1, k, i + 1, j] - y) * stretch,
                (images[1, k, i + 1, j + 1] - y) * stretch,
                (images[1, k, i, j + 1] - y) * stretch,
            )
            if not abs(xs[1] + xs[2] + xs[3] + ys[1] + ys[2] + ys[3]) < 1e100:
                leak += weights[k]
                continue
            xs, ys = _with_an_area(xs, ys, 1e-7 * width)
            x_low, x_high, y_low, y_high = min(xs), max(xs), min(ys), max(ys)
            i_low = cursors[k, 0] = _walk(x_edges, x + x_low, cursors[k, 0])
            j_low = cursors[k, 1] = _walk(y_edges, y + y_low / stretch, cursors[k, 1])
            i_high = _walk(x_edges, x + x_high, i_low)
            j_high = _walk(y_edges, y + y_high / stretch, j_low)
            if filled + (i_high - i_low + 1) * (j_high - j_low + 1) > len(targets):
                return c, first
            area = 0.5 * ((xs[2] - xs[0]) * (ys[3] - ys[1]) - (xs[3] - xs[1]) * (ys[2] - ys[0]))
            landed = 0.0
            for across in range(i_low, i_high + 2):
                edge, before, strip_before = min(x_edges[u(across)] - x, x_high), 0.0, 0.0
                for up in range(j_low, j_high + 2):
                    level = min((y_edges[u(up)] - y) * stretch, y_high)
                    if edge <= x_low or level <= y_low:
                        before = 0.0
                    elif edge == x_high and level == y_high:
                        before = 1.0
                    else:
                        before = _area(xs, ys, edge, level) / area
                    strip, below[u(up)] = before - below[u(up)], before
                    share, strip_before = strip - strip_before, strip
                    if across > i_low and up > j_low and share > _SLIVER:
                        state = states[u(across - 1), u(up - 1)]
                        if state >= 0:
                            landed += share
                            if slots[u(state)] < first:
                                slots[u(state)], targets[u(filled)] = filled, state
                                entries[u(filled)], filled = 0.0, filled + 1
                            entries[u(slots[u(state)])] += weights[k] * share
            leak += weights[k] * (1.0 - landed) if landed < 1.0 - 100 * _SLIVER else 0.0
        ends[c], leaks[c] = filled, leak
    return len(columns), filled
