"""The stretches of a diffusion as rooms in a line: which ends runs leave by, and for where."""

import math
from dataclasses import dataclass

import numpy as np

from sgdtui.arrays import Array
from sgdtui.solvers.density.equation import Equation
from sgdtui.solvers.density.noise import Stretch
from sgdtui.solvers.density.quadrature import Profile, integrate
from sgdtui.solvers.starts import shares_within

OUTWARD = (-1, 1)  # by side: 0 is the low end, and 1 the high


@dataclass(frozen=True, eq=False)
class Room:
    """A stretch, and what happens at its low and high end."""

    stretch: Stretch
    open: tuple[bool, bool]  # runs head there and stay away
    passable: tuple[bool, bool]  # runs cross in a finite time: U and M do not both fade out
    # The noise lasts up to that end, and a drift beyond it sends runs back.
    sticky: tuple[bool, bool] = (False, False)
    profile: Profile | None = None

    def lets_out(self, side: int) -> bool:
        """Whether any run ever crosses that end, if only to come back."""
        endless = math.isinf(self.stretch.ends[side])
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
    beyond = index + OUTWARD[side]
    if not 0 <= beyond < len(line) or line[beyond].stretch.kind in ("undefined", "rest"):
        return None
    through = line[index].passable[side] and line[beyond].passable[1 - side]
    return beyond if through and not line[beyond].open[1 - side] else None


def is_lost(line: list[Room], index: int, side: int) -> bool:
    """Whether runs that leave through an open end go to infinity, or out of the losses' domain."""
    beyond = index + OUTWARD[side]
    if not 0 <= beyond < len(line):
        return True
    return line[beyond].stretch.kind == "undefined" and line[index].passable[side]


def start_in(line: list[Room], index: int, start: Array) -> tuple[Array, Array]:
    """The parts of the start that lie in a room, and their shares of the whole."""
    room = line[index]
    low, high, _ = room.stretch
    parts, shares = start.clip(low, high), shares_within(start, low, high)
    is_point = start[:, 0] == start[:, 1]
    for side, end in enumerate((low, high)):  # a point on the border of two rooms
        on_end = is_point & (start[:, 0] == end)
        if on_end.any():
            claims = [
                2 if each.stretch.kind == "rest" else int(each.open[way] or each.passable[way])
                for each, way in ((room, side), (line[index + OUTWARD[side]], 1 - side))
            ]
            shares[on_end] = claims[0] and (1 + np.sign(claims[0] - claims[1])) / 2
    return parts[shares > 0], shares[shares > 0] / len(start)


def _drifts_at_ends(equation: Equation, stretches: list[Stretch]) -> Array:
    """For each end of each stretch, the outward speed just inside it; 0 if that fades out."""
    ends = np.clip([stretch.ends for stretch in stretches], *equation.reach)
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
