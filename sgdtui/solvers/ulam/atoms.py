"""Atoms: where a step that forgets x puts its mass, and where the other steps take it."""

import numpy as np

from sgdtui.arrays import Array
from sgdtui.solvers.ulam.chain import snap
from sgdtui.theory.survey import Survey
from sgdtui.theory.traps import Trap

_LIGHTEST = 1e-15
_MOST_ATOMS = 4096  # lighter ones are left to the cells around them
_MOST_GENERATIONS = 2000


def merged(points: Array, mass: Array, within: float) -> tuple[Array, Array]:
    """Sorted, with points that differ by rounding taken as one."""
    order = np.argsort(points)
    points = points[order]
    firsts = np.flatnonzero(np.diff(points, prepend=-np.inf) > within + 4e-15 * np.abs(points))
    return points[firsts], np.add.reduceat(mass[order], firsts) if len(firsts) else mass


def stepped(survey: Survey, points: Array, mass: Array) -> tuple[Array, Array]:
    """Weighted points after one more step, without those that blew up."""
    images, shares = survey.steps(points).ravel(), np.outer(survey.steps.weights, mass).ravel()
    finite = np.abs(images) < 1e150
    return merged(images[finite], shares[finite], snap(survey))


def respawn_atoms(survey: Survey, trap: Trap) -> Array:
    """The heaviest atoms of the law in a trap: none, unless some step is constant on a stretch."""
    steps, x = survey.steps, survey.points_in(trap)
    flat = (steps.slopes(x) == 0) & trap.holds(x)
    is_stretch = np.diff(x) > 1e-4 * min(survey.scale, trap.high - trap.low)  # and no turning point
    maps, places = np.nonzero(flat[:, 1:] & flat[:, :-1] & is_stretch)
    if not len(maps):
        return np.empty(0)
    points, mass = merged(steps(x)[maps, places], steps.weights[maps] / len(x), snap(survey))
    found, lightest = np.empty(0), _LIGHTEST * mass.max()
    for _ in range(_MOST_GENERATIONS):
        padded = np.concatenate([[-np.inf], found, [np.inf]])
        after = np.searchsorted(padded, points)
        apart = np.minimum(padded[after] - points, points - padded[after - 1])
        new = np.flatnonzero((apart > snap(survey) + 4e-15 * np.abs(points)) & (mass > lightest))
        new = new[np.argsort(-mass[new])[: (_MOST_ATOMS - len(found)) // 2]]
        if not len(new):
            break
        found = np.union1d(found, points[new])
        points, mass = stepped(survey, points[new], mass[new])
    return found.clip(trap.low, trap.high)
