"""Gradient descent and the gradient flow with several variables: where runs are, and end."""

import math
from collections.abc import Generator
from dataclasses import replace

import numpy as np

from sgdtui.arrays import Array, Indices
from sgdtui.result import Paths, Progress, Solution
from sgdtui.solvers.space import orbits
from sgdtui.solvers.space.points import SAMPLE, points_law
from sgdtui.solvers.task import Solving, Task
from sgdtui.theory.space.survey import Space

_PERIODS = 240  # a cycle is recognised if its period divides this
_MOST_ENDS = 64
_MOST_STEPS = 100_000
_WORK = 1e9  # partial derivatives of single losses
_PATIENCE = 4000  # steps after which runs that drift, or hop across a kink, are given up on
_SAME = 1e-9  # in scales
_MOMENTS = 100

Working = Generator[Progress, None, Solution]


def solve(task: Task[Space]) -> Solving:
    space = task.survey
    advice = "Change the start" if task.dynamics.continuous else "Lower eta"
    unstable = task.exact_moment is None and space.terrain.quadratic and space.has_law is False
    no_law = Solution("no-law", f"{space.theory.summary} {advice}, or set steps.", diverged=1.0)
    if unstable and not task.problem.spec.start:  # a typed one may lead straight to a saddle
        yield no_law
        return
    try:
        x, is_sample = _starts(space)
        if task.exact_moment is None:
            solution = yield from _at_rest(task, x, is_sample)
        else:
            solution = yield from _at_moment(task, x, is_sample, task.exact_moment)
        if unstable and not solution.laws:
            yield no_law
            return
        paths = yield from _trace(task, x)
    except orbits.StuckError:
        yield Solution("not-applicable", "The flow cannot be followed along a kink of F. Use gd.")
        return
    if not solution.laws:
        message = f"Every run diverges, or leaves the losses' domain. {advice}."
        solution = replace(solution, status="no-law", message=message)
    elif solution.diverged > 0 and not solution.message:
        solution = replace(solution, message=f"{100 * solution.diverged:.3g}% of the runs diverge.")
    yield replace(solution, paths=paths)


def _starts(space: Space) -> tuple[Array, bool]:
    """The start's own points, or a seeded sample of it where it is spread out or too large."""
    boxes, terrain = space.start, space.terrain
    count = SAMPLE if terrain.quadratic else int(np.clip(1e5 / terrain.cost, 16, 1024))
    if len(boxes) <= count and not np.ptp(boxes, axis=2).any():
        return boxes[:, :, 0].T, False
    random = np.random.default_rng(0)
    chosen = boxes[random.integers(len(boxes), size=count)]
    return random.uniform(chosen[..., 0], chosen[..., 1]).T, True


def _at_moment(task: Task[Space], x: Array, is_sample: bool, moment: float) -> Working:
    # A twin, one rounding away, shows how much of an orbit is lost to chaos.
    twins = x[:, :16] + np.spacing(x[:, :16])
    ends = yield from orbits.advance(task.survey, np.hstack([x, twins]), moment)
    x, twins = np.hsplit(ends, [x.shape[1]])
    missed = float(np.nan_to_num(np.abs(x[:, :16] - twins)).max()) + _noise(task.survey)
    alive = np.isfinite(x[0])
    answer = Solution(detail="orbit", steps=round(moment), diverged=float(np.mean(~alive)))
    if not alive.any():
        return answer
    law = points_law(task, x[:, alive], is_sample, missed)
    return replace(answer, laws=(replace(law, weight=1 - answer.diverged),))


