"""The process as a Markov chain on cells, seen each time its loss is drawn afresh.

Those times are a Poisson stream that ignores the run, so the chain has the process's own law.
Within a cell the mass is even and each gradient straight, which makes the error O(h²).
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sgdtui_kernels import gth
from sgdtui_kernels.flights import flight_band, landings

from sgdtui.arrays import Array
from sgdtui.problem.dynamics import redraw_rate
from sgdtui.theory.survey import Survey

_LONGEST = 30.0  # flights are followed until they are this many factors of e rarer


@dataclass(frozen=True, eq=False)
class Chain:
    """`out` and `through` are as in `sgdtui_kernels.flights`. No flight leaves the grid."""

    p: Array
    out: Array
    through: Array

    @property
    def size(self) -> int:
        return int(self.out.shape[2])

    @property
    def work(self) -> float:
        """About how many operations an elimination takes."""
        return min(self._work_by_crossing, self._work_by_flight)

    def by_loss(self, mass: Array) -> Array:
        """The law after one more flight, split by the loss that was followed."""
        return np.asarray(self.p[:, None] * landings(mass, self.out, self.through))

    def stationary(self) -> Array:
        band, lower, stride = self._band()
        none = np.zeros(len(band))
        values, scales, _ = gth.visits(band, lower, gth.eliminate(band, lower, none.copy()), none)
        with np.errstate(divide="ignore"):
            logs = (np.log(values) + scales)[stride - 1 :: stride]
        mass = np.exp(logs - logs.max())
        return np.asarray(mass / mass.sum())

    def chances_right(self) -> Array:
        """From each cell, the chance of landing in the last cell before the first."""
        band, lower, stride = self._band()
        band[stride - 1], leaks = 0.0, np.zeros(len(band))
        leaks[stride - 1] = 1.0
        columns = lower + np.arange(len(band) - 1, 0, -1)
        near = np.flatnonzero(columns < band.shape[1])
        arrivals = np.zeros(len(band) - 1)
        arrivals[near] = band[near, columns[near]]
        found = gth.rewards(band, lower, gth.eliminate(band, lower, leaks), arrivals)
        return np.asarray(np.append(found, 1.0)[stride - 1 :: stride].clip(0, 1))

    @property
    def _work_by_crossing(self) -> float:
        return 2.0 * self.size * (len(self.p) + 4) ** 3

    @property
    def _work_by_flight(self) -> float:
        return float(self.size * self._reach * (self._reach + 8 * len(self.p)))

    @cached_property
    def _reach(self) -> int:
        """The most cells that a flight of any note passes."""
        rows = np.log(np.maximum(self.through, math.exp(-2 * _LONGEST))).reshape(-1, self.size)
        depths, cells = np.cumsum(-rows, axis=1), np.arange(self.size)
        longest = max((np.searchsorted(row, row + _LONGEST) - cells).max() for row in depths)
        return min(int(longest) + 1, self.size)

    def _band(self) -> tuple[Array, int, int]:
        """The chances as a band, its lower width, and the states per cell; the cell's own is last.

        With few losses, entering a cell under each is a state too, and then the band is narrow.
        """
        if self._work_by_flight < self._work_by_crossing:
            return flight_band(self.p, self.out, self.through, self._reach), self._reach, 1
        count = len(self.p)
        stride, lower, losses = count + 1, 2 * count + 1, np.arange(count)
        band = np.zeros((self.size, stride, lower + stride + 1))
        for side, shift in enumerate((-stride, stride)):
            band[:, losses, lower + shift] = self.through[side].T
            band[:, count, lower + shift - count + losses] = self.out[side].T * self.p
        band[:, losses, lower + count - losses] = (1 - self.through.sum(axis=0)).T
        return band.reshape(self.size * stride, -1), lower, stride


def chain_on(survey: Survey, edges: Array) -> Chain:
    rate, widths = redraw_rate(survey.problem), np.diff(edges)
    gradients = survey.steps.gradients(edges)
    for end, inner in ((0, 1), (-1, -2)):  # a loss may be undefined on the very end
        gradients[:, end] = np.where(np.isfinite(gradients[:, end]), *gradients.T[[end, inner]])
    gradients[:, 0], gradients[:, -1] = gradients[:, 0].clip(None, 0), gradients[:, -1].clip(0)
    out, through = np.empty((2, 2, len(gradients), len(widths)))
    left, right = gradients[:, :-1], gradients[:, 1:]
    for side, (entering, leaving) in enumerate(((right, left), (-left, -right))):
        with np.errstate(all="ignore"):
            gain = (leaving - entering) / entering
            stretch = np.where(gain == 0, 1.0, np.log1p(gain) / gain)
            time = np.where(entering > 0, widths / entering * stretch, np.inf)
            thinning = rate + (leaving - entering) / widths
            share = np.where(thinning == 0, time, -np.expm1(-thinning * time) / thinning)
            out[side] = np.where(leaving > 0, np.fmin(leaving / widths * share, 1.0), 0.0)
            through[side] = np.where(leaving > 0, np.exp(-rate * time), 0.0)
    return Chain(survey.steps.weights, out, through)
