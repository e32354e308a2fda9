"""The signs of the gradients along the whole line. None of this depends on the step size."""

from dataclasses import dataclass, field
from functools import lru_cache, partial

import numpy as np

from sgdtui.arrays import Array, Indices, Mask
from sgdtui.problem.expr import Expr
from sgdtui.problem.model import Problem, blocks
from sgdtui.theory.roots import boundaries, close_calls, lowest_points, touch_points

_DECADES = np.logspace(-12, 12, 24 * 12 + 1)
_EITHER_WAY = np.concatenate([-_DECADES[::-1], [0.0], _DECADES])
_EVEN_POINTS = 2048
_MOST_FEATURES = 4000

# The rows of `signs`. Each is ≥ 0 where its name holds.
ALL_LEFT, ALL_RIGHT, RISING, FALLING = range(4)


@dataclass(frozen=True, eq=False)
class Landscape:
    """Runs are arrays of [first, last]; one that reaches an open end of the scan is unbounded."""

    centre: float  # a point amid the features
    scale: float  # their extent
    x: Array  # the scan: it resolves every feature, and runs 1e12 scales each way if it can
    open_ends: tuple[bool, bool]  # whether the line goes on past each end of the scan
    lowest: Array  # min g_i on the scan; NaN where some loss is undefined
    highest: Array
    kinks: Array  # (k, 2): a point just either side of each kink, jump or end of a domain
    leftward: Array  # the runs on which no step moves right
    rightward: Array  # the runs on which no step moves left
    fixed_points: Array  # the isolated points at which every gradient vanishes
    plateaus: Array  # the runs on which every gradient vanishes
    minimisers: Array
    barriers: Array
    endless: bool  # the features never stop, so the scan covers only some of them


def signs(problem: Problem, x: Array) -> Array:
    """min g, −max g, F′ and −F′, stacked, for x of any shape."""
    flat, result = np.ravel(x), np.empty((4, np.size(x)))
    with np.errstate(all="ignore"):
        for part in blocks(len(flat), min(problem.size, 64)):
            g = problem.gradients(flat[part])
            low, high, mean = g.min(axis=0), g.max(axis=0), problem.probabilities @ g
            mean[np.abs(mean) < 2e-16 * np.minimum(high, -low)] = 0.0
            result[:, part] = low, -high, mean, -mean
    return result.reshape(4, *np.shape(x))


def landscape(problem: Problem) -> Landscape:
    """Cached on the gradients alone, so that a new step size costs nothing here."""
    tables = tuple(table.tobytes() for table in problem.tables)
    return _landscape(_Gradients((problem.spec, tables), problem))


@dataclass(frozen=True)
class _Gradients:
    identity: object
    problem: Problem = field(compare=False)


@lru_cache(maxsize=16)
def _landscape(gradients: _Gradients) -> Landscape:
    """Scan, centre the scan on what it found, and repeat until nothing new turns up."""
    problem, spec = gradients.problem, gradients.problem.spec
    hints = np.array([*(spec.domain or ()), *_start_points(problem)])
    x = np.union1d(_EITHER_WAY, np.add.outer(hints[:4], _EITHER_WAY))
    features = _rough_features(problem, x)
    endless = (
        np.count_nonzero(np.abs(features - np.median(hints) if len(hints) else features) > 1e10) > 8
    )
    if endless:
        nearest = np.sort(np.abs(features))
        limits = spec.domain or np.array([-1.0, 1.0]) * nearest[nearest > 1e-9][5]
        return _examine(problem, np.linspace(*limits, 4 * _EVEN_POINTS), endless)
    for _ in range(5):
        centre, scale = _extent(features, hints)
        low, high = (features.min(), features.max()) if len(features) else (centre, centre)
        count = max(_EVEN_POINTS, 16 * min(len(features), _MOST_FEATURES))
        even = np.linspace(low - scale, high + scale, count)
        spaced = _thinned(np.union1d(centre + scale * _EITHER_WAY, even), centre, scale)
        x = np.union1d(spaced, _beside(features, x))
        found, features = features, _rough_features(problem, x)
        if len(features) <= len(found):
            break
    return _examine(problem, x, endless)


def _start_points(problem: Problem) -> list[float]:
    start = problem.spec.start
    return [*(start.uniform or ()), *(point[0] for point in start.points)] if start else []


def _thinned(x: Array, centre: float, scale: float) -> Array:
    """Without the points so near the centre that rounding decides the signs there."""
    return x[(np.abs(x - centre) > 1e-7 * scale) | (x == centre)]


