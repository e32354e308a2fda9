"""Steps that are all whole multiples of one length, as with losses like |x − c|.

A run then never leaves its lattice, so there is a law for every phase, and which of them is reached
depends on the start. On cells that the steps carry onto each other, the chain is exact.
"""

import math
from typing import NamedTuple

import numpy as np

from sgdtui.arrays import Array
from sgdtui.solvers.starts import spread_on
from sgdtui.solvers.ulam.atoms import merged
from sgdtui.solvers.ulam.chain import Chain, assemble, closed_classes, period
from sgdtui.solvers.ulam.elimination import factorise, restrict
from sgdtui.solvers.ulam.grid import Grid, whole
from sgdtui.solvers.ulam.level import Level, Region
from sgdtui.solvers.ulam.refine import locate
from sgdtui.solvers.ulam.work import finished
from sgdtui.theory.spacing import lattice_spacing
from sgdtui.theory.traps import Trap

_MOST_CELLS = 1 << 21


class Lattice(NamedTuple):
    level: Level
    spacing: float
    on_a_kink: bool  # the lattice passes through a jump, where rounding decides what real runs do


def on_lattice(region: Region) -> Lattice | None:
    """The long-run law from the start, if the steps in this trap keep to a lattice."""
    survey, trap = region.survey, region.trap
    spacing = lattice_spacing(survey, trap) if trap.kind == "interval" else None
    if spacing is None:
        return None
    window = (trap.low, trap.high) if trap.bounded else finished(locate(region))[0].window()
    start = survey.start
    ends = min(window[0], start.min()), max(window[1], start.max())
    if len(survey.traps) > 1 or lattice_spacing(survey, Trap(*ends)) != spacing:
        # The way here does not keep the phase: take every phase of the trap as equally likely.
        inside = start[trap.holds(start).all(axis=1)]
        start, ends = inside if len(inside) else np.array([window]), window
    points = bool((start[:, 0] == start[:, 1]).all())
    kinks = survey.land.kinks.mean(axis=1)
    marks = start[:, 0] if points else np.concatenate([start.ravel(), kinks, ends])
    origin = ends[0] - spacing
    phases = _phases(marks - origin, spacing)
    rows = math.ceil((ends[1] - origin) / spacing) + 1
    if rows * len(phases) > _MOST_CELLS:
        return None
    x = origin + np.add.outer(spacing * np.arange(rows + 1), phases).ravel()
    nearest = np.searchsorted(x, kinks - 1e-9 * spacing).clip(0, len(x) - 1)
    hits = np.abs(x[nearest] - kinks) <= 1e-9 * spacing
    x[nearest[hits]] = kinks[hits]
    grid = Grid(np.repeat(x, 2), np.arange(2 * len(x) - 1) % 2 == 0) if points else whole(x)
    mass, cycle = _long_run(region, grid, _start_on(grid, start, points), len(phases))
    held = np.flatnonzero(mass)
    support = (
        float(grid.edges[held[0]]) if math.isfinite(trap.low) else trap.low,
        float(grid.edges[held[-1] + 1]) if math.isfinite(trap.high) else trap.high,
    )
    with np.errstate(divide="ignore"):
        level = Level(region, grid, np.log(mass / mass.sum()), support, cycle)
    return Lattice(level, spacing, points and bool(mass[2 * nearest[hits]].any()))


def _phases(offsets: Array, spacing: float) -> Array:
    phases = (offsets + 1e-9 * spacing) % spacing - 1e-9 * spacing
    return merged(phases, phases, 1e-9 * spacing)[0]


def _start_on(grid: Grid, start: Array, points: bool) -> Array:
    if points:
        atoms = grid.edges[::2]
        nearest = np.searchsorted((atoms[1:] + atoms[:-1]) / 2, start[:, 0])
        return np.bincount(2 * nearest, minlength=len(grid.active)).astype(float)
    mass = spread_on(grid.edges, start)
    return np.where(mass > 1e-9 * np.max(mass), mass, 0.0)


def _long_run(region: Region, grid: Grid, start: Array, phases: int) -> tuple[Array, int]:
    """Each closed class's law, times the mass that ends in it; and the period that they share."""
    chain = _without_slivers(assemble(region.survey, grid), region.survey.steps.weights.min())
    classes = closed_classes(chain)
    cells = np.flatnonzero(grid.active)
    by_phase = cells[np.argsort(np.arange(len(cells)) % phases, kind="stable")]  # a narrow band
    transient = by_phase[~np.isin(by_phase, np.concatenate(classes))]
    visits = np.zeros(len(start))
    if len(transient):
        visits[transient] = factorise(restrict(chain, transient, True)).visits(start[transient])
    arrives, mass = start + visits @ chain.matrix(), np.zeros(len(start))
    for members in classes:
        law = np.exp(factorise(restrict(chain, members)).leading(np.ones(len(members))))
        mass[members] = arrives[members].sum() * law
    return mass, period(chain, *(members for members in classes if mass[members].any()))


def _without_slivers(chain: Chain, rarest: float) -> Chain:
    """Cells map onto cells, so a small entry is rounding, and would join the phases."""
    real = chain.entries > 0.5 * rarest
    starts = np.concatenate([[0], np.cumsum(real)])[chain.starts]
    return Chain(chain.grid, starts, chain.targets[real], chain.entries[real], chain.leaks)
