"""Finding the part of the plane that holds a law, and laying cells on it."""

import math
from typing import NamedTuple

import numpy as np

from sgdtui.arrays import Array, Mask
from sgdtui.solvers.ulam.plane.level import Level, Solver, solve_on
from sgdtui.solvers.ulam.work import Work
from sgdtui.theory.space.survey import Space

SEARCH_CELLS = 48
_TAIL = 1e-9  # the mass, and the share of the variance, that a window may leave out
_FARTHEST = 5  # decades beyond the first window
_MOST_MOVES = 24
_DEVIATIONS = 8
_EVEN = 16  # a window of up to this many interquartile ranges gets even cells


class Span(NamedTuple):
    """One side of a window. Cells widen with the distance from a `core` around `middle`."""

    low: float
    high: float
    middle: float = 0.0
    core: float = math.inf

    def edges(self, cells: int) -> Array:
        if self.high - self.low <= _EVEN * self.core:
            return np.linspace(self.low, self.high, cells + 1)
        low, high = (math.asinh((end - self.middle) / (2 * self.core)) for end in self[:2])
        return np.asarray(self.middle + 2 * self.core * np.sinh(np.linspace(low, high, cells + 1)))


Window = tuple[Span, Span]


def edges_on(window: Window, cells: tuple[int, int]) -> tuple[Array, Array]:
    return window[0].edges(cells[0]), window[1].edges(cells[1])


def window_of(level: Level) -> Window:
    x, y = (Span(float(ends[0]), float(ends[-1]), float(ends[0])) for ends in level.edges)
    return x, y


def widened(level: Level) -> Window:
    """Thirty times as wide, with about half of the cells left on the level's own window."""
    x, y = (
        Span(low - 15 * (high - low), high + 15 * (high - low), (low + high) / 2, (high - low) / 12)
        for low, high, *_ in window_of(level)
    )
    return x, y


def first_window(space: Space) -> Window:
    """Around the minimisers or else the start, with room for a few steps and a normal law."""
    problem, theory, bowls = space.problem, space.theory, space.terrain.bowls
    points = theory.minimisers.T if len(theory.minimisers) else theory.start.transpose(1, 0, 2)
    points = points.reshape(2, -1)
    steps = problem.eta * np.abs(np.nan_to_num(problem.partials(points))).max(axis=(1, 2))
    margin = np.maximum(4 * steps, np.ptp(points, axis=1) / 2)
    size = float(np.abs(points).max())
    if margin.max() <= 1e-8 * size:  # nothing moves there, except by rounding
        margin = np.full(2, 1e-3 * (size or 1.0))
    margin = np.maximum(margin, margin.max() / 4)
    if len(bowls) == 1 and bowls[0].regular and not theory.flat:
        deviations = np.sqrt(np.abs(np.diag(bowls[0].spread(problem.eta))))
        margin = np.maximum(margin, _DEVIATIONS * deviations)
    (x, y) = map(Span, points.min(axis=1) - margin, points.max(axis=1) + margin, strict=True)
    return x, y


def fitted(level: Level, wells: Array, index: float, grow: bool = False) -> Window:
    """The window that holds a level's mass and its wells. With `grow`, further where it is cut."""
    cells = [
        np.searchsorted(edges, wells[:, v]).clip(1, len(edges) - 1) - 1
        for v, edges in enumerate(level.edges)
    ]
    held = wells[level.logs[tuple(cells)] > -np.inf] if len(wells) > 1 else wells[:0]
    spans = []
    for variable in (0, 1):
        law = level.planar.marginal(variable)
        lower, middle, upper = law.quantile(np.array([0.25, 0.5, 0.75]))
        spread = float(np.ptp(held[:, variable])) if len(held) else 0.0
        core = max(upper - lower, spread, 1e-15 * abs(middle), 1e-100)
        order = 0 if index <= 1 else 1 if index <= 2 else 2
        weights = law.mass * (1 + np.abs((law.centres - middle) / core) ** order)
        before, after = np.cumsum(weights), np.cumsum(weights[::-1])
        first = int(np.searchsorted(before, _TAIL * before[-1]))
        last = len(weights) - int(np.searchsorted(after, _TAIL * after[-1]))
        low, high = law.edges[max(first - 1, 0)], law.edges[min(last + 1, len(weights))]
        if len(held):
            reach = 2 * (upper - lower)
            low = max(law.edges[0], min(low, held[:, variable].min() - reach))
            high = min(law.edges[-1], max(high, held[:, variable].max() + reach))
        if grow and level.leak > _TAIL / 100:
            factor = 7 if high - low > _EVEN * core else 1
            lost = level.leak > 1e-5  # then mass may jump clean out of the window
            low -= factor * (middle - low) * (lost or first <= 1)
            high += factor * (high - middle) * (lost or last >= len(weights) - 1)
        spans.append(Span(float(low), float(high), float(middle), float(core)))
    return spans[0], spans[1]


def locate(solver: Solver, window: Window, wells: Array, index: float) -> Work[list[Level]]:
    """Coarse levels, each on a window that fits it. One that still leaks does so on any window."""
    found: list[Level] = []
    waiting, leak = [(window, 0)], math.inf
    # Coarse cells fatten a heavy tail, so they would chase it for ever. Its index says how far.
    decades = min(4 / (index - 2) + 0.5, _FARTHEST) if 2 < index < math.inf else _FARTHEST
    reach = [10**decades * (span.high - span.low) for span in window]
    limits = [(span.low - far, span.high + far) for span, far in zip(window, reach, strict=True)]
    while waiting:
        window, moves = waiting.pop()
        levels = yield from solve_on(solver, edges_on(window, (SEARCH_CELLS,) * 2), None)
        for level in levels:
            x, y = (
                span._replace(low=max(span.low, low), high=min(span.high, high))
                for span, (low, high) in zip(fitted(level, wells, index, True), limits, strict=True)
            )
            moved = x, y
            if len(levels) > 1 and any(level.overlaps(other) for other in found):
                continue
            sizes = [
                (new.high - new.low) / (old.high - old.low)
                for new, old in zip(moved, window, strict=True)
            ]
            grows, shrinks = max(sizes) > 1.2, min(sizes) < 0.6 and not collapsed(moved).all()
            hopeless = grows and moves > 3 and level.leak > 0.7 * leak and math.isinf(index)
            leak = level.leak if grows else math.inf
            if moves < _MOST_MOVES and not hopeless and (grows or shrinks or len(levels) > 1):
                waiting.append((_not_too_thin(moved), moves + 1))
            elif not any(level.overlaps(other) for other in found):
                found.append(level)
    return found


def collapsed(window: Window, leeway: float = 1) -> Mask:
    """For each variable, whether its span has shrunk to what must be a single value."""
    return np.array(
        [
            span.high - span.low <= 4 * leeway * least
            for span, least in zip(window, _least(window), strict=True)
        ]
    )


def _least(window: Window) -> list[float]:
    widest = max(span.high - span.low for span in window)
    return [max(1e-9 * widest, 1e-11 * abs(span.middle), 1e-14) for span in window]


def _not_too_thin(window: Window) -> Window:
    x, y = (
        span
        if span.high - span.low > least
        else Span(span.middle - least / 2, span.middle + least / 2, span.middle)
        for span, least in zip(window, _least(window), strict=True)
    )
    return x, y
