"""The signs of the gradients along the whole line. None of this depends on the step size."""

from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np

from sgdtui.arrays import Array, Mask
from sgdtui.problem.model import GradientsKey, Problem
from sgdtui.theory.roots import boundaries, close_calls, lowest_points, spans, touch_points
from sgdtui.theory.scan import (
    ALL_LEFT,
    ALL_RIGHT,
    FALLING,
    RISING,
    scan,
    sign_rows,
    signs,
    without_underflow,
)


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
    brinks: tuple[Array, Array]  # the low and the high ends of the domain that belong to it
    leftward: Array  # the runs on which no step moves right
    rightward: Array  # the runs on which no step moves left
    fixed_points: Array  # the isolated points at which every gradient vanishes
    plateaus: Array  # the runs on which every gradient vanishes
    minimisers: Array
    barriers: Array
    endless: bool  # the features never stop, so the scan covers only some of them
    domain: tuple[float, float]  # where the user wants laws looked for

    @cached_property
    def features(self) -> tuple[float, float]:
        """The hull of the gradients' zeros that bound a trap or a well."""
        points = np.concatenate(
            [self.leftward.ravel(), self.rightward.ravel(), self.minimisers, self.fixed_points]
        )
        near = np.abs(points - self.centre) <= (1 + 1e-6) * self.scale
        near &= (points >= self.domain[0]) & (points <= self.domain[1])
        points = points[near & ~np.isin(points, self.x[[0, -1]])]
        undefined = np.isnan(self.lowest)
        points = points[~np.isin(points, self.x[np.roll(undefined, 1) | np.roll(undefined, -1)])]
        return (float(points.min()), float(points.max())) if len(points) else (self.centre,) * 2

    @cached_property
    def typical_gradient(self) -> float:
        """The median, across the features, of the largest gradient."""
        at = np.searchsorted(self.x, self.centre + self.scale * np.linspace(-0.5, 0.5, 17))
        sizes = np.maximum(self.highest, -self.lowest)[at.clip(0, len(self.x) - 1)]
        return float(np.median(sizes[np.isfinite(sizes)])) if np.isfinite(sizes).any() else 0.0

    def on_a_kink(self, x: Array) -> Mask:
        """There a formula may give 0/0, or a value that neither side has."""
        return np.asarray(np.searchsorted(self.kinks.ravel(), x) % 2 == 1)


def landscape(problem: Problem) -> Landscape:
    return _landscape(problem.gradients_key)


@lru_cache(maxsize=16)
def _landscape(key: GradientsKey) -> Landscape:
    problem = key.problem
    x, centre, scale, points, endless = scan(problem)
    kinks = _either_side(points, scale)
    x = np.union1d(x[np.searchsorted(kinks.ravel(), x) % 2 == 0], kinks)
    values = signs(problem, x)
    hidden = np.concatenate([_narrow_runs(problem, x, values, kinks, row) for row in range(4)])
    if len(hidden):
        x = np.union1d(x, hidden)
        values = signs(problem, x)
    usable = without_underflow(x, values, points)
    x, values = x[usable], values[:, usable]
    usable = _without_overflow(x, values, kinks)
    x, values = x[usable], values[:, usable]
    open_ends = (
        not endless and not np.isnan(values[0, 0]),
        not endless and not np.isnan(values[0, -1]),
    )
    runs = _runs(problem, x, values, open_ends)
    size = np.maximum(-values[ALL_LEFT], -values[ALL_RIGHT])
    plateaus = _plateaus(x, size == 0, kinks, open_ends)
    fixed = touch_points(partial(_largest_gradient, problem), x, size, scale)
    minimisers, barriers = _wells(x, values[RISING], runs, plateaus)
    return Landscape(
        centre=centre,
        scale=scale,
        x=x,
        open_ends=open_ends,
        lowest=values[ALL_LEFT],
        highest=-values[ALL_RIGHT],
        kinks=kinks,
        brinks=_brinks(problem, points, x, values[ALL_LEFT]),
        leftward=runs[ALL_LEFT],
        rightward=runs[ALL_RIGHT],
        fixed_points=_isolated(problem, fixed, plateaus, scale),
        plateaus=plateaus,
        minimisers=minimisers,
        barriers=barriers,
        endless=endless,
        domain=problem.spec.domain or (-np.inf, np.inf),
    )


def _largest_gradient(problem: Problem, x: Array) -> Array:
    return np.asarray(-signs(problem, x)[:2].min(axis=0))


def _narrow_runs(problem: Problem, x: Array, values: Array, kinks: Array, row: int) -> Array:
    """Points at which a row may rise to zero between two samples."""
    depths = np.where(values[row] < 0, -values[row], np.nan)
    calls = close_calls(x, depths)
    if len(calls) and len(kinks):  # a jump says nothing of how steep the row is beside it
        side = np.isin(x[calls], kinks[:, 1]).astype(np.intp) - np.isin(x[calls], kinks[:, 0])
        calls = calls[(side == 0) | (3 * depths[calls] <= 2 * depths[calls + side])]
    return lowest_points(lambda at: -signs(problem, at)[row], x, calls, rounds=8)[0]


