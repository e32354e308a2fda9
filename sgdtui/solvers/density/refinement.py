"""The error of a law on cells, from the same law on half and a quarter as many."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from sgdtui_kernels.refinement import cdf_change

from sgdtui.arrays import Array
from sgdtui.law import Marginal
from sgdtui.solvers.density import cells


def best(laws: Sequence[Marginal]) -> tuple[Marginal, Array]:
    """The last of three or four laws, or its extrapolation if that is better, and the slack."""
    series = [laws[-3:]]
    if len(laws) > 3 and not laws[-1].is_atom.any():
        series.append([_extrapolated(coarse, fine) for coarse, fine in pairwise(laws)])
    return min(((each[-1], _slack(*each)) for each in series), key=lambda pair: pair[1].max())


def gap(ours: Marginal, theirs: Marginal) -> Array:
    """The largest difference of the CDFs in each of our cells, whichever grid is the finer."""
    if len(theirs.mass) <= len(ours.mass):
        return np.asarray(cdf_change(ours.edges, ours.mass, theirs.edges, theirs.mass))
    apart = np.zeros(len(ours.mass))
    np.maximum.at(apart, np.searchsorted(ours.edges[1:-1], theirs.centres), gap(theirs, ours))
    return apart


def _extrapolated(coarse: Marginal, fine: Marginal) -> Marginal:
    """Richardson's step for an O(h²) error, on the logarithm so that the masses keep their sign."""
    ratios = (fine.mass_between(coarse.edges) + 1e-200) / (coarse.mass + 1e-200)
    mass = fine.mass * np.cbrt(np.interp(fine.centres, coarse.centres, ratios.clip(1 / 8, 8)))
    return Marginal(fine.edges, mass / max(mass.sum(), 1e-300))


def _slack(earlier: Marginal, previous: Marginal, ours: Marginal) -> Array:
    """The change from the previous grid, enlarged by as much as the changes are slow to shrink."""
    change, before = gap(ours, previous), gap(previous, earlier).max()
    if len(previous.mass) > len(ours.mass):
        return change + cells.faded(2 * before, ours)
    ratio = before / max(change.max(), 1e-300)
    slack = change * max(2 / max(ratio - 1, 0.1), 1.0 if ratio < 8 else 0.5)
    # The error need not vanish where the change happens to.
    return np.asarray(slack + cells.faded(slack.max() / 8, ours))
