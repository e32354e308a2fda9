"""From a law on a grid to its moments, expectations and error bars."""

import math

import numpy as np

from sgdtui.arrays import Array, Curve
from sgdtui.law import Estimate, Law, Marginal
from sgdtui.solvers.task import Task

_ROUNDING = 8 * np.finfo(float).eps
_ROUGH_CELLS = 16  # the cells in which a function is least like a parabola are sampled densely
_ROUGH_SAMPLES = 256


def grid_law(
    task: Task,
    marginal: Marginal,
    slack: Array,
    support: tuple[float, float],
    tail_index: float = math.inf,
    missed: float = 0.0,
) -> Law:
    """The Law for a marginal whose CDF is off by at most `slack[j]` within cell j.

    Every error bar follows from the slack: E f is off by at most ∫ slack |df|. `missed` is a
    further Wasserstein distance, owed to mass that should lie off the grid.
    """
    mean = float(marginal.mass @ marginal.centres)
    deviations = (marginal.centres - mean) ** 2 + marginal.widths**2 / 12
    variance = float(marginal.mass @ deviations)
    rounding = missed + _ROUNDING * max(float(marginal.mass @ np.abs(marginal.centres)), task.survey.scale)
    expectations = {
        key: expectation(function, marginal, slack, rounding)
        if growth(task, function, support, tail_index) < tail_index
        else Estimate(math.nan, math.nan)
        for key, function in task.functions.items()
    }
    return Law(
        marginals=(marginal,),
        mean=np.array([mean if tail_index > 1 else math.nan]),
        covariance=np.array([[variance if tail_index > 2 else math.nan]]),
        support=np.array([support]),
        error=float(slack @ marginal.widths) + rounding if tail_index > 1 else math.nan,
        cdf_error=min(1.0, float(slack.max()) + _ROUNDING * len(slack) ** 0.5),
        expectations=expectations,
        tail_index=tail_index,
        wells=well_masses(task, marginal),
    )


def well_masses(task: Task, marginal: Marginal) -> tuple[float, ...]:
    barriers = task.survey.theory.barriers
    if not len(barriers):
        return ()
    return tuple(marginal.mass_between(np.concatenate([[-np.inf], barriers, [np.inf]])).tolist())


def growth(task: Task, function: Curve, support: tuple[float, float], tail_index: float) -> float:
    """The power of |x| that `function` grows like on a law's heavy tails; 0 where it has none.

    E f exists if this is below the tail index, and f has a variance if twice this is.
    """
    if math.isinf(tail_index):
        return 0.0
    radii = task.survey.scale * np.outer([1e6, 1e12], np.linspace(1, 2, 16))
    powers = [0.0]
    for end in filter(math.isinf, support):
        with np.errstate(all="ignore"):
            near, far = np.abs(function(task.survey.centre + np.sign(end) * radii)).max(axis=1)
            power = 0.0 if far <= near else np.log10(far / near) / 6
        powers.append(round(float(power), 4) if math.isfinite(power) else math.inf)
    return max(powers)


def expectation(function: Curve, marginal: Marginal, slack: Array, rounding: float) -> Estimate:
    """E f by Simpson's rule in each cell. The cells may be out of place by `rounding`."""
    cells = np.flatnonzero((marginal.mass > 0) | (slack > 0))
    left, width, mass = marginal.left[cells], marginal.widths[cells], marginal.mass[cells]
    with np.errstate(all="ignore"):
        at_edges = function(marginal.edges)
        middle = function(left + width / 2)
        # A function may be undefined just at the end of the support, as log x is at 0.
        low, high = (
            np.where(np.isfinite(f), f, middle) for f in (at_edges[cells], at_edges[cells + 1])
        )
        means = (low + 4 * middle + high) / 6
        bends = np.abs(low - 2 * middle + high)
        variation = np.abs(middle - low) + np.abs(high - middle)
        rough = np.argpartition(-mass * bends, min(_ROUGH_CELLS, len(cells) - 1))[:_ROUGH_CELLS]
        shares = (np.arange(_ROUGH_SAMPLES) + 0.5) / _ROUGH_SAMPLES
        means[rough] = function(left[rough, None] + width[rough, None] * shares).mean(axis=1)
        bends[rough] /= _ROUGH_SAMPLES / 3
        heavy = np.argpartition(-mass, min(_ROUGH_CELLS, len(cells) - 1))[:_ROUGH_CELLS]
        moved = function(left[heavy] + width[heavy] / 2 + np.array([[-rounding], [rounding]]))
        value = float(mass @ means)
        error = float(
            slack[cells] @ variation
            + mass @ bends / 3
            + np.nansum(mass[heavy] * np.abs(moved[1] - moved[0])) / mass[heavy].sum()
            + _ROUNDING * (mass @ np.abs(means))
        )
    return Estimate(value, error) if math.isfinite(value) else Estimate(math.nan, math.nan)
