"""Refining a law until it is as accurate as was asked."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sgdtui.arrays import Array, Mask
from sgdtui.solvers.ulam import accuracy
from sgdtui.solvers.ulam.atoms import respawn_atoms
from sgdtui.solvers.ulam.chain import assemble
from sgdtui.solvers.ulam.estimate import Estimate, exact_atoms
from sgdtui.solvers.ulam.grid import (
    CELLS_BY_MASS,
    FIRST_RESOLUTION,
    MOST_CELLS,
    Grid,
    is_divisible,
    narrowest,
    outline,
    regrid,
    steps_across,
    with_edges,
)
from sgdtui.solvers.ulam.level import Level, Region, solve_on
from sgdtui.solvers.ulam.ranks import MOST_BANDS, is_crowded
from sgdtui.solvers.ulam.work import Work
from sgdtui.theory.traps import Ends

_MOST_IMAGES = 1 << 27  # cells times maps
_MOST_ENTRIES = 1 << 25
_FINEST = 1e7
_SEARCH_CELLS = 2048
_MOST_ZOOMS = 12
_LUMP = 8 / CELLS_BY_MASS  # the most mass that a cell may hold, times the resolution


class Goal(NamedTuple):
    tolerance: float
    focus: Ends | None = None
    most_cells: int = MOST_CELLS

    def wants_more(self, estimate: Estimate) -> bool:
        # The order of convergence takes two changes to measure, so one is never believed.
        early = estimate.resolution < 16 * FIRST_RESOLUTION
        if not early and estimate.floor_over(self.tolerance) and estimate.unresolved:
            return False  # no grid of floats goes deeper
        return not estimate.settled and (early or estimate.shortfall(self.tolerance) > 1)


def locate(region: Region) -> Work[list[Level]]:
    """Coarse levels, on windows that have closed in on the mass."""
    survey, trap = region.survey, region.trap
    grid = outline(survey, (trap.low, trap.high) if region.leaky else survey.bulk(trap))
    if trap.kind == "ring":
        grid = with_edges(grid, trap.pieces.ravel())
        grid = Grid(grid.edges, grid.meets(trap.pieces))
    steps, parent = steps_across(survey, grid), None
    for _ in range(_MOST_ZOOMS):
        wanted, count = FIRST_RESOLUTION * steps * grid.active, grid.active.sum()
        crowded = wanted.sum() > _SEARCH_CELLS
        if crowded:  # no stretch may take all the cells, as one of even steps to infinity would
            wanted = np.minimum(wanted, _SEARCH_CELLS / count)
        wanted += grid.active * (CELLS_BY_MASS * FIRST_RESOLUTION / count)
        levels = yield from solve_on(region, regrid(survey, grid, wanted), parent, 1e-6)
        if not crowded or len(levels) > 1:
            break
        (parent,) = levels
        grid = Grid(parent.grid.edges, parent.held(resolved=False))
        steps = steps_across(survey, grid)
        if steps[grid.active].sum() > 0.7 * steps.sum():
            break
    return levels


def first_estimates(region: Region) -> Work[list[Estimate]]:
    """Levels at the first resolution, with any atoms in place."""
    survey, estimates = region.survey, []
    atoms = np.empty(0) if region.leaky else respawn_atoms(survey, region.trap)
    for level in (yield from locate(region)):
        resolved = steps_across(survey, level.grid)[level.logs > -np.inf].max() < 0.5
        if resolved and not len(atoms):
            estimates.append(Estimate(level, FIRST_RESOLUTION))
            continue
        grid = Grid(level.grid.edges, level.held(resolved=False))
        wanted = _wanted(level, grid, FIRST_RESOLUTION, None)
        shrink = min(1.0, _affordable(region, FIRST_RESOLUTION) / 16 / wanted.sum())
        grid = with_edges(regrid(survey, grid, wanted * shrink), atoms, atoms=True)
        for found in (yield from solve_on(region, grid, level, 1e-6)):
            estimates.append(Estimate(found, FIRST_RESOLUTION * shrink))
    return estimates


def refine_all(estimates: list[Estimate], goal: Goal) -> Work[list[Estimate]]:
    refined = []
    for estimate in estimates:
        refined += (yield from refine(estimate, goal)) if goal.wants_more(estimate) else [estimate]
    return sorted(refined, key=lambda estimate: estimate.level.support)


def to_goal(region: Region, goal: Goal) -> Work[list[Estimate]]:
    estimates = yield from first_estimates(region)
    while any(map(goal.wants_more, estimates)):
        estimates = yield from refine_all(estimates, goal)
    return estimates


def refine(estimate: Estimate, goal: Goal) -> Work[list[Estimate]]:
    """The law at four times the resolution: several laws, if its class falls apart there."""
    level, region = estimate.level, estimate.level.region
    survey, precision = region.survey, goal.tolerance * 1e-5
    grid = Grid(level.grid.edges, level.held(resolved=estimate.resolution >= FIRST_RESOLUTION))
    wanted = _wanted(level, grid, estimate.resolution, goal.focus)
    most = goal.most_cells if estimate.change else MOST_CELLS  # one change is always needed
    ratio = min(4.0, min(_affordable(region, 4 * estimate.resolution), most) / wanted.sum())
    # A step that spreads a cell over many, as at a cusp, fills in a block of the matrix.
    spread = level.entries - 3 * len(survey.steps.weights) * len(level.logs)
    if estimate.change and spread > 0:
        ratio = min(ratio, (_MOST_ENTRIES / spread) ** 0.5)
    if ratio < 1.5 or estimate.resolution > _FINEST:
        return [replace(estimate, settled=True)]
    resolution = ratio * estimate.resolution
    # A spike at the edge of a heavy cell must not be merged with the wide cell beside it.
    finer = regrid(
        survey, grid, ratio * wanted, _beside(level.marginal.mass > 4 * _LUMP / resolution)
    )
    pending = yield from solve_on(region, finer, level, precision)
    levels = []
    for _ in range(_MOST_ZOOMS):
        # Mass that crowds into a few cells is followed down, perhaps to an atom.
        lumpy = [each for each in pending if _is_lumpy(each, resolution, goal.focus)]
        levels += [each for each in pending if each not in lumpy]
        pending = []
        for each in lumpy:
            grid = Grid(each.grid.edges, each.held())
            # Cells are only split here: merging any would make new lumps elsewhere.
            wanted = np.maximum(_wanted(each, grid, resolution, goal.focus) - 1, 0.5)
            finer = regrid(survey, grid, wanted, _beside(grid.active))
            pending += yield from solve_on(region, finer, each, precision)

    def judged(found: Level) -> Estimate:
        change = accuracy.refinement(found.marginal, level.marginal, ratio, estimate.change)
        return Estimate(found, resolution, level, change)

    return [_as_cycle(each) or judged(each) for each in levels + pending]


def _affordable(region: Region, resolution: float) -> float:
    maps = MOST_BANDS if is_crowded(region.survey) else len(region.survey.steps.weights)
    return min(MOST_CELLS, _MOST_IMAGES / maps, _MOST_ENTRIES / min(2 * maps, 8 * resolution))


def _wanted(level: Level, grid: Grid, resolution: float, focus: Ends | None) -> Array:
    """How many cells each cell should become."""
    survey, mass = level.region.survey, level.marginal.mass
    steps = steps_across(survey, grid) * grid.active
    if level.depth > 0:
        # Each well counts alike, or the heavier would get less numerical diffusion, and gain by it.
        seen = level.wells > -np.inf
        wells = np.searchsorted(survey.land.barriers, grid.centres)
        mass = np.exp(level.logs - np.where(seen, level.wells, 0.0)[wells]) / seen.sum()
    if focus is not None:
        mass = mass * (1 + _bearing_on(level, focus))
    # The bulk under a long tail gets its share, so that the tail is not refined for its sake.
    heavy = np.isfinite(level.region.trap.tail_index)
    by_mass = np.clip(heavy * steps.sum() / 2, CELLS_BY_MASS, 16 * CELLS_BY_MASS)
    return np.asarray(
        resolution * (steps + by_mass * mass * (grid.widths > 0)) * grid.active + 1e-9
    )


def _bearing_on(level: Level, focus: Ends) -> Array:
    """For each cell, how much likelier than most it is to be in the focus a few steps later.

    Detail in the focus is the image of detail in these cells.
    """
    matrix, mass = assemble(level.region.survey, level.grid).matrix(), level.marginal.mass
    best = chance = level.grid.meets(np.array([focus])).astype(float)
    inside = float(mass @ chance)
    if inside < 1e-14:
        return np.zeros_like(best)
    for _ in range(40):
        chance = matrix @ chance
        best = np.maximum(best, chance)
    return np.asarray(best / max(inside, mass @ best / 8))


def _beside(cells: Mask) -> Mask:
    """The edges of these cells."""
    padded = np.pad(cells, 1)
    return np.asarray(padded[1:] | padded[:-1])


def _is_lumpy(level: Level, resolution: float, focus: Ends | None) -> bool:
    divisible = is_divisible(level.region.survey, level.grid)
    mass, most = level.marginal.mass, _LUMP / resolution
    if focus is not None:
        inside = level.grid.meets(np.array([focus]))
        if (mass[inside & divisible] > 8 * most * mass[inside].sum() + 1e-14).any():
            return True
    return bool((mass[divisible] > most).any())


def _as_cycle(level: Level) -> Estimate | None:
    """The law as atoms, if all of it has closed in on the points of one cycle."""
    grid = Grid(level.grid.edges, level.marginal.mass > 1e-12)
    pieces = grid.pieces
    if level.region.leaky or len(pieces) != level.period or not grid.widths[grid.active].all():
        return None
    if (np.diff(pieces)[:, 0] > 1e3 * narrowest(level.region.survey, pieces[:, 0])).any():
        return None
    firsts, mass = np.searchsorted(grid.edges, pieces[:, 0]), level.marginal.mass * grid.active
    totals = np.add.reduceat(mass, firsts)
    points = np.add.reduceat(mass * grid.centres, firsts) / totals
    cycle = exact_atoms(level.region, points, totals, level.period)
    return replace(cycle, missed=float(np.diff(pieces).max()))
