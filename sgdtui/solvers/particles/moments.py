"""Moments of the particles and of the functions of them, which can be summed piece by piece."""

from typing import NamedTuple

import numpy as np

from sgdtui.arrays import Array, Indices
from sgdtui.law import Statistic
from sgdtui.solvers.task import AnyTask

_OF_EVERY_LOSS = (Statistic.GRADIENT, Statistic.BALANCE)


class Moments(NamedTuple):
    """Of each variable, and then of each of the task's functions."""

    sizes: Indices  # the particles behind each
    mean: Array
    squares: Array  # summed, about the mean
    products: Array  # the same between the variables
    fourths: Array  # the squares of those products, summed
    low: Array
    high: Array
    wells: Indices  # the particles in each


def _thinning(task: AnyTask) -> int:
    """The checks that evaluate every loss look at one particle in this many.

    With hundreds of losses they would otherwise cost far more than the runs themselves.
    """
    return max(1, min(task.problem.size // 16, task.settings.count // 4096))


def piece_width(task: AnyTask) -> int:
    """The particles to take at once. With more, a formula's terms would leave the cache."""
    problem = task.problem
    if problem.dimension > 1:
        return 1 << 11
    if problem.crowd and not problem.shapes[0].kinks:
        return 1 << 15  # smooth means over many rows are interpolated, which needs many points
    return int(np.clip((_thinning(task) << 17) // problem.size, 64, 1 << 13))


def moments(task: AnyTask, x: Array) -> Moments:
    """For the positions (variables, particles) of at least one particle."""
    points = x[0] if len(x) == 1 else x
    some = x[0, :: _thinning(task)]
    with np.errstate(all="ignore"):
        values = [f(some if key in _OF_EVERY_LOSS else points) for key, f in task.functions.items()]
        mean, squares, low, high = np.array([_summary(each) for each in (*x, *values)]).T
        deviations = x - mean[: len(x), None]
        products, fourths = (each @ each.T for each in (deviations, deviations**2))
    barriers = task.survey.theory.barriers
    wells = np.bincount(np.searchsorted(barriers, x[0]), minlength=len(barriers) + 1)
    sizes = np.array([len(each) for each in (*x, *values)])
    return Moments(sizes, mean, squares, products, fourths, low, high, wells)


def _summary(values: Array) -> tuple[float, float, float, float]:
    """The mean, the summed squares about it, and the extremes."""
    low, high = values.min(), values.max()
    mean = min(max(values.mean(), low), high)  # so that equal values have exactly that mean
    deviations = values - mean
    return mean, np.einsum("i,i", deviations, deviations), low, high


def merged(a: Moments, b: Moments) -> Moments:
    """Chan's update, which never subtracts large sums."""
    sizes, dimension = a.sizes + b.sizes, len(a.products)
    with np.errstate(all="ignore"):
        shift, weights = b.mean - a.mean, a.sizes * (b.sizes / sizes)
        return Moments(
            sizes,
            a.mean + shift * (b.sizes / sizes),
            a.squares + b.squares + weights * shift**2,
            a.products + b.products + weights[0] * np.outer(shift[:dimension], shift[:dimension]),
            a.fourths + b.fourths,
            np.minimum(a.low, b.low),
            np.maximum(a.high, b.high),
            a.wells + b.wells,
        )
