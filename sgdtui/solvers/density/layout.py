"""Cells for a diffusion in time, fitted to where its law goes by a few coarse runs."""

import math
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sgdtui.arrays import Array
from sgdtui.law import Marginal
from sgdtui.result import Progress
from sgdtui.solvers.density import cells
from sgdtui.solvers.density.equation import Equation
from sgdtui.solvers.density.rooms import Room, is_lost
from sgdtui.solvers.density.scharfetter_gummel import Chain, chain
from sgdtui.theory.survey import Survey

_PILOT_CELLS = 384
_STEP_ERROR = 1e-4
_ABSENT = 1e-16  # the grid ends where no more than this has been beyond it


@dataclass(frozen=True, eq=False)
class Layout:
    """Where cells are wanted: `shares` of them between neighbouring `x`."""

    equation: Equation
    line: list[Room]
    rooms: list[Room]  # those that runs can be in, left to right
    holds: list[tuple[float, int]]  # the ends at which runs pile up, and the side that lies beyond
    x: Array
    shares: Array

    def chain(self, count: int) -> Chain:
        survey, start = self.equation.survey, self.equation.survey.start
        marks = np.append(survey.land.kinks.mean(axis=1), start[start[:, 0] < start[:, 1]])
        edges = cells.snapped(cells.spread_evenly(self.x, self.shares, count), marks)
        cuts = np.array([room.stretch.low for room in self.line])
        return chain(self.equation, self.line, cells.snapped(edges, cuts), self.holds)


def fit(
    equation: Equation, line: list[Room], times: Sequence[float]
) -> Generator[Progress, None, Layout]:
    """Run on a coarse grid, fit the grid to what was seen, and repeat until it stops shrinking."""
    survey = equation.survey
    narrowest = equation.nudge(survey.start.max()) / 2
    visited, holds = _visited(line, survey.start)
    x = _widest_grid(equation, visited, holds, narrowest)
    layout = Layout(equation, line, visited, holds, x, np.ones(_PILOT_CELLS))
    on_the_way = np.geomspace(min(equation.eta, times[0] / 16), times[-1], 24)
    before = math.inf
    for attempt in range(8):
        moving = layout.chain(_PILOT_CELLS)
        x, seen = moving.edges, moving.mass[1:-1].copy()
        width = float(np.median(np.diff(x)))
        if attempt > 1 and width > before / 2:
            break
        needs, before = np.zeros((2, len(seen))), width
        for time in np.union1d(on_the_way, times).tolist():
            yield from moving.run_to(time, _STEP_ERROR)
            marginal = moving.marginal
            needs[int(time in times)] += _need(marginal)
            seen = np.maximum(seen, marginal.mass)
        # A far tail counts by its part in the variance.
        held = np.flatnonzero(seen * (1 + ((x[1:] - survey.centre) / survey.scale) ** 2) > _ABSENT)
        first, last = max(held[0] - 2, 0), min(held[-1] + 3, len(seen))
        if x[last] - x[first] < narrowest:
            break
        x, needs = x[first : last + 1], needs[:, first:last]
        parts = (needs[0], needs[1], np.diff(_stretched(survey, x)))
        layout = replace(layout, x=x, shares=_graded(x, cells.blend(parts, (0.3, 0.5, 0.2))))
    return layout


def _stretched(survey: Survey, x: Array) -> Array:
    """A coordinate that is linear among the problem's features, and logarithmic far from them."""
    return np.arcsinh(4 * (x - survey.centre) / survey.scale)


def _widest_grid(
    equation: Equation, visited: list[Room], holds: list[tuple[float, int]], narrowest: float
) -> Array:
    survey, start = equation.survey, equation.survey.start
    radius, margin = 1e12 * survey.scale, survey.scale / 8 if holds else 0.0
    low = max(visited[0].stretch.low - margin, equation.reach[0], survey.centre - radius)
    high = min(visited[-1].stretch.high + margin, equation.reach[1], survey.centre + radius)
    low, high = min(low, start.min()), max(high, start.max())
    ends = np.array([low, max(high, low + narrowest)])
    first, last = _stretched(survey, ends).tolist()
    x = survey.centre + survey.scale / 4 * np.sinh(np.linspace(first, last, _PILOT_CELLS + 1))
    x[[0, -1]] = ends
    return np.asarray(x)


def _need(marginal: Marginal) -> Array:
    """The share of the cells that each cell of one law should get."""
    density = marginal.density
    steps = np.abs(np.diff(density, prepend=0.0, append=0.0))
    need = np.sqrt((steps[1:] + steps[:-1] + density / 16) * marginal.widths)
    return np.asarray(need / max(need.sum(), 1e-300))


def _graded(x: Array, shares: Array) -> Array:
    """Shares whose cells change width slowly, since a sudden change costs an order."""
    widths = np.diff(x)
    logs = np.log(shares / widths)
    for _ in range(4):
        padded = np.pad(logs, 1, "edge")
        logs = (padded[:-2] + 2 * logs + padded[2:]) / 4
    return np.asarray(np.maximum(np.exp(logs) * widths, shares / 2))


def _visited(line: list[Room], start: Array) -> tuple[list[Room], list[tuple[float, int]]]:
    """The rooms that runs can be in, and the ends of those that stop runs as atoms."""
    found, holds = set(), set()
    for index, room in enumerate(line):
        low, high = room.stretch.ends
        rounding = 1e-12 * np.ptp(start, axis=1)  # a start that fills a trap may stick out by this
        if not ((start[:, 1] >= low + rounding) & (start[:, 0] <= high - rounding)).any():
            continue
        found.add(index)
        for side, direction in enumerate((-1, 1)):
            here = index
            while line[here].lets_out(side) and not is_lost(line, here, side):
                if line[here].sticky[side] or line[here + direction].stretch.kind == "rest":
                    holds.add((line[here].stretch.ends[side], side))
                    break
                here += direction
                found.add(here)
                if line[here].sticky[1 - side]:
                    holds.add((line[here].stretch.ends[1 - side], 1 - side))
    return [line[index] for index in sorted(found)], sorted(holds)
