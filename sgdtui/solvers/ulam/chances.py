"""Where runs end up from each start, and how long they take to forget it."""

import math

import numpy as np

from sgdtui.arrays import Array
from sgdtui.result import Basins
from sgdtui.solvers.ulam.chain import assemble
from sgdtui.solvers.ulam.elimination import factorise, restrict
from sgdtui.solvers.ulam.evolution import Run, start_on
from sgdtui.solvers.ulam.grid import Grid, outline, regrid, steps_across, with_edges
from sgdtui.solvers.ulam.spectrum import affordable_chain, relaxation
from sgdtui.theory.survey import Survey
from sgdtui.theory.traps import Ends, Trap

_FINE_CELLS = 1 << 15
_FINE_STEPS = 100


def pieces_of(trap: Trap) -> Array:
    return trap.pieces if trap.kind == "ring" else np.array([[trap.low, trap.high]])


def trap_chances(survey: Survey) -> Array:
    """The chance of ending in each of the survey's traps, from its start."""
    targets = [pieces_of(trap) for trap in survey.traps]
    known = chances_within(survey, targets)
    return chances(survey, targets)[0] if known is None else known


def chances_within(survey: Survey, targets: list[Array]) -> Array | None:
    """The chances, where every run starts in one of the targets or there is nowhere else to go."""
    if survey.steps.affine is not None and len(targets) == 1:
        return np.ones(1)
    low, high = survey.start.T[:, :, None]
    inside = np.array([((low >= to[:, 0]) & (high <= to[:, 1])).any(axis=1) for to in targets])
    return inside.mean(axis=1) if (inside.sum(axis=0) == 1).all() else None


def chances(survey: Survey, targets: list[Array]) -> tuple[Array, Basins]:
    """The chance of reaching each target, a set of intervals: from the start, and from each x."""
    base, closed = _outside(survey, targets)
    chain = affordable_chain(survey, base, closed, resolution=32)
    grid, transient = chain.grid, np.flatnonzero(chain.grid.active)
    by_cell = np.array([grid.meets(target) & ~grid.active for target in targets], float)
    by_cell /= np.maximum(by_cell.sum(axis=0), 1)
    if len(transient):
        factors, matrix = factorise(restrict(chain, transient, absorb=True)), chain.matrix()
        for chance in by_cell:
            chance[transient] = factors.rewards((matrix @ chance)[transient])
    by_cell = np.nan_to_num(by_cell, posinf=0.0).clip(0, 1)
    known = chances_within(survey, targets)
    if known is None:
        # The chance can be a devil's staircase in x. The first steps, taken on a much finer grid,
        # spread the start out until the coarse values average to the right answer.
        parts = max(1, _FINE_CELLS // len(grid.active) * 2 // len(survey.steps.weights))
        fine = regrid(survey, Grid(grid.edges, np.ones_like(grid.active)), np.full(len(grid.active), parts), np.ones(len(grid.edges), bool))
        run = Run(survey, assemble(survey, fine, closed))
        for _ in run.advance(_FINE_STEPS if parts > 1 else 8):
            pass
        law = run.marginal()
        known = by_cell @ np.diff(law.cdf(np.concatenate([[-np.inf], grid.edges[1:-1], [np.inf]])))
    x = np.repeat(grid.edges, 2)[1:-1]
    x[::2] = np.where(grid.active, grid.centres, x[::2])
    keep = np.repeat(~grid.active, 2) | (np.arange(len(x)) % 2 == 0)
    return known.clip(0, 1), Basins(x[keep], np.repeat(by_cell, 2, axis=1)[:, keep])


def mixing_steps(survey: Survey) -> float:
    """The steps in which runs from the start forget it by a factor e, at the slowest."""
    reached = [trap for trap, chance in zip(survey.traps, trap_chances(survey), strict=True) if chance > 1e-9]
    slowest = max((relaxation(survey, trap).steps for trap in reached if trap.kind == "interval"), default=0.0)
    targets = [pieces_of(trap) for trap in survey.traps]
    if not targets or chances_within(survey, targets) is not None:
        return slowest
    chain = affordable_chain(survey, *_outside(survey, targets), resolution=16)
    transient = np.flatnonzero(chain.grid.active)
    factors = factorise(restrict(chain, transient, absorb=True))
    start = start_on(chain.grid, survey.start)[transient]
    once = factors.rewards(np.ones(len(transient)))
    with np.errstate(all="ignore"):  # E T²/2E T: a few runs caught in a deep well still count
        waiting = start[start > 0] @ factors.rewards(once)[start > 0] / (start[start > 0] @ once[start > 0])
    return max(slowest, float(waiting) if np.isfinite(waiting) else math.inf if start.any() else 0.0)


def _outside(survey: Survey, targets: list[Array]) -> tuple[Grid, bool]:
    """A grid over everywhere that runs can go, active outside the targets; and if it is closed."""
    marks = np.concatenate([*(target.ravel() for target in targets), survey.start.ravel(), survey.features])
    marks = marks[np.isfinite(marks)]
    pad = max(float(np.ptp(marks)), survey.scale) / 8
    ends, closed = survey.range_from((float(marks.min()) - pad, float(marks.max()) + pad))
    if not closed:
        ends, closed = _prefer_closed(survey, (float(marks.min()), float(marks.max())), ends)
    grid = with_edges(outline(survey, ends), np.concatenate([target.ravel() for target in targets]))
    absorbing = np.any([grid.meets(target) for target in targets], axis=0)
    return Grid(grid.edges, ~absorbing), closed


def _prefer_closed(survey: Survey, marks: Ends, otherwise: Ends) -> tuple[Ends, bool]:
    ends, closed = survey.range_from(marks)
    return (ends, True) if closed and ends[1] > ends[0] else (otherwise, False)
