"""The stationary law of a chain, right however rarely its wells exchange mass.

Iteration alone settles within each well and leaves the wells' masses as they were guessed, with a
tiny residual. So a narrow band is eliminated outright. A wide one is gathered into groups: sweeps
find the shape within each group, and eliminating the chain between groups finds their masses.
"""

import math
from typing import NamedTuple

import numpy as np
from sgdtui_kernels import sweeps

from sgdtui.arrays import Array
from sgdtui.solvers.ulam.elimination import Flows, factorise, gathered
from sgdtui.solvers.ulam.work import Work

_COARSE_BAND = 24  # groups to the longest step, so that the groups' chain is a fair likeness
_WORK_PER_ENTRY = 3  # multiply-adds of elimination that cost no more than gathering the groups
_ATTEMPTS = 16
_CYCLES = 12  # in one attempt
_PATIENCE = 4
_DRIFT = 1e-5  # a barrier or a well must settle too, though it holds no mass to speak of
_DEEP = -500.0  # below this logarithm, each group needs a unit of its own


class Stationary(NamedTuple):
    logs: Array  # of the mass in each state, which may be far too small for a float
    error: float  # an estimate of the total mass that is out of place


def stationary(
    flows: Flows, guess: Array, tolerance: float, importance: Array | None = None
) -> Work[Stationary]:
    """The leading left eigenvector, from the logarithm of a guess. It yields between cycles.

    The chain has one closed class, or leaks. Errors count by `importance`, where that is given.
    A barrier may hold less mass than the smallest float.
    """
    if not flows.leaving.all():  # a cell that nothing leaves is the class
        is_class = np.arange(flows.size) == flows.leaving.argmin()
        return Stationary(np.where(is_class, 0.0, -np.inf), 0.0)
    budget, shift = _WORK_PER_ENTRY * int(flows.starts[-1]), 0
    if flows.cost() > 40 * budget + 3e5:
        while max(flows.lower, flows.upper) > _COARSE_BAND << shift and flows.cost(shift) > budget:
            shift += 1
    found = Stationary(guess, math.inf)
    for attempt in range(_ATTEMPTS):
        if shift == 0:
            start = np.exp(found.logs - found.logs.max()) + 1e-200
            return Stationary(factorise(flows).leading(start, tolerance / 10), 0.0)
        found = yield from _cycles(flows, found.logs, shift, tolerance, importance, attempt > 1)
        if found.error <= tolerance or found.error == 1:
            break
        worthwhile = found.error < math.inf and flows.cost(shift - 1) < 16 * budget * 4**attempt
        if worthwhile and flows.is_affordable(shift - 1):
            shift -= 1
    if found.error >= 1:
        return Stationary(found.logs - np.logaddexp.reduce(found.logs), 1.0)
    return found


def _cycles(
    flows: Flows,
    guess: Array,
    shift: int,
    tolerance: float,
    importance: Array | None,
    damp: bool,
) -> Work[Stationary]:
    def spread(by_group: Array) -> Array:
        return by_group.repeat(1 << shift)[: flows.size]

    levels = _finite(np.maximum.reduceat(guess, np.arange(0, flows.size, 1 << shift)))
    top = levels.max()
    deep = levels.min() - top < 0.8 * _DEEP
    groups = np.exp(levels - top) + 1e-200
    mass = guess - (spread(levels) if deep else top)
    np.exp(np.maximum(mass, -600.0, out=mass), out=mass)
    law = mass * spread(groups) if deep else mass
    law, weights = law * (1 / law.sum()), np.empty(0) if importance is None else importance
    leaky, changes, calm = flows.leaks.any(), [math.inf], 0
    # Where steps are long, sweeps alone do most of the work, and they cost less than the groups.
    count = 4 if flows.size > 4 * (flows.lower + flows.upper) else 6
    is_plain = not deep and not damp and importance is None  # the sweeps' own measure holds
    enough = tolerance / 2 if is_plain else math.inf
    for _ in range(_CYCLES):
        chances = flows.chances
        if deep:
            chances = sweeps.tilt(flows.starts, flows.targets, chances, levels, shift)
        rate = float(law @ flows.leaks) if leaky else 0.0
        before = mass / mass.sum() if damp else mass
        inflow = np.zeros((2, flows.size))
        swept = sweeps.sweep(*flows[:3], chances, flows.leaving, rate, mass, inflow, count, enough)
        if leaky and not 0 < mass.sum() < math.inf:  # it all ran out: there is no shape to find
            return Stationary(guess, 1.0)
        if damp:  # a periodic chain can make the sweeps cycle
            mass = mass / mass.sum() + before
        factors, totals = gathered(flows, mass, shift)
        logs = factors.leading(groups, tolerance / 10)
        previous, levels, groups = levels, _finite(logs), np.exp(logs)
        if not deep and levels.min() < _DEEP:
            return Stationary(np.log(mass + 1e-300) + spread(levels), math.inf)
        change = sweeps.disaggregate(mass, groups, shift, law, weights, not deep)
        if is_plain and swept < tolerance:  # the sweeps are at rest: do the groups bear them out?
            totals /= totals.sum()
            error = swept + np.abs(totals - groups).sum()
            error += _DRIFT * sweeps.drift(np.log(totals + 1e-300), logs)
            if error <= tolerance:
                break
        # Transient states dwindle for ever, so their drift is waited for only a few cycles.
        calm = calm + 1 if change < tolerance else 0
        changes.append(
            change + (_DRIFT * sweeps.drift(previous, logs) if calm < _PATIENCE else 0.0)
        )
        ratio = min(changes[-1] / changes[-2], 0.99) if len(changes) > 2 else 0.5
        error = changes[-1] * max(ratio, 1e-3) / (1 - ratio)
        if error <= tolerance or changes[-1] < 1e-14:
            error = min(error, tolerance)
            break
        if len(changes) > 5 and ratio > 0.3 and not damp and not calm:
            break
        yield
    with np.errstate(divide="ignore"):
        return Stationary(np.log(mass) + spread(logs) if deep else np.log(law), float(error))


def _finite(logs: Array) -> Array:
    """With each empty group at the level of its neighbours."""
    if logs.min() > -np.inf:
        return logs
    (held,) = (logs > -np.inf).nonzero()
    return np.asarray(np.interp(np.arange(len(logs)), held, logs[held]))
