"""Points that no noise has reached yet: they follow dx/dt = −U, and stay atoms."""

from itertools import pairwise

import numpy as np
lazy from scipy.integrate import solve_ivp  # slow to load, and seldom needed

from sgdtui.arrays import Array
from sgdtui.solvers.density.equation import Equation
from sgdtui.solvers.density.rooms import Room, is_lost, next_room, start_in

TOLERANCE = 1e-10


def carried(equation: Equation, line: list[Room], time: float) -> Array | None:
    """Where the start's points are at `time`; None if the law is no longer just those points."""
    start = equation.survey.start
    if np.ptp(start, axis=1).any():
        return None
    places = []
    for point in start[:, 0].tolist():
        shares = [start_in(line, k, np.array([[point, point]]))[1].sum() for k in range(len(line))]
        index = int(np.argmax(shares))
        fixed = any(
            abs(point - room.stretch.high) <= 1e-4 * equation.nudge(point)
            and not (room.passable[1] or after.passable[0])
            for room, after in pairwise(line)
        )
        places.append(point if fixed else _follow(equation, line, index, point, time))
    return None if None in places else np.array(places)


def _follow(
    equation: Equation, line: list[Room], index: int, x: float, time: float
) -> float | None:
    while (room := line[index]).stretch.kind in ("left", "right"):
        side = int(room.open[1])
        x, time = _cross(equation, room, x, time)
        if time <= 0:
            return x
        if (beyond := next_room(line, index, side)) is None:
            return None if is_lost(line, index, side) else room.stretch.ends[side]
        index = beyond
    return x if room.stretch.kind == "rest" else None


def _cross(equation: Equation, room: Room, x: float, time: float) -> tuple[float, float]:
    """Where a point stops in a room, and the time that is left when it does."""
    low, high = np.clip(room.stretch.ends, *equation.reach)
    inner = (low + 1e-4 * equation.nudge(low), high - 1e-4 * equation.nudge(high))
    sign, end = (1, inner[1]) if room.open[1] else (-1, inner[0])
    if sign * (x - end) >= 0:
        return x, time

    def arrival(_: float, moved: Array) -> float:
        return float(x + moved[0] - end)

    arrival.terminal = True  # type: ignore[attr-defined]
    path = solve_ivp(
        lambda _, moved: -equation.drift(np.clip(x + moved, *inner)),
        (0, time),
        [0.0],
        events=arrival,
        rtol=1e-3 * TOLERANCE,
        atol=1e-3 * TOLERANCE * equation.survey.scale,
        method="DOP853",
    )
    return x + float(path.y[0, -1]), time - float(path.t[-1])