def _beside(features: Array, x: Array) -> Array:
    """The samples that bracket each feature, so that the next scan cannot lose it."""
    return x[np.add.outer(np.searchsorted(x, features), [-2, -1, 0, 1]).clip(0, len(x) - 1)]


def _extent(features: Array, hints: Array) -> tuple[float, float]:
    if not len(features):
        features = hints if len(hints) else np.zeros(1)
    centre, width = float(np.median(features)), float(np.ptp(features))
    if width > max(1e-12 * abs(centre), 1e-18):
        return centre, width
    away = float(np.abs(hints - centre).max(initial=0.0))
    return centre, away if away > 1e-9 * abs(centre) else max(1.0, 1e-6 * abs(centre))


def _pick(problem: Problem, x: Array, rows: Indices) -> Array:
    return signs(problem, x)[rows, np.arange(len(rows))]


def _rough_features(problem: Problem, x: Array) -> Array:
    values = signs(problem, x)
    values[:, ~values[:2].any(axis=0)] = np.nan  # an underflow to zero is no feature
    on_a_sample = x[1:-1][
        np.isnan(values[0, 1:-1])
        & (values[0, :-2] * values[0, 2:] != np.inf)
        & ~np.isnan(values[0, :-2] + values[0, 2:])
    ]
    points = boundaries(partial(_pick, problem), x, values[:3])[2]
    return np.unique(np.concatenate([points, on_a_sample, _kinks(problem, x)]))


