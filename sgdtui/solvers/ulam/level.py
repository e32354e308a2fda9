"""One law on one grid, and where its mass lies."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sgdtui_kernels.refinement import prolong

from sgdtui.arrays import Array, Indices, Mask
from sgdtui.law import Marginal, highest_moment
from sgdtui.solvers.ulam.chain import assembling, closed_classes, has_cycle, period
from sgdtui.solvers.ulam.elimination import restrict
from sgdtui.solvers.ulam.grid import Grid
from sgdtui.solvers.ulam.ranks import is_crowded
from sgdtui.solvers.ulam.stationary import stationary
from sgdtui.solvers.ulam.work import Work
from sgdtui.theory.survey import Survey
from sgdtui.theory.traps import Ends, Trap

_NEGLIGIBLE_MASS = math.log(1e-16)
_NEGLIGIBLE_MOMENT = math.log(1e-9)
_UNDERFLOW = math.log(1e-308)


@dataclass(frozen=True, eq=False)
class Region:
    """Where to look for laws: a trap, or a `leaky` window with a quasi-stationary shape."""

    survey: Survey
    trap: Trap
    leaky: bool = False
    threads: int = 1

    @cached_property
    def simple(self) -> bool:
        """Whether theory shows that there is one law here, and that it has no period."""
        steps = self.survey.steps
        if self.leaky or steps.affine is not None:
            return True
        if self.trap.kind == "ring" or len(self.survey.land.kinks) or is_crowded(self.survey):
            return False
        land = self.survey.land
        x = land.x[(land.x >= self.trap.low) & (land.x <= self.trap.high)]
        return len(x) > 16 and bool((np.diff(self.survey.images.steps(x)) >= 0).all())

    @property
    def order(self) -> int:
        """The highest moment that a heavy tail must be followed for; 0 where there is no need."""
        return highest_moment(self.trap.tail_index)

    def importance(self, x: Array) -> Array:
        return np.asarray(1 + np.abs((x - self.survey.centre) / self.survey.scale) ** self.order)


@dataclass(frozen=True, eq=False)
class Level:
    region: Region
    grid: Grid
    logs: Array  # of the mass in each cell
    support: Ends
    period: int = 1
    residual: float = 0.0  # the mass that the solve may have left out of place
    escape_rate: float = 0.0
    entries: int = 0  # in the matrix that it was solved with

    @cached_property
    def marginal(self) -> Marginal:
        return Marginal(self.grid.edges, np.exp(self.logs))

    @cached_property
    def variance(self) -> float:
        mass, x = self.marginal.mass, self.grid.centres
        return float(mass @ ((x - mass @ x) ** 2 + self.grid.widths**2 / 12))

    @cached_property
    def wells(self) -> Array:
        """The logarithm of the mass in each well."""
        if not len(barriers := self.region.survey.land.barriers):
            return np.zeros(1)
        cuts = np.searchsorted(self.grid.centres, barriers)
        return np.array([_log_total(logs) for logs in np.split(self.logs, cuts)])

    @cached_property
    def depth(self) -> float:
        """How far the logarithm of the density falls between wells that both hold mass."""
        bottoms = self.region.survey.land.minimisers
        bottoms = bottoms[self.wells > _UNDERFLOW] if len(bottoms) > 1 else bottoms[:0]
        x, widths = self.grid.centres, self.grid.widths
        if len(bottoms) < 2 or self.region.leaky:
            return 0.0
        cells = (x >= bottoms[0]) & (x <= bottoms[-1]) & (widths > 0)
        density = self.logs[cells] - np.log(widths[cells] / self.region.survey.scale)
        # A rough law has gaps and spikes, and no barrier of this kind.
        smooth = len(density) > 1 and density.min() > -np.inf and np.abs(np.diff(density)).max() < 1
        return max(0.0, -float(density.min())) if smooth else 0.0

    def window(self) -> Ends:
        """The hull of the cells that matter, however coarse the grid."""
        cells = np.flatnonzero(self.held(resolved=False))
        return float(self.grid.edges[cells[0]]), float(self.grid.edges[cells[-1] + 1])

    def held(self, resolved: bool = True) -> Mask:
        """The cells that matter: all but empty ones and the far side of the outermost wells.

        A well is given up only if a grid that has `resolved` the steps puts it beyond a float.
        """
        region, x, held = self.region, self.grid.centres, self.logs > -np.inf
        if region.leaky:  # the way out matters, however little mass is on it
            bottoms = np.array(
                [end for end in (region.trap.low, region.trap.high) if math.isfinite(end)]
            )
            bottoms = np.concatenate([bottoms, region.survey.features])
        else:
            bottoms = region.survey.land.minimisers
            # Numerical diffusion errs by a share of the deepest barrier, either way.
            if resolved and len(bottoms) > 1:
                bottoms = bottoms[self.wells > _UNDERFLOW + 0.1 * self.logs[held].min()]
        (cells,) = held.nonzero()
        logs, x = self.logs[cells], x[cells]
        inside = bottoms[(bottoms >= region.trap.low) & (bottoms <= region.trap.high)]
        anchors, last = [*x.searchsorted(inside).tolist(), int(logs.argmax())], len(cells) - 1
        weighted = logs + np.log(region.importance(x)) if region.order else None
        for side, anchor in ((1, min(anchors)), (-1, last - min(max(anchors), last))):
            tail = _tail_length(logs[::side][: anchor + 1], _NEGLIGIBLE_MASS)
            if weighted is not None:
                tail = min(tail, _tail_length(weighted[::side][: anchor + 1], _NEGLIGIBLE_MOMENT))
            held[cells[::side][:tail]] = False
        return held


def _log_total(logs: Array) -> float:
    top = logs.max(initial=-np.inf)
    return float(top + np.log(np.exp(logs - top).sum())) if top > -np.inf else -math.inf


def _tail_length(logs: Array, share: float) -> int:
    """How many of the first cells hold less than exp(share) of the mass of all of them."""
    running = np.exp(logs - logs.max()).cumsum()
    return max(int(running.searchsorted(running[-1] * math.exp(share))) - 1, 0)


def solve_on(
    region: Region, grid: Grid, parent: Level | None, precision: float
) -> Work[list[Level]]:
    """A level for each closed class on the grid. `parent`, on a coarser one, gives the guess."""
    survey, trap = region.survey, region.trap
    chain = yield from assembling(survey, grid, not region.leaky, False, region.threads)
    yield
    (active,) = grid.active.nonzero()
    classes, simple = [active], region.simple
    if not simple or not (region.leaky or survey.steps.affine):
        in_trap = grid.active
        if not region.leaky and not survey.steps.affine:
            in_trap = grid.meets(np.array([[trap.low, trap.high]]))
            in_trap |= (grid.widths == 0) & trap.holds(grid.centres)  # atoms at its very ends
        if not (simple := simple and bool(in_trap[active].all())):
            classes = [each for each in closed_classes(chain) if in_trap[each].any()]
        if parent and len(classes) > 1:  # a cell at the rim only seems closed, for want of others
            held = grid.meets(Grid(parent.grid.edges, parent.logs > -np.inf).pieces)
            classes = [each for each in classes if held[each].any()] or classes
        if not classes:  # on a grid too coarse for the trap, everything leaks out of it
            inside = Grid(grid.edges, grid.active & in_trap)
            return (yield from solve_on(region, inside, parent, precision))
    size = len(grid.active)
    guess = prolong(parent.grid.edges, parent.logs, grid.edges) if parent else np.zeros(size)
    if region.leaky and not has_cycle(chain):  # every run is soon gone, and leaves no shape
        logs = np.where(grid.active, guess - _log_total(guess[active]), -np.inf)
        return [Level(region, grid, logs, (trap.low, trap.high), escape_rate=1.0)]
    levels, entries = [], len(chain.entries)
    for cells in classes:
        members = cells
        if survey.pivot is not None:  # in order of distance, a swing across it is a short move
            members = cells[np.argsort(np.abs(grid.centres[cells] - survey.pivot), kind="stable")]
        flows, as_they_lie = restrict(chain, members), members is cells and len(cells) == size
        importance = region.importance(grid.centres[members]) if region.order else None
        found = yield from stationary(
            flows, guess if as_they_lie else guess[members], precision, importance
        )
        logs = found.logs
        if not as_they_lie:
            logs = np.full(size, -np.inf)
            logs[members] = found.logs
        known = parent.support if parent else (trap.low, trap.high)
        cycle = 1 if simple else period(chain, cells)
        rate = float(np.exp(found.logs) @ flows.leaks) if region.leaky else 0.0
        support = _support(grid.edges, cells, active, known)
        levels.append(Level(region, grid, logs, support, cycle, found.error, rate, entries))
    return levels


def _support(edges: Array, members: Indices, offered: Indices, known: Ends) -> Ends:
    """An end moves in where the class stops short of the cells that were offered."""
    return (
        max(known[0], float(edges[members[0]])) if members[0] > offered[0] else known[0],
        min(known[1], float(edges[members[-1] + 1])) if members[-1] < offered[-1] else known[1],
    )
