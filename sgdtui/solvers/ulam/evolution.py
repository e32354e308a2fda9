"""The law after a number of steps from the start."""

import math
from collections.abc import Generator, Iterator
from dataclasses import replace

import numpy as np

from sgdtui.arrays import Array
from sgdtui.law import Marginal
from sgdtui.result import Frame, Progress, Solution
from sgdtui.solvers.measure import grid_law
from sgdtui.solvers.settings import DEFAULT_TOLERANCE
from sgdtui.solvers.task import Solving, Task
from sgdtui.solvers.ulam import accuracy
from sgdtui.solvers.ulam.atoms import respawn_atoms
from sgdtui.solvers.ulam.chain import assemble
from sgdtui.solvers.ulam.grid import (
    CELLS_BY_MASS,
    FIRST_RESOLUTION,
    MOST_CELLS,
    Grid,
    outline,
    regrid,
    steps_across,
    whole,
    with_edges,
)
from sgdtui.solvers.ulam.run import Run
from sgdtui.theory.survey import Survey
from sgdtui.theory.traps import Ends, Trap

_MOST_WORK = 1e10  # entries visited
_FEW_STEPS = 256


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
    tolerance = settings.tolerance or DEFAULT_TOLERANCE
    base, closed = _reachable(task, moment)
    coarser: Marginal | None = None
    change: accuracy.Change | None = None
    for level in range(12):
        resolution = FIRST_RESOLUTION * 4.0**level
        if settings.cells:
            wanted = base.widths / base.widths.sum() * max(settings.cells / 4.0 ** (2 - level), 1)
        else:
            mass = 1 / len(base.active) if coarser is None else coarser.mass * (base.widths > 0)
            wanted = resolution * (steps_across(survey, base) + CELLS_BY_MASS * mass) * base.active
        wanted *= min(1.0, MOST_CELLS / 4.0 ** max(2 - level, 0) / wanted.sum())
        run = _run_on(task, base, closed, wanted, 32 << 2 * level)
        law = yield from _progress(run, moment)
        alive = law.mass.sum()
        if not alive > 0:
            yield Solution("no-law", "Every run has diverged by then.", diverged=1.0, steps=moment)
            return
        law = Marginal(law.edges, law.mass / alive)
        if len(run.points):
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
            yield (
                accuracy.unconverged(solution, tolerance)
                if last and judged and not met
                else solution
            )
            if last:
                return
        coarser = law
        if not settings.cells:  # a coarse grid spreads mass too far, so it shows where mass can go
            held = law.hull
            low, high = min(run.visited[0], held[0]), max(run.visited[1], held[1])
            margin = (high - low) / 16
            base = Grid(
                law.edges, whole(law.edges).meets(np.array([[low - margin, high + margin]]))
            )


def _progress(run: Run, moment: int) -> Generator[Progress, None, Marginal]:
    for _ in run.advance(moment):
        yield Progress(f"stepping on {len(run.chain.leaks)} cells", run.steps / moment)
    return run.marginal()


def _solution(task: Task, marginal: Marginal, slack: Array, alive: float, detail: str) -> Solution:
    law = grid_law(task, marginal, slack, marginal.hull)
    diverged = 1 - alive if alive < 1 - 1e-9 else 0.0
    law = replace(law, weight=1 - diverged)
    return Solution(laws=(law,), detail=detail, steps=task.moment, diverged=diverged)


def _run_on(task: Task, base: Grid, closed: bool, wanted: Array, implicit_steps: int) -> Run:
    survey = task.survey
    grid = regrid(survey, base, wanted)
    if not task.settings.cells:
        atoms = respawn_atoms(survey, Trap(float(grid.edges[0]), float(grid.edges[-1])))
        grid = with_edges(with_edges(grid, survey.start.ravel()), atoms, atoms=True)
    return Run(survey, assemble(survey, grid, closed), survey.start, implicit_steps)


def _reachable(task: Task, steps: int) -> tuple[Grid, bool]:
    """A grid over everywhere that runs can be within `steps`, and whether none can leave it."""
    survey = task.survey
    if task.settings.domain:
        return outline(survey, task.settings.domain), False
    start = float(survey.start.min()), float(survey.start.max())
    limits, closed = survey.range_from(start)
    if steps <= _FEW_STEPS or math.isinf(limits[1] - limits[0]):
        ends = _hull_after(survey, start, steps)
        closed = closed or (
            limits[0] <= ends[0] and ends[1] <= limits[1] and math.isfinite(ends[1] - ends[0])
        )
        limits = max(limits[0], ends[0]), min(limits[1], ends[1])
    if limits[1] - limits[0] < 1e-9 * survey.scale:
        limits = limits[0] - 1e-9 * survey.scale, limits[1] + 1e-9 * survey.scale
    return outline(survey, limits), closed


def _hull_after(survey: Survey, start: Ends, steps: int) -> Ends:
    """An interval that holds every run for this many steps. A growth that is not speeding up is
    carried on at its last pace.
    """
    hulls = [start] * 3
    for _ in range(min(steps, _FEW_STEPS)):
        hulls.append(survey.images.widened(*hulls[-1]) or (-math.inf, math.inf))
    with np.errstate(invalid="ignore"):
        before, last = np.abs(np.diff(hulls[-3:], axis=0)).max(axis=1)
    ahead = max(steps - _FEW_STEPS, 0)
    reach = 0.0 if not ahead else ahead * last if last <= before * (1 + 1e-9) else math.inf
    return hulls[-1][0] - reach, hulls[-1][1] + reach
