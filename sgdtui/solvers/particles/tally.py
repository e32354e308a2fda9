"""What is remembered of the particles so far, in memory that does not grow with their number."""

import math
from collections import deque
from dataclasses import dataclass, field, replace

import numpy as np

from sgdtui.arrays import Array, Curve, Indices
from sgdtui.law import Estimate, Law
from sgdtui.solvers.particles import fates, reach
from sgdtui.solvers.particles.histogram import Grid, Histogram, grid_for, histogram
from sgdtui.solvers.particles.moments import Moments, merged, moments, piece_width
from sgdtui.solvers.particles.plane import Plane
from sgdtui.solvers.space.points import SAMPLE
from sgdtui.solvers.task import AnyTask

_SIGMAS = 5.0
_UNSEEN = 15.0  # an event this many times likelier than 1/count is missed as rarely as 5σ is
_CDF_BAND = math.sqrt(math.log(2 / 5.7e-7) / 2)  # Dvoretzky–Kiefer–Wolfowitz, at the odds of 5σ
_HELD = 1 << 17  # this many values are held, to lay out the cells for the rest
_ROUNDING = 8 * np.finfo(float).eps


@dataclass(eq=False)
class Tally:
    """The particles that have not diverged."""

    task: AnyTask
    bias: float = 0.0  # of the runs themselves, as a share of any spread
    moments: Moments | None = None
    waiting: deque[Array] = field(default_factory=deque)  # pieces that are yet to be added
    _held: list[Array] = field(default_factory=list)
    _sample: Array = field(default_factory=lambda: np.empty((0, 0)))  # the first particles
    _plane: Plane | None = None
    _grids: list[Grid] = field(default_factory=list)  # one per variable, once they are fixed
    _counts: list[Indices] = field(default_factory=list)

    @property
    def size(self) -> int:
        return int(self.moments.sizes[0]) if self.moments else 0

    def receive(self, x: Array) -> None:
        """Cut particles into pieces, whose sizes and order no thread count changes."""
        width = piece_width(self.task)
        self.waiting.extend(x[:, low : low + width] for low in range(0, x.shape[1], width))

    def add_one(self) -> bool:
        """The next piece, if any is waiting."""
        if not self.waiting:
            return False
        self.add(*self.measured(self.waiting.popleft()))
        return True

    def measured(self, x: Array) -> tuple[Array, list[Indices], Moments]:
        """What `add` takes. Threads may ask together."""
        return x, self._counted(x), moments(self.task, x)

    def _counted(self, x: Array) -> list[Indices]:
        """Each variable's counts in its cells, once those are fixed."""
        return [grid.counts(np.sort(values)) for grid, values in zip(self._grids, x, strict=False)]

    def add(self, x: Array, counted: list[Indices], found: Moments) -> None:
        """More particles: their positions, their counts, and their moments."""
        if len(x) > 1 and self.size < SAMPLE:
            self._sample = np.hstack([self._sample.reshape(len(x), -1), x])[:, :SAMPLE]
        self.moments = merged(self.moments, found) if self.moments else found
        if self._plane:
            self._plane.add(x)
        if self._grids:
            for counts, more in zip(self._counts, counted or self._counted(x), strict=True):
                counts += more
            return
        self._held.append(x)
        if self.size > max(_HELD // len(x), SAMPLE):
            self._grids, self._counts, self._plane = self._binned(self.task.settings.count)
            self._held = []

    def law(self, astray: float) -> Law:
        """A share `astray` of the runs has not settled, and might end anywhere."""
        task, found = self.task, self.moments
        assert found is not None
        fixed = self._grids, self._counts, self._plane
        grids, counts, plane = fixed if self._grids else self._binned(self.size)
        dimension = len(grids)
        seen = np.stack([found.low, found.high], axis=1)[:dimension]
        binned = list(map(histogram, grids, counts, *seen.T, strict=True))
        support, tail_index = reach.support_and_tail(task, seen, not astray)
        errors = [
            _distance(each, self.size, self.bias, extent, tail_index)
            + astray * extent
            + fates.resolution(task.survey, variable)
            for variable, (each, extent) in enumerate(
                zip(binned, reach.extents(task, seen), strict=True)
            )
        ]
        blurs = [
            max(each.cdf_error, reach.crowded(task, each.marginal, k))
            for k, each in enumerate(binned)
        ]
        cdf_error = max(blurs) + math.sqrt(_CDF_BAND**2 + math.log(dimension) / 2) / math.sqrt(
            self.size
        )
        elsewhere, expectations = reach.elsewhere(task, seen), {}
        middle = np.concatenate([each.marginal.quantile(np.array([0.5])) for each in binned])
        undrawn = reach.undrawn(task, middle, seen, support, _UNSEEN / self.size)
        for row, (key, function) in enumerate(task.functions.items(), start=dimension):
            power = reach.growth(task, function, support, tail_index)
            value, noise = _estimate(function, found, row, power, tail_index, elsewhere)
            deviation = math.sqrt(found.squares[row] / found.sizes[row]) if self.bias else 0.0
            expectations[key] = Estimate(value, noise + self.bias * deviation + undrawn(function))
        covariance = found.products / max(self.size - 1, 1)
        law = Law(
            marginals=tuple(each.marginal for each in binned),
            mean=found.mean[:dimension] * (1 if tail_index > 1 else math.nan),
            covariance=covariance * (1 if tail_index > 2 else math.nan),
            support=support,
            error=max(errors),
            cdf_error=min(cdf_error + astray + self.bias, 1.0),
            expectations=expectations,
            tail_index=tail_index,
            wells=tuple((found.wells / self.size).tolist()) if len(found.wells) > 1 else (),
        )
        if dimension == 1:
            return law
        of_mean, of_covariance = _standard_errors(found, self.bias, tail_index)
        planar = plane.law(seen) if plane else None
        return replace(
            law,
            planar=planar,
            sample=self._sample,
            mean_error=of_mean,
            covariance_error=of_covariance,
        )

    def _binned(self, count: int) -> tuple[list[Grid], list[Indices], Plane | None]:
        x = np.hstack(self._held)
        ordered = np.sort(x, axis=1)
        grids = [grid_for(values, count, self.task, k) for k, values in enumerate(ordered)]
        return (
            grids,
            list(map(Grid.counts, grids, ordered, strict=True)),
            Plane.of(x) if len(x) == 2 else None,
        )


def _standard_errors(found: Moments, bias: float, tail_index: float) -> tuple[Array, Array]:
    """Of the mean and of the covariance. Five of them also cover the runs' own bias."""
    size = int(found.sizes[0])
    with np.errstate(all="ignore"):
        covariance = found.products / size
        spread = np.sqrt(np.diag(covariance))
        scatter = np.sqrt(np.maximum(found.fourths / size - covariance**2, 0.0) / size)
        # The last term is the mean's own error, which is all that a law of two atoms has.
        second = scatter + np.outer(spread, spread) * (2 * bias / _SIGMAS + _SIGMAS / size)
        first = spread * (size**-0.5 + bias / _SIGMAS)
    return first * (1 if tail_index > 2 else math.nan), second * (1 if tail_index > 4 else math.nan)


def _distance(binned: Histogram, size: int, bias: float, extent: float, tail_index: float) -> float:
    """An upper estimate of the Wasserstein-1 distance: five standard errors of the CDF, summed."""
    if tail_index <= 1:
        return math.nan
    marginal = binned.marginal
    below = (marginal.cumulative[:-1] + marginal.mass / 2).clip(0, 1)
    sampling = (_SIGMAS / math.sqrt(size) + bias) * float(
        np.sqrt(below * (1 - below)) @ marginal.widths
    )
    return binned.error + sampling + min(1, _UNSEEN / size) * extent * max(1, 1 / (tail_index - 1))


def _estimate(
    function: Curve, found: Moments, row: int, power: float, tail_index: float, elsewhere: Array
) -> Estimate:
    """Five standard errors, and room for rare values that the sample has too few of.

    A skewed sample that is short of large values has a low mean and a low variance together. As
    in Bernstein's inequality, a term in range/count makes up for that.
    """
    value, low, high = (float(each[row]) for each in (found.mean, found.low, found.high))
    if not (power < tail_index and math.isfinite(value)):
        return Estimate(math.nan, math.nan)
    if not 2 * power < tail_index:
        return Estimate(value, math.nan)
    size, span = int(found.sizes[row]), max(high - value, value - low)
    if span <= _ROUNDING * abs(value) or size < 2 * _UNSEEN:
        with np.errstate(all="ignore"):  # the sample says little of the function's range
            beyond = np.abs(function(elsewhere) - value)
        span = float(beyond[np.isfinite(beyond)].max(initial=span))
    error = (_SIGMAS * math.sqrt(found.squares[row]) + _UNSEEN * span) / size
    return Estimate(value, error + _ROUNDING * abs(value) if math.isfinite(error) else math.nan)