def _kinks(problem: Problem, x: Array) -> Array:
    found = [np.empty(0)]
    for index, shape in enumerate(problem.shapes):
        members = np.arange(len(shape.rows))
        for kink in shape.kinks:
            for part in blocks(len(members), len(x) // 16):
                f = partial(_on_rows, problem, index, kink, members[part])
                rows = np.arange(len(members[part]))
                values = f(x, rows)
                found.append(boundaries(f, x, values)[2])
                for row in np.flatnonzero(values.min(axis=1) >= 0)[:8]:  # as in sqrt(x^2)
                    curve = partial(_on_one_row, f, row)
                    found.append(touch_points(curve, x, values[row], 1.0))
    return np.unique(np.concatenate(found))


def _on_rows(
    problem: Problem, index: int, tree: Expr, members: Indices, x: Array, rows: Indices
) -> Array:
    values = problem.on_shape(index, tree, x, members[rows])
    return np.array(np.broadcast_to(values, (len(rows), x.shape[-1])))


def _on_one_row(f: "partial[Array]", row: int, x: Array) -> Array:
    return f(x, np.full(len(x), row))


def _examine(problem: Problem, x: Array, endless: bool) -> Landscape:
    features = _rough_features(problem, x)
    centre, scale = _extent(features, np.array(_start_points(problem)))
    kinks = _either_side(_kinks(problem, x), scale)
    x = np.union1d(x[np.searchsorted(kinks.ravel(), x) % 2 == 0], kinks)
    values = signs(problem, x)
    # A narrow run can hide between two samples.
    hidden = [
        lowest_points(lambda at, row=row: -signs(problem, at)[row], x, calls, rounds=8)[0]  # type: ignore[misc]
        for row in range(4)
        if len(calls := close_calls(x, np.where(values[row] < 0, -values[row], np.nan)))
    ]
    if hidden:
        x = np.union1d(x, np.concatenate(hidden))
        values = signs(problem, x)
    reach = _reach(x, values, kinks)
    x, values = x[reach], values[:, reach]
    open_ends = (
        not endless and not np.isnan(values[0, 0]),
        not endless and not np.isnan(values[0, -1]),
    )
    runs = _runs(problem, x, values, open_ends)
    size = np.maximum(-values[ALL_LEFT], -values[ALL_RIGHT])
    plateaus = _plateaus(x, size == 0, kinks, open_ends)
    fixed = touch_points(lambda at: -signs(problem, at)[:2].min(axis=0), x, size, scale)
    minimisers, barriers = _wells(x, values[RISING], runs, plateaus)
    return Landscape(
        centre=centre,
        scale=scale,
        x=x,
        open_ends=open_ends,
        lowest=values[ALL_LEFT],
        highest=-values[ALL_RIGHT],
        kinks=kinks,
        leftward=runs[ALL_LEFT],
        rightward=runs[ALL_RIGHT],
        fixed_points=_isolated(problem, fixed, plateaus, scale),
        plateaus=plateaus,
        minimisers=minimisers,
        barriers=barriers,
        endless=endless,
    )


def _either_side(points: Array, scale: float) -> Array:
    """Disjoint narrow intervals around `points`."""
    margin = np.maximum(16 * np.spacing(np.abs(points)), 1e-14 * scale)
    low, high = points - margin, points + margin
    apart = np.ones(len(points) + 1, bool)
    apart[1:-1] = low[1:] > high[:-1]
    return np.stack([low[apart[:-1]], high[apart[1:]]], axis=1)


def _reach(x: Array, values: Array, kinks: Array) -> slice:
    """The scan without any outer stretch where floats overflow or underflow.

    Where a loss really ends, or really is flat, the stretch begins at a kink, and is kept.
    """
    usable = np.flatnonzero(np.isfinite(values[:2]).all(axis=0) & values[:2].any(axis=0))
    if len(usable) < 3:
        return slice(None)
    first = 0 if x[usable[0]] in kinks else usable[0]
    return slice(first, len(x) if x[usable[-1]] in kinks else usable[-1] + 1)


def _spans(holds: Mask) -> Indices:
    """The first and last index of each run of True."""
    changes = np.flatnonzero(np.diff(holds, prepend=False, append=False))
    return changes.reshape(-1, 2) - [0, 1]


def _opened(x: Array, open_ends: tuple[bool, bool]) -> Array:
    return np.concatenate(
        [[-np.inf if open_ends[0] else x[0]], x[1:-1], [np.inf if open_ends[1] else x[-1]]]
    )


def _runs(problem: Problem, x: Array, values: Array, open_ends: tuple[bool, bool]) -> list[Array]:
    rows, cells, points = boundaries(partial(_pick, problem), x, values)
    runs = []
    for row, holds in enumerate(values >= 0):
        firsts, lasts = _opened(x, open_ends), _opened(x, open_ends)
        firsts[cells[rows == row] + 1] = lasts[cells[rows == row]] = points[rows == row]
        spans = _spans(holds)
        runs.append(np.stack([firsts[spans[:, 0]], lasts[spans[:, 1]]], axis=1))
    return runs


def _plateaus(x: Array, flat: Mask, kinks: Array, open_ends: tuple[bool, bool]) -> Array:
    spans = _spans(flat)
    real = np.isin(x[spans], kinks).any(axis=1) | flat.all()
    return np.asarray(_opened(x, open_ends)[spans[real & (spans[:, 1] > spans[:, 0] + 1)]])


def _isolated(problem: Problem, points: Array, plateaus: Array, scale: float) -> Array:
    """Without the ends of plateaus, repeats, and jumps that happen to pass through zero."""
    margin = np.maximum(1e3 * np.spacing(np.abs(points)), 1e-12 * scale)[:, None]
    off_plateau = (points[:, None] < plateaus[:, 0] - margin) | (
        points[:, None] > plateaus[:, 1] + margin
    )
    near, far = (
        np.fmax.reduce(-signs(problem, points[:, None] + away * [-1, 1])[:2].min(axis=0), axis=1)
        for away in (margin, 1e6 * margin)
    )
    points = points[off_plateau.all(axis=1) & (near < 0.5 * far)]
    return points[np.diff(points, prepend=-np.inf) > 1e-6 * scale]


def _wells(x: Array, slope: Array, runs: list[Array], plateaus: Array) -> tuple[Array, Array]:
    """The minimisers of F, and a maximiser between each two. A flat bottom counts by its middle."""
    tilted = np.flatnonzero(slope != 0)
    before, after = tilted[:-1], tilted[1:]

    def turns(sign: int, begins: Array, ends: Array) -> Array:
        at = (sign * slope[before] < 0) & (sign * slope[after] > 0)
        first = begins[np.searchsorted(begins[:, 0], x[before[at]]), 0]
        last = ends[np.searchsorted(ends[:, 1], x[after[at]], "right") - 1, 1]
        return np.asarray((first + last) / 2)

    minimisers = turns(1, runs[RISING], runs[FALLING])
    maximisers = turns(-1, runs[FALLING], runs[RISING])
    if not len(minimisers):  # a plateau that runs to infinity counts by its end
        minimisers = plateaus[np.isfinite(plateaus)][:1]
    following = np.append(maximisers, np.inf)[np.searchsorted(maximisers, minimisers[:-1])]
    halfway = (minimisers[:-1] + minimisers[1:]) / 2
    return minimisers, np.where(following < minimisers[1:], following, halfway)
