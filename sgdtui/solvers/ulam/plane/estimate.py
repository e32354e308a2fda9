"""A planar law with its error, judged by how it changes when the cells are halved."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sgdtui.arrays import Array, Mask
from sgdtui.law import Law, Planar
from sgdtui.solvers.planar import moments, planar_law
from sgdtui.solvers.task import Task
from sgdtui.solvers.ulam import accuracy
from sgdtui.solvers.ulam.plane.level import NO_LEAK, Level
from sgdtui.solvers.ulam.plane.window import collapsed, window_of
from sgdtui.theory.space.survey import Space

_RATE_TOLERANCE = 0.05


def tail_index(task: Task[Space]) -> float:
    index = task.survey.theory.tail_index
    return math.inf if math.isnan(index) else index


def _width(level: Level, variable: int) -> float:
    """Of a typical cell."""
    law = level.planar.marginal(variable)
    return float(law.mass @ law.widths)


@dataclass(frozen=True, eq=False)
class Estimate:
    task: Task[Space]
    level: Level
    coarser: Level | None = None
    before: tuple[accuracy.Change, ...] | None = None  # the changes that led to `coarser`

    @cached_property
    def changes(self) -> tuple[accuracy.Change, ...] | None:
        """In each marginal."""
        if self.coarser is None:
            return None
        pairs = ((self.level.planar.marginal(v), self.coarser.planar.marginal(v)) for v in (0, 1))
        return tuple(
            accuracy.refinement(fine, coarse, 2, self.before[v] if self.before else None)
            for v, (fine, coarse) in enumerate(pairs)
        )

    @property
    def leaks(self) -> bool:
        """Whether runs may be escaping. A leak that is the grid's own falls as it is refined."""
        leak, coarser = self.level.leak, self.coarser
        persists = leak > NO_LEAK and (coarser is None or leak > 0.5 * coarser.leak)
        return persists and not self.task.survey.has_law

    @cached_property
    def single(self) -> Mask:
        """For each variable, whether it takes a single value."""
        exact = self.task.survey.theory.covariance
        at_rest = exact is not None and not exact.any() and self.level.leak < NO_LEAK
        window = window_of(self.level)
        # Rounding stops the steps towards an atom before the window has shrunk all the way.
        return collapsed(window, 1e3 if at_rest else 1)

    @cached_property
    def slack(self) -> list[Array]:
        """The error of each marginal's CDF, in each of its cells."""
        level, slack = self.level, []
        # Mass that leaks would have gone on to add up, for as long as a run remembers.
        missing = level.residual + level.leak * self.task.survey.settling_steps
        for variable in (0, 1):
            law = level.planar.marginal(variable)
            middle = float(law.quantile(np.array(0.5)))
            beyond = accuracy.beyond_reach(law, missing, tail_index(self.task), middle)
            seen = self.changes[variable].slack if self.changes else 1.0
            slack.append(np.zeros(1) if self.single[variable] else np.minimum(seen + beyond, 1))
        return slack

    def shortfall(self, tolerance: float, with_cdf: bool = True) -> float:
        """The worst of the errors, each as a multiple of what it may be."""
        level, coarser, index = self.level, self.coarser, tail_index(self.task)
        if coarser is None:
            return math.inf
        if self.leaks:
            return abs(1 - coarser.leak / level.leak) / _RATE_TOLERANCE
        spread = np.flatnonzero(~self.single).tolist()
        errors = [
            accuracy.shortfall(level.planar.marginal(v), self.slack[v], tolerance, index > 1)
            for v in (spread if with_cdf or index <= 2 else [])
        ]
        if index > 2 and len(spread):
            both = np.ix_(spread, spread)
            ours, theirs = moments(level.planar)[1][both], moments(coarser.planar)[1][both]
            sizes = np.maximum(np.abs(ours), 0.1 * np.sqrt(np.outer(np.diag(ours), np.diag(ours))))
            # Smearing is second order in the cells' width, which falls with the window's too.
            ratio = min(_width(coarser, v) / _width(level, v) for v in spread)
            left = 2 / (min(max(ratio, 2), 3) ** 2 - 1)
            errors.append(float((np.abs(ours - theirs) / sizes).max()) * left / tolerance)
            if math.isfinite(index):  # what lies beyond the window does not change at all
                errors.append(self._variance_beyond(index) / tolerance)
        return max([level.residual / tolerance, *errors])

    def law(self, weight: float) -> Law:
        level, planar = self.level, self.level.planar
        for variable in np.flatnonzero(self.single).tolist():
            edges = list(planar.edges)
            edges[variable] = np.full(2, moments(planar)[0][variable])
            planar = Planar((edges[0], edges[1]), planar.mass.sum(axis=variable, keepdims=True))
        support = np.tile([-math.inf, math.inf], (2, 1))
        if level.leak == 0 and (level.logs[[0, -1]] == -np.inf).all():
            for variable in (0, 1):  # the cells hold their own images, with room to spare
                support[variable] = planar.marginal(variable).hull
        coarser = self.coarser.planar if self.coarser else None
        law = planar_law(self.task, planar, self.slack, support, tail_index(self.task), coarser)
        return replace(law, weight=weight, period=level.period)

    def _variance_beyond(self, index: float) -> float:
        """As a share of the variance, from what the window's outer decade holds."""
        shares = []
        for variable in np.flatnonzero(~self.single).tolist():
            law = self.level.planar.marginal(variable)
            squares = (law.centres - law.quantile(np.array(0.5))) ** 2
            outer = (law.mass * squares)[squares > squares.max() / 100].sum()
            shares.append(outer / (law.mass @ squares) / (10.0 ** min(index - 2, 30) - 1))
        return float(max(shares))
