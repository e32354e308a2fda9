"""Refining a law until it is as accurate as was asked."""

import math
from collections.abc import Generator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sgdtui.arrays import Array
from sgdtui.solvers.ulam import accuracy
from sgdtui.solvers.ulam.atoms import respawn_atoms
from sgdtui.solvers.ulam.chain import assemble
from sgdtui.solvers.ulam.grid import (
    Grid,
    narrowest,
    outline,
    regrid,
    steps_across,
    with_edges,
)
from sgdtui.solvers.ulam.level import Level, Region, solve_on
from sgdtui.theory.traps import Ends

MOST_CELLS = 1 << 21
_MOST_IMAGES = 1 << 27  # cells times maps
_MOST_ENTRIES = 1 << 25
FIRST_RESOLUTION = 4
CELLS_BY_MASS = 16  # for each unit of resolution
_SEARCH_CELLS = 2048
_MOST_ZOOMS = 12
_WELL_TOLERANCE = 0.05  # in the logarithm of a well's mass, however small
_RATE_TOLERANCE = 0.01

Refining = Generator[None, None, list["Estimate"]]


@dataclass(frozen=True, eq=False)
class Estimate:
    """A level, and what the coarser one before it says of its error."""

    level: Level
    resolution: float
    coarser: Level | None = None
    change: accuracy.Change | None = None
    settled: bool = False  # nothing finer is needed or can be afforded
    missed: float = 0.0  # the Wasserstein distance owed to mass that lies off the grid

    @cached_property
    def slack(self) -> Array:
        level, region = self.level, self.level.region
        if self.change is None:
            return np.ones(len(level.logs))
        return self.change.slack + accuracy.beyond_reach(
            level.marginal, level.residual, region.trap.tail_index, region.survey.centre
        )

    def shortfall(self, tolerance: float) -> float:
        """The worst of the errors, each as a multiple of what it may be."""
        level, coarser, index = self.level, self.coarser, self.level.region.trap.tail_index
        worst = accuracy.shortfall(level.marginal, self.slack, tolerance, index > 1)
        if coarser is None or self.change is None:
            return worst
        changes = [0.0]
        if level.region.leaky:
            worst /= 10  # the shape is only drawn, but its rate is reported
            rate = max(level.escape_rate, 1e-300)
            changes.append(abs(rate - max(coarser.escape_rate, 1e-300)) / rate / _RATE_TOLERANCE)
        elif index > 2 and level.variance > 0:
            changes.append(abs(1 - coarser.variance / level.variance) / tolerance)
        seen = np.minimum(level.wells, coarser.wells) > -690
        allowed = _WELL_TOLERANCE * max(1.0, tolerance / accuracy.DEFAULT_TOLERANCE)
        changes += (np.abs(level.wells[seen] - coarser.wells[seen]) / allowed).tolist()
        return max(worst, self.change.factor * max(changes))


def locate(region: Region) -> Generator[None, None, list[Level]]:
    """Coarse levels, on windows that have closed in on the mass."""
    survey, trap = region.survey, region.trap
    grid = outline(survey, (trap.low, trap.high))
    if trap.kind == "ring":
        grid = with_edges(grid, trap.pieces.ravel())
        grid = Grid(grid.edges, grid.meets(trap.pieces))
    steps, parent = steps_across(survey, grid), None
    for _ in range(_MOST_ZOOMS):
        wanted = FIRST_RESOLUTION * steps * grid.active
        crowded = wanted.sum() > _SEARCH_CELLS
        if crowded:  # no stretch may take all the cells, as one of constant steps to infinity would
            wanted = np.minimum(wanted, 4 * _SEARCH_CELLS / grid.active.sum())
        wanted = wanted + grid.active * (CELLS_BY_MASS * FIRST_RESOLUTION / grid.active.sum())
        levels = yield from solve_on(region, regrid(survey, grid, wanted), parent)
        if not crowded or len(levels) > 1:
            break
        (parent,) = levels
        grid = Grid(parent.grid.edges, parent.held(resolved=False))
        steps = steps_across(survey, grid)
        if steps[grid.active].sum() > steps.sum() / 2:
            break
    return levels


def first_estimates(region: Region, focus: Ends | None) -> Refining:
    """Levels at the first resolution, with any atoms in place."""
    estimates = []
    atoms = np.empty(0) if region.leaky else respawn_atoms(region.survey, region.trap)
    for level in (yield from locate(region)):
        resolved = steps_across(region.survey, level.grid)[level.logs > -np.inf].max() < 0.5
        if resolved and not len(atoms):
            estimates.append(Estimate(level, FIRST_RESOLUTION))
            continue
        grid = Grid(level.grid.edges, level.held(resolved=False))
        wanted = _wanted(level, grid, FIRST_RESOLUTION, focus)
        shrink = min(1.0, _affordable(region, FIRST_RESOLUTION) / 16 / wanted.sum())
        grid = with_edges(regrid(region.survey, grid, wanted * shrink), atoms, atoms=True)
        for found in (yield from solve_on(region, grid, level)):
            estimates.append(Estimate(found, FIRST_RESOLUTION * shrink))
    return estimates


