"""The laws on the way from the start, for any method that can evolve one."""

import math
from dataclasses import replace
from functools import cache, partial
from types import ModuleType

import numpy as np

from sgdtui.arrays import Array
from sgdtui.law import Marginal, distances, mixture
from sgdtui.result import Frame, Progress, Solution
from sgdtui.solvers.task import Solving, Task

_FRAME_CELLS = 1024


def with_frames(module: ModuleType, task: Task) -> Solving:
    """The method's solutions, then the last of them again with the `frames` that were asked for."""
    solution = Solution()
    for item in module.solve(task):
        solution = item if isinstance(item, Solution) else solution
        yield item
    if not task.settings.frames or solution.status == "not-applicable":
        return
    if not hasattr(module, "evolve"):
        yield solution.noting("It gives no frames with several variables; particles does.")
        return
    stationary = solution
    if task.moment is not None:
        settings = task.settings.model_copy(update={"steps": None, "time": None})
        for item in module.solve(replace(task, settings=settings)):
            stationary = item if isinstance(item, Solution) else stationary
            yield Progress("finding the stationary law")
    yield from _frames(module, task, solution, stationary)


def _frame_steps(horizon: float, count: int, whole: bool) -> list[float]:
    """Up to `count` step counts that end at `horizon`, closer together near the start."""
    wanted = (horizon * np.linspace(1, 0, count) ** 2).tolist()
    if whole:
        return sorted({round(steps) for steps in wanted})
    return sorted({horizon, *(float(f"{steps:.4g}") for steps in wanted[1:])})


def _fitted_rate(times: Array, apart: Array, error: float) -> float:
    """The slope of −log distance, late in its fall but before the laws' own error hides it."""
    clear = np.logical_and.accumulate(apart > max(4 * error, 3 * apart.min(), 1e-9 * apart.max()))
    if clear.sum() < 3:
        return math.nan
    times, apart = times[clear], apart[clear]
    late = times >= min(times[-1] / 2, times[-3])
    return float(-np.polyfit(times[late], np.log(apart[late]), 1)[0])


def _frames(module: ModuleType, task: Task, solution: Solution, stationary: Solution) -> Solving:
    limit = cache(partial(mixture, stationary.laws)) if stationary.laws else None
    horizon = task.survey.settling_steps if task.exact_moment is None else task.exact_moment
    steps = _frame_steps(horizon, task.settings.frames, whole=not task.dynamics.continuous)
    frames: list[Frame] = []
    for item in module.evolve(task, steps):
        if isinstance(item, Frame):
            distance = distances(item.marginal, limit(item.variable)).w1 if limit else np.nan
            frames.append(replace(item, marginal=_thinned(item.marginal), distance=distance))
        yield Progress("evolving from the start", len(frames) / len(steps))
    rate = math.nan
    if limit and frames:
        counts, apart = np.array([(frame.steps, frame.distance) for frame in frames]).T
        error = max(law.error for law in stationary.laws)
        rate = _fitted_rate(counts * task.problem.eta, apart, error) if error >= 0 else rate
    yield replace(solution, frames=tuple(frames), rate=rate)


def _thinned(marginal: Marginal) -> Marginal:
    """The law on fewer cells, keeping heavy atoms and narrow peaks: frames are many."""
    count = len(marginal.mass)
    if count <= _FRAME_CELLS:
        return marginal
    by_mass = np.searchsorted(marginal.cumulative, np.linspace(0, 1, _FRAME_CELLS // 4))
    by_index = np.linspace(0, count, _FRAME_CELLS // 2).astype(np.intp)
    return marginal.joined(
        np.unique(np.concatenate([by_index, by_mass - 1, by_mass]).clip(0, count))
    )
