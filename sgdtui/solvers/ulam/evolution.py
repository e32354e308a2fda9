"""The law after a number of steps from the start."""

import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from sgdtui.arrays import Array
from sgdtui.law import Marginal
from sgdtui.result import Frame, Progress, Solution
from sgdtui.solvers.measure import grid_law
from sgdtui.solvers.task import Solving, Task
from sgdtui.solvers.ulam import accuracy
from sgdtui.solvers.ulam.atoms import merged, respawn_atoms, stepped
from sgdtui.solvers.ulam.chain import Chain, assemble
from sgdtui.solvers.ulam.elimination import factorise, restrict
from sgdtui.solvers.ulam.grid import Grid, outline, regrid, steps_across, whole, with_edges
from sgdtui.solvers.ulam.refine import CELLS_BY_MASS, FIRST_RESOLUTION, MOST_CELLS
from sgdtui.theory.survey import Survey
from sgdtui.theory.traps import Ends, Trap
from sgdtui_kernels import transitions

_MOST_POINTS = 1 << 14  # up to here, every history of losses is followed exactly
_MOST_EXACT_STEPS = 20_000
_LAG = 240  # a multiple of every short period
_WORK_PER_YIELD = 2e7  # entries visited
_MOST_WORK = 1e10


def start_on(grid: Grid, start: Array) -> Array:
    """The start's mass in each cell."""
    mass = np.zeros(len(grid.active))
    for low, high in start:
        if high > low:
            mass += np.diff(grid.edges.clip(low, high)) / (high - low)
        else:
            mass += _binned(grid, np.array([low]), np.ones(1))
    return mass / len(start)


def _binned(grid: Grid, points: Array, mass: Array) -> Array:
    within = (points >= grid.edges[0]) & (points <= grid.edges[-1])
    nudged = points[within] + 1e-13 * np.abs(points[within]) + 1e-300
    cells = np.searchsorted(grid.edges, nudged).clip(1, len(grid.active)) - 1
    before = np.maximum(cells - 1, 0)
    on_atom = (grid.widths[before] == 0) & np.isclose(grid.edges[before], points[within], 2e-13, 1e-300)
    return np.bincount(np.where(on_atom, before, cells), mass[within], len(grid.active))


