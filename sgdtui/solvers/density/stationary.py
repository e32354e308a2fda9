"""Every stationary law of a diffusion, and the chance of ending in each.

Runs leave a stretch through its open ends. A noisy stretch with none holds a density, and a point
that runs reach and cannot pass holds an atom.
"""

import math
from collections import defaultdict
from dataclasses import replace

import numpy as np

from sgdtui.arrays import Array
from sgdtui.result import Solution
from sgdtui.solvers.density import answers, cells
from sgdtui.solvers.density.equation import Equation
from sgdtui.solvers.density.noise import Stretch
from sgdtui.solvers.density.quadrature import Profile, integrate
from sgdtui.solvers.density.rooms import OUTWARD, Room, is_lost, next_room, rooms, start_in
from sgdtui.solvers.task import Task


def solve(task: Task, equation: Equation) -> Solution:
    line = rooms(equation)
    in_room, at_point = _endings(equation, line)
    laws, profiles, message = [], [], ""
    for index, room in enumerate(line):
        if room.stretch.kind == "rest":
            arrivals = [at_point.pop(end, 0.0) for end in room.stretch.ends]
            law = answers.resting_law(task, room.stretch.ends, arrivals)
            laws.append(replace(law, weight=in_room[index] + sum(arrivals)))
        elif room.profile and not any(room.open):
            atoms = _sticky_ends(equation, room, room.profile)
            law = answers.profile_law(task, room.profile, atoms)
            laws.append(replace(law, weight=in_room[index]))
            profiles.append(room.profile)
            if atoms:
                message = "The noise stops abruptly at an end of the law, which holds an atom."
    laws += [replace(answers.point_law(task, x), weight=weight) for x, weight in at_point.items()]
    low, high = task.survey.land.domain
    laws = [law for law in laws if law.support[0, 1] >= low and law.support[0, 0] <= high]
    if not laws:
        return Solution("no-law", _why_none(line))
    if task.survey.land.endless:
        message = "The wells go on for ever, so the diffusion is reflected at problem.domain."
    return answers.solution(sorted(laws, key=lambda law: tuple(law.support[0])), profiles, message)


def _endings(equation: Equation, line: list[Room]) -> tuple[dict[int, float], dict[float, float]]:
    """The chance of ending in each room that has no way out, and at each point that holds runs."""
    in_room: dict[int, float] = defaultdict(float)
    at_point: dict[float, float] = defaultdict(float)
    start = equation.survey.start
    for index, room in enumerate(line):
        parts, shares = start_in(line, index, start)
        if not any(room.open):
            in_room[index] += float(shares.sum())
        rightward = float(room.open[1])
        if all(room.open) and len(parts):
            rightward = float(shares @ _chances_right(equation, room.stretch, parts) / shares.sum())
        for side in np.flatnonzero(room.open).tolist():
            chance, here = float(shares.sum()) * (rightward if side else 1 - rightward), index
            while (beyond := next_room(line, here, side)) is not None:
                here = beyond
                if not line[here].open[side]:
                    in_room[here] += chance
                    break
            else:
                if not is_lost(line, here, side):
                    at_point[line[here].stretch.ends[side]] += chance
    return in_room, at_point


def _chances_right(equation: Equation, stretch: Stretch, parts: Array) -> Array:
    """The chance of leaving by the high end: the CDF of the scale density exp((2/η) ∫ U/M)."""

    def terms(x: Array) -> tuple[Array, Array]:
        return np.zeros_like(x), -equation.terms(x)[1]

    scale = integrate(terms, equation.interval(stretch))
    if not scale.integrable:  # an end at infinite scale is never reached
        low, high = (end.power > 0 for end in scale.ends)
        return np.full(len(parts), 0.5 if low == high else float(high))
    marginal, _ = cells.on_cells(scale, 4 * cells.DEFAULT_CELLS, parts.ravel())
    chances = []
    for low, high in parts:
        x = np.union1d(marginal.edges.clip(low, high), [low, high])
        cdf = marginal.cdf(x)
        chances.append(np.trapezoid(cdf, x) / (high - low) if high > low else cdf[0])
    return np.array(chances).clip(0.0, 1.0)


def _sticky_ends(equation: Equation, room: Room, profile: Profile) -> list[tuple[float, float]]:
    """Where M jumps to 0, no flux needs an atom whose drift balances the jump in (η/2) Mρ."""
    atoms = []
    for side, end in enumerate(profile.ends):
        if room.sticky[side]:
            # The atom has the drift of the far side, so it is put there, past the kink's rounding.
            place = end.pivot + OUTWARD[side] * equation.nudge(end.pivot) / 64
            speed = abs(float(equation.drift(np.array([place]))[0]))
            atoms.append((place, equation.eta / 2 * end.factor / speed))
    return atoms


def _why_none(line: list[Room]) -> str:
    exits = [
        room.stretch.ends[side]
        for index, room in enumerate(line)
        for side in (0, 1)
        if room.open[side] and is_lost(line, index, side)
    ]
    if not exits:
        return "This diffusion has no stationary law inside problem.domain. Widen or remove it."
    causes = [
        f"its density is not integrable {answers.place_name(x)}"
        if math.isinf(x)
        else f"its drift carries runs out of the losses' domain {answers.place_name(x)}"
        for x in exits[:2]
    ]
    return (
        f"This diffusion has no stationary law: {' and '.join(causes)}. "
        "Try a smaller eta, or losses whose mean has a minimiser."
    )
