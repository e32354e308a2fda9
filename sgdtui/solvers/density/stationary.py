"""Every stationary law of a diffusion, and the chance of ending in each.

Runs leave a stretch through its open ends. A noisy stretch with none holds a density, and a point
that runs reach and cannot pass holds an atom.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from sgdtui.arrays import Array
from sgdtui.law import Law, Marginal, mix
from sgdtui.result import Solution
from sgdtui.solvers.density import answers, cells
from sgdtui.solvers.density.equation import Equation
from sgdtui.solvers.density.noise import Stretch
from sgdtui.solvers.density.quadrature import Profile, integrate
from sgdtui.solvers.measure import grid_law
from sgdtui.solvers.task import Task

_OUTWARD = (-1, 1)


@dataclass(frozen=True, eq=False)
class Room:
    """A stretch, and what happens at its low and high end."""

    stretch: Stretch
    open: tuple[bool, bool]  # runs head there and stay away
    passable: tuple[bool, bool]  # runs cross in a finite time: U and M do not both fade out
    sticky: tuple[bool, bool] = (
        False,
        False,
    )  # noise lasts up to it, and a drift beyond sends back
    profile: Profile | None = None

    def lets_out(self, side: int) -> bool:
        """Whether any run ever crosses that end, if only to come back."""
        endless = math.isinf(self.stretch[:2][side])
        return endless or self.sticky[side] or (self.open[side] and self.passable[side])


def rooms(equation: Equation) -> list[Room]:
    stretches = equation.stretches()
    drifts = _drifts_at_ends(equation, stretches)
    kinds = [None, *(stretch.kind for stretch in stretches), None]
    return [
        _room(equation, stretch, drifts[k], (kinds[k], kinds[k + 2]))
        for k, stretch in enumerate(stretches)
    ]


def next_room(line: list[Room], index: int, side: int) -> int | None:
    """The room that runs enter through an open end; None if they stop at that end, or are lost."""
    beyond = index + _OUTWARD[side]
    if not 0 <= beyond < len(line) or line[beyond].stretch.kind in ("undefined", "rest"):
        return None
    through = line[index].passable[side] and line[beyond].passable[1 - side]
    return beyond if through and not line[beyond].open[1 - side] else None


def is_lost(line: list[Room], index: int, side: int) -> bool:
    """Whether runs that leave through an open end go to infinity, or out of the losses' domain."""
    beyond = index + _OUTWARD[side]
    if not 0 <= beyond < len(line):
        return True
    return line[beyond].stretch.kind == "undefined" and line[index].passable[side]


def start_marginal(start: Array) -> Marginal:
    parts = [Marginal(np.array(ends), np.ones(1)) for ends in start]
    return mix(parts, np.full(len(parts), 1 / len(parts)))


def solve(task: Task, equation: Equation) -> Solution:
    line = rooms(equation)
    in_room, at_point = _endings(equation, line)
    laws, profiles, message = [], [], ""
    for index, room in enumerate(line):
        if room.stretch.kind == "rest":
            laws.append(resting_law(task, room.stretch[:2], in_room[index], at_point))
        elif room.profile and not any(room.open):
            atoms = _sticky_ends(equation, room, room.profile)
            law = answers.profile_law(task, room.profile, atoms)
            laws.append(replace(law, weight=in_room[index]))
            profiles.append(room.profile)
            if atoms:
                message = "The noise stops abruptly at an end of the law, which holds an atom."
    laws += [replace(answers.point_law(task, x), weight=weight) for x, weight in at_point.items()]
    low, high = task.problem.spec.domain or (-math.inf, math.inf)
    laws = [law for law in laws if law.support[0, 1] >= low and law.support[0, 0] <= high]
    if not laws:
        return Solution("no-law", _why_none(line))
    if task.survey.land.endless:
        message = "The wells go on for ever, so the diffusion is reflected at problem.domain."
    return answers.solution(sorted(laws, key=lambda law: tuple(law.support[0])), profiles, message)


def _drifts_at_ends(equation: Equation, stretches: list[Stretch]) -> Array:
    """For each end of each stretch, the outward speed just inside it; 0 if that fades out."""
    ends = np.clip([stretch[:2] for stretch in stretches], *equation.reach)
    nudges = np.array([[equation.nudge(x) for x in pair] for pair in ends.tolist()])
    inward = np.minimum(nudges / 16, np.diff(ends) / 256) * [1, -1]
    near, far = equation.drift(ends + inward * np.array([1, 4])[:, None, None])
    return np.where(np.abs(near) > 0.7 * np.abs(far), near * [1, -1], 0.0)


