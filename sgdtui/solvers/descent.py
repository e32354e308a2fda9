"""Gradient descent and the gradient flow of F: where runs are, and where they end."""

import math
from collections.abc import Generator
from dataclasses import replace

import numpy as np

from sgdtui.arrays import Array
from sgdtui.law import Marginal, mix
from sgdtui.result import Progress, Solution
from sgdtui.solvers import orbits
from sgdtui.solvers.density import answers
from sgdtui.solvers.integrator import TOLERANCE
from sgdtui.solvers.measure import grid_law
from sgdtui.solvers.slack import cdf_apart, faded
from sgdtui.solvers.starts import start_marginal
from sgdtui.solvers.task import Solving, Task

_NODES = 1 << 12  # the points that stand for a spread-out start
_LONGEST_PERIOD = 64
_MOST_CYCLES = 64
_MOST_STEPS = 100_000
_BLOWN_UP = 1e100
_SAME = 1e-9  # in scales


def solve(task: Task) -> Solving:
    if task.exact_moment is not None:
        solution = yield from _at_moment(task, task.exact_moment)
    elif task.survey.obstacle:
        solution = Solution("not-applicable", f"{task.survey.obstacle} Or set time.")
    elif task.dynamics.continuous or orbits.never_overshoots(task.survey):
        solution = _rests(task)
    else:
        solution = yield from _cycles(task)
    if solution.diverged > 1 - 1e-12:
        advice = "Change the start" if task.dynamics.continuous else "Lower eta"
        message = f"Every run diverges, or leaves the losses' domain. {advice}."
        solution = replace(solution, status="no-law", message=message, laws=())
    elif solution.diverged > 0 and not solution.message:
        solution = replace(solution, message=f"{100 * solution.diverged:.3g}% of the runs diverge.")
    yield replace(solution, paths=(yield from orbits.trace(task)))


def _rests(task: Task) -> Solution:
    """Without overshooting, each run goes downhill to the next point where F′ = 0."""
    survey, start = task.survey, start_marginal(task.survey.start)
    stops = orbits.stops(survey)
    cuts = np.union1d(stops.clip(*start.edges[[0, -1]]), start.edges)
    x = np.append((cuts[1:] + cuts[:-1]) / 2, start.left[start.is_atom])
    spread = Marginal(start.edges, start.mass * ~start.is_atom)
    mass = np.append(spread.mass_between(cuts), start.mass[start.is_atom])
    ends = orbits.destinations(survey, x)
    laws = []
    for low, high in _flats(task, stops):
        on = (ends >= low) & (ends <= high)
        if weight := float(mass[on].sum()):
            arrivals = [float(mass[(ends == end) & (x != end)].sum()) for end in (low, high)]
            laws.append(replace(answers.resting_law(task, (low, high), arrivals), weight=weight))
            mass[on] = 0.0
    for end in np.unique(ends[np.isfinite(ends) & (mass > 1e-12)]).tolist():
        laws.append(replace(answers.point_law(task, end), weight=float(mass[ends == end].sum())))
    lost = float(mass[~np.isfinite(ends)].sum())
    laws.sort(key=lambda law: float(law.support[0, 0]))
    return Solution(laws=tuple(laws), detail="at rest", diverged=lost)


def _flats(task: Task, stops: Array) -> list[tuple[float, float]]:
    """The stretches on which F is constant."""
    x = np.concatenate([task.survey.land.x[:1], stops, task.survey.land.x[-1:]])
    inside = x[:-1, None] + np.diff(x)[:, None] * np.sqrt([0.1, 0.3, 0.7])
    flat = (orbits.slope(task.survey, inside) == 0).all(axis=1)
    x[[0, -1]] = -math.inf, math.inf
    return [(float(x[k]), float(x[k + 1])) for k in np.flatnonzero(flat)]


