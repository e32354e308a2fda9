"""How fast a chain forgets: the spectral gap, and the times to pass between wells."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
lazy from scipy.sparse.linalg import ArpackNoConvergence, eigs

from sgdtui.arrays import Array
from sgdtui.result import Passage
from sgdtui.solvers.ulam.chain import Chain, assemble
from sgdtui.solvers.ulam.elimination import QUICK_WORK, affordable_chain, factorise, restrict
from sgdtui.solvers.ulam.grid import CELLS_BY_MASS, Grid, outline, regrid, steps_across
from sgdtui.solvers.ulam.level import Region
from sgdtui.solvers.ulam.refine import locate
from sgdtui.solvers.ulam.work import Work
from sgdtui.theory import affine
from sgdtui.theory.survey import Survey
from sgdtui.theory.traps import Trap

_MOST_WORK = 2e9
_ACCURACY = 0.01
_SLOW = 1e-4  # a mode this slow is the slowest


class Relaxation(NamedTuple):
    gap: float
    passages: tuple[Passage, ...] = ()

    @property
    def steps(self) -> float:
        """The steps in which the slowest mode decays by a factor e."""
        if not 0 < self.gap < 1:
            return {0.0: math.inf, 1.0: 0.0}.get(self.gap, math.nan)
        return -1 / math.log1p(-self.gap)


def relaxation(survey: Survey, trap: Trap) -> Work[Relaxation]:
    """For a trap that holds one law, and perhaps transient wells."""
    steps, wells = survey.steps, survey.wells_in(trap)
    if steps.affine is not None or trap.low == trap.high:
        slopes = steps.slopes(np.array([trap.low]))[:, 0]
        return Relaxation(affine.gap(steps.weights, slopes))
    base = yield from _window(survey, trap)
    chain, resolution = affordable_chain(survey, base, True, 16, QUICK_WORK)
    times = _times(chain, wells)
    yield
    if len(wells) > 1 and times.min() < math.inf:
        # Numerical diffusion lowers a barrier by about 1/(6 resolution²) of its height, which is
        # the logarithm of these times. So refine, and then take away what is left of that.
        height = math.log(times[times < math.inf].max(initial=math.e))
        wanted = max(2 * math.sqrt(height / (6 * _ACCURACY)), 2 * resolution)
        work = _MOST_WORK if height > -math.log(_SLOW) else 8 * QUICK_WORK
        chain, finer = affordable_chain(survey, base, True, wanted, work)
        yield
        coarse, times = times, _times(chain, wells)
        if finer > 1.5 * resolution:
            with np.errstate(all="ignore"):
                left = np.nan_to_num(times / coarse, nan=1.0) ** (
                    1 / ((finer / resolution) ** 2 - 1)
                )
                times *= left
    gap = 1 / max(times[0], 1.0)
    # Steps that fold can put an eigenvalue near the unit circle anywhere, not only near 1.
    if gap > _SLOW and (steps.slopes(base.centres) < 0).any():
        # Without noise, the eigenvalues of a chaotic map's chain are the grid's own.
        gap = (yield from _gap_by_iteration(survey, base)) if len(steps.weights) > 1 else math.nan
    pairs = [*pairwise(wells.tolist()), *pairwise(wells[::-1].tolist())]
    passages = (Passage(*pair, float(time)) for pair, time in zip(pairs, times[1:], strict=True))
    return Relaxation(float(np.clip(gap, 0, 1)), tuple(sorted(passages)))


def eigenpairs(chain: Chain, count: int, tolerance: float) -> tuple[Array, Array]:
    """The eigenvalues of largest modulus, and the measures that go with them, as rows."""
    matrix, size = chain.matrix().T, len(chain.leaks)
    if size <= 64:
        values, vectors = np.linalg.eig(matrix.toarray())
    else:
        start = np.random.default_rng(0).random(size)
        try:
            values, vectors = eigs(
                matrix, count, v0=start, ncv=24, tol=tolerance, maxiter=20 * count
            )
        except ArpackNoConvergence as partial:
            values, vectors = partial.eigenvalues, partial.eigenvectors
    order = np.argsort(-np.abs(values), kind="stable")[:count]
    return values[order], vectors[:, order].T


def _gap_by_iteration(survey: Survey, base: Grid) -> Work[float]:
    """NaN unless two grids agree: under chaos, the chain's eigenvalues may be the grid's own."""
    share, before = steps_across(survey, base) + CELLS_BY_MASS / len(base.active), math.nan
    for cells in (1000, 3000, 9000, 27000):
        yield
        chain = assemble(survey, regrid(survey, base, cells * share / share.sum()))
        values = eigenpairs(chain, 2, 1e-5)[0]
        gap = 1 - abs(values[1]) if len(values) > 1 else math.nan
        if abs(gap - before) < 2 * _ACCURACY * gap:
            return float(gap)
        before = gap
    return math.nan


def _window(survey: Survey, trap: Trap) -> Work[Grid]:
    """The part of the trap around its wells and its mass."""
    grid, wells = outline(survey, survey.bulk(trap)), survey.wells_in(trap)
    if steps_across(survey, grid).sum() < 256:
        return grid
    low, high = (yield from locate(Region(survey, trap)))[0].window()
    if not ((wells <= low) | (wells >= high)).any():
        return outline(survey, (low, high))
    low, high = min(low, survey.features[0]), max(high, survey.features[1])  # a transient well
    return grid if trap.bounded else outline(survey, (low, high))


def _times(chain: Chain, wells: Array) -> Array:
    """1/gap, then the mean steps from each well to the next on the right, and then on the left."""
    size = len(chain.leaks)
    cells = np.searchsorted(chain.grid.edges, wells).clip(1, size) - 1
    rightward = factorise(restrict(chain, np.arange(size)))
    times = [_relaxation_time(chain, np.exp(rightward.leading(np.ones(size))))]
    if len(wells) > 1:
        leftward = factorise(restrict(chain, np.arange(size)[::-1]))
        for factors, places in ((rightward, cells), (leftward, size - 1 - cells[::-1])):
            # The first `there` states of a factorisation are those of the chain stopped there.
            times += [
                factors.rewards(np.ones(there))[here] if there > here else math.nan
                for here, there in pairwise(places)
            ]
    return np.array(times)


def _relaxation_time(chain: Chain, law: Array) -> float:
    """1/|1 − λ| for the eigenvalue next to 1, by inverse iteration, which can resolve 1e300."""
    size = len(law)
    others = np.delete(np.arange(size), law.argmax())
    factors = factorise(restrict(chain, others, absorb=True))
    mode, time = np.linspace(-1, 1, size) ** 3 + np.linspace(0, 1, size) ** 2, 0.0
    mode -= mode.sum() * law
    for _ in range(200):
        solved = np.zeros(size)
        solved[others] = factors.visits(mode[others] / np.abs(mode).sum())
        if not np.abs(solved).max() < 1e300:
            return math.inf
        mode = solved - solved.sum() * law
        before, time = time, float(np.abs(mode).sum())
        if abs(time - before) < 1e-5 * time:
            break
    return time