def _room(
    equation: Equation, stretch: Stretch, speeds: Array, beside: tuple[str | None, str | None]
) -> Room:
    moving = (bool(speeds[0]), bool(speeds[1]))
    if stretch.kind != "noisy":
        return Room(stretch, (stretch.kind == "left", stretch.kind == "right"), moving)
    # A door that leads out settles it, unless runs that start here could be lost at the other end.
    doors = [kind == "noisy" and speed != 0 for kind, speed in zip(beside, speeds, strict=True)]
    low, high = (bool(door and speed > 0) for door, speed in zip(doors, speeds, strict=True))
    start = equation.survey.start
    unvisited = None in beside and (start.max() < stretch.low or start.min() > stretch.high)
    if (low or high) and (all(doors) or unvisited):
        return Room(stretch, (low, high), moving)
    profile = integrate(equation.terms, equation.interval(stretch))
    opens = []
    for side, end in enumerate(profile.ends):
        if beside[side] == "undefined":
            leaks = speeds[side] > 0 and not equation.survey.land.endless
        else:  # where the noise lasts up to the end, what lies beyond decides
            leaks = end.level and beside[side] in ("rest", ("left", "right")[side])
        opens.append(bool(leaks or end.power == 0))
    low, high = (moving[side] or end.level for side, end in enumerate(profile.ends))
    sticky = (
        profile.ends[0].level and beside[0] == "right",
        profile.ends[1].level and beside[1] == "left",
    )
    return Room(stretch, (opens[0], opens[1]), (low, high), sticky, profile)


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
                    at_point[line[here].stretch[:2][side]] += chance
    return in_room, at_point


def start_in(line: list[Room], index: int, start: Array) -> tuple[Array, Array]:
    """The parts of the start that lie in a room, and their shares of the whole."""
    room = line[index]
    parts, lengths = start.clip(*room.stretch[:2]), start[:, 1] - start[:, 0]
    inside = (start[:, 0] > room.stretch.low) & (start[:, 0] < room.stretch.high)
    shares = np.divide(parts[:, 1] - parts[:, 0], lengths, out=1.0 * inside, where=lengths > 0)
    for side, beyond in enumerate((index - 1, index + 1)):  # a point on the border of two rooms
        on_end = (lengths == 0) & (start[:, 0] == room.stretch[side])
        if on_end.any():
            claims = [
                2 if each.stretch.kind == "rest" else int(each.open[end] or each.passable[end])
                for each, end in ((room, side), (line[beyond], 1 - side))
            ]
            shares[on_end] = claims[0] and (1 + np.sign(claims[0] - claims[1])) / 2
    return parts[shares > 0], shares[shares > 0] / len(start)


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
            place = end.pivot + _OUTWARD[side] * equation.nudge(end.pivot) / 64
            speed = abs(float(equation.drift(np.array([place]))[0]))
            atoms.append((place, equation.eta / 2 * end.factor / speed))
    return atoms


def resting_law(
    task: Task, stretch: tuple[float, float], staying: float, at_point: dict[float, float]
) -> Law:
    """Runs stay where they start on a flat stretch, or where they arrive. Takes from `at_point`."""
    ends = [x for x in stretch if math.isfinite(x)]
    parts = [cells.atoms_marginal(np.array([x]), np.ones(1)) for x in ends]
    weights = [at_point.pop(x, 0.0) for x in ends]
    start = task.survey.start
    within = start.clip(*stretch)
    for part, whole in zip(within, start, strict=True):
        share = np.ptp(part) / np.ptp(whole) if np.ptp(whole) else float(part[0] == whole[0])
        parts.append(Marginal(part, np.ones(1)))
        weights.append(share / len(start))
    weight = staying + sum(weights[: len(ends)])
    shares = np.array(weights) if sum(weights) else np.arange(len(parts)) < len(ends)
    used = np.flatnonzero(shares)
    marginal = mix([parts[k] for k in used], shares[used] / shares.sum())
    law = grid_law(task, marginal, np.zeros(len(marginal.mass)), stretch)
    return replace(law, weight=weight)


def _why_none(line: list[Room]) -> str:
    exits = [
        room.stretch[:2][side]
        for index, room in enumerate(line)
        for side in (0, 1)
        if room.open[side] and is_lost(line, index, side)
    ]
    if not exits:
        return "This diffusion has no stationary law inside problem.domain. Widen or remove it."
    causes = [
        f"its density is not integrable towards {'+' if x > 0 else '−'}∞"
        if math.isinf(x)
        else f"its drift carries runs out of the losses' domain at {x:.6g}"
        for x in exits[:2]
    ]
    return (
        f"This diffusion has no stationary law: {' and '.join(causes)}. "
        "Try a smaller eta, or losses whose mean has a minimiser."
    )
