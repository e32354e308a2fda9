"""Stepping a law forward from the start."""

import math
from dataclasses import dataclass, field

import numpy as np
from sgdtui_kernels import transitions

from sgdtui.arrays import Array
from sgdtui.law import Marginal
from sgdtui.solvers.ulam.atoms import merged, stepped
from sgdtui.solvers.ulam.chain import Chain
from sgdtui.solvers.ulam.elimination import factorise, restrict
from sgdtui.solvers.ulam.grid import Grid
from sgdtui.solvers.ulam.work import Work
from sgdtui.theory.survey import Survey
from sgdtui.theory.traps import Ends

_MOST_POINTS = 1 << 14  # up to here, every history of losses is followed exactly
_MOST_EXACT_WORK = 3e8
_LAG = 240  # a multiple of every short period
_WORK_PER_YIELD = 2e7  # entries visited


def start_on(grid: Grid, start: Array, shares: Array | None = None) -> Array:
    """The mass that intervals and points, equally likely by default, put in each cell."""
    shares = np.full(len(start), 1 / len(start)) if shares is None else shares
    is_point = start[:, 0] == start[:, 1]
    on_grid = is_point & (start[:, 0] >= grid.edges[0]) & (start[:, 0] <= grid.edges[-1])
    points = start[on_grid, 0]
    cells = np.searchsorted(grid.edges, points + 1e-13 * np.abs(points), "right") - 1
    before = np.maximum(cells - 1, 0)  # an atom lies just before the cell that starts at it
    on_atom = (grid.widths[before] == 0) & np.isclose(grid.edges[before], points, 2e-13, 0)
    cells = np.where(on_atom, before, cells).clip(0, len(grid.active) - 1)
    mass = np.bincount(cells, shares[on_grid], len(grid.active)).astype(float)
    for (low, high), share in zip(start[~is_point], shares[~is_point], strict=True):
        mass += share * np.diff(grid.edges.clip(low, high)) / (high - low)
    return mass


@dataclass(eq=False)
class Run:
    """The law as it moves: weighted points for as long as they are few, and then cells."""

    survey: Survey
    chain: Chain
    start: Array
    implicit_steps: int = 256  # for a long stretch in which only slow modes are left
    steps: int = 0
    work: float = 0.0  # entries visited
    visited: Ends = (math.inf, -math.inf)  # the hull of where mass has been
    points: Array = field(init=False)  # empty once the law is on cells
    mass: Array = field(init=False)

    def __post_init__(self) -> None:
        start = self.start
        self.points, self.mass = np.empty(0), start_on(self.chain.grid, start)
        if (start[:, 0] == start[:, 1]).all():
            self.points, self.mass = merged(start[:, 0], np.full(len(start), 1 / len(start)), 0.0)

    def marginal(self) -> Marginal:
        """Its mass falls short of 1 by what has diverged."""
        if len(self.points):
            return Marginal.of_atoms(self.points, self.mass)
        return Marginal(self.chain.grid.edges, self.mass.copy())

    def advance(self, steps: int) -> Work[None]:
        """Go on until `steps` have been taken in all."""
        while self.steps < steps:
            points, mass, stop = self.points, self.mass.copy(), self.steps + _LAG
            if len(points):
                self._follow_points(min(steps, stop))
                yield
            else:
                yield from self._push(min(steps, stop))
            if self.steps < stop or not np.array_equal(points, self.points):
                continue
            change, left = np.abs(self.mass - mass).sum(), steps - self.steps
            # With several wells, a change too small to see may still add up.
            hidden = 1e-14 if len(self.survey.land.minimisers) > 1 and not len(points) else 0.0
            if (change + hidden) * left / _LAG < 1e-10 or (change < 1e-13 and not hidden):
                self.steps = steps - left % _LAG
            elif not len(points) and change < 0.1 and left > 16 * self.implicit_steps:
                yield from self._stride(steps)

    def _follow_points(self, steps: int) -> None:
        survey, (low, high) = self.survey, self.survey.runaway
        while len(self.points) and self.steps < steps:
            count = len(self.points) * len(survey.steps.weights)
            self.work += 20 * count + 1e4
            if count > _MOST_POINTS or self.work > _MOST_EXACT_WORK:
                self._onto_cells(self.points, self.mass)
                return
            self._visit(self.points[0], self.points[-1])
            points, mass = stepped(survey, self.points, self.mass)
            alive = (points >= low) & (points <= high) & (mass > 1e-30)
            if len(survey.land.kinks):
                alive &= ~np.isnan(survey.problem.mean_gradient(points))
            self.points, self.mass, self.steps = points[alive], mass[alive], self.steps + 1
            if not alive.any():
                self._onto_cells(self.points, self.mass)

    def _visit(self, low: float, high: float) -> None:
        self.visited = min(self.visited[0], float(low)), max(self.visited[1], float(high))

    def _onto_cells(self, points: Array, mass: Array) -> None:
        self.mass = start_on(self.chain.grid, np.stack([points, points], axis=1), mass)
        self.points = np.empty(0)

    def _push(self, steps: int) -> Work[None]:
        chain, spare = self.chain, np.zeros(len(self.mass))
        held = np.flatnonzero(self.mass)
        low, high = (held[0], held[-1] + 1) if len(held) else (0, 0)
        while self.steps < steps:
            if high > low:
                self._visit(chain.grid.edges[low], chain.grid.edges[high])
            entries = max(int(chain.starts[high] - chain.starts[low]), 1)
            count = min(
                steps - self.steps, math.ceil(_WORK_PER_YIELD / entries), 1 + self.steps // 8
            )
            low, high = transitions.push(
                chain.starts, chain.targets, chain.entries, self.mass, spare, low, high, count
            )
            self.steps, self.work = self.steps + count, self.work + count * entries
            yield

    def _stride(self, steps: int) -> Work[None]:
        """Implicit steps, each a geometric number of real ones, if only slow modes are left."""
        before, flows = self.mass.copy(), restrict(self.chain, np.arange(len(self.mass)))
        yield from self._push(self.steps + 1)
        if np.abs(self.mass - before).sum() > 1e-4 or not flows.is_affordable():
            return
        rate = self.implicit_steps / (steps - self.steps)
        factors = factorise(flows._replace(leaks=flows.leaks + rate))
        for _ in range(self.implicit_steps):
            self.mass = factors.visits(rate * self.mass)
            self.work += factors.band.size / 4
            yield
        self.steps = steps