def _either_side(points: Array, scale: float) -> Array:
    """Disjoint narrow intervals around `points`."""
    margin = np.maximum(16 * np.spacing(np.abs(points)), 1e-14 * scale)
    low, high = points - margin, points + margin
    apart = np.ones(len(points) + 1, bool)
    apart[1:-1] = low[1:] > high[:-1]
    return np.stack([low[apart[:-1]], high[apart[1:]]], axis=1)


def _brinks(problem: Problem, kinks: Array, x: Array, values: Array) -> tuple[Array, Array]:
    """The kinks with no values on their left, and on their right, at which every step is finite."""
    kinks = kinks[(kinks > x[0]) & (kinks < x[-1])]
    after = np.searchsorted(x, kinks)
    left, right = np.isnan(values[after - 1]), np.isnan(values[after])
    if (ends := left != right).any():
        ends[ends] = np.isfinite(signs(problem, kinks[ends])).all(axis=0)
    return kinks[ends & left], kinks[ends & right]


def _without_overflow(x: Array, values: Array, kinks: Array) -> slice:
    """Where a loss really ends, the stretch without values begins at a kink, and is kept."""
    finite = np.flatnonzero(np.isfinite(values[:2]).all(axis=0))
    if len(finite) < 3:
        return slice(None)
    first = 0 if x[finite[0]] in kinks else finite[0]
    return slice(first, len(x) if x[finite[-1]] in kinks else finite[-1] + 1)


def _opened(x: Array, open_ends: tuple[bool, bool]) -> Array:
    return np.concatenate(
        [[-np.inf if open_ends[0] else x[0]], x[1:-1], [np.inf if open_ends[1] else x[-1]]]
    )


def _runs(problem: Problem, x: Array, values: Array, open_ends: tuple[bool, bool]) -> list[Array]:
    rows, cells, points = boundaries(partial(sign_rows, problem), x, values)
    runs = []
    for row, holds in enumerate(values >= 0):
        firsts, lasts = _opened(x, open_ends), _opened(x, open_ends)
        firsts[cells[rows == row] + 1] = lasts[cells[rows == row]] = points[rows == row]
        begins, ends = spans(holds).T
        runs.append(np.stack([firsts[begins], lasts[ends - 1]], axis=1))
    return runs


def _plateaus(x: Array, flat: Mask, kinks: Array, open_ends: tuple[bool, bool]) -> Array:
    ends = spans(flat)
    ends[:, 1] -= 1
    real = np.isin(x[ends], kinks).any(axis=1) | flat.all()
    return np.asarray(_opened(x, open_ends)[ends[real & (ends[:, 1] > ends[:, 0] + 1)]])


def _isolated(problem: Problem, points: Array, plateaus: Array, scale: float) -> Array:
    """Without the ends of plateaus, repeats, and jumps that happen to pass through zero."""
    margin = np.maximum(1e3 * np.spacing(np.abs(points)), 1e-12 * scale)[:, None]
    off_plateau = (points[:, None] < plateaus[:, 0] - margin) | (
        points[:, None] > plateaus[:, 1] + margin
    )
    near, far = (
        np.fmax.reduce(_largest_gradient(problem, points[:, None] + away * [-1, 1]), axis=1)
        for away in (margin, 1e6 * margin)
    )
    points = points[off_plateau.all(axis=1) & (near < 0.5 * far)]
    return np.extract(np.diff(points, prepend=-np.inf) > 1e-6 * scale, points)


def _wells(x: Array, slope: Array, runs: list[Array], plateaus: Array) -> tuple[Array, Array]:
    """The minimisers of F, and a maximiser between each two. A flat bottom counts by its middle."""
    tilted = np.flatnonzero(slope != 0)
    before, after = tilted[:-1], tilted[1:]

    def turns(sign: int, begins: Array, ends: Array) -> Array:
        at = (sign * slope[before] < 0) & (sign * slope[after] > 0)
        first = begins[np.searchsorted(begins[:, 0], x[before[at]]), 0]
        last = ends[np.searchsorted(ends[:, 1], x[after[at]], "right") - 1, 1]
        return np.asarray((first + last) / 2 + 0.0)

    minimisers = turns(1, runs[RISING], runs[FALLING])
    maximisers = turns(-1, runs[FALLING], runs[RISING])
    if not len(minimisers):  # a plateau that runs to infinity counts by its end
        minimisers = plateaus[np.isfinite(plateaus)][:1]
    following = np.append(maximisers, np.inf)[np.searchsorted(maximisers, minimisers[:-1])]
    halfway = (minimisers[:-1] + minimisers[1:]) / 2
    return minimisers, np.where(following < minimisers[1:], following, halfway)
