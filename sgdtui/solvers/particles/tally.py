"""What is remembered of the particles so far, in memory that does not grow with their number."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sgdtui.arrays import Array, Curve, Indices
from sgdtui.law import Estimate, Law, Marginal, Statistic
from sgdtui.solvers import measure
from sgdtui.solvers.particles import fates
from sgdtui.solvers.particles.histogram import Grid, Histogram, grid_for, histogram
from sgdtui.solvers.task import Task
from sgdtui.theory.traps import Ends

_SIGMAS = 5.0
_UNSEEN = 15.0  # an event this many times likelier than 1/count is missed as rarely as 5σ is
_CDF_BAND = math.sqrt(math.log(2 / 5.7e-7) / 2)  # Dvoretzky–Kiefer–Wolfowitz, at the odds of 5σ
_HELD = 1 << 17  # this many particles are held, to lay out the cells for the rest
_OF_EVERY_LOSS = (Statistic.GRADIENT, Statistic.BALANCE)
_ROUNDING = 8 * np.finfo(float).eps


class Moments(NamedTuple):
    """Of each variable, and then of each of the task's functions."""

    sizes: Indices  # the particles behind each
    mean: Array
    squares: Array  # summed, about the mean
    products: Array  # the same between the variables
    low: Array
    high: Array
    wells: Indices  # the particles in each


