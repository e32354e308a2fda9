"""Cells for the process: as short as its flights, and ever shorter towards each spike.

A spike is a zero z of one gradient. Runs that follow that loss close in on it, so the mass within
d of it is about d^α, with α = (the rate of leaving the loss) / g′(z).
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from sgdtui.arrays import Array, Indices, Mask
from sgdtui.problem.dynamics import redraw_rate
from sgdtui.theory.roots import boundaries
from sgdtui.theory.survey import Survey
from sgdtui.theory.traps import Ends

_INNERMOST = 1e-12  # the width of the cell beside a spike, as a share of the problem's size

_FAINT = 30.0  # the grid stops where the density has fallen by this many factors of e
_UNDERFLOW = 600.0
_FEWEST_CELLS, _MOST_CELLS = 40, 1 << 14
_DISTANCES = np.logspace(-12, 12, 24 * 8 + 1)


@dataclass(frozen=True, eq=False)
class Grid:
    edges: Array
    spikes: Array
    least: float  # a cell this narrow is never split: rounding would decide its contents

    @property
    def size(self) -> int:
        return len(self.edges) - 1

    @property
    def unsplit(self) -> Mask:
        return np.diff(self.edges) <= 1.5 * self.least

    def halved(self) -> Grid:
        """Each cell in two. Near a spike, the halves are equal in the logarithm of the distance."""
        left, right = self.edges[:-1], self.edges[1:]
        middle = left + (right - left) / 2
        if len(self.spikes):
            nearest = np.searchsorted((self.spikes[1:] + self.spikes[:-1]) / 2, middle)
            spike = self.spikes[nearest]
            product = (left - spike) * (right - spike)
            even = spike + np.sign(middle - spike) * np.sqrt(np.abs(product))
            middle = np.where(product > 0, even, middle)
        return Grid(np.union1d(self.edges, middle[~self.unsplit]), self.spikes, self.least)


def least_width(survey: Survey) -> float:
    return _INNERMOST * max(survey.scale, abs(survey.centre) / 16)


def window(survey: Survey, ends: Ends, visited: Array) -> Ends:
    """The stretch within `ends` that holds the mass, around the wells and the `visited` points."""
    x = _probes(survey, ends, visited)
    steepness = _steepness(survey, (x[1:] + x[:-1]) / 2) * np.diff(x)
    height = np.append(0.0, np.cumsum(steepness.clip(-1e4, 1e4)))
    wells = np.flatnonzero(np.isin(x, survey.land.minimisers))
    if not len(visited):
        wells = np.append(wells[height[wells] < height.min() + _UNDERFLOW], height.argmin())
    anchors = np.append(wells, np.searchsorted(x, visited).clip(0, len(x) - 1))
    found = []
    for end, outward in zip(
        ends, (slice(anchors.min(), None, -1), slice(anchors.max(), None)), strict=True
    ):
        # A heavy tail must be followed until it no longer counts in the fourth moment.
        weight = 4 * np.log1p(np.abs(x[outward] - x[outward][0]) / survey.scale)
        climb = height[outward] - np.minimum.accumulate(height[outward])
        faint = np.flatnonzero(climb > _FAINT + weight * math.isinf(end))
        found.append(float(x[outward][faint[0] if len(faint) else -1]))
    return found[0], found[1]


def first_grid(survey: Survey, ends: Ends) -> Grid:
    """The coarsest grid between two finite ends. A kink has a narrow cell of its own."""
    land, (low, high) = survey.land, ends
    least = least_width(survey)
    x = _probes(survey, ends, np.empty(0))
    middles = (x[1:] + x[:-1]) / 2
    beyond = np.maximum(np.abs(middles - survey.centre) - survey.scale, 0.0)
    flight = np.sqrt(survey.problem.mean_square_gradient(middles)) / redraw_rate(survey.problem)
    widest = np.minimum(high - low, 2 * survey.scale + 16 * beyond) / _FEWEST_CELLS
    width = np.fmin(np.maximum(2 * flight, beyond / 64 + least), widest)
    total = np.append(0.0, np.cumsum(np.diff(x) / width))
    count = min(math.ceil(total[-1]), _MOST_CELLS)
    even = np.interp(np.linspace(0, total[-1], count + 1), total, x)
    spikes, rungs = _spikes(survey, even, least)
    kinks = land.kinks[(land.kinks[:, 1] >= low - least) & (land.kinks[:, 0] <= high + least)]
    marks = np.concatenate([spikes, ends])
    kept = kinks.ravel()
    # Of points that differ by rounding alone, the one that means more stays.
    for points in (marks, survey.land.barriers, rungs, even):
        points = np.unique(points[(points >= low) & (points <= high)])
        points = points[np.diff(points, prepend=-np.inf) > least / 2]
        near = np.searchsorted(kept, points + least / 2) > np.searchsorted(kept, points - least / 2)
        kept = np.union1d(kept, points[~near])
    return Grid(kept, spikes, least)


def grids(grid: Grid, wanted: int | None) -> Iterator[Grid]:
    """Ever finer grids. If a count is `wanted` they are four, and the last has that many cells."""
    if wanted:
        while 2 * grid.size <= wanted:
            if grid.unsplit.all():  # the whole law is too narrow for that many
                yield from [grid] * 4
                return
            grid = grid.halved()
        places = np.arange(grid.size + 1)
        for count in (wanted // 8, wanted // 4, wanted // 2, wanted):
            even = np.interp(np.linspace(0, grid.size, max(count, 1) + 1), places, grid.edges)
            yield replace(grid, edges=even)
        return
    while True:
        yield grid
        grid = grid.halved()


def _probes(survey: Survey, ends: Ends, visited: Array) -> Array:
    """Points between the ends that resolve each well and each end, at every scale."""
    land = survey.land
    low, high = max(ends[0], land.x[0]), min(ends[1], land.x[-1])
    wells = land.minimisers[:: max(1, len(land.minimisers) // 16)]
    marks = np.concatenate([wells, ends, np.sort(visited)[:1], np.sort(visited)[-1:]])
    marks = marks[np.isfinite(marks)]
    near = np.add.outer(marks, survey.scale * np.append(-_DISTANCES, _DISTANCES)).ravel()
    first, last = np.clip(survey.features, low, high).tolist()
    even = np.linspace(first, last, 513)
    x = np.concatenate([near, even, marks, land.minimisers, [low, high]])
    return np.unique(x[(x >= low) & (x <= high)])


def _steepness(survey: Survey, x: Array) -> Array:
    """−(log ρ)′ if the gradients were constant: the root q ≠ 0 of E λ/(λ + qg) = 1."""
    p, rate = survey.steps.weights, redraw_rate(survey.problem)
    with np.errstate(all="ignore"):
        gradients = survey.steps.gradients(x)
        way = np.where(p @ gradients < 0, -1.0, 1.0)
        uphill = -way * gradients
        fastest = uphill.max(axis=0)
        speeds, share = uphill / fastest, np.full(len(x), 0.5)
        for halving in range(2, 18):
            share -= np.sign(p @ (speeds / (1 - share * speeds))) * 0.5**halving
        steepness = np.where(fastest > 0, rate * share / fastest, np.inf)
    return np.asarray(np.nan_to_num(way * steepness).clip(-1e100, 1e100))


def _spikes(survey: Survey, x: Array, least: float) -> tuple[Array, Array]:
    """The zeros at which the density is not smooth, and edges that close in on each."""
    steps, rate = survey.steps, redraw_rate(survey.problem)
    x = np.concatenate([x[:1] - 64 * least, x[1:-1], x[-1:] + 64 * least])

    def of_rows(points: Array, rows: Indices) -> Array:
        if steps.batch == 1:
            return survey.problem.gradients(points, rows)
        return np.array([steps.gradients(at)[row] for at, row in zip(points, rows, strict=True)])

    rows, cells, zeros = boundaries(of_rows, x, steps.gradients(x))
    if not len(zeros):
        return zeros, zeros
    p, nudge = steps.weights[rows], 1e-7 * survey.scale
    slopes = np.diff(of_rows(zeros[:, None] + [-nudge, nudge], rows))[:, 0] / (2 * nudge)
    with np.errstate(all="ignore"):
        powers = np.nan_to_num(rate * (1 - p) / slopes, nan=np.inf)
    sharp = (powers > 0) & (powers < 3)
    rungs = [np.empty(0)]
    for zero, share, power, cell in zip(
        *(a[sharp] for a in (zeros, p, powers, cells)), strict=True
    ):
        span = 2 * (x[cell + 1] - x[cell])
        stride = float(np.clip(math.sqrt(0.02 / (share * power)), 0.7, 8))
        depth = min(math.log(max(share * 2e4, 1)) / power, math.log(max(span / least, 1)))
        away = span * np.exp(-np.linspace(0, depth, math.ceil(depth / stride) + 1))
        rungs += [zero - away, zero + away] if depth else []
    return np.unique(zeros[sharp]), np.concatenate(rungs)
