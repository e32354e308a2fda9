"""Runs without noise: steps of gradient descent on F, or its gradient flow."""

from collections.abc import Generator
from functools import lru_cache, partial

import numpy as np

from sgdtui.arrays import Array
from sgdtui.result import Paths, Progress
from sgdtui.solvers.integrator import TOLERANCE, follow
from sgdtui.solvers.task import Task
from sgdtui.theory.roots import crossings, touch_points
from sgdtui.theory.scan import RISING, signs
from sgdtui.theory.survey import Survey

_MOMENTS = 1000
_LONGEST_PATH = 100_000
_AT_ONCE = 256
_DRAWN = 1e-9  # the tolerance of a path


def slope(survey: Survey, x: Array) -> Array:
    """F′, and exactly 0 where the gradients cancel to within rounding."""
    return np.asarray(signs(survey.problem, x)[RISING])


@lru_cache(maxsize=4)
def stops(survey: Survey) -> Array:
    """Where F′ changes sign, touches 0, or begins or ceases to be 0."""
    x = survey.land.x
    found = [crossings(lambda at: -slope(survey, at), x), crossings(partial(slope, survey), x)]
    touches = touch_points(
        lambda at: np.abs(slope(survey, at)), x, np.abs(slope(survey, x)), survey.scale
    )
    points = np.sort(np.concatenate([*found, touches]))
    return np.asarray(points[np.diff(points, prepend=-np.inf) > 1e-9 * survey.scale])


def destinations(survey: Survey, x: Array) -> Array:
    """The stop that the flow takes each x to; infinite if there is none."""
    points, slopes = np.concatenate([[-np.inf], stops(survey), [np.inf]]), slope(survey, x)
    close = 1e-14 * survey.scale
    right, left = np.searchsorted(points, x - close), np.searchsorted(points, x + close) - 1
    return np.select(
        [slopes < 0, slopes > 0, slopes == 0], [points[right], points[left], x], np.nan
    )


def never_overshoots(survey: Survey) -> bool:
    """Whether the step rises with x wherever runs go, so that they end where the flow would."""
    ends = np.append(survey.start, destinations(survey, survey.start.ravel()))
    if not np.isfinite(ends).all():
        return False
    land, margin = survey.land, 1e-6 * survey.scale
    x = land.x[(land.x >= ends.min() - margin) & (land.x <= ends.max() + margin)]
    x = np.union1d(x, np.linspace(ends.min() - margin, ends.max() + margin, 1025))
    moved = x - survey.problem.eta * survey.problem.mean_gradient(x)
    return bool((np.diff(moved) > -1e-13 * (survey.scale + np.abs(x[1:]))).all())


def advance(task: Task, x: Array, steps: float) -> Generator[Progress, None, Array]:
    """Each x after so many steps, or after eta times as long. NaN once it has diverged."""
    problem = task.problem
    if task.dynamics.continuous:
        return _flowed(task.survey, x, steps * problem.eta, TOLERANCE)
    done = 0
    while done < steps:
        before, count = x, min(_AT_ONCE, int(steps) - done)
        with np.errstate(all="ignore"):
            for _ in range(count):
                x = x - problem.eta * problem.mean_gradient(x)
        x, done = np.where(np.isfinite(x), x, np.nan), done + count
        if count == _AT_ONCE:
            if np.array_equal(x, before, equal_nan=True):
                done += (int(steps) - done) // _AT_ONCE * _AT_ONCE
            yield Progress("descending", done / steps)
    return x


def trace(task: Task) -> Generator[Progress, None, Paths | None]:
    """Single runs, from points spread over the start."""
    if not task.settings.paths:
        return None
    survey, count = task.survey, task.settings.paths
    places = (np.arange(count) + 0.5) / count * len(survey.start)
    low, high = survey.start[places.astype(np.intp)].T
    start = low + (high - low) * (places % 1)
    horizon = task.exact_moment
    if horizon is None:
        horizon = min(survey.settling_steps, np.inf if task.dynamics.continuous else _LONGEST_PATH)
    steps = np.linspace(0, horizon, _MOMENTS + 1)
    if task.dynamics.continuous:
        steps = np.unique(steps)
        x = _flowed(survey, np.outer(start, np.ones_like(steps)), steps * task.problem.eta, _DRAWN)
    else:
        steps = np.unique(steps.round())
        x = np.outer(start, np.ones_like(steps))
        for place, gap in enumerate(np.diff(steps)):
            x[:, place + 1] = yield from advance(task, x[:, place], gap)
            if place % 64 == 0:
                yield Progress("tracing single runs", place / len(steps))
    areas = np.cumsum((x[:, 1:] + x[:, :-1]) / 2 * np.diff(steps), axis=1)
    if task.dynamics.continuous:
        return Paths(steps, x, np.hstack([x[:, :1], areas / steps[1:]]))
    sums = areas + (x[:, :1] + x[:, 1:]) / 2
    return Paths(steps, x, np.hstack([x[:, :1], sums / (steps[1:] + 1)]))


def _flowed(survey: Survey, x: Array, time: Array | float, tolerance: float) -> Array:
    ends = destinations(survey, x)
    # A trial step may not look past the stop, where a kink could turn the flow around.
    margin = 1e-13 * survey.scale
    low = np.where(ends < x, np.minimum(ends + margin, x), -np.inf)
    high = np.where(ends > x, np.maximum(ends - margin, x), np.inf)
    velocity = partial(_velocity, survey, low, high)
    moved = follow(velocity, x, time, survey.scale, ends, tolerance)
    return np.where(np.isfinite(moved) & np.isfinite(velocity(moved)), moved, np.nan)


def _velocity(survey: Survey, low: Array, high: Array, x: Array) -> Array:
    return -survey.problem.mean_gradient(x.clip(low, high))