@dataclass(eq=False)
class Run:
    """The law as it moves: weighted points for as long as they are few, and then cells."""

    survey: Survey
    chain: Chain
    implicit_steps: int = 256  # for a long stretch in which only slow modes are left
    steps: int = 0
    work: float = 0.0
    points: Array | None = field(init=False)
    mass: Array = field(init=False)

    def __post_init__(self) -> None:
        start = self.survey.start
        if (start[:, 0] == start[:, 1]).all():
            self.points, self.mass = merged(start[:, 0], np.full(len(start), 1 / len(start)), 0.0)
        else:
            self.points, self.mass = None, start_on(self.chain.grid, start)

    def marginal(self) -> Marginal:
        """Its mass falls short of 1 by what has diverged."""
        if self.points is None or not len(self.points):
            return Marginal(self.chain.grid.edges, self.mass.copy() if self.points is None else 0 * self.chain.leaks)
        mass = np.zeros(2 * len(self.points) - 1)
        mass[::2] = self.mass
        return Marginal(np.repeat(self.points, 2), mass)

    def advance(self, steps: int) -> Iterator[None]:
        """Go on until `steps` have been taken in all."""
        while self.steps < steps:
            before, began = (self.points, self.mass.copy()), self.steps
            if self.points is not None:
                self._follow_points(min(steps, self.steps + _LAG))
                yield
            else:
                yield from self._push(min(steps, self.steps + _LAG))
            if self.steps - began < _LAG or (before[0] is None) != (self.points is None):
                continue
            same_points = before[0] is None or np.array_equal(before[0], self.points)  # type: ignore[arg-type]
            change = np.abs(self.mass - before[1]).sum() if same_points else math.inf
            if change * (steps - self.steps) / _LAG < 1e-10 and self._repeats(change):
                self.steps = steps - (steps - self.steps) % _LAG
            elif self.points is None and change < 0.1 and steps - self.steps > 16 * self.implicit_steps:
                yield from self._stride(steps)

    def _repeats(self, change: float) -> bool:
        """A change too small to see may still add up, if passages between wells are rare."""
        return self.points is not None or len(self.survey.land.minimisers) < 2 or change > 1e-14

    def _follow_points(self, steps: int) -> None:
        low, high = self.survey.runaway
        while self.points is not None and self.steps < steps:
            crowded = len(self.points) * len(self.survey.steps.weights) > _MOST_POINTS
            if crowded or self.steps * len(self.points) > 16 * _MOST_EXACT_STEPS or self.steps > _MOST_EXACT_STEPS:
                self.points, self.mass = None, _binned(self.chain.grid, self.points, self.mass)
                return
            points, mass = stepped(self.survey, self.points, self.mass)
            alive = (points >= low) & (points <= high) & (mass > 1e-30)
            if len(self.survey.land.kinks):
                alive &= ~np.isnan(self.survey.problem.mean_gradient(points))
            self.points, self.mass, self.steps = points[alive], mass[alive], self.steps + 1

    def _push(self, steps: int) -> Iterator[None]:
        chain, spare = self.chain, np.zeros(len(self.mass))
        held = np.flatnonzero(self.mass)
        low, high = (held[0], held[-1] + 1) if len(held) else (0, 0)
        while self.steps < steps:
            entries = max(int(chain.starts[high] - chain.starts[low]), 1) if high > low else 1
            count = min(steps - self.steps, math.ceil(_WORK_PER_YIELD / entries))
            low, high = transitions.push(
                chain.starts, chain.targets, chain.entries, self.mass, spare, low, high, count
            )
            self.steps, self.work = self.steps + count, self.work + count * entries
            yield

    def _stride(self, steps: int) -> Iterator[None]:
        """Implicit steps, each a geometric number of real ones, if only slow modes are left."""
        before, flows = self.mass.copy(), restrict(self.chain, np.arange(len(self.mass)))
        yield from self._push(self.steps + 1)
        affordable = flows.cost() < _MOST_WORK and flows.size * (flows.lower + flows.upper) < 4e7
        if np.abs(self.mass - before).sum() > 1e-3 or not affordable:
            return
        rate = self.implicit_steps / (steps - self.steps)
        factors = factorise(flows._replace(leaks=flows.leaks + rate))
        for _ in range(self.implicit_steps):
            self.mass = factors.visits(rate * self.mass)
            self.work += factors.band.size / 4
            yield
        self.steps = steps


def evolve(task: Task, steps: list[int]) -> Iterator[Frame | Progress]:
    """The laws at a rising list of step counts, on a grid that is fine enough to draw."""
    base, closed = _reachable(task, steps[-1])
    across = steps_across(task.survey, base)
    resolution = float(np.clip(2e8 / (across.sum() * max(steps[-1], 1)), 4, 32))
    wanted = resolution * across + 1024 / len(across)
    run = _run_on(task, base, closed, wanted * min(1.0, MOST_CELLS / 4 / wanted.sum()), 16)
    for count in steps:
        for _ in run.advance(count):
            yield Progress("evolving")
        law = run.marginal()
        if law.mass.sum() > 0:
            yield Frame(count, Marginal(law.edges, law.mass / law.mass.sum()))


