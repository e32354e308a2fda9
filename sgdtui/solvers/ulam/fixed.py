"""Ulam's method on the grid that the user asked for, by `cells` or `domain`."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from sgdtui.arrays import Array
from sgdtui.law import cdf_gap
from sgdtui.solvers.ulam import accuracy
from sgdtui.solvers.ulam.estimate import Estimate
from sgdtui.solvers.ulam.grid import Grid, regrid, steps_across, whole
from sgdtui.solvers.ulam.level import Level, Region, solve_on
from sgdtui.solvers.ulam.refine import Goal, locate, to_goal
from sgdtui.solvers.ulam.work import Work
from sgdtui.theory.traps import Ends

_FEWEST_CELLS = 64
_FEW_CELLS = 1500  # on fewer, leaving out the empty ones saves nothing
_TAIL_RESOLUTION = 16
_EVEN = 32  # interquartile ranges: an unbounded law with a wider window gets stretched cells
_PLENTY = -60.0  # the logarithm of a mass that is not worth leaving out
_FEW_STEPS = 32  # a law fills a trap that is no wider than this
_ROUGH = 0.01  # the tolerance for a law that only has to judge a poor grid
_PRECISION = 1e-9  # of the solve, in total mass


def on_chosen_grid(
    region: Region, domain: Ends | None, cells: int | None, goal: Goal
) -> Work[list[Estimate]]:
    """The laws on that grid, each with an error that does not take the grid on trust."""
    for count in [cells] if cells else [1 << 12, 1 << 16, 1 << 20]:
        estimates = yield from (
            on_even_grid(region, domain, count) if domain else on_window(region, count)
        )
        if cells or all(estimate.shortfall(goal.tolerance) <= 1 for estimate in estimates):
            break
    if all(
        _is_resolved(each) and not _is_cut(each, 1e-14 if domain else 1e-6) for each in estimates
    ):
        return estimates
    rough = (
        Goal(max(goal.tolerance, _ROUGH), most_cells=max(16 * cells, 1 << 15)) if cells else goal
    )
    references = yield from to_goal(region, rough)
    medians = np.array([_median(reference) for reference in references])
    nearest = (int(np.abs(medians - _median(estimate)).argmin()) for estimate in estimates)
    return [_judged_by(each, references[at]) for each, at in zip(estimates, nearest, strict=True)]


def on_even_grid(region: Region, domain: Ends, cells: int) -> Work[list[Estimate]]:
    return _through_coarser(region, partial(_even, *domain), cells)


def on_window(region: Region, cells: int) -> Work[list[Estimate]]:
    """On the window that holds the mass: even cells, or stretched ones under a long tail."""
    survey, trap = region.survey, region.trap
    if trap.high - trap.low < _FEW_STEPS * survey.typical_step:
        return (yield from on_even_grid(region, (trap.low, trap.high), cells))
    levels = yield from locate(region)
    windows = np.array([level.window() for level in levels])
    low, high = float(windows.min()), float(windows.max())
    if high - low > (trap.high - trap.low) / 2:
        low, high = trap.low, trap.high
    quartiles = levels[0].marginal.quantile(np.array([0.25, 0.75]))
    if trap.bounded or len(levels) > 1 or high - low < _EVEN * (quartiles[1] - quartiles[0]):
        return (yield from on_even_grid(region, (low, high), cells))
    grid, mass = levels[0].grid, levels[0].marginal.mass
    steps = steps_across(survey, grid) * grid.meets(np.array([[low, high]]))
    # Coarse cells fatten a tail, until its moments mean nothing. Better to cut it short.
    middle = int(mass.argmax())
    out = np.concatenate([np.cumsum(steps[:middle][::-1])[::-1], np.cumsum(steps[middle:])])
    rough = Grid(grid.edges, (steps > 0) & (out - steps <= max(cells / _TAIL_RESOLUTION / 4, 8)))
    shares = (steps / steps[rough.active].sum() + mass) * rough.active

    def stretched(count: int) -> Array:
        return regrid(region.survey, rough, count * shares / shares.sum()).edges

    return (yield from _through_coarser(region, stretched, cells))


def _even(low: float, high: float, count: int) -> Array:
    """`np.linspace`, at a quarter of its cost on a small grid."""
    edges = np.arange(count + 1.0) * ((high - low) / count) + low
    edges[-1] = high
    return edges


def _median(estimate: Estimate) -> float:
    return float(estimate.level.marginal.quantile(np.array(0.5)))


def _is_cut(estimate: Estimate, most: float) -> bool:
    """Whether the grid ends with more than `most` in a cell, or leaves out a well."""
    level = estimate.level
    mass, trap, edges = level.marginal.mass, level.region.trap, level.grid.edges
    if (low := edges[0], high := edges[-1]) == (trap.low, trap.high):
        return False
    wells = level.region.survey.wells_in(trap)
    at_ends = (low > trap.low and mass[0] > most) or (high < trap.high and mass[-1] > most)
    return bool(at_ends or ((wells < low) | (wells > high)).any())


def _is_resolved(estimate: Estimate) -> bool:
    """Whether coarser grids can tell this one's error: not where cells are as wide as steps."""
    coarser = estimate.coarser
    if coarser is None:
        return False
    survey, trap = coarser.region.survey, coarser.region.trap
    steps = float(coarser.marginal.mass @ steps_across(survey, coarser.grid))
    return steps < (1 / 4 if len(survey.wells_in(trap)) > 1 else 1)


