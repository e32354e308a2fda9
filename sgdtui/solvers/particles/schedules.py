"""A changing step size: how long to run by default, and when the process jumps."""

import math
from dataclasses import replace

import numpy as np

from sgdtui.arrays import Array
from sgdtui.problem.dynamics import redraw_rate
from sgdtui.solvers.task import AnyTask

_CELLS = 1 << 16
_STEPS = 1000, 100_000  # the least and the most by default
_REDRAWS = 4000  # of the process, at most, by default


def with_horizon(task: AnyTask) -> AnyTask:
    """A schedule has no stationary law, so it runs ten times as long as its first step size would
    take to settle. The process stops sooner if its ever shorter waits grow too many.
    """
    if not task.dynamics.schedule or task.moment is not None:
        return task
    steps = float(np.clip(10 * task.survey.settling_steps, *_STEPS))
    if task.dynamics.continuous:
        k, hazard = _hazard(task, steps)
        steps = float(k[hazard <= _REDRAWS][-1])
    rounded = max(1, math.floor(float(f"{steps:.2g}")))
    return replace(task, settings=task.settings.model_copy(update={"steps": rounded}))


def obstacle(task: AnyTask) -> str:
    """Why the process cannot follow its schedule to the end, if it cannot."""
    if not (task.dynamics.schedule and task.dynamics.continuous):
        return ""
    k, hazard = _hazard(task, task.exact_moment or 0.0)
    if hazard[-1] < 1e12:
        return ""
    time = k[hazard < 1e12][-1] * task.problem.eta
    return (
        f"By time {time:.3g} the step size is so small that the process jumps without end. "
        "Set an earlier time, or let the schedule fall more slowly."
    )


def jump_times(task: AnyTask) -> tuple[float, Array]:
    """The mean number of redraws in all, and the times by which a share s² of them is expected,
    for evenly spaced s. That is finest at the start, where waits are longest.
    """
    k, hazard = _hazard(task, task.exact_moment or 1.0)
    shares = (np.arange(_CELLS + 2) / _CELLS) ** 2  # one to spare, for interpolating at the end
    return float(hazard[-1]), np.interp(shares * hazard[-1], hazard, k) * task.problem.eta


def _hazard(task: AnyTask, steps: float) -> tuple[Array, Array]:
    """Step counts, and the integral of the redraw rate up to each, by the midpoint rule."""
    problem, k = task.problem, steps * np.linspace(0, 1, _CELLS + 1) ** 2
    with np.errstate(all="ignore"):
        sizes = task.dynamics.step_sizes(problem, (k[1:] + k[:-1]) / 2)
        rates = np.where(sizes > 0, redraw_rate(problem) * problem.eta / sizes, np.inf)
        return k, np.append(0.0, np.cumsum(rates * np.diff(k) * problem.eta))