def solve_at(task: Task, moment: int) -> Solving:
    """The law after `moment` steps, on ever finer grids."""
    survey, settings = task.survey, task.settings
    tolerance = settings.tolerance or accuracy.DEFAULT_TOLERANCE
    base, closed = _reachable(task, moment)
    coarser: Marginal | None = None
    change: accuracy.Change | None = None
    for level in range(12):
        resolution = FIRST_RESOLUTION * 4.0**level
        mass = np.full(len(base.active), 1 / len(base.active)) if coarser is None else coarser.mass
        wanted = resolution * (steps_across(survey, base) + CELLS_BY_MASS * mass * (base.widths > 0))
        if settings.cells:
            wanted = base.widths / base.widths.sum() * max(settings.cells / 4.0 ** (2 - level), 1)
        wanted *= min(1.0, MOST_CELLS / 4.0 ** max(2 - level, 0) / wanted.sum())
        run = _run_on(task, base, closed, wanted, 32 << 2 * level)
        law = yield from _progress(run, moment)
        alive = law.mass.sum()
        if not alive > 0:
            yield Solution("no-law", "Every run has diverged by then.", diverged=1.0, steps=moment)
            return
        law = Marginal(law.edges, law.mass / alive)
        if run.points is not None:
            yield _solution(task, law, np.zeros(len(law.mass)), alive, f"{len(run.points)} atoms")
            return
        if coarser is not None:
            ratio = float(np.clip(len(law.mass) / len(coarser.mass), 1.5, 4))
            change = accuracy.refinement(law, coarser, ratio, change)
            slack = change.slack + accuracy.beyond_reach(law, 0.0, math.inf, survey.centre)
            solution = _solution(task, law, slack, alive, f"{len(law.mass)} cells")
            met = accuracy.shortfall(law, slack, tolerance, True) <= 1
            spent = len(law.mass) > MOST_CELLS / 2 or run.work > _MOST_WORK / 4
            last = level == 2 if settings.cells else met or spent or level == 11
            judged = settings.tolerance or not settings.cells
            yield accuracy.unconverged(solution, tolerance) if last and judged and not met else solution
            if last:
                return
        coarser, base = law, base if settings.cells else whole(law.edges)


def _progress(run: Run, moment: int) -> Generator[Progress, None, Marginal]:
    for _ in run.advance(moment):
        yield Progress(f"stepping on {len(run.chain.leaks)} cells", run.steps / moment)
    return run.marginal()


def _solution(task: Task, marginal: Marginal, slack: Array, alive: float, detail: str) -> Solution:
    held = np.flatnonzero(marginal.mass)
    support = (float(marginal.edges[held[0]]), float(marginal.edges[held[-1] + 1]))
    law = grid_law(task, marginal, slack, support)
    diverged = 1 - alive if alive < 1 - 1e-9 else 0.0
    law = replace(law, weight=1 - diverged)
    return Solution(laws=(law,), detail=detail, steps=task.moment, diverged=diverged)


def _run_on(task: Task, base: Grid, closed: bool, wanted: Array, implicit_steps: int) -> Run:
    survey = task.survey
    grid = regrid(survey, base, wanted)
    if not task.settings.cells:
        atoms = respawn_atoms(survey, Trap(float(grid.edges[0]), float(grid.edges[-1])))
        grid = with_edges(with_edges(grid, survey.start.ravel()), atoms, atoms=True)
    return Run(survey, assemble(survey, grid, closed), implicit_steps)


def _reachable(task: Task, steps: int) -> tuple[Grid, bool]:
    """A grid over everywhere that runs can be within `steps`, and whether none can leave it."""
    survey = task.survey
    if task.settings.domain:
        return outline(survey, task.settings.domain), False
    ends: Ends | None = (float(survey.start.min()), float(survey.start.max()))
    limits, closed = survey.range_from(ends)  # type: ignore[arg-type]
    for _ in range(steps if steps <= 256 else 0):
        ends = ends and survey.images.widened(*ends)
    if ends and steps <= 256:
        limits = max(limits[0], ends[0]), min(limits[1], ends[1])
    if limits[1] - limits[0] < 1e-9 * survey.scale:
        limits = limits[0] - 1e-9 * survey.scale, limits[1] + 1e-9 * survey.scale
    return outline(survey, limits), closed
