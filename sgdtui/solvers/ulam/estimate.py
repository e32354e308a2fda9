"""A law on a grid, with its error."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sgdtui.arrays import Array
from sgdtui.solvers.settings import DEFAULT_TOLERANCE
from sgdtui.solvers.ulam import accuracy
from sgdtui.solvers.ulam.floor import Floor, floors
from sgdtui.solvers.ulam.grid import Grid, is_divisible
from sgdtui.solvers.ulam.level import Level, Region

_WELL_TOLERANCE = 0.05  # in the logarithm of a well's mass, however small
_RATE_TOLERANCE = 0.01
_PESSIMISM = 4  # of the slack, as a bound on a moment
_CANCELLATION = 0.15  # how much of a barrier's error is taken to reach the wells' masses


@dataclass(frozen=True, eq=False)
class Estimate:
    """A level, and what the coarser one before it says of its error."""

    level: Level
    resolution: float
    coarser: Level | None = None
    change: accuracy.Change | None = None
    settled: bool = False  # nothing finer is needed or can be afforded
    judge: Estimate | None = None  # a better law, if the error was measured from one
    cut: float = 0.0  # the mass that lies off the grid
    missed: float = 0.0  # and the Wasserstein distance that is owed to it

    @cached_property
    def slack(self) -> Array:
        """An upper estimate of the CDF's error in each cell."""
        level, region, law = self.level, self.level.region, self.level.marginal
        if self.change is None:
            return np.ones(len(level.logs))
        index, centre = region.trap.tail_index, region.survey.centre
        slack = self.change.slack + accuracy.beyond_reach(law, level.residual, index, centre)
        for floor in () if self.judge else self.floors:  # a judge has counted its own
            slack += floor.slack(level)
        if self.coarser is not None and len(level.wells) > 1:
            # The wells' masses err by the difference between the errors in two barriers, and
            # that difference can change little under refinement by chance.
            error = _CANCELLATION * self.change.factor * abs(level.depth - self.coarser.depth)
            left = np.logaddexp.accumulate(level.wells)[:-1]
            right = np.logaddexp.accumulate(level.wells[::-1])[-2::-1]
            shifted = math.exp(min((left + right).max() + error, 0.0)) * -math.expm1(-error)
            slack += np.minimum(shifted, min(2 * error, 1e6) * law.tails)
        return slack

    @cached_property
    def floors(self) -> list[Floor]:
        return self.judge.floors if self.judge else floors(self.level)

    def floor_over(self, tolerance: float) -> Floor | None:
        return next((floor for floor in self.floors if floor.share > tolerance), None)

    @cached_property
    def unresolved(self) -> float:
        """The largest mass in a cell that is too narrow for floats to divide."""
        grid = self.level.grid
        narrow = ~is_divisible(self.level.region.survey, grid) & (grid.widths > 0)
        return float(self.level.marginal.mass[narrow].max(initial=0.0))

    @property
    def variance_error(self) -> float:
        """Under a heavy tail, about the share by which the variance is off."""
        level = self.level
        if not 2 < level.region.trap.tail_index < math.inf or not level.variance:
            return 0.0
        if self.judge:
            return abs(1 - level.variance / self.judge.level.variance) + self.judge.variance_error
        distance = np.abs(level.grid.centres - level.marginal.mass @ level.grid.centres)
        return float(self.slack @ (2 * distance * level.grid.widths)) / level.variance / _PESSIMISM

    def shortfall(self, tolerance: float, strict: bool = False) -> float:
        """The worst of the errors, each as a multiple of what it may be.

        Unless `strict`, the CDF is excused for what no grid of floats could resolve.
        """
        level, coarser, index = self.level, self.coarser, self.level.region.trap.tail_index
        excused = 0.0 if strict else 4 * self.unresolved
        worst = accuracy.shortfall(level.marginal, self.slack, tolerance, index > 1, excused)
        if coarser is None or self.change is None:
            return worst
        changes = [0.0]
        if level.region.leaky:
            worst /= 10  # the shape is only drawn, but its rate is reported
            rate = max(level.escape_rate, 1e-300)
            changes.append(abs(rate - max(coarser.escape_rate, 1e-300)) / rate / _RATE_TOLERANCE)
        elif index > 2 and level.variance > 0:
            changes.append(abs(1 - coarser.variance / level.variance) / tolerance)
        seen = np.minimum(level.wells, coarser.wells) > math.log(1e-300)
        allowed = _WELL_TOLERANCE * max(1.0, tolerance / DEFAULT_TOLERANCE)
        changes += (np.abs(level.wells[seen] - coarser.wells[seen]) / allowed).tolist()
        return max(worst, self.change.factor * max(changes))


def exact(level: Level) -> Estimate:
    """The estimate for a level that no refinement would change."""
    change = accuracy.Change(0.0, 0.0, np.zeros(len(level.logs)))
    return Estimate(level, math.inf, change=change, settled=True)


def exact_atoms(region: Region, points: Array, mass: Array, period: int = 1) -> Estimate:
    logs = np.full(2 * len(points) - 1, -np.inf)
    logs[::2] = np.log(mass / mass.sum())
    grid = Grid(np.repeat(points, 2), logs > -np.inf)
    return exact(Level(region, grid, logs, (float(points[0]), float(points[-1])), period))
