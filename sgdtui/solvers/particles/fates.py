"""What has become of a run: it has diverged, reached a trap, or is still on its way."""

import math

import numpy as np

from sgdtui.arrays import Array, Mask
from sgdtui.solvers.task import Task
from sgdtui.theory.survey import Survey
from sgdtui.theory.traps import Ends


def alive(task: Task, x: Array) -> Mask:
    """Which of the positions (variables, particles) belong to runs that have not diverged."""
    low, high = bounds(task)
    living = np.asarray(np.isfinite(x).all(axis=0) & (x[0] >= low) & (x[0] <= high))
    if has_edge(task.survey):
        land = task.survey.land
        undefined = np.isnan(land.lowest)
        after = np.searchsorted(land.x, x[0]).clip(1, len(land.x) - 1)
        doubtful = np.flatnonzero(living & (undefined[after] | undefined[after - 1]))
        living[doubtful] = ~np.isnan(task.problem.mean_gradient(x[0, doubtful]))
    return living


def has_edge(survey: Survey) -> bool:
    """Whether the losses are undefined somewhere."""
    return bool(np.isnan(survey.land.lowest).any())


def on_the_way(task: Task, x: Array) -> Mask:
    """Which runs have neither diverged nor reached a trap."""
    survey, away = task.survey, np.ones(x.shape[1], bool)
    for trap in survey.traps:
        margin = resolution(survey) if trap.kind == "interval" else nearness(survey)
        away &= ~trap.holds(x[0], margin)
    return away & alive(task, x) if away.any() else away


def come_to_rest(survey: Survey, x: Array) -> None:
    """Put the runs that have all but reached a point or a plateau on it. Exactly, they never do."""
    for trap in survey.traps:
        if trap.kind in ("point", "plateau"):
            near = trap.holds(x[0], nearness(survey))
            x[0, near] = x[0, near].clip(trap.low, trap.high)


def resolution(survey: Survey) -> float:
    """Positions this close differ by rounding alone."""
    return max(1e-12 * survey.scale, 4 * math.ulp(abs(survey.centre) + survey.scale))


def nearness(survey: Survey) -> float:
    """A run this near to its limit has arrived: rounding swallows its steps a little sooner."""
    stall = math.ulp(abs(survey.centre) + survey.scale) * min(survey.settling_steps, 1e6)
    return max(1e-9 * survey.scale, stall)


def bounds(task: Task) -> Ends:
    """Past these a run blows up or, given unlimited time, is carried off by every step.

    Where there is no trap, the problem's domain marks the point of no return.
    """
    survey = task.survey
    low, high = survey.runaway
    if task.moment is None and not survey.traps:
        return task.problem.spec.domain or survey.runaway
    if task.moment is None:
        leftward, rightward = survey.land.leftward, survey.land.rightward
        if len(leftward) and leftward[0, 0] == -math.inf < leftward[0, 1] < survey.traps[0].low:
            low = max(low, float(leftward[0, 1]) - nearness(survey))
        if (
            len(rightward)
            and survey.traps[-1].high < rightward[-1, 0] < rightward[-1, 1] == math.inf
        ):
            high = min(high, float(rightward[-1, 0]) + nearness(survey))
    return low, high