def _at_moment(task: Task, moment: float) -> Generator[Progress, None, Solution]:
    start, scale = task.survey.start, task.survey.scale
    is_point = start[:, 0] == start[:, 1]
    points, boxes = start[is_point, 0], start[~is_point]
    nodes = np.linspace(boxes[:, 0], boxes[:, 1], 2 * max(_NODES // len(start), 32) + 1, axis=1)
    # A twin, one rounding away, shows how much of an orbit is lost to chaos.
    x = np.concatenate([points, points + np.spacing(points), nodes.ravel()])
    x = yield from orbits.advance(task, x, moment)
    points, twins, images = np.split(x, [len(points), 2 * len(points)])
    alive = np.isfinite(points)
    missed = float(np.nan_to_num(np.abs(points - twins)[alive]).max(initial=0.0))
    missed += 1e3 * TOLERANCE * scale * task.dynamics.continuous
    rows = [row for row in images.reshape(nodes.shape) if np.isfinite(row[::2]).sum() > 1]
    atoms = [Marginal.of_atoms(points[alive], np.ones(alive.sum()))] if alive.any() else []
    if not rows and not atoms:
        return Solution(steps=round(moment), diverged=1.0)
    ones = np.ones(len(atoms) + len(rows))
    fine, coarse = (mix(atoms + [_spread(row[::k]) for row in rows], ones) for k in (1, 2))
    total = float(fine.mass.sum())
    fine, coarse = (Marginal(each.edges, each.mass / each.mass.sum()) for each in (fine, coarse))
    slack = np.zeros(len(fine.mass))
    if len(boxes):
        slack += 2 * cdf_apart(fine, coarse)
        slack += faded(slack.max() / 2, fine)
    law = grid_law(task, fine, slack.clip(0, 1), (fine.edges[0], fine.edges[-1]), missed=missed)
    weight = round(total / len(start), 12)
    laws = (replace(law, weight=weight),)
    return Solution(laws=laws, detail="orbit", steps=round(moment), diverged=1 - weight)


def _spread(images: Array) -> Marginal:
    """The law of a start that was spread evenly over the points that these came from."""
    alive = np.sort(images[np.isfinite(images)])
    places, counts = np.unique(alive, return_counts=True)
    mass = np.stack([counts - 1.0, np.ones(len(places))], axis=1).ravel()[:-1]
    shown = np.append(True, mass > 0)
    return Marginal(np.repeat(places, 2)[shown], mass[mass > 0] / (len(images) - 1))


def _cycles(task: Task) -> Generator[Progress, None, Solution]:
    """Step until every run repeats itself, and then sort the runs by the cycle that they are on."""
    start, close = task.survey.start, _SAME * task.survey.scale
    count = max(_NODES // len(start), 16) if np.ptp(start, axis=1).any() else 1
    x = (start[:, :1] + np.diff(start) * (np.arange(count) + 0.5) / count).ravel()
    steps, orbit = 0, np.empty((_LONGEST_PERIOD + 1, len(x)))
    patience = min(4096 + 16 * task.survey.settling_steps, _MOST_STEPS)
    while True:
        steps += (more := max(steps, 256)) + _LONGEST_PERIOD
        orbit[0] = yield from orbits.advance(task, x, more)
        for k in range(_LONGEST_PERIOD):
            orbit[k + 1] = x = yield from orbits.advance(task, orbit[k], 1)
        alive = (np.abs(orbit) < _BLOWN_UP).all(axis=0)
        orbit[:, ~alive] = x[~alive] = np.nan
        repeats = np.abs(orbit[1:] - orbit[0]) <= 1e-4 * close + 4 * np.spacing(np.abs(orbit[0]))
        if repeats.any(axis=0)[alive].all() or 2 * steps > patience:
            break
    answer = Solution(detail=f"{steps} steps", steps=steps, diverged=float(np.mean(~alive)))
    orbit, repeats = orbit[:, alive], repeats[:, alive]
    lowest = np.sort(orbit.min(axis=0))
    borders = lowest[1:][np.diff(lowest) > 1e3 * close]
    if (settled := repeats.any(axis=0).all()) and len(borders) >= _MOST_CYCLES:
        fine, coarse = _spread(orbit[1:].ravel()), _spread(orbit[1:, ::2].ravel())
        slack = np.full(len(fine.mass), 2 * cdf_apart(fine, coarse).max() + 1 / count)
        law = grid_law(task, fine, slack, (orbit.min(), orbit.max()))
        message = "Nearly every run has an end of its own, so they are given as one law."
        return replace(answer, message=message, laws=(replace(law, weight=1 - answer.diverged),))
    if not settled:
        pooled = _spread(orbit[1:].ravel())
        law = grid_law(task, pooled, np.ones(len(pooled.mass)), (orbit.min(), orbit.max()))
        message = (
            f"After {steps:,} steps the runs are not all on short cycles; these are their last "
            "points. Lower eta, or set steps. For chaos, use ulam with F as the one loss."
        )
        laws = (replace(law, weight=1 - answer.diverged),)
        return replace(answer, status="unconverged", message=message, laws=laws)
    groups = np.searchsorted(borders, orbit.min(axis=0), "right")
    cycles, found = np.unique(groups, return_index=True, return_counts=True), []
    for group, first, size in zip(*cycles, strict=True):
        period = int(np.argmax(np.abs(orbit[1:, first] - orbit[0, first]) <= close)) + 1
        missed = close + np.ptp(orbit.min(axis=0)[groups == group])
        law = answers.atoms_law(task, orbit[-period:, first], missed)
        unsure = len(borders) / count if count > 1 else 0.0  # the weights come from a sample
        found.append(
            replace(law, weight=int(size) / len(x), period=period, cdf_error=unsure + law.cdf_error)
        )
    return replace(answer, laws=tuple(found))
