"""The stationary law of a chain, right however rarely its wells exchange mass.

Iteration alone settles within each well and leaves the wells' masses as they were guessed, with a
tiny residual. So a narrow band is eliminated outright. A wide one is gathered into groups: sweeps
find the shape within each group, and eliminating the chain between groups finds their masses.
"""

from typing import NamedTuple

import numpy as np
from sgdtui_kernels import sweeps

from sgdtui.arrays import Array
from sgdtui.solvers.ulam.elimination import Flows, factorise
from sgdtui.solvers.ulam.work import Work

_SWEEPS = 3  # each way, between eliminations
_ELIMINATION_WORK = 16  # multiply-adds per entry of the chain that cost about as much as those
_ALWAYS_AFFORDABLE = 4e5
_MOST_CYCLES = 200
_DEEP = -500.0  # below this logarithm, each group needs a unit of its own


class Stationary(NamedTuple):
    logs: Array  # of the mass in each state, which may be far too small for a float
    error: float  # an estimate of the total mass that is out of place


def stationary(
    flows: Flows, guess: Array, tolerance: float, importance: Array | None = None
) -> Work[Stationary]:
    """The leading left eigenvector, from the logarithm of a guess. It yields between cycles.

    The chain has one closed class, or leaks. Errors count by `importance`, where that is given.
    """
    budget = max(_ELIMINATION_WORK * int(flows.starts[-1]), _ALWAYS_AFFORDABLE)
    shift = next(shift for shift in range(32) if flows.cost(shift) <= budget or shift == 31)
    if flows.cost() <= 8 * budget:
        shift = 0
    if not flows.leaving.all():  # a cell that nothing leaves is the class
        return Stationary(
            np.where(np.arange(flows.size) == flows.leaving.argmin(), 0.0, -np.inf), 0.0
        )
    error = np.inf
    for attempt in range(_MOST_CYCLES // 20):
        if shift == 0:
            return Stationary(factorise(flows).leading(np.exp(guess - guess.max()) + 1e-200), 0.0)
        guess, error = yield from _cycles(flows, guess, shift, tolerance, importance, attempt > 0)
        if error <= tolerance:
            break
        if flows.is_affordable(shift - 1):
            shift -= 1
    return Stationary(guess, min(error, 1.0))


def _cycles(
    flows: Flows, guess: Array, shift: int, tolerance: float, importance: Array | None, damp: bool
) -> Work[Stationary]:
    size, firsts = flows.size, np.arange(0, flows.size, 1 << shift)

    def spread(by_group: Array) -> Array:
        return np.repeat(by_group, 1 << shift)[:size]

    levels = _finite(np.maximum.reduceat(guess, firsts))
    deep = levels.min() - levels.max() < _DEEP
    mass = np.exp(np.maximum(guess - (spread(levels) if deep else levels.max()), -600.0))
    inflow, groups = np.empty((2, size)), np.exp(levels - levels.max()) + 1e-200
    law = mass * spread(groups) if deep else mass.copy()
    law /= law.sum()
    changes, error, leaky = [np.inf], np.inf, flows.leaks.any()
    for _ in range(20):
        chances = flows.chances
        if deep:
            chances = sweeps.tilt(flows.starts, flows.targets, chances, levels, shift)
        rate = float(law @ flows.leaks) if leaky else 0.0
        before = mass / mass.sum() if damp else mass
        sweeps.sweep(*flows[:3], chances, flows.leaving, rate, mass, inflow, _SWEEPS)
        if damp:  # a periodic chain can make the sweeps cycle
            mass = mass / mass.sum() + before
        previous, levels = levels, _finite(logs := factorise(flows, mass, shift).leading(groups))
        groups = np.exp(logs)
        previous_law, law = law, mass * spread(groups)
        change = np.abs(np.subtract(law, previous_law, out=previous_law), out=previous_law)
        changes.append(
            change.sum() if importance is None else change @ importance / (law @ importance)
        )
        if deep:  # the barriers must settle too, though they hold no mass to speak of
            changes[-1] += 1e-6 * np.median(np.abs(levels - previous))
        else:
            mass = law.copy()
        ratio = min(changes[-1] / changes[-2], 0.99) if len(changes) > 2 else 0.5
        error = changes[-1] * max(ratio, 0.01) / (1 - ratio)
        if error <= tolerance or changes[-1] < 1e-14:
            error = min(error, tolerance)
            break
        yield
    with np.errstate(divide="ignore"):
        return Stationary(np.log(mass) + spread(logs) if deep else np.log(law), float(error))


def _finite(logs: Array) -> Array:
    """With each empty group at the level of its neighbours."""
    held = np.flatnonzero(logs > -np.inf)
    return logs if len(held) == len(logs) else np.interp(np.arange(len(logs)), held, logs[held])
