"""Roots and peaks of functions on arrays. All brackets shrink together, so calls are few."""

from collections.abc import Callable

import numpy as np

from sgdtui.arrays import Array, Curve, Indices, Mask

Rows = Callable[[Array, Indices], Array]
"""f(x, rows): row `rows[k]` of a family of functions, at the points `x[k]`."""

_EVEN = np.linspace(0, 1, 17)
_NEAR = np.concatenate([-np.logspace(-2, -16, 15), [0], np.logspace(-16, -2, 15)])
_OFFSETS = np.concatenate([_EVEN, _NEAR])
_BY_SECANT = np.arange(len(_OFFSETS)) >= len(_EVEN)
_ZOOM = np.linspace(-1, 1, 65)


def boundaries(f: Rows, x: Array, values: Array) -> tuple[Indices, Indices, Array]:
    """Where each row of `values`, sampled at x, passes between f ≥ 0 and f < 0.

    Returns the row, the index of the sample just before, and the last point at which f ≥ 0.
    """
    holds, known = values >= 0, ~np.isnan(values)
    rows, cells = np.nonzero((holds[:, 1:] != holds[:, :-1]) & known[:, 1:] & known[:, :-1])
    inner = np.where(holds[rows, cells], cells, cells + 1)
    outer = 2 * cells + 1 - inner
    ends = np.stack([x[inner], x[outer]], axis=1)
    heights = np.stack([values[rows, inner], values[rows, outer]], axis=1)
    return rows, cells, _shrink(f, rows, ends, heights)


def crossings(f: Curve, x: Array) -> Array:
    """Where one function passes between f ≥ 0 and f < 0."""
    with np.errstate(all="ignore"):
        return boundaries(lambda points, _: f(points), x, f(x)[None])[2]


def lowest_points(f: Curve, x: Array, dips: Indices, rounds: int) -> tuple[Array, Array]:
    """The minima of f beside the samples `x[dips]`, and f there. Each round gains 32-fold."""
    best, low, high, each = x[dips], x[dips - 1], x[dips + 1], np.arange(len(dips))
    values = np.empty(0)
    for _ in range(rounds if len(dips) else 0):
        reach = np.where(_ZOOM < 0, (best - low)[:, None], (high - best)[:, None])
        points = best[:, None] + reach * _ZOOM
        heights = np.nan_to_num(f(points), nan=np.inf, posinf=np.inf, neginf=-np.inf)
        middle = len(_ZOOM) // 2
        at = np.where(heights[:, middle] <= heights.min(axis=1), middle, heights.argmin(axis=1))
        best, values = points[each, at], heights[each, at]
        low = points[each, np.maximum(at - 1, 0)]
        high = points[each, np.minimum(at + 1, len(_ZOOM) - 1)]
    return best, values


def spans(holds: Mask) -> Indices:
    """The start and stop of each run of True."""
    padded = np.zeros(len(holds) + 2, bool)
    padded[1:-1] = holds
    return np.asarray((padded[1:] != padded[:-1]).nonzero()[0].reshape(-1, 2))


def dips(values: Array) -> Indices:
    """The samples that lie below their neighbours, by more than rounding."""
    before, here, after = values[:-2], values[1:-1], values[2:]
    with np.errstate(invalid="ignore"):
        clear = np.maximum(before, after) - here > 1e-13 * np.abs(here)
    return np.flatnonzero((here < before) & (here <= after) & clear) + 1


def close_calls(x: Array, values: Array) -> Indices:
    """The dips above zero that could still reach zero between the samples."""
    at = dips(values)
    with np.errstate(all="ignore"):
        left, right = x[at] - x[at - 1], x[at + 1] - x[at]
        rise = np.maximum(
            (values[at - 1] - values[at]) / left, (values[at + 1] - values[at]) / right
        )
        return np.extract(
            (values[at] >= 0) & (values[at] <= 2 * rise * np.maximum(left, right)), at
        )


def touch_points(f: Curve, x: Array, values: Array, scale: float) -> Array:
    """The isolated zeros of a function that is never negative, such as a standard deviation."""
    points, heights = lowest_points(f, x, close_calls(x, values), rounds=11)
    if not len(points):
        return points
    sides = np.array([-1.0, 1.0])
    beside = f(points[:, None] + 1e3 * np.spacing(np.abs(points))[:, None] * sides).min(axis=1)
    typical = np.fmin.reduce(f(points[:, None] + scale * sides), axis=1)
    return np.extract((heights <= 0.01 * beside) | (heights <= 1e-13 * typical), points)


def _shrink(f: Rows, rows: Indices, ends: Array, heights: Array) -> Array:
    """Narrow each bracket (f ≥ 0, f < 0) to neighbouring floats.

    The even points make sure of progress; those around the secant's root make it quadratic.
    """
    found, floor = ends[:, 0] + 0.0, 1e-18 * np.abs(ends[:, 1] - ends[:, 0])
    live, (near, far), (above, below) = np.arange(len(rows)), ends.T, heights.T
    with np.errstate(all="ignore"):
        for _ in range(20):
            is_wide = np.abs(far - near) > np.maximum(np.spacing(np.abs(near)), floor[live])
            if not is_wide.all():
                live, near, far = live[is_wide], near[is_wide], far[is_wide]
                above, below = above[is_wide], below[is_wide]
            if not len(live):
                break
            shares = _BY_SECANT * np.fmax(above / (above - below), 0)[:, None] + _OFFSETS
            shares = np.minimum(np.maximum(shares, 0), 1)
            shares.sort()
            points = near[:, None] + (far - near)[:, None] * shares
            points[:, -1] = far
            values = f(points, rows[live])
            values[:, 0], values[:, -1] = above, below
            each, past = np.arange(len(live)), (values >= 0).argmin(axis=1)
            near, far = points[each, past - 1], points[each, past]
            above, below, found[live] = values[each, past - 1], values[each, past], near + 0.0
    return found