def _judged_by(estimate: Estimate, reference: Estimate) -> Estimate:
    """With the error measured from a law that was refined freely."""
    ours, theirs = estimate.level.marginal, reference.level.marginal
    # Take the largest difference within each of our cells, and spread what lies beyond the grid
    # over its end cells, so that the slack covers both the CDF and the Wasserstein distance.
    points, start, end = cdf_gap(ours, theirs)
    middles = (points[1:] + points[:-1]) / 2
    on_theirs = (middles > theirs.edges[0]) & (middles < theirs.edges[-1])
    their_cell = np.searchsorted(theirs.edges, middles).clip(1, len(theirs.mass)) - 1
    gap = np.maximum(np.abs(start), np.abs(end)) + on_theirs * reference.slack[their_cell]
    cell = np.searchsorted(ours.edges, middles).clip(1, len(ours.mass)) - 1
    slack = np.zeros(len(ours.mass))
    np.maximum.at(slack, cell, gap)
    off_ours = (middles < ours.edges[0]) | (middles > ours.edges[-1])
    missed = float((gap * np.diff(points))[off_ours].sum())
    cut = float(theirs.cdf(ours.edges[0], "left") + theirs.survival(ours.edges[-1]))
    change = accuracy.Change(0.0, 0.0, slack)
    return replace(estimate, coarser=None, change=change, judge=reference, cut=cut, missed=missed)


def _through_coarser(
    region: Region, edges_for: Callable[[int], Array], cells: int
) -> Work[list[Estimate]]:
    """Each grid has a quarter of the cells of the next, and gives it a guess and an error."""
    counts = [cells]
    while counts[-1] >= _FEWEST_CELLS * (4 if len(counts) < 3 else 16):
        counts.append(counts[-1] // 4)
    levels = yield from solve_on(region, whole(edges_for(counts.pop())), None, _PRECISION)
    estimates = [Estimate(level, math.nan) for level in levels]
    for count in reversed(counts):
        edges, coarse, estimates = edges_for(count), estimates, []
        precision = _PRECISION if count == cells else max(_PRECISION, 1e-2 / count**2)
        for before in coarse:
            parent = before.level
            for level in (yield from solve_on(region, near(parent, edges), parent, precision)):
                change = None
                if 16 * count > cells:  # only the last two changes are used
                    change = accuracy.refinement(level.marginal, parent.marginal, 4, before.change)
                estimates.append(Estimate(level, math.nan, parent, change))
    return [replace(estimate, settled=True) for estimate in estimates]


def near(parent: Level, edges: Array) -> Grid:
    """The grid, active within a coarse cell of the parent's mass."""
    if (len(edges) < _FEW_CELLS and parent.region.simple) or parent.logs.min() > _PLENTY:
        return whole(edges)
    held = parent.held(resolved=False)
    held[1:] |= held[:-1].copy()
    held[:-1] |= held[1:].copy()
    return Grid(edges, whole(edges).meets(Grid(parent.grid.edges, held).pieces))
