"""Where runs end up from each start, and how long they take to forget it."""

import math

import numpy as np

from sgdtui.arrays import Array, Mask
from sgdtui.result import Basins
from sgdtui.solvers.ulam.chain import assemble
from sgdtui.solvers.ulam.elimination import QUICK_WORK, affordable_chain, factorise, restrict
from sgdtui.solvers.ulam.grid import Grid, outline, regrid, whole, with_edges
from sgdtui.solvers.ulam.run import Run, start_on
from sgdtui.solvers.ulam.spectrum import relaxation
from sgdtui.solvers.ulam.work import Work, finished
from sgdtui.theory.survey import Survey

_FINE_IMAGES = 1 << 16  # cells times maps
_FINE_STEPS = 100


def trap_chances(survey: Survey) -> Array:
    """The chance of ending in each of the survey's traps, from its start."""
    targets = [trap.pieces for trap in survey.traps]
    known = chances_within(survey, targets)
    return finished(chances(survey, targets))[0] if known is None else known


def stuck(survey: Survey) -> Mask:
    """Which parts of the start sit exactly on a fixed point that repels, and so reach no law."""
    low, high = survey.start.T
    if (low < high).all():
        return np.zeros(len(low), bool)
    at_rest = (low == high) & (survey.problem.mean_square_gradient(low) == 0)
    resting = [trap.holds(low) for trap in survey.traps if trap.kind in ("point", "plateau")]
    return np.asarray(at_rest & ~np.any(resting, axis=0))


def chances_within(survey: Survey, targets: list[Array]) -> Array | None:
    """The chances, where every run starts in one of the targets or there is nowhere else to go."""
    moving = ~stuck(survey)
    if survey.steps.affine is not None and len(targets) == 1:
        return np.array([np.count_nonzero(moving) / len(moving)])
    low, high = survey.start.T[:, :, None]
    inside = np.array([((low >= to[:, 0]) & (high <= to[:, 1])).any(axis=1) for to in targets])
    return (inside & moving).mean(axis=1) if (inside.sum(axis=0) == 1)[moving].all() else None


def chances(survey: Survey, targets: list[Array]) -> Work[tuple[Array, Basins]]:
    """The chance of reaching each target, a set of intervals: from the start, and from each x."""
    known = chances_within(survey, targets)
    targets = [_catchment(survey, target) for target in targets]
    grid, closed = _outside(survey, targets)
    chain = None
    if grid.active.any():
        chain = affordable_chain(survey, grid, closed, 32, 8 * QUICK_WORK)[0]
        grid = chain.grid
    yield
    by_cell = np.array([grid.meets(target) & ~grid.active for target in targets], float)
    by_cell /= np.maximum(by_cell.sum(axis=0), 1)
    if chain is not None:
        transient, matrix = np.flatnonzero(grid.active), chain.matrix()
        factors = factorise(restrict(chain, transient, absorb=True))
        for chance in by_cell:
            chance[transient] = factors.rewards((matrix @ chance)[transient])
    by_cell = np.nan_to_num(by_cell, posinf=0.0).clip(0, 1)
    if known is None:
        known = by_cell @ (yield from _spread_start(survey, grid, closed))
    # A transient cell is drawn at its centre, and a target from end to end.
    x = np.stack([np.where(grid.active, grid.centres, grid.edges[:-1]), grid.edges[1:]], axis=1)
    drawn = np.stack([np.ones_like(grid.active), ~grid.active], axis=1).ravel()
    return known.clip(0, 1), Basins(x.ravel()[drawn], np.repeat(by_cell, 2, axis=1)[:, drawn])


def mixing_steps(survey: Survey) -> float:
    """The steps in which runs from the start forget it by a factor e, at the slowest."""
    reached = zip(survey.traps, trap_chances(survey) > 1e-9, strict=True)
    within = [
        finished(relaxation(survey, trap)).steps
        for trap, is_reached in reached
        if is_reached and trap.kind == "interval"
    ]
    slowest = float(np.nan_to_num(within, posinf=math.inf).max(initial=0.0))
    targets = [trap.pieces for trap in survey.traps]
    if chances_within(survey, targets) is not None:
        return slowest
    grid, closed = _outside(survey, [_catchment(survey, target) for target in targets])
    if not grid.active.any():
        return slowest
    chain = affordable_chain(survey, grid, closed, 16, QUICK_WORK)[0]
    transient = np.flatnonzero(chain.grid.active)
    factors = factorise(restrict(chain, transient, absorb=True))
    start = start_on(chain.grid, survey.start)[transient]
    once = factors.rewards(np.ones(len(transient)))
    twice, held = factors.rewards(once), start > 0
    with np.errstate(all="ignore"):  # E T²/2E T, so that a few runs caught in a deep well count
        waiting = start[held] @ twice[held] / (start[held] @ once[held]) if held.any() else 0.0
    return max(slowest, float(waiting) if math.isfinite(waiting) else math.inf)


def _catchment(survey: Survey, target: Array) -> Array:
    """A small trap around a point, where there is one: runs may close in too slowly to follow."""
    for reach in (1e-3, 1e-6) if np.ptp(target) == 0 else ():
        low, high = target[0, 0] + reach * survey.scale * np.array([-1.0, 1.0])
        others = sum(trap.low <= high and trap.high >= low for trap in survey.traps) - 1
        if not others and survey.images.widened(low, high) == (low, high):
            return np.array([[low, high]])
    return target


def _spread_start(survey: Survey, grid: Grid, closed: bool) -> Work[Array]:
    """The mass in each cell after some steps from the start, taken on a much finer grid.

    The chance can be a devil's staircase in x. Over a spread-out start, it averages out.
    """
    size = len(grid.active)
    parts = max(1, _FINE_IMAGES // (size * len(survey.steps.weights)))
    fine = regrid(survey, whole(grid.edges), np.full(size, float(parts)), np.ones(size + 1, bool))
    moving = ~stuck(survey)
    run = Run(survey, assemble(survey, fine, closed), survey.start[moving])
    yield from run.advance(_FINE_STEPS if parts > 1 else 8)
    law = run.marginal()
    if law.is_atom.any():
        return start_on(grid, np.stack([law.left, law.left], axis=1), law.mass * moving.mean())
    return law.mass_between(grid.edges) * float(moving.mean())


def _outside(survey: Survey, targets: list[Array]) -> tuple[Grid, bool]:
    """A grid over everywhere that runs can go, active outside the targets; and if it is closed."""
    ends_of_targets = np.concatenate([target.ravel() for target in targets])
    marks = np.concatenate([ends_of_targets, survey.start.ravel(), survey.features])
    low, high = float(marks[np.isfinite(marks)].min()), float(marks[np.isfinite(marks)].max())
    margin = max(high - low, survey.scale) / 8  # to show what lies just beyond the traps
    ends, closed = survey.range_from((low - margin, high + margin))
    if not closed and high > low and (tight := survey.range_from((low, high)))[1]:
        ends, closed = tight
    grid = with_edges(outline(survey, ends), ends_of_targets)
    return Grid(grid.edges, ~np.any([grid.meets(target) for target in targets], axis=0)), closed
