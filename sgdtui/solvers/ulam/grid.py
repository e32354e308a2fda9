"""Grids: cells that are narrow beside a step, and that hold little mass each.

Smearing mass over a cell of width h adds a variance of h²/6 to every step. That is why the measure
of a grid is its `resolution`, the number of cells that a typical step crosses.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sgdtui.arrays import Array, Mask
from sgdtui.theory.roots import spans
from sgdtui.theory.survey import Survey
from sgdtui.theory.traps import Ends

FIRST_RESOLUTION = 4
CELLS_BY_MASS = 16  # for each unit of resolution
MOST_CELLS = 1 << 21
_FEWEST_SAMPLES = 128
_FARTHEST = 1e60  # scales from the centre: a fourth moment still fits in a float


@dataclass(frozen=True, eq=False)
class Grid:
    """Cells between `edges`; one of no width is an atom. Only `active` cells can hold mass."""

    edges: Array
    active: Mask

    @cached_property
    def widths(self) -> Array:
        return self.edges[1:] - self.edges[:-1]

    @cached_property
    def centres(self) -> Array:
        return self.edges[:-1] + self.widths / 2

    @property
    def pieces(self) -> Array:
        """[low, high] of each run of active cells."""
        return self.edges[spans(self.active)]

    def meets(self, pieces: Array) -> Mask:
        """Which cells overlap one of the sorted `pieces`, or touch one that is a single point."""
        points, edges = pieces[:, 0] == pieces[:, 1], self.edges
        left, right = edges.searchsorted(pieces).T, edges.searchsorted(pieces, "right").T
        first, last = np.where(points, [left[0], right[1]], [right[0], left[1]])
        # Runs of cells that are out and in by turns, however the pieces overlap.
        last = np.maximum.accumulate(np.minimum(last, len(edges) - 1))
        first = np.minimum(np.maximum(first - 1, np.append(0, last[:-1])), last)
        turns = np.concatenate([[0], np.array([first, last]).T.ravel(), [len(edges) - 1]])
        return np.repeat(np.arange(len(turns) - 1) % 2 == 1, turns[1:] - turns[:-1])


def whole(edges: Array) -> Grid:
    return Grid(edges, np.ones(len(edges) - 1, bool))


def narrowest(survey: Survey, x: Array) -> Array:
    """The width below which a cell at x would be lost in rounding."""
    return np.asarray(np.maximum(1e-12 * survey.near_scale, 4e-14 * np.abs(x)))


def is_divisible(survey: Survey, grid: Grid) -> Mask:
    return grid.widths > 4 * narrowest(survey, grid.centres)


def reach(survey: Survey, ends: Ends) -> Ends:
    """An interval with each infinite end brought in to the farthest place that can be computed."""
    far = survey.land.x[[0, -1]]
    if survey.steps.affine is not None:
        far = survey.centre + survey.scale * np.array([-_FARTHEST, _FARTHEST])
    return float(max(ends[0], far[0])), float(min(ends[1], far[1]))


def outline(survey: Survey, ends: Ends) -> Grid:
    """Cells on which the length of a step hardly varies, for `regrid` to start from."""
    low, high = reach(survey, ends)
    doublings = survey.scale * 2.0 ** np.arange(-38, math.log2(_FARTHEST))
    around = np.concatenate([-doublings, doublings])
    # One outlier in the data can make the scale dwarf a well, so wells get doublings of their own.
    wells, sizes = survey.land.minimisers, np.abs(around)
    is_wanted = (sizes > survey.step_length(wells)[:, None]) & (sizes < survey.scale / 32)
    x = np.concatenate(
        [
            np.add.outer(wells, around)[is_wanted],
            survey.centre + survey.scale * np.linspace(-2, 2, 129),
            survey.centre + around[sizes > 2 * survey.scale],
            np.add.outer(survey.land.fixed_points, around[sizes < survey.scale]).ravel(),
            np.linspace(low, high, 33) if math.isfinite(ends[1] - ends[0]) else [],
        ]
    )
    x = np.unique(x[(x > low + narrowest(survey, x)) & (x < high - narrowest(survey, x))])
    return whole(np.concatenate([[low], x[np.diff(x, prepend=low) > narrowest(survey, x)], [high]]))


def steps_across(survey: Survey, grid: Grid) -> Array:
    """The width of each cell, in root-mean-square steps."""
    # Not at the centres: in a symmetric problem one of them is where nothing moves.
    x, steps = grid.edges[:-1] + 0.45 * grid.widths, survey.images.steps
    # The length of a step is smooth, so it is sampled: evenly, and at the wells, where it is least.
    known, stride = x, 1 + len(x) // max(8192 // len(steps.weights), _FEWEST_SAMPLES)
    if stride > 1:
        at_wells = x.searchsorted(survey.land.minimisers).clip(max=len(x) - 1)
        known = np.union1d(x[::stride], x[np.append(at_wells, -1)])
    length = survey.step_length(known)
    if survey.pivot is not None:
        # A swing across the minimiser is long, but what counts is how far out it leaves a run.
        outward = np.abs(steps(known) - survey.pivot) - np.abs(known - survey.pivot)
        with np.errstate(over="ignore", invalid="ignore"):
            length = np.fmin(length, np.sqrt(steps.weights @ outward**2) + 1e-3 * length)
    # Where all the losses level off, following the steps down would take cells without end.
    least = 1e-2 * survey.typical_step
    # But near a well steps may truly be short, as where one outlier in the data sets the scale.
    rests = np.concatenate([survey.land.fixed_points, survey.land.minimisers])
    if len(rests) and not length.min() > least:
        to_rest = np.abs(known[:, None] - rests).min(axis=1) + np.interp(known, x, grid.widths)
        least = least * np.minimum(to_rest / survey.scale, 1.0)
    length = np.maximum(np.where(np.isnan(length), 1e300, length), least + 1e-300)
    if stride > 1:  # across many decades, the interpolation can round to 0
        length = np.maximum(np.interp(x, known, length), length.min())
    return np.asarray(grid.widths / length)


def regrid(survey: Survey, grid: Grid, wanted: Array, fixed: Mask | None = None) -> Grid:
    """A grid with about `wanted[j]` cells in the place of cell j.

    Atoms, the ends of active runs and the `fixed` edges stay. An inactive run becomes one cell.
    """
    first, last = np.flatnonzero(grid.active)[[0, -1]]
    edges, active = grid.edges[first : last + 2], grid.active[first : last + 1]
    widths, atoms = np.diff(edges), (np.diff(edges) == 0) & active
    stays = np.ones(len(edges), bool)
    stays[1:-1] = (active[1:] != active[:-1]) | atoms[1:] | atoms[:-1]
    if fixed is not None:
        stays |= fixed[first : last + 2]
    runs = np.flatnonzero(stays)
    most = widths / narrowest(survey, edges[1:])
    wanted = np.where(active, np.minimum(wanted[first : last + 1], most), 0.0) + 1e-9
    counts = np.ceil(np.add.reduceat(wanted, runs[:-1]) - 1e-3).clip(1).astype(np.intp)
    wanted *= np.repeat(counts / np.add.reduceat(wanted, runs[:-1]), np.diff(runs))
    places = np.concatenate([[0], np.cumsum(counts)])
    new = np.interp(np.arange(places[-1] + 1), np.concatenate([[0], np.cumsum(wanted)]), edges)
    new[places] = edges[runs]
    return Grid(np.maximum.accumulate(new), np.repeat(active[runs[:-1]], counts))


def with_edges(grid: Grid, points: Array, atoms: bool = False) -> Grid:
    """The grid with an edge, or an atom, at each of `points` that lies on it."""
    points = np.unique(points[(points >= grid.edges[0]) & (points <= grid.edges[-1])])
    if not len(points):
        return grid
    doubled = np.union1d(grid.edges[1:][grid.widths == 0], points if atoms else [])
    edges = np.sort(np.concatenate([np.union1d(grid.edges, points), doubled]))
    within = np.searchsorted(grid.edges, edges[:-1], "right").clip(1, len(grid.active)) - 1
    return Grid(edges, grid.active[within] | (np.diff(edges) == 0))