def _at_rest(task: Task[Space], x: Array, is_sample: bool) -> Working:
    """Go on until every run repeats itself, and then sort the runs by where they do."""
    space, count = task.survey, x.shape[1]
    closed_form = space.terrain.quadratic and space.has_law is not None
    close = _SAME * float(space.scales.max()) + 64 * float(np.spacing(np.abs(space.centres).max()))
    most = min(_MOST_STEPS, _WORK / (space.terrain.cost * count + 2000 * len(x)))
    # With no minimiser in sight, runs most likely drift for ever.
    hopeful = len(space.terrain.bottoms) or not space.terrain.is_searched
    most = max(most, 64) if hopeful else np.clip(most, 64, _PATIENCE)
    if task.dynamics.continuous:
        most = 1e13 if hopeful else _MOST_STEPS
    steps, more = 0, math.inf if closed_form else min(max(space.settling_steps, 64), most // 2)
    if closed_form:
        x = yield from orbits.advance(space, x, math.inf)
    while not closed_form:
        more = _PERIODS * math.ceil(more / _PERIODS)
        before, x = x, (yield from orbits.advance(space, x, more))
        steps = more = steps + more
        if (settled := not (np.abs(x - before) > close).any()) or 2 * steps > most:
            break
        if steps > _PATIENCE and _chatters(space, x, before):
            break
    alive = np.isfinite(x[0])
    answer = Solution(
        detail=f"{steps} steps" if steps and not task.dynamics.continuous else "at rest",
        diverged=float(np.mean(~alive)),
    )
    if not alive.any():
        return answer
    x, missed = x[:, alive], _noise(space) + (0.0 if closed_form else close)
    if not (closed_form or settled):
        law = points_law(task, x, is_sample, float(np.nanmax(np.abs(x - before[:, alive]))))
        message = "The runs are still moving, and these are their last points. Set steps or time."
        law = replace(law, weight=1 - answer.diverged, cdf_error=1.0)
        return replace(answer, status="unconverged", message=message, laws=(law,))
    orbit, periods = [x], np.full(x.shape[1], int(bool(closed_form) or task.dynamics.continuous))
    while not periods.all():
        orbit.append((yield from orbits.advance(space, orbit[-1], 1)))
        back = (np.abs(orbit[-1] - x).max(axis=0) <= 1e3 * missed) | (len(orbit) > _PERIODS)
        periods[back & (periods == 0)] = len(orbit) - 1
    return _sorted_by_end(task, answer, np.array(orbit), periods, is_sample, missed)


def _chatters(space: Space, x: Array, before: Array) -> bool:
    """Whether every run has come no further since `before` than it goes in a few steps."""
    if space.dynamics.continuous or all(bowl.regular for bowl in space.terrain.bowls):
        return False
    steps = space.problem.eta * np.abs(space.problem.mean_partials(x)).max(axis=0)
    return not (np.abs(x - before).max(axis=0) > 10 * steps).any()


def _sorted_by_end(
    task: Task[Space],
    answer: Solution,
    orbit: Array,
    periods: Indices,
    is_sample: bool,
    missed: float,
) -> Solution:
    """`orbit[k, :, j]` is run j after k more steps."""
    groups = _groups(np.vstack([orbit.min(axis=0), orbit.max(axis=0)]), 1e3 * missed)
    count = round(len(periods) / (1 - answer.diverged))
    if groups is None:
        ends = orbit[np.random.default_rng(0).integers(periods), :, np.arange(len(periods))].T
        law = points_law(task, ends, is_sample or bool(periods.max() > 1), missed)
        message = "Nearly every run has an end of its own, so they are given as one law."
        return replace(answer, message=message, laws=(replace(law, weight=1 - answer.diverged),))
    laws = []
    for members in groups:
        period = int(periods[members[0]])
        apart = float(np.ptp(orbit.min(axis=0)[:, members], axis=1).max())
        law = points_law(task, orbit[:period, :, members[0]].T, False, missed + apart)
        unsure = 2.5 / math.sqrt(count) if is_sample and len(groups) > 1 else 0.0
        laws.append(replace(law, weight=len(members) / count, period=period, cdf_error=unsure))
    return replace(answer, laws=tuple(sorted(laws, key=lambda law: tuple(law.mean))))


def _groups(marks: Array, near: float) -> list[Indices] | None:
    """The columns that agree with each other; None if there are too many such groups."""
    left, groups = np.arange(marks.shape[1]), list[Indices]()
    while len(left) and len(groups) < _MOST_ENDS:
        same = np.abs(marks[:, left] - marks[:, left[:1]]).max(axis=0) <= near
        groups.append(left[same])
        left = left[~same]
    return None if len(left) else groups


def _noise(space: Space) -> float:
    """What rounding, or the integrator, leaves in the place of a run."""
    size = float((np.abs(space.centres) + space.scales).max())
    if own := space.terrain.quadratic:
        return 1e-13 * size + own.centre_error
    return size * (1e3 * orbits.TOLERANCE if space.dynamics.continuous else 1e-13)


def _trace(task: Task[Space], starts: Array) -> Generator[Progress, None, Paths | None]:
    """One variable of single runs."""
    if not task.settings.paths:
        return None
    space, x = task.survey, np.resize(starts.T, (task.settings.paths, len(starts))).T
    horizon = min(space.settling_steps, 10_000) if task.exact_moment is None else task.exact_moment
    steps = np.linspace(0, horizon, _MOMENTS + 1)
    steps = np.unique(steps if task.dynamics.continuous else steps.round())
    followed = task.settings.follow
    places = [x[followed]]
    for gap in np.diff(steps):
        x = yield from orbits.advance(space, x, gap)
        places.append(x[followed])
    runs = np.array(places).T
    areas = np.cumsum((runs[:, 1:] + runs[:, :-1]) / 2 * np.diff(steps), axis=1)
    return Paths(steps, runs, np.hstack([runs[:, :1], areas / steps[1:]]), variable=followed)
