"""One law on one planar grid."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sgdtui.arrays import Array, Indices, Mask
from sgdtui.law import Planar
from sgdtui.problem.steps import Steps
from sgdtui.solvers.ulam.chain import closed_classes, period
from sgdtui.solvers.ulam.elimination import restrict
from sgdtui.solvers.ulam.plane.mesh import Mesh, assemble
from sgdtui.solvers.ulam.plane.multilevel import stationary
from sgdtui.solvers.ulam.work import Work

NO_LEAK = 1e-8  # of the mass in a step: about what a window's own edge loses
_NEGLIGIBLE = -36.0  # the logarithm of a cell's mass
_FLEETING = 0.2  # a class that loses this much in a step is only a way out


@dataclass(frozen=True, eq=False)
class Solver:
    """What stays the same from one grid to the next."""

    steps: Steps
    simple: bool  # there can be only one law, and it has no period
    has_wells: bool  # mass may pass only rarely between parts of one law
    threads: int
    precision: float


@dataclass(frozen=True, eq=False)
class Level:
    edges: tuple[Array, Array]
    logs: Array  # of the mass in each cell
    leak: float  # the mass that leaves the window in a step
    period: int
    residual: float

    @cached_property
    def planar(self) -> Planar:
        return Planar(self.edges, np.exp(self.logs))

    def holds(self, x: Array) -> Mask:
        """For points of shape (2, m), whether they lie in a cell with mass."""
        columns, rows = map(np.searchsorted, self.edges, x, strict=True)
        return np.asarray(self._has_mass[columns, rows])

    def overlaps(self, other: Level) -> bool:
        """Whether it has mass where the other has most. Classes are disjoint: they are one."""
        peak = np.unravel_index(other.logs.argmax(), other.logs.shape)
        point = [[other.planar.marginal(v).centres[peak[v]]] for v in (0, 1)]
        return bool(self.holds(np.array(point))[0])

    @cached_property
    def _has_mass(self) -> Mask:
        return np.pad(self.logs > -np.inf, 1)


def solve_on(solver: Solver, edges: tuple[Array, Array], parent: Level | None) -> Work[list[Level]]:
    """A level for each class of cells that mass leaves only by leaving the window."""
    guess = np.zeros((len(edges[0]) - 1, len(edges[1]) - 1))
    active = np.ones(guess.shape, bool)
    if parent is not None:
        guess, active = _from_parent(parent, edges, _NEGLIGIBLE if solver.simple else -np.inf)
    mesh = Mesh(edges, active)
    chain = yield from assemble(solver.steps, mesh, solver.threads)
    classes = [np.arange(len(chain.leaks))] if solver.simple else closed_classes(chain)
    # Cells on the rim, from which everything leaves, are classes too.
    holding = [members for members in classes if chain.leaks[members].min() < _FLEETING]
    # The window's own slight leak may outrun the exchange between wells, and would empty all but
    # the tightest. So there, a step that would leave is not taken.
    sealed = solver.has_wells and holding and parent and parent.leak < NO_LEAK
    levels = []
    for members in holding or [np.arange(len(chain.leaks))]:
        flows = restrict(replace(chain, leaks=0 * chain.leaks) if sealed else chain, members)
        start = guess[active][members]
        mass, error = yield from stationary(
            flows,
            mesh.cells.take(members, axis=1),
            np.exp(start - start.max()),
            solver.precision,
            solver.has_wells,
        )
        logs = np.full(len(chain.leaks), -np.inf)
        with np.errstate(divide="ignore"):
            logs[members] = np.log(mass)
        leak = float(mass @ chain.leaks[members])
        cycle = 1 if solver.simple or not holding else period(chain, members)
        levels.append(Level(edges, mesh.on_grid(logs, -np.inf), leak, cycle, error))
    return [level for level in levels if level.leak < _FLEETING] or levels[:1]


def _from_parent(parent: Level, edges: tuple[Array, Array], least: float) -> tuple[Array, Mask]:
    """A guess at each cell's logarithm, and whether it is near one of the parent's that matters."""
    near = np.pad(parent.logs, 1, constant_values=-np.inf)
    near = np.maximum(np.maximum(near[:-2], near[2:]), near[1:-1])
    near = np.maximum(np.maximum(near[:, :-2], near[:, 2:]), near[:, 1:-1])
    logs = np.where(parent.logs > -np.inf, parent.logs, near - 30)
    places, shares = zip(*map(_within, parent.edges, edges, strict=True), strict=True)
    logs, near = (each.take(places[1], axis=1)[places[0]] for each in (logs, near > least))
    return logs + np.add.outer(*shares), near


def _within(coarse: Array, fine: Array) -> tuple[Indices, Array]:
    """The coarse cell that each fine one is in, and the logarithm of the share of it that it is."""
    cells = np.searchsorted(coarse, (fine[1:] + fine[:-1]) / 2).clip(1, len(coarse) - 1) - 1
    return cells, np.log(np.diff(fine) / np.diff(coarse)[cells])
