"""How far a law on a grid is from the true one, judged by how it changes under refinement."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sgdtui_kernels import refinement as kernels

from sgdtui.arrays import Array
from sgdtui.law import Marginal, highest_moment
from sgdtui.result import Solution

_SAFETY = 2.0
_ORDERS = (0.25, 1.3)  # smooth laws converge at order 2, but that is not relied on


class Change(NamedTuple):
    """What a refinement did to the CDF, and the error that this implies."""

    size: float  # the largest change
    factor: float  # the error that is left, as a multiple of the change
    slack: Array  # that error, in each cell of the finer grid
    order: float = math.inf  # of convergence, where it has been measured


def refinement(fine: Marginal, coarse: Marginal, ratio: float, before: Change | None) -> Change:
    """The error of `fine`, which has `ratio` times the resolution of `coarse`.

    If the error falls like h^p, what is left is the change over (ratio^p − 1). The order p is read
    off this change and the one `before`.
    """
    change = kernels.cdf_change(fine.edges, fine.mass, coarse.edges, coarse.mass)
    size, order = float(change.max()), math.inf
    if before is not None and size > 0 and before.size > 0:
        # Under chaos one change can be small by luck, so a better order is believed only in part.
        order = min(math.log(before.size / size, 2 if ratio == 2 else 4), before.order + 0.3)
    trusted = 0.5 if math.isinf(order) else min(max(order, _ORDERS[0]), _ORDERS[1])
    factor = _SAFETY / (ratio**trusted - 1)
    slack = kernels.slack(fine.edges, fine.mass, coarse.edges, change, factor)
    return Change(size, factor, slack, max(order, _ORDERS[0]))


def beyond_reach(marginal: Marginal, residual: float, tail_index: float, centre: float) -> Array:
    """The slack that refinement cannot see: the solve's own, and the tail beyond the grid."""
    tails = marginal.tails
    slack = np.minimum(residual + 1e-13, (1e-6 + 1e6 * residual) * tails)
    if math.isfinite(tail_index):
        # Each further two decades add a constant share of what the last two did to a moment.
        order = highest_moment(tail_index)
        distance = np.abs(marginal.centres - centre)
        outer = (distance > max(abs(end - centre) for end in marginal.hull) / 100) & (tails < 1e-2)
        outer &= (tails < 1e-7) | (tail_index < 4)
        slack += outer * tails * 2 / (1 - 100.0 ** (order - tail_index))
    return np.asarray(slack)


def shortfall(
    marginal: Marginal, slack: Array, tolerance: float, has_mean: bool, excused: float = 0.0
) -> float:
    """The larger of the CDF and Wasserstein errors, as a multiple of what was asked for."""
    worst = float(slack.max()) / (tolerance + excused)
    low, high = marginal.quantile(np.array([0.25, 0.75]))
    middle = (low + high) / 2
    spread = float(marginal.mass @ np.abs(marginal.centres - middle))
    if has_mean and spread > 0:
        worst = max(worst, float(slack @ marginal.widths) / (tolerance * spread))
    return worst


def unconverged(solution: Solution, tolerance: float) -> Solution:
    reached = solution.cdf_error
    what = f"the CDF is only within {reached:.1g}"
    if not reached > tolerance:
        what = "the CDF meets it, but a moment or a well's mass does not"
    message = (
        f"The tolerance {tolerance:g} is out of reach on {solution.detail}: {what}. "
        "Use the errors given, or ask for a larger tolerance."
    )
    return replace(solution, status="unconverged", message=message)