def thinning(task: Task) -> int:
    """The checks that evaluate every loss look at one particle in this many.

    With hundreds of losses they would otherwise cost far more than the runs themselves.
    """
    return max(1, min(task.problem.size // 16, task.settings.count // 4096))


def moments(task: Task, x: Array) -> Moments:
    """For the positions (variables, particles) of at least one particle."""
    some = x[0, :: thinning(task)]
    with np.errstate(all="ignore"):
        values = [f(some if key in _OF_EVERY_LOSS else x[0]) for key, f in task.functions.items()]
        mean, squares, low, high = np.array([_summary(each) for each in (*x, *values)]).T
        deviations = x - mean[: len(x), None]
        products = np.einsum("ij,kj->ik", deviations, deviations)
    barriers = task.survey.theory.barriers
    wells = np.bincount(np.searchsorted(barriers, x[0]), minlength=len(barriers) + 1)
    sizes = np.array([len(each) for each in (*x, *values)])
    return Moments(sizes, mean, squares, products, low, high, wells)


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
            np.minimum(a.low, b.low),
            np.maximum(a.high, b.high),
            a.wells + b.wells,
        )


@dataclass(eq=False)
class Tally:
    """The particles that have not diverged."""

    task: Task
    bias: float = 0.0  # of the runs themselves, as a share of any spread
    moments: Moments | None = None
    _held: list[Array] = field(default_factory=list)
    _grids: list[Grid] = field(default_factory=list)  # one per variable, once they are fixed
    _counts: list[Indices] = field(default_factory=list)

    @property
    def size(self) -> int:
        return int(self.moments.sizes[0]) if self.moments else 0

    def add(self, ordered: Array, found: Moments) -> None:
        """More particles: each variable's values in order, and their moments."""
        self.moments = merged(self.moments, found) if self.moments else found
        if self._grids:
            for counts, grid, values in zip(self._counts, self._grids, ordered, strict=True):
                counts += grid.counts(values)
            return
        self._held.append(ordered)
        if self.size > _HELD:
            self._grids, self._counts = self._binned(self.task.settings.count)
            self._held = []

    def law(self, astray: float) -> Law:
        """A share `astray` of the runs has not settled, and might end anywhere."""
        task, found = self.task, self.moments
        assert found is not None
        grids, counts = (self._grids, self._counts) if self._grids else self._binned(self.size)
        dimension = len(grids)
        binned = list(map(histogram, grids, counts, found.low, found.high))
        seen = float(found.low[0]), float(found.high[0])
        support, tail_index = _support(task, seen, not astray)
        extent = _extent(task, seen)
        error = max(_distance(each, self.size, self.bias, extent, tail_index) for each in binned)
        blurs = [max(each.cdf_error, _crowded(task, each.marginal)) for each in binned]
        cdf_error = max(blurs) + _CDF_BAND / math.sqrt(self.size)
        elsewhere, expectations = _elsewhere(task, seen), {}
        for row, (key, function) in enumerate(task.functions.items(), start=dimension):
            power = measure.growth(task, function, support, tail_index)
            value, noise = _estimate(function, found, row, power, tail_index, elsewhere)
            deviation = math.sqrt(found.squares[row] / found.sizes[row]) if self.bias else 0.0
            expectations[key] = Estimate(value, noise + self.bias * deviation)
        covariance = found.products / max(self.size - 1, 1)
        return Law(
            marginals=tuple(each.marginal for each in binned),
            mean=found.mean[:dimension] * (1 if tail_index > 1 else math.nan),
            covariance=covariance * (1 if tail_index > 2 else math.nan),
            support=np.array([support, *np.stack([found.low, found.high], 1)[1:dimension]]),
            error=error + astray * extent + fates.resolution(task.survey),
            cdf_error=min(cdf_error + astray + self.bias, 1.0),
            expectations=expectations,
            tail_index=tail_index,
            wells=tuple((found.wells / self.size).tolist()) if len(found.wells) > 1 else (),
        )

    def _binned(self, count: int) -> tuple[list[Grid], list[Indices]]:
        ordered = np.sort(np.hstack(self._held), axis=1)
        grids = [grid_for(values, count, self.task) for values in ordered]
        return grids, list(map(Grid.counts, grids, ordered))


def _support(task: Task, seen: Ends, settled: bool) -> tuple[Ends, float]:
    """The hull of the traps that the particles are in, and the heaviest of their tails."""
    if task.moment is not None:  # after finitely many steps, every moment exists
        return seen, math.inf
    margin = fates.nearness(task.survey)
    traps = [
        t for t in task.survey.traps if t.low - margin <= seen[1] and seen[0] <= t.high + margin
    ]
    ends = [end for trap in traps for end in (trap.low, trap.high)]
    ends += [] if settled and traps else seen
    return (min(ends), max(ends)), min((trap.tail_index for trap in traps), default=math.inf)


def _crowded(task: Task, marginal: Marginal) -> float:
    """The most mass that the process has within rounding of a point that no flow ever reaches.

    Its true law has no atom there, so the CDF may be off by that much over that tiny stretch.
    """
    survey, dynamics = task.survey, task.dynamics
    if dynamics.kind != "process" or task.problem.size == 1 or task.exact_moment == 0:
        return 0.0
    x, reach = marginal.edges, fates.resolution(survey)
    free = np.ones(len(x), bool)
    rests = [(t.low, t.high) for t in survey.traps if t.kind in ("point", "plateau")]
    for low, high in [*rests, *survey.land.kinks]:
        free &= (x < low - 2 * reach) | (x > high + 2 * reach)
    return float((marginal.cdf(x + reach) - marginal.cdf(x - reach))[free].max(initial=0.0))


def _extent(task: Task, seen: Ends) -> float:
    """The width of the stretch in which mass that no particle found is to be expected."""
    wells = task.survey.land.minimisers if task.moment is None else np.empty(0)
    points = np.concatenate([_one_step_on(task, seen), wells])
    points = points[np.isfinite(points)]
    return float(points.max()) - float(points.min())


def _one_step_on(task: Task, seen: Ends) -> Array:
    """The outermost particles, and the furthest that a step can take each of them."""
    ends = np.array(seen)
    if task.exact_moment == 0:
        return ends
    if task.dynamics.continuous or task.dynamics.temperature:  # tails thin out gradually
        return np.append(ends, ends + (ends - ends[::-1]) / 2)
    return np.append(ends, task.survey.images.extremes(ends) * [[1], [-1]])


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


def _elsewhere(task: Task, seen: Ends) -> Array:
    """Places where the law may have mass that no particle found: the traps, and one step on."""
    survey, places = task.survey, [_one_step_on(task, seen)]
    if task.moment is None:
        inside = np.concatenate([survey.points_in(trap) for trap in survey.traps])
        places.append(inside[np.abs(inside - survey.centre) <= 16 * survey.scale])
    return np.concatenate(places)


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
    size, reach = int(found.sizes[row]), max(high - value, value - low)
    if reach <= _ROUNDING * abs(value) or size < 2 * _UNSEEN:
        with np.errstate(all="ignore"):  # the sample says little of the function's range
            beyond = np.abs(function(elsewhere) - value)
        reach = float(beyond[np.isfinite(beyond)].max(initial=reach))
    error = (_SIGMAS * math.sqrt(found.squares[row]) + _UNSEEN * reach) / size
    return Estimate(value, error + _ROUNDING * abs(value) if math.isfinite(error) else math.nan)
