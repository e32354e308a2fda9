"""The chance that the process ends in each of its traps."""

import math
from itertools import pairwise

import numpy as np

from sgdtui.arrays import Array
from sgdtui.solvers.process_grid.chain import chain_on
from sgdtui.solvers.process_grid.grid import first_grid, window
from sgdtui.solvers.starts import shares_within
from sgdtui.theory.survey import Survey

_SAMPLES = (np.arange(4096) + 0.5) / 4096
_WORK = 2e8
_CELLS = 1 << 13
_ARRIVED = 1e-7  # in scales: runs only ever close in on an atom


def entry_chances(survey: Survey) -> Array:
    """For each trap, the chances of entering from the left, starting inside, and from the right.

    Paths are continuous, so a run between two traps ends in one of those two.
    """
    ends = np.array([(trap.low, trap.high) for trap in survey.traps])
    start = survey.start
    chances = np.array([(0, shares_within(start, *trap).mean(), 0) for trap in ends])
    marks = [-math.inf, *ends.ravel().tolist(), math.inf]
    for index, gap in enumerate(list(pairwise(marks))[::2]):
        shares = shares_within(start, np.nextafter(gap[0], np.inf), np.nextafter(gap[1], -np.inf))
        if gap[0] < gap[1] and shares.any():
            first, last = start[shares > 0].clip(*gap).T
            x = first[:, None] + np.outer(last - first, _SAMPLES if (last > first).any() else 0)
            right = shares[shares > 0] @ _chances_right(survey, gap, x).mean(axis=1) / len(start)
            if index > 0:
                chances[index - 1, 2] = shares.mean() - right
            if index < len(ends):
                chances[index, 0] = right
    return np.asarray((chances / max(chances.sum(), 1)).clip(0, 1))


def _chances_right(survey: Survey, gap: tuple[float, float], x: Array) -> Array:
    """The chance of leaving the gap by its high end, from each x."""
    land, margin = survey.land, _ARRIVED * survey.scale
    for chance, runs, (first, last) in (
        (1.0, land.rightward, (x.min(), gap[1] - margin)),
        (0.0, land.leftward, (gap[0] + margin, x.max())),
    ):
        if ((runs[:, 0] <= first) & (runs[:, 1] >= last)).any():  # a one-way stretch settles it
            return np.full(x.shape, chance)
    low, high = gap[0] + margin, gap[1] - margin
    if math.isinf(high - low):
        reached = window(survey, gap, np.array([x.min(), x.max()]))
        defined = survey.defined
        if reached[0] > max(land.x[0], defined[0]) and math.isinf(low):
            return np.ones(x.shape)  # runs come back from far away, and so must leave by the trap
        if reached[1] < min(land.x[-1], defined[1]) and math.isinf(high):
            return np.zeros(x.shape)
        low, high = max(low, land.x[0], defined[0]), min(high, land.x[-1], defined[1])
    grid = first_grid(survey, (low, high))
    found = []
    while True:
        edges = np.concatenate(
            [grid.edges[:1] - margin / 2, grid.edges, grid.edges[-1:] + margin / 2]
        )
        chain = chain_on(survey, edges)
        found.append(np.interp(x, (edges[1:] + edges[:-1]) / 2, chain.chances_right()))
        if len(found) > 1 and (chain.work > _WORK or grid.size > _CELLS):
            return np.asarray((found[-1] + (found[-1] - found[-2]) / 3).clip(0, 1))
        grid = grid.halved()
