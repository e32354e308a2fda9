"""How far a law on a grid is from the true one, judged by how it changes under refinement."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sgdtui.arrays import Array
from sgdtui.law import Marginal
from sgdtui.result import Solution

DEFAULT_TOLERANCE = 1e-3
_SAFETY = 2.0
_ORDERS = (0.25, 1.3)  # smooth laws converge at order 2, but that is not relied on
_NEIGHBOURS = 4


class Change(NamedTuple):
    """What a refinement did to the CDF, and the error that this implies."""

    size: float  # the largest change
    factor: float  # the error that is left, as a multiple of the change
    slack: Array  # that error, in each cell of the finer grid


def cdf_change(fine: Marginal, coarse: Marginal) -> Array:
    """The larger difference between the CDFs at the two ends of each cell of `fine`."""
    split = int(np.searchsorted(fine.cumulative, 0.5))
    has_atoms = not (fine.widths.all() and coarse.widths.all())
    # The upper half is summed from the right, so that its tail keeps its digits.
    lower = _change_from_left(fine, coarse, split, has_atoms)
    upper = _change_from_left(fine.mirrored, coarse.mirrored, len(fine.mass) - split, has_atoms)
    return np.concatenate([lower, upper[::-1]])


def _change_from_left(fine: Marginal, coarse: Marginal, count: int, has_atoms: bool) -> Array:
    edges, sums = fine.edges[: count + 1], fine.cumulative[: count + 1]
    at_edges = np.abs(sums - coarse.cdf(edges))
    if not has_atoms:
        return np.maximum(at_edges[:-1], at_edges[1:])
    before = np.abs(sums - coarse.cdf(edges, "left"))
    is_atom = fine.widths[:count] == 0
    return np.where(
        is_atom, np.maximum(before[:-1], at_edges[1:]), np.maximum(at_edges[:-1], before[1:])
    )


def refinement(fine: Marginal, coarse: Marginal, ratio: float, before: Change | None) -> Change:
    """The error of `fine`, which has `ratio` times the resolution of `coarse`.

    If the error falls like h^p, what is left is the change over (ratio^p − 1). The order p is read
    off this change and the one `before`.
    """
    change = cdf_change(fine, coarse)
    size = float(change.max())
    order = 0.5
    if before is not None and size > 0 and before.size > 0:
        order = float(np.clip(math.log(before.size / size, 4), *_ORDERS))
    factor = _SAFETY / (ratio**order - 1)
    # The change may pass through zero where the error does not, so neighbours have a say.
    padded = np.pad(change, _NEIGHBOURS)
    nearby = change.copy()
    for offset in range(2 * _NEIGHBOURS + 1):
        np.maximum(nearby, padded[offset : offset + len(change)], out=nearby)
    slack = np.minimum(factor * nearby, factor * change + fine.mass)
    # Beside a jump in the density, as at a spike, the mass may be just as uneven within the cell.
    slack = np.maximum(slack, fine.mass * _roughness(fine))
    # A cell that was not refined shows no change, and its mass could be anywhere within it.
    at = np.searchsorted(coarse.edges, fine.right).clip(1, len(coarse.mass))
    unrefined = (coarse.edges[at] == fine.right) & (coarse.edges[at - 1] == fine.left)
    return Change(
        size, factor, np.minimum(slack + fine.mass * (unrefined & (fine.widths > 0)), 1.0)
    )


def _roughness(marginal: Marginal) -> Array:
    """From 0, where the density hardly differs between neighbours, to 1."""
    density = marginal.mass / np.where(marginal.widths > 0, marginal.widths, np.inf)
    jumps = np.zeros(len(density) + 1)
    jumps[1:-1] = np.abs(np.diff(density)) / (density[1:] + density[:-1] + 1e-300)
    jumps *= np.minimum(4 * jumps, 1.0)
    return np.maximum(jumps[1:], jumps[:-1]) * (marginal.widths > 0)


def beyond_reach(marginal: Marginal, residual: float, tail_index: float, centre: float) -> Array:
    """The slack that refinement cannot see: the solve's own, and the tail beyond the grid."""
    tails = marginal.tails
    slack = np.minimum(residual + 1e-13, 1e-6 * tails + residual * (tails > 1e-6))
    if math.isfinite(tail_index):
        # Each further two decades add a constant share of what the last two did to a moment.
        order = min(math.ceil(tail_index) - 1, 4)
        distance = np.abs(marginal.centres - centre)
        outer = (distance > distance.max() / 100) & (tails < 1e-2)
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
    reached = max(law.cdf_error for law in solution.laws) if solution.laws else math.nan
    what = f"the CDF is only within {reached:.1g}"
    if not reached > tolerance:
        what = "the CDF meets it, but a moment or a well's mass does not"
    message = (
        f"The tolerance {tolerance:g} is out of reach on {solution.detail}: {what}. "
        "Use the errors given, or ask for a larger tolerance."
    )
    return replace(solution, status="unconverged", message=message)
