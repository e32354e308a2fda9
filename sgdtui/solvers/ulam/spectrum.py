"""How fast a chain forgets: the spectral gap, and the times to pass between wells."""

import math
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sgdtui.arrays import Array
from sgdtui.result import Passage
from sgdtui.solvers.ulam.chain import Chain, assemble
from sgdtui.solvers.ulam.elimination import factorise, restrict
from sgdtui.solvers.ulam.grid import Grid, outline, regrid, steps_across, whole
from sgdtui.solvers.ulam.level import Region
from sgdtui.solvers.ulam.refine import locate
from sgdtui.theory import affine
from sgdtui.theory.survey import Survey
from sgdtui.theory.traps import Trap

_QUICK_WORK = 3e7  # multiply-adds: about 10 ms
_MOST_WORK = 2e9
_MOST_CELLS = 1 << 18
_SPARSE_CELLS = 4096
_ACCURACY = 0.005


class Relaxation(NamedTuple):
    gap: float
    passages: tuple[Passage, ...] = ()

    @property
    def steps(self) -> float:
        """The steps in which the slowest mode decays by a factor e."""
        if not 0 < self.gap < 1:
            return {0.0: math.inf, 1.0: 0.0}.get(self.gap, math.nan)
        return -1 / math.log1p(-self.gap)


def affordable_chain(
    survey: Survey, base: Grid, closed: bool, resolution: float, work: float = 4 * _QUICK_WORK
) -> Chain:
    """The chain at this resolution on the active cells of `base`, or the finest within `work`."""
    steps = steps_across(survey, base) * base.active
    steps += 16 * base.active / max(base.active.sum(), 1)
    steps = np.minimum(steps, _MOST_CELLS / 64)
    stays = np.diff(base.active, prepend=True, append=True)

    def chain_at(resolution: float) -> Chain:
        edges = regrid(survey, whole(base.edges), resolution * steps, stays).edges
        grid = Grid(edges, whole(edges).meets(base.pieces))
        return assemble(survey, grid if grid.active.any() else whole(edges), closed)

    if not base.active.any():
        return replace(chain_at(1), grid=Grid(base.edges[[0, -1]], np.zeros(1, bool)))
    rough = min(2.0, _MOST_CELLS / 8 / steps.sum())
    trial = chain_at(rough)
    cost = restrict(trial, np.flatnonzero(trial.grid.active)).cost()
    finest = min(rough * (4 * work / cost) ** (1 / 3), _MOST_CELLS / steps.sum())
    return chain_at(min(resolution, max(finest, rough)))


def relaxation(survey: Survey, trap: Trap) -> Relaxation:
    """For a trap that holds one law, and perhaps transient wells."""
    steps = survey.steps
    if steps.affine is not None:
        return Relaxation(affine.gap(steps.weights, steps.affine[0], trap.tail_index))
    if trap.low == trap.high:
        slopes = steps.slopes(np.array([trap.low]))[:, 0]
        return Relaxation(affine.gap(steps.weights, slopes, math.inf if np.abs(slopes).max() <= 1 else 2))
    base, wells = _window(survey, trap), survey.wells_in(trap)
    chain = affordable_chain(survey, base, True, 8 if len(wells) < 2 else 16, _QUICK_WORK / 4)
    gap = _nearest_to_one(chain)
    # Numerical diffusion lowers a barrier by 1/(6 resolution²) of its height, which is −log(gap).
    if len(wells) > 1 and gap > 0:
        needed = math.sqrt(max(-math.log(gap), 1.0) / (6 * _ACCURACY))
        work = _MOST_WORK if gap < 1e-4 else _QUICK_WORK
        chain = affordable_chain(survey, base, True, 2 * needed, work)
        gap = _nearest_to_one(chain)
    passages = _passages(chain, wells)
    # Steps that fold can bring an eigenvalue near the unit circle anywhere, and make the band wide.
    if gap > 1e-4 and (steps.slopes(base.centres) < 0).any():
        share = steps_across(survey, base) + 16 / len(base.active)
        fine = assemble(survey, regrid(survey, base, _SPARSE_CELLS * share / share.sum()))
        values = eigenpairs(fine, 3)[0]
        gap = 1 - abs(values[1]) if len(values) > 1 else gap
    return Relaxation(float(np.clip(gap, 0, 1)), passages)


def eigenpairs(chain: Chain, count: int) -> tuple[Array, Array]:
    """The eigenvalues of largest modulus, and the measures that go with them, as rows."""
    from scipy.sparse.linalg import ArpackNoConvergence, eigs

    matrix, size = chain.matrix().T, len(chain.leaks)
    if size <= 64:
        values, vectors = np.linalg.eig(matrix.toarray())
    else:
        start = np.random.default_rng(0).random(size)
        try:
            values, vectors = eigs(matrix, count, v0=start, ncv=40, tol=1e-8, maxiter=300)
        except ArpackNoConvergence as partial:
            values, vectors = partial.eigenvalues, partial.eigenvectors
    order = np.argsort(-np.abs(values), kind="stable")[:count]
    return values[order], vectors[:, order].T


def _window(survey: Survey, trap: Trap) -> Grid:
    """The part of the trap around its wells and its mass."""
    grid = outline(survey, (trap.low, trap.high))
    if steps_across(survey, grid).sum() < 256:
        return grid
    search = locate(Region(survey, trap))
    while True:
        try:
            next(search)
        except StopIteration as done:
            level = done.value[0]
            break
    held = Grid(level.grid.edges, level.held(resolved=False)).pieces
    wells = survey.wells_in(trap)
    if len(wells) and (wells[0] <= held[0, 0] or wells[-1] >= held[-1, 1]) and trap.bounded:
        return grid  # a transient well
    return outline(survey, (min(held[0, 0], *wells, np.inf), max(held[-1, 1], *wells, -np.inf)))


def _nearest_to_one(chain: Chain) -> float:
    """|1 − λ| for the eigenvalue next to 1, by inverse iteration, which can resolve 1e-300."""
    size = len(chain.leaks)
    law = np.exp(factorise(restrict(chain, np.arange(size))).leading(np.ones(size)))
    others = np.delete(np.arange(size), law.argmax())
    factors = factorise(restrict(chain, others, absorb=True))
    mode, gap = np.linspace(-1, 1, size) ** 3 + np.linspace(0, 1, size) ** 2, math.inf
    mode -= mode.sum() * law
    for _ in range(200):
        solved = np.zeros(size)
        solved[others] = factors.visits(mode[others] / np.abs(mode).sum())
        if not np.abs(solved).max() < 1e300:
            return 0.0
        mode = solved - solved.sum() * law
        before, gap = gap, 1 / np.abs(mode).sum()
        if abs(gap - before) < 1e-5 * gap:
            break
    return float(gap)


def _passages(chain: Chain, wells: Array) -> tuple[Passage, ...]:
    """From each well to its neighbours: the mean steps until a run reaches or passes their bottom."""
    if len(wells) < 2:
        return ()
    size, found = len(chain.leaks), []
    cells = np.searchsorted(chain.grid.edges, wells).clip(1, size) - 1
    for way in (1, -1):
        factors = factorise(restrict(chain, np.arange(size)[::way]))
        places = cells if way == 1 else size - 1 - cells[::-1]
        for (source, target), (here, there) in zip(pairwise(wells[::way]), pairwise(places), strict=True):
            steps = factors.rewards(np.ones(there))[here] if there > here else math.nan
            found.append(Passage(float(source), float(target), float(steps)))
    return tuple(sorted(found))
