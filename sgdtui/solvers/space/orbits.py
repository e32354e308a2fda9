"""Where gradient descent and the gradient flow carry points of several variables."""

import math
import warnings
from collections.abc import Generator

import numpy as np
lazy from scipy.integrate import LSODA  # slow to load, and quadratic losses do without

from sgdtui.arrays import Array
from sgdtui.result import Progress
from sgdtui.theory.space.quadratic import Quadratic
from sgdtui.theory.space.survey import Space

TOLERANCE = 1e-11  # of one step of the flow, as a share of the scale
_BLOWN_UP = 1e9  # in scales
_MOST_FLOW_STEPS = 20_000


class StuckError(Exception):
    """The flow needs ever smaller steps, as it does along a kink."""


def advance(space: Space, x: Array, steps: float) -> Generator[Progress, None, Array]:
    """The columns of x after that many steps, or that many times eta. NaN where they blow up."""
    if own := space.terrain.quadratic:
        x = _linear(space, own, x, steps)
    elif space.dynamics.continuous:
        x = yield from _flowed(space, x, steps * space.problem.eta)
    else:
        x = yield from _stepped(space, x, round(steps))
    return np.where((np.abs(x) < 1e100).all(axis=0), x, np.nan)


def _linear(space: Space, own: Quadratic, x: Array, steps: float) -> Array:
    """Along each mode the distance from the centre changes by the same factor in every step."""
    eta, modes = space.problem.eta, own.modes
    rates = eta * modes.rates
    with np.errstate(all="ignore"):
        left = np.exp(-rates * steps) if space.dynamics.continuous else (1 - rates) ** float(steps)
        along = modes.axes.T @ (x - own.centre[:, None])
        along = np.where(along == 0, 0.0, left[:, None] * along)
        drift = eta * steps * modes.off(own.hessians.p @ own.gradients) if own.is_tilted else 0.0
        return np.asarray((own.centre - drift)[:, None] + modes.axes @ along + modes.off(x))


def _stepped(space: Space, x: Array, steps: int) -> Generator[Progress, None, Array]:
    problem = space.problem
    for step in range(steps):
        with np.errstate(all="ignore"):
            before, x = x, x - problem.eta * problem.mean_partials(x)
        if step % 32 == 0 or space.terrain.cost > 1e4:
            if ((x == before) | np.isnan(x)).all():
                break
            yield Progress("descending", step / steps)
    return x


def _flowed(space: Space, x: Array, time: float) -> Generator[Progress, None, Array]:
    """LSODA, since F is often stiff. The points lie end to end, so its Jacobian is a band."""
    (d, count), scale = x.shape, float(space.scales.max())
    alive = np.isfinite(x).all(axis=0)

    def slopes(points: Array) -> Array:
        with np.errstate(all="ignore"):
            slope = space.problem.mean_partials(points)
        near = np.abs(points - space.centres[:, None]).max(axis=0) < _BLOWN_UP * scale
        return np.where(near & (np.abs(slope) < 1e100).all(axis=0), slope, np.nan)

    def velocity(_: float, flat: Array) -> Array:
        return np.asarray(-np.nan_to_num(slopes(flat.reshape(count, d).T) * alive).T.ravel())

    start = np.nan_to_num(x).T.ravel()
    limits = {"rtol": TOLERANCE, "atol": TOLERANCE * scale, "lband": d - 1, "uband": d - 1}
    solver = LSODA(velocity, 0.0, start, time, **limits)
    then, size = 0.0, math.inf
    for step in range(1, _MOST_FLOW_STEPS):
        if solver.status != "running":
            break
        with warnings.catch_warnings(action="ignore"):  # a failure also shows in its status
            solver.step()
        if step % 256 == 0:
            if solver.t - then < 1e-4 * solver.t and np.abs(solver.y).max() < 1.01 * size:
                break
            then, size = solver.t, float(np.abs(solver.y[np.repeat(alive, d)]).max(initial=0.0))
        if step % 16 == 0:
            # A point on its way to infinity in finite time would hold all the others up.
            speed = np.abs(slopes(solver.y.reshape(count, d).T)).max(axis=0)
            alive &= speed * max(solver.t, space.problem.eta) < _BLOWN_UP**1.2 * scale
            yield Progress("following the flow", solver.t / (time or 1.0))
    if solver.status != "finished":
        raise StuckError
    ends = solver.y.reshape(count, d).T
    return np.where(alive & np.isfinite(slopes(ends)).all(axis=0), ends, np.nan)
