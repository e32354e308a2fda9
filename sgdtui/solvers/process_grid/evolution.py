"""The process in time: on ever finer cells and shorter steps, until its law stops changing."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from sgdtui.arrays import Array
from sgdtui.law import Marginal
from sgdtui.problem.dynamics import redraw_rate
from sgdtui.result import Frame, Progress, Solution
from sgdtui.solvers.integrator import TOLERANCE, follow
from sgdtui.solvers.measure import grid_law
from sgdtui.solvers.process_grid.grid import Grid, first_grid, grids, window
from sgdtui.solvers.process_grid.reporting import judged
from sgdtui.solvers.process_grid.run import FEWEST_STEPS, Run
from sgdtui.solvers.settings import DEFAULT_TOLERANCE
from sgdtui.solvers.slack import by_refinement
from sgdtui.solvers.task import Solving, Task
from sgdtui.theory.survey import Survey

_FILM_WORK, _MOST_WORK = 1e7, 1.5e8  # cells times losses times steps
_FILM_CELLS = 2048
_ROUGH = 1e-8  # the tolerance of the flows that only size the grid


def solve(task: Task, moment: float) -> Solving:
    survey, time = task.survey, moment * task.problem.eta
    steps = round(moment)
    if obstacle := _obstacle(survey, time):
        yield Solution("not-applicable", obstacle)
        return
    first, reach = _layout(survey, time)
    found: list[Marginal] = []
    before = math.inf  # the error on the last grid
    for level, grid in enumerate(grids(first, task.settings.cells)):
        run = Run(survey, grid, _pace(survey, time) / 2**level)
        yield from run.advance(time)
        found = [*found[-2:], run.spread]
        if len(found) < 3:
            continue
        law = run.law
        slack = np.zeros(len(law.mass))
        if run.spread.mass.any():
            holder = np.searchsorted(grid.edges[1:-1], law.centres, "right")
            slack = by_refinement(found)[1][holder].clip(0, 1)
        missed = 1e3 * TOLERANCE * survey.scale * bool(time)
        best = grid_law(task, law, slack, reach, missed=missed)
        done = level == 3
        if not task.settings.cells:
            aim = task.settings.tolerance or DEFAULT_TOLERANCE
            levels = math.floor(math.log(_MOST_WORK / run.work(time), 4))
            hopeless = (
                0 < levels <= 2 and best.cdf_error * (best.cdf_error / before) ** levels > 4 * aim
            )
            done, before = best.cdf_error <= aim or levels < 1 or hopeless, best.cdf_error
        yield replace(judged(task, (best,), done), steps=steps)
        if done:
            return


def evolve(task: Task, steps: Sequence[float]) -> Iterator[Frame | Progress]:
    survey, eta = task.survey, task.problem.eta
    horizon = steps[-1] * eta
    if _obstacle(survey, horizon):
        return
    run = Run(survey, _layout(survey, horizon)[0], _pace(survey, horizon))
    while run.work(horizon) < _FILM_WORK and run.grid.size < _FILM_CELLS:
        run = Run(survey, run.grid.halved(), run.pace / 2)
    for before, moment in zip([0, *steps], steps, strict=False):
        yield from run.advance((moment - before) * eta)
        yield Frame(moment, run.law)


def _obstacle(survey: Survey, time: float) -> str:
    if survey.steps.batch > 1:
        return "The grid follows the process in time only with batch = 1. Use process."
    if not np.isfinite(_reach(survey, time)).all():
        return "By then some runs have blown up or left the grid's range. Use process."
    return ""


def _reach(survey: Survey, time: float) -> Array:
    """How far the runs with the most one-sided luck have gone, unless next to none get there."""
    land, start = survey.land, np.array([survey.start.min(), survey.start.max()])

    def velocity(x: Array) -> Array:
        gradients = survey.problem.gradients(x)
        return -np.array([gradients[:, 0].max(), gradients[:, 1].min()])

    held = np.array(window(survey, (-math.inf, math.inf), start))
    outward = velocity(start) * [-1, 1] > 0
    far = follow(velocity, start, np.where(outward, time, 0.0), survey.scale, held, _ROUGH)
    lost = ((far <= land.x[0]) | (far >= land.x[-1])) | np.isnan(velocity(far))
    return np.asarray(np.where(lost, np.nan, far))


def _layout(survey: Survey, time: float) -> tuple[Grid, tuple[float, float]]:
    """The first grid, and bounds on the support."""
    low, high = _reach(survey, time)
    margin = max(1e-6 * (high - low), 1e-9 * survey.scale)
    # Runs crowd before a spike that they have not yet reached, so the grid must take it in.
    room = np.abs(np.array(survey.defined) - [low, high]) / 2
    low, high = [low, high] + np.minimum((high - low) / 16, room) * [-1, 1]
    around = [trap for trap in survey.traps if trap.holds(survey.start).all()]
    support = (around[0].low, around[0].high) if around else (-math.inf, math.inf)
    ends = max(low - margin, support[0]), min(high + margin, support[1])
    return first_grid(survey, ends if ends[1] > ends[0] else (low - margin, high + margin)), support


def _pace(survey: Survey, time: float) -> float:
    """The longest time step: short beside a flight, a well's own time, and the whole."""
    points = np.append(survey.land.minimisers, survey.start.ravel()[:64])
    curvature = np.nan_to_num(np.abs(survey.problem.curvatures(points))).max()
    rate = redraw_rate(survey.problem)
    # Few runs are ever on their way down a stiff loss, so that way needs no resolving.
    stiffness = min(2 * curvature, max(100 * rate, curvature / 16))
    return 1 / max(rate, stiffness, FEWEST_STEPS / (time or 1.0))
