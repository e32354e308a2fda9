"""Where there is no law: the shape of the runs that are left, and the rate at which they go."""

import math
from dataclasses import replace

import numpy as np

from sgdtui.result import Solution
from sgdtui.solvers.task import Solving, Task
from sgdtui.solvers.ulam import fixed
from sgdtui.solvers.ulam.estimate import Estimate
from sgdtui.solvers.ulam.grid import whole
from sgdtui.solvers.ulam.level import Level, Region, solve_on
from sgdtui.solvers.ulam.refine import Goal, locate, to_goal
from sgdtui.solvers.ulam.work import Work, reported
from sgdtui.theory.survey import Survey
from sgdtui.theory.traps import Ends, Trap

_WINDOW = 32  # scales each way, where nothing else ends the window
_CELLS_TO_DRAW = 2048
_MOSTLY = 0.999


def no_law(task: Task, goal: Goal) -> Solving:
    survey, settings = task.survey, task.settings
    solution = Solution("no-law", f"{survey.theory.summary} {_advice(survey)}")
    yield solution
    margin = 1e-3 * survey.scale
    fatal = survey.range_from((survey.features[0] - margin, survey.features[1] + margin))[0]
    gone = survey.no_return(1 + 1e-9)
    fatal = max(fatal[0], gone[0] - margin), min(fatal[1], gone[1] + margin)
    far = _WINDOW * survey.scale
    window = (max(fatal[0], survey.centre - far), min(fatal[1], survey.centre + far))
    if np.isfinite(fatal).all():
        window = fatal
    chosen = settings.domain or (None if window == fatal else task.problem.spec.domain)
    region = Region(survey, Trap(*(chosen or window)), leaky=True, threads=task.threads)
    estimate = yield from reported(_shape(region, fatal, settings.cells, goal), "solving")
    level = estimate.level
    is_true_rate = _share_lost_for_good(level, fatal) > _MOSTLY
    if level.escape_rate == 1:
        note = "No run lingers, so there is no quasi-stationary shape."
        rate = 1.0 if is_true_rate else math.nan
        yield replace(solution.noting(note), escape_rate=rate)
        return
    if is_true_rate and estimate.shortfall(goal.tolerance) > 1:
        solution = solution.noting("The rate may be off by over 1%.")
    yield replace(
        solution,
        detail=f"{len(level.logs)} cells",
        escape_rate=level.escape_rate if is_true_rate else math.nan,
        quasi_stationary=level.marginal,
    )


def _shape(region: Region, fatal: Ends, cells: int | None, goal: Goal) -> Work[Estimate]:
    """Refined for the sake of its rate; where that means nothing, only enough to draw it."""
    window = (region.trap.low, region.trap.high)
    if np.isfinite(fatal).any():
        (rough,) = yield from locate(region)
        if _share_lost_for_good(rough, fatal) > _MOSTLY:
            work = fixed.on_even_grid(region, window, cells) if cells else to_goal(region, goal)
            return (yield from work)[0]
    edges = np.linspace(*window, (cells or _CELLS_TO_DRAW) + 1)
    return Estimate((yield from solve_on(region, whole(edges), None, 1e-3))[0], math.nan)


def _advice(survey: Survey) -> str:
    if len(survey.land.minimisers):
        return "Try a smaller eta, or set steps."
    return "The mean loss has no minimiser. Set steps for the law at a given moment."


def _share_lost_for_good(level: Level, fatal: Ends) -> float:
    """Of the mass that leaves the window in a step, the share that cannot come back."""
    steps, (low, high) = level.region.survey.steps, level.grid.edges[[0, -1]]
    if low <= fatal[0] and high >= fatal[1]:
        return 1.0
    if np.isinf(fatal).all():
        return 0.0
    stride = max(1, len(level.logs) * len(steps.weights) >> 20)
    images, mass = steps(level.grid.edges[::stride]), np.append(level.marginal.mass, 0)[::stride]
    mass = mass + np.roll(mass, 1)
    gone = steps.weights @ ~((images >= fatal[0]) & (images <= fatal[1])) @ mass
    leaves = steps.weights @ ~((images >= low) & (images <= high)) @ mass
    return float(gone / leaves) if leaves > 0 else 1.0
