"""What has become of a run: it has diverged, reached a trap, or is still on its way."""

import math

import numpy as np

from sgdtui.arrays import Array, Mask
from sgdtui.problem.dynamics import SGD
from sgdtui.solvers.task import AnyTask
from sgdtui.theory.common import AnySurvey
from sgdtui.theory.space.survey import Space
from sgdtui.theory.survey import Survey
from sgdtui.theory.traps import Ends

_FARTHEST = 1e70  # scales. With several variables, a run further out counts as having overflowed


def alive(task: AnyTask, x: Array) -> Mask:
    """Which of the positions (variables, particles) belong to runs that have not diverged."""
    survey = task.survey
    if not isinstance(survey, Survey):
        ends = task.problem.spec.domain_by_variable(len(x))
        if ends is not None and task.moment is None and survey.has_law is False:
            return in_box(x, ends, 0 * survey.scales)
        heavy = survey.has_law or task.moment is not None
        return np.asarray(
            (np.abs(x) < (np.inf if heavy else _FARTHEST * survey.scales.max())).all(0)
        )
    low, high = bounds(task, survey)
    living = np.asarray(np.isfinite(x[0]) & (x[0] >= low) & (x[0] <= high))
    if has_edge(survey):
        land = survey.land
        undefined = np.isnan(land.lowest)
        after = np.searchsorted(land.x, x[0]).clip(1, len(land.x) - 1)
        doubtful = np.flatnonzero(living & (undefined[after] | undefined[after - 1]))
        living[doubtful] = ~np.isnan(task.problem.mean_gradient(x[0, doubtful]))
    return living


def has_edge(survey: Survey) -> bool:
    """Whether the losses are undefined somewhere."""
    return bool(np.isnan(survey.land.lowest).any())


def has_point_of_no_return(task: AnyTask) -> bool:
    """Without one, when a run counts as lost is a matter of where one looks."""
    if isinstance(task.survey, Survey):
        return has_edge(task.survey) or any(map(math.isfinite, bounds(task, task.survey)))
    return task.problem.spec.domain_by_variable(task.problem.dimension) is not None


def in_box(x: Array, box: Array, margins: Array) -> Mask:
    inside = (x >= (box[:, 0] - margins)[:, None]) & (x <= (box[:, 1] + margins)[:, None])
    return np.asarray(inside.all(axis=0))


def on_the_way(task: AnyTask, x: Array) -> Mask:
    """Which runs have neither diverged nor reached a trap."""
    survey, away = task.survey, np.ones(x.shape[1], bool)
    if isinstance(survey, Survey):
        for trap in survey.traps:
            margin = resolution(survey) if trap.kind == "interval" else nearness(survey)
            away &= ~trap.holds(x[0], margin)
    elif isinstance(survey, Space) and survey.traps_hold_every_law:
        for box in survey.traps:
            away &= ~in_box(x, box, blurs(survey))
    else:
        return ~away
    return away & alive(task, x) if away.any() else away


def frozen(task: AnyTask, x: Array) -> int:
    """How many runs rounding has put on a point that repels, and that they can now never leave."""
    if not isinstance(survey := task.survey, Survey):
        return 0
    starts = survey.start[survey.start[:, 0] == survey.start[:, 1], 0]
    points = [z for z in survey.repellers.tolist() if z not in starts]
    return sum(int((np.abs(x[0] - z) <= max(4 * math.ulp(z), 1e-300)).sum()) for z in points)


def come_to_rest(survey: AnySurvey, x: Array) -> None:
    """Put the runs that have all but reached a point or a plateau on it. Exactly, they never do."""
    if isinstance(survey, Survey):
        for trap in survey.traps:
            if trap.kind in ("point", "plateau"):
                near = trap.holds(x[0], nearness(survey))
                x[0, near] = x[0, near].clip(trap.low, trap.high)
    elif isinstance(survey, Space):
        for variable, part in enumerate(survey.parts):
            come_to_rest(part, x[variable : variable + 1])
        for well in [] if survey.parts else survey.theory.minimisers[still_wells(survey)]:
            x[:, in_box(x, np.stack([well, well], axis=1), blurs(survey))] = well[:, None]


def still_wells(space: Space) -> Mask:
    """The minimisers at which no noise is left to move a run."""
    noise = [np.diag(bowl.noise) for bowl in space.terrain.bowls[: len(space.theory.minimisers)]]
    kicks = space.problem.eta * np.sqrt(np.reshape(noise, (-1, space.problem.dimension)))
    return np.asarray((kicks <= blurs(space)).all(axis=1) & (not space.dynamics.temperature))


def resolution(survey: AnySurvey, variable: int = 0) -> float:
    """Positions this close differ by rounding alone."""
    centre, scale = float(survey.centres[variable]), float(survey.scales[variable])
    return max(1e-12 * scale, 4 * math.ulp(abs(centre) + scale))


def nearness(survey: AnySurvey) -> float:
    """That of `blurs` for the first variable."""
    return float(blurs(survey)[0])


def blurs(survey: AnySurvey) -> Array:
    """A run this near to its limit has arrived: rounding swallows its steps a little sooner."""
    stall = np.spacing(np.abs(survey.centres) + survey.scales) * min(survey.settling_steps, 1e6)
    return np.asarray(np.maximum(1e-9 * survey.scales, stall))


def bounds(task: AnyTask, survey: Survey) -> Ends:
    """Past these a run blows up or, given unlimited time, is carried off by every step.

    Where there is no trap, the problem's domain marks the point of no return.
    """
    low, high = survey.runaway
    traps, leftward, rightward = survey.traps, survey.land.leftward, survey.land.rightward
    if task.moment is not None:
        return low, high
    if not traps and (task.problem.spec.domain or task.dynamics != SGD):
        return task.problem.spec.domain or survey.runaway
    first, last = (traps[0].low, traps[-1].high) if traps else (math.inf, -math.inf)
    if len(leftward) and leftward[0, 0] == -math.inf < leftward[0, 1] < first:
        low = max(low, float(leftward[0, 1]) - nearness(survey))
    if len(rightward) and last < rightward[-1, 0] < rightward[-1, 1] == math.inf:
        high = min(high, float(rightward[-1, 0]) + nearness(survey))
    return low, high
