"""Error bars for a law of several variables, whether it is sampled, on a grid or in closed form."""

import math
from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from sgdtui.arrays import Array
from sgdtui.checks.verdict import Finding, Inapplicable
from sgdtui.law import Law
from sgdtui.solvers.task import Task
from sgdtui.theory.space.survey import Space

_FIVE_SIGMAS = NormalDist().cdf(-5)
_GRID_DRAWS = 1 << 15
_MOVED = 256  # the points on which the effect of the law's own error is tried

Terms = Callable[[Array], Array]
"""For points (d, m), rows (k, m) whose means are wanted."""


def sigmas(comparisons: int, draws: float) -> float:
    """The standard errors that make a false alarm among them all as rare as five do for one.

    A small sample may also underestimate its own standard errors, which the divisor allows for.
    """
    z = -NormalDist().inv_cdf(_FIVE_SIGMAS / comparisons)
    if draws < (4 * z) ** 2:
        raise Inapplicable(f"{draws:.0f} runs are too few for an error bar. Raise count.")
    return z / (1 - 2 * z / math.sqrt(draws))


def rounding(space: Space) -> Array:
    """How far rounding can carry a run, in each variable."""
    size = float(np.max(np.abs(space.centres) + space.scales))
    return np.maximum(1e-10 * space.scales, 4 * math.ulp(size) * min(space.settling_steps, 1e6))


def misplacement(task: Task[Space], law: Law) -> Array:
    """For each variable, how far the law may lie from where it should, sampling aside."""
    if law.mean_error is not None:
        # Runs that close in on a point are stopped short of it.
        resting = np.sqrt(np.abs(np.diag(law.covariance))) < 1e-6 * task.survey.scales
        return np.asarray(rounding(task.survey) + 1e-6 * task.survey.scales * resting)
    extents = np.array([np.ptp(marginal.edges) for marginal in law.marginals])
    by_cdf = np.where(extents > 0, law.cdf_error * extents, np.inf)
    return np.asarray(np.fmin(law.error, by_cdf) + rounding(task.survey))


def of_mean(task: Task[Space], law: Law) -> Array:
    bars = misplacement(task, law)
    if law.mean_error is None:
        return bars
    return bars + sigmas(len(bars), points(law).shape[1]) * law.mean_error


def of_covariance(task: Task[Space], law: Law) -> Array:
    moved = misplacement(task, law)
    cross = np.outer(moved, 2 * np.sqrt(np.abs(np.diag(law.covariance))) + moved)
    bars = np.asarray(cross + cross.T)
    if law.covariance_error is None:
        return bars
    allowed = sigmas(math.comb(len(moved) + 1, 2), points(law).shape[1])
    return np.asarray(bars + allowed * law.covariance_error)


def points(law: Law) -> Array:
    """The law's own sample, or else seeded draws from its grid."""
    if law.sample is not None:
        return law.sample
    if law.planar is None:
        raise Inapplicable("This law has no sample to work from.")
    random, totals = np.random.default_rng(0), np.cumsum(law.planar.mass)
    cells = np.searchsorted(totals, np.sort(random.random(_GRID_DRAWS)) * totals[-1])
    places = np.unravel_index(cells, law.planar.mass.shape)
    pairs = zip(law.planar.edges, places, strict=True)
    return np.stack([e[at] + np.diff(e)[at] * random.random(_GRID_DRAWS) for e, at in pairs])


def means(task: Task[Space], law: Law, x: Array, terms: Terms) -> tuple[Array, Array]:
    """The mean of each row of `terms` over the law's points `x`, and its error bar."""
    with np.errstate(all="ignore"):
        values = terms(x)
        if not np.isfinite(values).all():
            raise Inapplicable("The gradients are not finite wherever this law has mass.")
        bars = 1e-13 * np.abs(values).mean(axis=1)
        # Without noise, the points are the whole law: a fixed point or a cycle.
        if task.dynamics.draws or task.dynamics.temperature or law.mean_error is not None:
            count = x.shape[1]
            if count > 1 or law.mean_error is not None:
                bars += sigmas(len(values), count) * values.std(axis=1) / math.sqrt(count)
        some, moved = x[:, :: -(-x.shape[1] // _MOVED)], 2 * misplacement(task, law)
        signs = np.random.default_rng(0).choice([-1, 1], (2, len(x)))
        signs[:, :2] = [[1, 1], [1, -1]]
        unmoved = terms(some)
        for shift in (signs * moved)[:, :, None]:
            change = sum(np.abs(terms(some + way * shift) - unmoved) for way in (1, -1)) / 2
            bars += np.nan_to_num(change).mean(axis=1)
    return values.mean(axis=1), bars


def worst(values: Array, expected: Array, bars: Array, name: Callable[..., str]) -> Finding:
    """The entry that uses most of its error bar. `name` words it, from its indices."""
    bars = bars + 1e-12 * np.abs(expected) + 1e-300
    if not np.isfinite(values).all() or not np.isfinite(bars).all():
        raise Inapplicable("The solver gives no figure for this, or no error bar.")
    with np.errstate(over="ignore"):
        place = np.unravel_index(np.argmax(np.abs(values - expected) / bars), values.shape)
    return Finding(float(values[place]), float(expected[place]), float(bars[place]), name(*place))