def refine(estimate: Estimate, focus: Ends | None) -> Refining:
    """The law at four times the resolution: several laws, if its class falls apart there."""
    level, region = estimate.level, estimate.level.region
    grid = Grid(level.grid.edges, level.held(resolved=estimate.resolution >= FIRST_RESOLUTION))
    wanted = _wanted(level, grid, estimate.resolution, focus)
    ratio = min(4.0, _affordable(region, 4 * estimate.resolution) / wanted.sum())
    if ratio < 1.5:
        return [replace(estimate, settled=True)]
    resolution = ratio * estimate.resolution
    pending = yield from solve_on(region, regrid(region.survey, grid, ratio * wanted), level)
    estimates = []
    for _ in range(_MOST_ZOOMS):
        # Mass that crowds into a few cells is followed down, perhaps to an atom.
        lumpy = [each for each in pending if _is_lumpy(each, resolution)]
        estimates += [each for each in pending if each not in lumpy]
        pending = []
        for each in lumpy:
            grid = Grid(each.grid.edges, each.held())
            finer = regrid(region.survey, grid, _wanted(each, grid, resolution, focus))
            pending += yield from solve_on(region, finer, each)
    return [
        _as_cycle(each)
        or Estimate(
            each,
            resolution,
            level,
            accuracy.refinement(each.marginal, level.marginal, ratio, estimate.change),
        )
        for each in estimates + pending
    ]


def exact(level: Level) -> Estimate:
    """The estimate for a level that no refinement would change."""
    change = accuracy.Change(0.0, 0.0, np.zeros(len(level.logs)))
    return Estimate(level, math.inf, change=change, settled=True)


def atoms_level(region: Region, points: Array, mass: Array, period: int) -> Level:
    logs = np.full(2 * len(points) - 1, -np.inf)
    logs[::2] = np.log(mass / mass.sum())
    grid = Grid(np.repeat(points, 2), logs > -np.inf)
    return Level(region, grid, logs, (float(points[0]), float(points[-1])), period)


def _affordable(region: Region, resolution: float) -> float:
    maps = len(region.survey.steps.weights)
    return min(MOST_CELLS, _MOST_IMAGES / maps, _MOST_ENTRIES / min(2 * maps, 8 * resolution))


def _wanted(level: Level, grid: Grid, resolution: float, focus: Ends | None) -> Array:
    """How many cells each cell should become."""
    mass = level.marginal.mass * (grid.widths > 0)
    if focus is not None:
        mass = mass * (1 + _bearing_on(level, focus))
    steps = steps_across(level.region.survey, grid)
    return np.asarray(resolution * (steps + CELLS_BY_MASS * mass) * grid.active + 1e-9)


def _bearing_on(level: Level, focus: Ends) -> Array:
    """For each cell, how much likelier than most it is to be in the focus a few steps later.

    Detail in the focus is the image of detail in these cells.
    """
    matrix = assemble(level.region.survey, level.grid).matrix()
    chance = level.grid.meets(np.array([focus])).astype(float)
    inside, best = float(level.marginal.mass @ chance), chance
    for _ in range(40):
        chance = matrix @ chance
        best = np.maximum(best, chance)
    return best / inside / max(1.0, level.marginal.mass @ best / inside / 8) if inside > 1e-14 else 0 * best


def _is_lumpy(level: Level, resolution: float) -> bool:
    divisible = level.grid.widths > 4 * narrowest(level.region.survey, level.grid.centres)
    return bool((level.marginal.mass[divisible] > 16 / (CELLS_BY_MASS * resolution)).any())


def _as_cycle(level: Level) -> Estimate | None:
    """The law as atoms, if all of it has closed in on points."""
    grid = Grid(level.grid.edges, level.marginal.mass > 1e-12)
    pieces, widths = grid.pieces, grid.widths[grid.active]
    if level.region.leaky or not widths.all():
        return None
    if (np.diff(pieces)[:, 0] > 1e3 * narrowest(level.region.survey, pieces[:, 0])).any():
        return None
    firsts, mass = np.searchsorted(grid.edges, pieces[:, 0]), level.marginal.mass * grid.active
    totals = np.add.reduceat(mass, firsts)
    points = np.add.reduceat(mass * grid.centres, firsts) / totals
    return exact(atoms_level(level.region, points, totals, level.period))
