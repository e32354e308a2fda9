"""Where a law may have mass that no particle found. `seen` is (variables, 2): their extremes."""

import math
from collections.abc import Callable

import numpy as np

from sgdtui.arrays import Array, Curve
from sgdtui.law import Marginal
from sgdtui.solvers import measure
from sgdtui.solvers.particles import fates
from sgdtui.solvers.task import AnyTask
from sgdtui.theory.space.survey import Space
from sgdtui.theory.survey import Survey

_RAYS = 8


def support_and_tail(task: AnyTask, seen: Array, settled: bool) -> tuple[Array, float]:
    """The hull of the traps that the particles are in, and the heaviest of their tails."""
    if task.moment is not None:  # after finitely many steps, every moment exists
        return seen, math.inf
    survey, margins = task.survey, fates.blurs(task.survey)
    boxes = survey.theory.traps
    met = ((boxes[..., 0] - margins <= seen[:, 1]) & (seen[:, 0] <= boxes[..., 1] + margins)).all(1)
    ends = np.hstack([seen[:, : 0 if settled and met.any() else 2], *boxes[met]])
    if isinstance(survey, Survey):
        index = min((survey.traps[k].tail_index for k in np.flatnonzero(met)), default=math.inf)
    else:
        index = float(np.fmin(survey.theory.tail_index, math.inf))
        certain = isinstance(survey, Space) and survey.traps_hold_every_law
        ends = ends if certain else np.hstack([ends, seen])
    return np.stack([ends.min(axis=1), ends.max(axis=1)], axis=1), index


def growth(task: AnyTask, function: Curve, support: Array, tail_index: float) -> float:
    """`measure.growth`, along several rays where there are several variables."""
    if len(support) == 1:
        return measure.growth(task, function, tuple(support[0]), tail_index)
    survey, both = task.survey, (-math.inf, math.inf)

    def along(ray: Array) -> Curve:
        def values(t: Array) -> Array:
            points = survey.centres[:, None] + np.outer(ray, t - survey.centres[0])
            return function(points).reshape(t.shape)

        return values

    rays = np.random.default_rng(0).normal(size=(_RAYS, len(support)))
    rays *= survey.scales / survey.scales[0]
    return max(measure.growth(task, along(ray), both, tail_index) for ray in rays)


def crowded(task: AnyTask, marginal: Marginal, variable: int) -> float:
    """The most mass that the process has within rounding of a point that no flow ever reaches.

    Its true law has no atom there, so the CDF may be off by that much over that tiny stretch.
    """
    survey, dynamics = task.survey, task.dynamics
    if dynamics.kind != "process" or task.problem.size == 1 or task.exact_moment == 0:
        return 0.0
    x, reach = marginal.edges, fates.resolution(survey, variable)
    if isinstance(survey, Space) and survey.parts:
        survey = survey.parts[variable]
    free = np.full(len(x), isinstance(survey, Survey) or np.ptp(x) > 64 * reach)
    if isinstance(survey, Survey):
        rests = [(t.low, t.high) for t in survey.traps if t.kind in ("point", "plateau")]
        for low, high in [*rests, *survey.land.kinks]:
            free &= (x < low - 2 * reach) | (x > high + 2 * reach)
    return float((marginal.cdf(x + reach) - marginal.cdf(x - reach))[free].max(initial=0.0))


def extents(task: AnyTask, seen: Array) -> list[float]:
    """For each variable, the width of the stretch in which such mass is to be expected."""
    wells = task.survey.theory.minimisers[: 0 if task.moment is not None else None]
    rows = (row[np.isfinite(row)] for row in np.hstack([_one_step_on(task, seen), wells.T]))
    return [float(row.max()) - float(row.min()) for row in rows]


def elsewhere(task: AnyTask, seen: Array) -> Array:
    """Such places, as the task's functions take them: the traps, and one step on."""
    survey, beyond = task.survey, _one_step_on(task, seen)
    if not isinstance(survey, Survey):
        picks = np.random.default_rng(0).integers(beyond.shape[1], size=(len(beyond), 256))
        return np.hstack([beyond, np.take_along_axis(beyond, picks, axis=1)])
    places = [beyond[0]]
    if task.moment is None:
        inside = np.concatenate([survey.points_in(trap) for trap in survey.traps])
        places.append(inside[np.abs(inside - survey.centre) <= 16 * survey.scale])
    return np.concatenate(places)


def undrawn(
    task: AnyTask, middle: Array, seen: Array, support: Array, most: float
) -> Callable[[Curve], float]:
    """How much E f could owe to rare losses that throw a run from `middle` beyond the whole sample.

    Landings that are likelier than `most` would have been seen.
    """
    problem, dynamics, batch = task.problem, task.dynamics, task.problem.spec.batch
    rare = np.flatnonzero(problem.probabilities * batch < most)
    if not (len(rare) and dynamics.draws and task.functions) or task.exact_moment == 0:
        return lambda _: 0.0
    # A velocity carries a run on, and a flight may last well over its mean time.
    length = problem.eta / batch / (1 - dynamics.momentum) * (2 if dynamics.continuous else 1)
    ends = support if task.moment is None else np.array([[-np.inf, np.inf]])
    with np.errstate(all="ignore"):
        landing = middle[:, None] - length * problem.partials(middle[:, None])[:, rare, 0]
    landing = landing.clip(ends[:, :1], ends[:, 1:])
    beyond = ~fates.in_box(landing, seen, 0 * middle)
    chances = problem.probabilities[rare[beyond]] * batch * task.survey.settling_steps
    points = np.column_stack([middle, landing[:, beyond]])

    def owed(function: Curve) -> float:
        with np.errstate(all="ignore"):
            values = function(points[0] if len(points) == 1 else points)
            changes = np.nan_to_num(np.abs(values[1:] - values[0]), posinf=0.0)
            return float(min(chances @ changes, most * changes.max(initial=0.0)))

    return owed


def _one_step_on(task: AnyTask, seen: Array) -> Array:
    """The outermost particles, and the furthest that a step can take each of them."""
    survey, dynamics = task.survey, task.dynamics
    if task.exact_moment == 0:
        return seen
    if isinstance(survey, Survey) and not (dynamics.continuous or dynamics.temperature):
        return np.append(seen, survey.images.extremes(seen[0]) * [[1], [-1]])[None]
    with np.errstate(over="ignore"):  # tails thin out gradually
        return np.hstack([seen, seen + (seen - seen[:, ::-1]) / 2])
