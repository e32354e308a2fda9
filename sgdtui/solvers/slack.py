"""Slack: for each cell of a law, a bound on its CDF's error. `measure` makes error bars of it.

A law that is known between the edges gets it from the thirds of its cells. Another gets it from the
same law on half and a quarter as many cells. Ulam's laws may be rough, and `ulam.accuracy` measures
their order of convergence instead.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from sgdtui_kernels.refinement import cdf_change

from sgdtui.arrays import Array
from sgdtui.law import Marginal

_THREE = np.ones(3)  # a product sums short rows many times quicker than `sum`


def in_thirds(edges: Array) -> Array:
    """The edges of the thirds of each cell."""
    return np.asarray(np.interp(np.arange(3 * len(edges) - 2) / 3, np.arange(len(edges)), edges))


def by_thirds(parts: Array) -> tuple[Array, Array]:
    """Each cell's mass, and how far the CDF strays from a line there, from its thirds' masses."""
    mass = parts @ _THREE
    bow = np.maximum(np.abs(parts[:, 0] - mass / 3), np.abs(parts[:, 2] - mass / 3))
    # Between the thirds it can stray further, and the more so the more lopsided the cell.
    return mass, np.minimum(mass, bow * (1.25 + 3 * bow / np.maximum(mass, 1e-300)))


def faded(error: float, marginal: Marginal) -> Array:
    """The slack from an error in a law's proportions, which fades with its tails."""
    return np.asarray(error * np.minimum(1.0, 100 * marginal.tails))


def by_refinement(laws: Sequence[Marginal]) -> tuple[Marginal, Array]:
    """The last of three or four laws, or its extrapolation if that is better, and the slack."""
    series = [laws[-3:]]
    if len(laws) > 3 and not laws[-1].is_atom.any():
        series.append([_extrapolated(coarse, fine) for coarse, fine in pairwise(laws)])
    return min(((each[-1], _left_over(*each)) for each in series), key=lambda pair: pair[1].max())


def cdf_apart(ours: Marginal, theirs: Marginal) -> Array:
    """The largest difference of the CDFs in each of our cells, whichever grid is the finer."""
    if len(theirs.mass) <= len(ours.mass):
        return np.asarray(cdf_change(ours.edges, ours.mass, theirs.edges, theirs.mass))
    apart = np.zeros(len(ours.mass))
    np.maximum.at(apart, np.searchsorted(ours.edges[1:-1], theirs.centres), cdf_apart(theirs, ours))
    return apart


def _extrapolated(coarse: Marginal, fine: Marginal) -> Marginal:
    """Richardson's step for an O(h²) error, on the logarithm so that the masses keep their sign."""
    ratios = (fine.mass_between(coarse.edges) + 1e-200) / (coarse.mass + 1e-200)
    mass = fine.mass * np.cbrt(np.interp(fine.centres, coarse.centres, ratios.clip(1 / 8, 8)))
    return Marginal(fine.edges, mass / max(mass.sum(), 1e-300))


def _left_over(earlier: Marginal, previous: Marginal, ours: Marginal) -> Array:
    """The change from the previous grid, enlarged by as much as the changes are slow to shrink."""
    change, before = cdf_apart(ours, previous), cdf_apart(previous, earlier).max()
    if len(previous.mass) > len(ours.mass):
        return change + faded(2 * before, ours)
    ratio = before / max(change.max(), 1e-300)
    slack = change * max(2 / max(ratio - 1, 0.1), 1.0 if ratio < 8 else 0.5)
    # The error need not vanish where the change happens to.
    return np.asarray(slack + faded(slack.max() / 8, ours))
