"""Linear algebra on part of a chain, by elimination that never subtracts."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sgdtui_kernels import gth, sweeps

from sgdtui.arrays import Array, Indices
from sgdtui.solvers.ulam.chain import Chain, assemble
from sgdtui.solvers.ulam.grid import CELLS_BY_MASS, Grid, regrid, steps_across, whole
from sgdtui.theory.survey import Survey

QUICK_WORK = 3e7  # multiply-adds: a few milliseconds
_MOST_WORK = 4e9
_MOST_BAND = 4e7  # floats
_MOST_CELLS = 1 << 18


class Flows(NamedTuple):
    """The moves between some of a chain's cells, as `sgdtui_kernels.sweeps` lays them out."""

    starts: NDArray[np.uint32]
    turns: NDArray[np.uint32]
    targets: NDArray[np.uint32]
    chances: Array
    leaks: Array
    leaving: Array
    lower: int
    upper: int

    @property
    def size(self) -> int:
        return len(self.leaks)

    def grouped(self, shift: int) -> tuple[int, int, int]:
        """The size and the two bandwidths of the chain between groups of 2^shift states."""
        size = -(-len(self.leaks) >> shift)
        return size, min(-(-self.lower >> shift), size), min(-(-self.upper >> shift), size)

    def cost(self, shift: int = 0) -> float:
        """The multiply-adds that eliminating that chain takes."""
        size, lower, upper = self.grouped(shift)
        return float(size - 0.6 * min(lower, upper)) * (lower + 1) * (upper + 16)

    def is_affordable(self, shift: int = 0) -> bool:
        size, lower, upper = self.grouped(shift)
        return self.cost(shift) <= _MOST_WORK and size * (lower + upper) <= _MOST_BAND


def restrict(chain: Chain, members: Indices, absorb: bool = False) -> Flows:
    """The chain on `members`, in their order. Other cells `absorb`, or stand for the nearest."""
    size, room = len(members), len(chain.entries) + 1
    # NumPy asks for huge pages and numba does not: on a large grid that halves the time here.
    indices = np.empty(size + 1, np.uint32), np.empty(size, np.uint32), np.empty(room, np.uint32)
    arrays = (*indices, np.empty(room), np.empty(size), np.empty(size))
    rows = chain.starts, chain.targets, chain.entries, chain.leaks
    lower, upper = sweeps.restrict(*rows, np.ascontiguousarray(members), absorb, *arrays)
    return Flows(*arrays, lower, upper)


@dataclass(frozen=True, eq=False)
class Factors:
    """I − Q, factorised."""

    band: Array
    lower: int
    pivots: Array

    def visits(self, start: Array) -> Array:
        """start (I − Q)⁻¹: the expected visits to each state. Infinite where they overflow."""
        values, scales, closed = gth.visits(self.band, self.lower, self.pivots, start)
        with np.errstate(over="ignore", invalid="ignore"):
            return np.full_like(start, np.inf) if closed else np.asarray(values * np.exp(scales))

    def rewards(self, reward: Array) -> Array:
        """(I − Q)⁻¹ reward, for runs that also end on leaving the first len(reward) states."""
        return np.asarray(gth.rewards(self.band, self.lower, self.pivots, reward))

    def leading(self, guess: Array, tolerance: float = 1e-10) -> Array:
        """The logarithm of the stationary law or, if mass leaks, of the quasi-stationary one."""
        for _ in range(100):
            values, scales, closed = gth.visits(self.band, self.lower, self.pivots, guess)
            gth.normalise(values, scales)
            before, guess = guess, values
            if closed or np.abs(guess - before).sum() < tolerance:
                break
        return np.asarray(scales)


def factorise(flows: Flows) -> Factors:
    return gathered(flows, np.ones(flows.size), 0)[0]


def gathered(flows: Flows, mass: Array, shift: int) -> tuple[Factors, Array]:
    """The chain between groups of 2^shift states, and each group's total of `mass`.

    States count by their `mass`, which is rescaled, in place, to sum to 1 in each group.
    """
    size, lower, upper = flows.grouped(shift)
    band = np.zeros((size, lower + upper + 1))
    leaks, totals = sweeps.aggregate(
        flows.starts, flows.targets, flows.chances, flows.leaks, mass, shift, band, lower
    )
    return Factors(band, lower, gth.eliminate(band, lower, leaks)), totals


def affordable_chain(
    survey: Survey, base: Grid, closed: bool, resolution: float, work: float
) -> tuple[Chain, float]:
    """The chain on the active cells of `base`, and the resolution that `work` allowed."""
    steps = (steps_across(survey, base) + CELLS_BY_MASS / base.active.sum()) * base.active
    steps = np.minimum(steps, _MOST_CELLS / 64)  # where steps are even all the way to infinity
    stays = np.diff(base.active, prepend=True, append=True)

    def chain_at(resolution: float) -> Chain:
        edges = regrid(survey, whole(base.edges), resolution * steps, stays).edges
        return assemble(survey, Grid(edges, whole(edges).meets(base.pieces)), closed, True)

    rough = min(2.0, _MOST_CELLS / 8 / steps.sum())
    trial = chain_at(rough)
    flows = restrict(trial, np.flatnonzero(trial.grid.active))
    cubic = flows.size * (flows.lower + 1) * (flows.upper + 1)
    # However many cells there are, a band of a few dozen is always affordable.
    finest = max(rough * (work / cubic) ** (1 / 3), 32 * rough / max(flows.lower, flows.upper, 1))
    resolution = min(resolution, max(min(finest, _MOST_CELLS / steps.sum()), rough))
    return chain_at(resolution), resolution
