"""From a law on a grid to its moments, expectations and error bars."""

import math

import numpy as np
from sgdtui_kernels.refinement import cdf_change
from sgdtui_kernels.simpson import DENSE_SAMPLES, simpson

from sgdtui.arrays import Array, Curve
from sgdtui.law import Estimate, Law, Marginal, Statistic
from sgdtui.solvers.task import AnyTask, Task
from sgdtui.solvers.unseen import unseen

_ROUNDING = 8 * math.ulp(1.0)
_CELLS_AT_ONCE = 1 << 13
_CHECKED_VALUES = 1 << 22  # cells times losses
_FEWEST_CHECKED = 128  # cells
_MOST_ROUGH = 64  # cells among them
_DENSE = (np.arange(DENSE_SAMPLES) + 0.5) / DENSE_SAMPLES
_FAR = np.outer([1e6, 1e12], np.linspace(1, 2, 16))  # scales from the centre
_NONE = Estimate(math.nan, math.nan)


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
    mass, centres = marginal.mass, marginal.centres
    mean = float(mass @ centres)
    variance = float(mass @ ((centres - mean) ** 2 + marginal.widths**2 / 12))
    rounding = missed + _ROUNDING * max(float(mass @ np.abs(centres)), task.survey.scale)
    finite = {
        key: function
        for key, function in task.functions.items()
        if growth(task, function, support, tail_index) < tail_index
    }
    found: dict[str | Statistic, Estimate] = {}
    for is_ours, grid in ((True, _merged(task, marginal, slack)), (False, (marginal, slack))):
        keys = [key for key in finite if isinstance(key, Statistic) == is_ours]
        found |= dict(
            zip(keys, expectations([finite[key] for key in keys], *grid, rounding), strict=True)
        )
    for key in [key for key in finite if isinstance(key, str)]:
        error = found[key].error + unseen(finite[key], marginal, support, tail_index)
        found[key] = found[key]._replace(error=error) if error < math.inf else _NONE
    return Law(
        marginals=(marginal,),
        mean=np.array([mean if tail_index > 1 else math.nan]),
        covariance=np.array([[variance if tail_index > 2 else math.nan]]),
        support=np.array([support]),
        error=float(slack @ marginal.widths) + rounding if tail_index > 1 else math.nan,
        cdf_error=min(1.0, float(slack.max()) + _ROUNDING * len(slack) ** 0.5),
        expectations={key: found.get(key, _NONE) for key in task.functions},
        tail_index=tail_index,
        wells=well_masses(task, marginal),
    )


def _merged(task: Task, marginal: Marginal, slack: Array) -> tuple[Marginal, Array]:
    """A very fine law on fewer cells, which is quicker to check, with the slack that this adds."""
    cells = min(max(_CHECKED_VALUES // task.problem.work, _FEWEST_CHECKED), _CELLS_AT_ONCE)
    size = len(slack) // cells
    if size < 4:
        return marginal, slack
    firsts = np.arange(0, len(slack), size)
    merged = marginal.joined(np.append(firsts, len(slack)))
    change = cdf_change(marginal.edges, marginal.mass, merged.edges, merged.mass)
    return merged, np.maximum.reduceat(slack + change, firsts)


def well_masses(task: Task, marginal: Marginal) -> tuple[float, ...]:
    barriers = task.survey.theory.barriers
    if not len(barriers):
        return ()
    return tuple(marginal.mass_between(np.concatenate([[-np.inf], barriers, [np.inf]])).tolist())


def growth(
    task: AnyTask, function: Curve, support: tuple[float, float], tail_index: float
) -> float:
    """The power of |x| that `function` grows like on a law's heavy tails; 0 where it has none.

    E f exists if this is below the tail index, and f has a variance if twice this is.
    """
    if math.isinf(tail_index):
        return 0.0
    ways = np.sign([end for end in support if math.isinf(end)])
    x = task.survey.centres[0] + task.survey.scales[0] * np.multiply.outer(ways, _FAR)
    powers = [0.0]
    with np.errstate(all="ignore"):
        for near, far in np.abs(function(x)).max(axis=2) if len(ways) else ():
            power = 0.0 if far <= near < math.inf else np.log10(far / near) / 6
            powers.append(round(float(power), 4) if math.isfinite(power) else math.inf)
    return max(powers)


def expectations(
    functions: list[Curve], marginal: Marginal, slack: Array, rounding: float
) -> list[Estimate]:
    """Each E f, by Simpson's rule in each cell. The cells may be out of place by `rounding`."""
    totals = [Estimate(0.0, 0.0)] * len(functions)
    for first in range(0, len(slack) if functions else 0, _CELLS_AT_ONCE):
        cells = slice(first, min(first + _CELLS_AT_ONCE, len(slack)))
        edges, mass = marginal.edges[cells.start : cells.stop + 1], marginal.mass[cells]
        # Edges, middles, and points just either side of the heaviest cell's middle.
        middles, held = (edges[1:] + edges[:-1]) / 2, float(mass.sum())
        heaviest, rough = float(middles[mass.argmax()]), np.empty(_MOST_ROUGH, np.int64)
        x = np.concatenate([edges, middles, [heaviest - rounding, heaviest + rounding]])
        with np.errstate(all="ignore"):
            for index, (function, total) in enumerate(zip(functions, totals, strict=True)):
                values = function(x)
                value, error, count = simpson(values, mass, slack[cells], _ROUNDING, rough)
                if count:  # cells in which the function jumps are sampled densely instead
                    dense = (
                        edges[rough[:count], None] + np.diff(edges)[rough[:count], None] * _DENSE
                    )
                    value += float(mass[rough[:count]] @ function(dense).mean(axis=1))
                moved = abs(float(values[-1] - values[-2])) * held
                error += moved if moved < math.inf else 0.0
                totals[index] = Estimate(total.value + value, total.error + error)
    return [total if math.isfinite(total.value) else _NONE for total in totals]
