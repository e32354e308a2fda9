"""From a sample to cells and atoms.

Particles are counted in cells much finer than those that are handed out. The answer keeps even
cells wherever the fine counts allow it, and what merging them loses is measured, not guessed.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sgdtui.arrays import Array, Indices, Mask
from sgdtui.law import Marginal
from sgdtui.solvers.particles import fates
from sgdtui.solvers.task import AnyTask

_MOST_CELLS = 4096  # even cells, and also atoms
_FINER = 8
_LARGEST = np.finfo(float).max
_TAIL = np.concatenate([1.25 ** np.arange(1, 125), 2.0 ** np.arange(41, 1024)])


@dataclass(frozen=True, eq=False)
class Grid:
    """Fine cells that cover the line. Cell j is [edges[j], edges[j + 1])."""

    edges: Array
    kept: Mask  # the edges that an answer always has
    atom_cells: Indices
    atoms: Array  # where the mass of each of those cells lies

    def counts(self, ordered: Array) -> Indices:
        return np.diff(np.searchsorted(ordered, self.edges[1:-1]), prepend=0, append=len(ordered))


class Histogram(NamedTuple):
    marginal: Marginal
    cdf_error: float  # how far its CDF can be from the sample's own
    error: float  # the same in Wasserstein-1 distance


def grid_for(ordered: Array, count: int, task: AnyTask, variable: int = 0) -> Grid:
    """Cells for `count` particles, from the sorted first of them."""
    survey, resolution = task.survey, fates.resolution(task.survey, variable)
    bounded = len(survey.theory.traps) and np.isfinite(survey.theory.traps[:, variable]).all()
    # A Cantor law has clusters finer than rounding, but they are no atoms.
    atomless = task.moment is None and survey.theory.regime == "cantor"
    cells, size = int(np.clip(math.sqrt(count), 2, _MOST_CELLS)), len(ordered)
    with np.errstate(all="ignore"):
        low, high = ordered[0], np.nextafter(ordered[-1], np.inf)
        lower, upper = ordered[[size // 10, -1 - size // 10]]
        if not bounded and upper > lower:
            reach = 3 * (upper - lower)
            low, high = max(low, lower - reach), min(high, upper + reach)
        low, high = np.clip([low, high], -_LARGEST / 4, _LARGEST / 4)
        even = np.linspace(low, high, _FINER * cells + 1)
        growing = max((high - low) / cells, resolution) * 4 * (_TAIL - 1)
        always = np.concatenate([even[::_FINER], low - growing, high + growing])
        always = np.append(always[np.abs(always) < _LARGEST], [-_LARGEST, _LARGEST])
        first, atoms, last = np.empty((3, 0)) if atomless else _atoms(ordered, resolution)
        quantiles = ordered[:: max(1, size // (2 * _FINER * cells))]
        # An edge on either side of each wide gap, so that a gap can be left empty.
        gaps = np.flatnonzero(np.diff(ordered) > (high - low) / (_FINER * cells))
        beside = [ordered[gaps + 1], np.nextafter(ordered[gaps], np.inf)]
    edges = np.unique(np.concatenate([always, even, quantiles, *beside]))
    brackets = np.stack([first, last], axis=1).ravel()
    edges = np.union1d(edges[np.searchsorted(brackets, edges) % 2 == 0], brackets)
    kept = np.isin(edges, np.concatenate([always, brackets]))
    return Grid(edges, kept, np.searchsorted(edges, first), atoms)


def histogram(grid: Grid, counts: Indices, low: float, high: float) -> Histogram:
    """The law of particles that lie between `low` and `high`, both of which are among them."""
    total, (first, last) = int(counts.sum()), np.flatnonzero(counts)[[0, -1]]
    edges = grid.edges.clip(low, math.nextafter(high, math.inf))
    edges[grid.atom_cells] = edges[grid.atom_cells + 1] = grid.atoms
    edges, kept = edges[first : last + 2], grid.kept[first : last + 2].copy()
    below = np.concatenate([[0], np.cumsum(counts[first : last + 1])])
    kept[[0, -1]] = True
    # Sampling noise alone hardly ever bends the CDF by this much within one even cell.
    tolerance = max(0.25 * math.sqrt(total), 3.0)
    while (bends := _bends(edges, below, kept)).max() > tolerance:
        places = np.flatnonzero(kept)
        worst = np.maximum.reduceat(bends, places)[np.cumsum(kept) - 1]
        candidates = np.flatnonzero((bends == worst) & (bends > tolerance))
        kept[candidates[np.unique(np.cumsum(kept)[candidates], return_index=True)[1]]] = True
    widths = np.diff(edges)
    slack = (np.maximum(bends[:-1], bends[1:]) + np.diff(below) * (widths > 0)) / total
    edges, mass = edges[kept], np.diff(below[kept]) / total
    needed = np.concatenate([[True], (mass[:-1] > 0) | (mass[1:] > 0), [True]])
    if not (np.diff(edges)[mass > 0] > 0).any():  # between atoms, one empty cell will do
        edges, mass = edges[needed], mass[needed[:-1]]
    return Histogram(Marginal(edges, mass), float(slack.max()), float(slack @ widths))


def sample_marginal(ordered: Array, task: AnyTask, variable: int = 0) -> Marginal:
    """The law of a sorted sample that is all there is."""
    grid = grid_for(ordered, len(ordered), task, variable)
    return histogram(grid, grid.counts(ordered), *ordered[[0, -1]]).marginal


def _bends(edges: Array, below: Indices, kept: Mask) -> Array:
    """At each fine edge, how many particles the count is off by if only the `kept` edges stay."""
    places = np.flatnonzero(kept)
    cell = (np.cumsum(kept) - 1).clip(max=len(places) - 2)
    left, right = places[cell], places[cell + 1]
    with np.errstate(all="ignore"):
        share = np.nan_to_num((edges - edges[left]) / (edges[right] - edges[left]))
    line = below[left] + share * (below[right] - below[left])
    return np.where(kept, 0.0, np.abs(below - line))


def _atoms(ordered: Array, resolution: float) -> tuple[Array, Array, Array]:
    """The values that several particles share up to rounding, each between two edges."""
    size = len(ordered)
    reach = np.maximum(resolution, 2e-15 * np.abs(ordered))
    apart = ordered[1:] - ordered[:-1] > reach[1:]
    ties = size - 1 - np.count_nonzero(apart)
    if size > 1 and (not ties or ties + 1 < size / _MOST_CELLS):  # too few for any atom
        return np.empty(0), np.empty(0), np.empty(0)
    starts = np.flatnonzero(np.concatenate([[True], apart]))
    counts = np.diff(starts, append=size)
    # Where most values recur, the few that were seen only once are just the rarer atoms.
    if size > 1 and (len(starts) > _MOST_CELLS or np.mean(counts == 1) > 0.5):
        spread = ordered[starts + 3 * counts // 4] - ordered[starts + counts // 4]
        common = (counts >= max(4, size / _MOST_CELLS)) & (spread <= reach[starts] / 64)
        starts, counts = starts[common], counts[common]
    low, high, reach = ordered[starts], ordered[starts + counts - 1], reach[starts]
    # A density that is merely high goes on beside the cluster, or makes it wide.
    nearby = np.searchsorted(ordered, high + 64 * reach) - np.searchsorted(
        ordered, low - 64 * reach
    )
    true = (high - low <= 16 * reach) & (nearby <= 4 * counts)
    margin = reach / 3
    return (low - margin)[true], ordered[starts + counts // 2][true], (high + margin)[true]
