"""Traps and tails of the stochastic gradient process, in which no flow ever overshoots."""

import math
from itertools import pairwise

import numpy as np

from sgdtui.arrays import Array
from sgdtui.problem.dynamics import redraw_rate
from sgdtui.problem.steps import Steps
from sgdtui.theory.landscape import Landscape
from sgdtui.theory.roots import crossings
from sgdtui.theory.tails import far_slopes
from sgdtui.theory.traps import Trap


def traps(steps: Steps, land: Landscape) -> tuple[Trap, ...]:
    """From each place where no flow moves left to the next where none moves right.

    They do not depend on the step size, though their tails do.
    """
    margin = 1e-9 * land.scale
    fixed, flat = land.fixed_points.tolist(), land.plateaus.tolist()
    found = [Trap(low, high, "plateau") for low, high in flat]
    found += [
        Trap(z, z, "point") for z in fixed if any(_draws_in(steps, land, z, w) for w in (-1, 1))
    ]
    lows = {-math.inf, *land.rightward[:, 1].tolist(), *fixed} - {math.inf}
    highs = {math.inf, *land.leftward[:, 0].tolist(), *fixed} - {-math.inf}
    pairs = [(a, b) for a, b in pairwise(sorted(lows | highs)) if a in lows and b in highs]
    for low, high in pairs + [(x, x) for x in lows & highs]:
        if high - low > margin:
            if (index := _index(steps, land, low, high)) > 0:
                found.append(Trap(low, high, tail_index=index))
        elif not any(trap.low - margin <= low <= trap.high + margin for trap in found) and all(
            _draws_in(steps, land, low, way) for way in (-1, 1)
        ):
            found.append(Trap(low, low, "point"))  # the gradients jump across zero together
    first, last = land.domain
    wanted = (trap for trap in found if trap.high >= first and trap.low <= last)
    return tuple(sorted(wanted, key=lambda trap: trap.low))


def _draws_in(steps: Steps, land: Landscape, point: float, way: int) -> bool:
    """Whether runs just to one side of a point close in on it. There, only the mean flow counts."""
    beside = np.array([point + way * 1e-6 * land.scale])
    return bool(way * steps.problem.mean_gradient(beside)[0] > 0)


def _index(steps: Steps, land: Landscape, low: float, high: float) -> float:
    """The tail index of the law between two ends; 0 if runs drain away into one of them."""
    margin = 1e-9 * land.scale
    inside = (land.x > low + margin) & (land.x < high - margin)
    mixed = (land.lowest[inside] < 0) & (land.highest[inside] > 0)
    if np.isnan(land.lowest[inside]).any() or (inside.any() and not mixed.any()):
        return 0.0
    index, rests = math.inf, np.append(land.fixed_points, land.plateaus)
    for side, (end, inward) in enumerate(((low, 1), (high, -1))):
        if math.isinf(end):
            index = min(index, far_index(steps, land, side, 0.0) if land.open_ends[side] else 0.0)
        elif (np.abs(rests - end) <= margin).any() and _draws_in(steps, land, end, inward):
            return 0.0
    return index


def far_index(steps: Steps, land: Landscape, side: int, temperature: float) -> float:
    """The tail index on one side, where g_i ~ a_i x: the positive root of E λ/(λ + κa) = 1."""
    p, rate = steps.weights, redraw_rate(steps.problem)
    growth = (1 - far_slopes(steps, land, land.x[-side])) / steps.problem.eta
    if not growth.any():
        return walk_index(steps, land, side, temperature, 1 / rate)
    if growth.min() >= 0:
        return math.inf
    if math.isinf(growth.min()) or p @ growth <= -1e-12 * growth.min():
        return 0.0
    orders = rate / -growth.min() * np.array([0.0, 1 - 1e-15])

    def drift(order: Array) -> Array:
        with np.errstate(divide="ignore"):  # a gradient that levels off has no growth
            return np.asarray((1 / (rate / growth + order[..., None])) @ p)

    return float(f"{np.append(crossings(drift, orders), orders[1])[0]:.12g}")


def walk_index(
    steps: Steps, land: Landscape, side: int, temperature: float, memory: float
) -> float:
    """Where runs move like a diffusion, ρ ~ exp(−∫ F′/(T + memory·D)), and xF′ gives the power."""
    distance = (land.x[-side] - land.centre) * np.outer([1 / 16, 1], np.linspace(0.5, 1, 256))
    with np.errstate(all="ignore"):
        gradients = steps.gradients((land.centre + distance).ravel())
        size = np.abs(gradients).max(axis=0) + 1e-300
        mean = steps.weights @ (gradients / size)
        noise = steps.weights @ (gradients / size - mean) ** 2
        pull = distance.ravel() * mean / (temperature / size + memory * noise * size)
        near, far = pull.reshape(2, -1).mean(axis=1)
        # A ripple that averages out is no pull. One that soars, as where losses level off, is.
        steady = (np.sign(distance[1]) * mean[256:] > 1e-15).all()
        if not (far > 1 and (steady or far > 0.2 * pull[256:].std())):
            return 0.0
    return math.inf if far > 1.1 * near else float(f"{far - 1:.9g}")


def moments(
    p: Array, rate: float, curvatures: Array, offsets: Array, temperature: float, count: int
) -> list[float]:
    """E X^k for k = 0 … count, under straight gradients. NaN from the first that does not exist."""
    given = [np.zeros(len(p)), np.ones(len(p))]  # E[X^k | active loss], from k = −1
    for k in range(1, count + 1):
        decay = rate + k * curvatures
        if decay.min() <= 0 or (pull := p @ (k * curvatures / decay)) <= 0:
            break
        source = k * ((k - 1) * temperature * given[-2] - offsets * given[-1])
        given.append((rate * (p @ (source / decay)) / pull + source) / decay)
    found = [float(p @ each) for each in given[1:]]
    return found + [math.nan] * (count + 1 - len(found))
