"""The process in time. Each loss's part of the CDF is carried along its flow, and then they mix.

Runs from a point that have never switched are atoms, and are followed apart from the grid.
"""

import math
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from sgdtui.arrays import Array
from sgdtui.law import Marginal, mix
from sgdtui.problem.dynamics import redraw_rate
from sgdtui.result import Frame, Progress, Solution
from sgdtui.solvers.density import answers, cells, refinement
from sgdtui.solvers.density.stationary import start_marginal
from sgdtui.solvers.integrator import TOLERANCE, follow, step
from sgdtui.solvers.measure import grid_law
from sgdtui.solvers.process_grid.grid import Grid, first_grid, window
from sgdtui.solvers.process_grid.stationary import grids, judged
from sgdtui.solvers.task import Solving, Task
from sgdtui.theory.survey import Survey

_FILM_WORK, _MOST_WORK = 1e7, 1.5e8  # cells times losses times steps
_FILM_CELLS = 2048
_FEWEST_STEPS = 16
_MOST_ATOMS = 1 << 12
_FADED = 1e-10  # atoms that hold less than this join the grid
_ROUGH = 1e-8  # the tolerance of the flows that only size the grid
_AT_ONCE = 1 << 21


def solve(task: Task, moment: float) -> Solving:
    survey, time = task.survey, moment * task.problem.eta
    steps = round(moment)
    if obstacle := _obstacle(survey, time):
        yield Solution("not-applicable", obstacle)
        return
    first, reach = _layout(survey, time)
    found: list[Marginal] = []
    before = math.inf  # the error on the last grid
    for level, grid in enumerate(grids(task, first)):
        run = _Run(survey, grid, _pace(survey, time) / 2**level)
        yield from run.advance(time)
        found = [*found[-2:], run.spread]
        if len(found) < 3:
            continue
        law = run.law
        slack = np.zeros(len(law.mass))
        if run.spread.mass.any():
            holder = np.searchsorted(grid.edges[1:-1], law.centres, "right")
            slack = refinement.best(found)[1][holder].clip(0, 1)
        missed = 1e3 * TOLERANCE * survey.scale * bool(time)
        best = grid_law(task, law, slack, reach, missed=missed)
        done = level == 3
        if not task.settings.cells:
            aim = task.settings.tolerance or answers.ACCEPTED_ERROR
            levels = math.floor(math.log(_MOST_WORK / run.work(time), 4))
            hopeless = (
                0 < levels <= 2 and best.cdf_error * (best.cdf_error / before) ** levels > 4 * aim
            )
            done, before = best.cdf_error <= aim or levels < 1 or hopeless, best.cdf_error
        yield replace(judged(task, (best,), done), steps=steps)
        if done:
            return


def evolve(task: Task, steps: Sequence[float]) -> Iterator[Frame | Progress]:
    survey, eta = task.survey, task.problem.eta
    horizon = steps[-1] * eta
    if _obstacle(survey, horizon):
        return
    run = _Run(survey, _layout(survey, horizon)[0], _pace(survey, horizon))
    while run.work(horizon) < _FILM_WORK and run.grid.size < _FILM_CELLS:
        run = _Run(survey, run.grid.halved(), run.pace / 2)
    for before, moment in zip([0, *steps], steps, strict=False):
        yield from run.advance((moment - before) * eta)
        yield Frame(moment, run.law)


def _obstacle(survey: Survey, time: float) -> str:
    if survey.steps.batch > 1:
        return "The grid follows the process in time only with batch = 1. Use process."
    if not np.isfinite(_reach(survey, time)).all():
        return "By then some runs have blown up or left the grid's range. Use process."
    return ""


def _reach(survey: Survey, time: float) -> Array:
    """How far the runs with the most one-sided luck have gone, unless next to none get there."""
    land, start = survey.land, np.array([survey.start.min(), survey.start.max()])

    def velocity(x: Array) -> Array:
        gradients = survey.problem.gradients(x)
        return -np.array([gradients[:, 0].max(), gradients[:, 1].min()])

    held = np.array(window(survey, (-math.inf, math.inf), start))
    outward = velocity(start) * [-1, 1] > 0
    far = follow(velocity, start, np.where(outward, time, 0.0), survey.scale, held, _ROUGH)
    lost = ((far <= land.x[0]) | (far >= land.x[-1])) | np.isnan(velocity(far))
    return np.asarray(np.where(lost, np.nan, far))


def _layout(survey: Survey, time: float) -> tuple[Grid, tuple[float, float]]:
    """The first grid, and bounds on the support."""
    low, high = _reach(survey, time)
    margin = max(1e-6 * (high - low), 1e-9 * survey.scale)
    # Runs crowd before a spike that they have not yet reached, so the grid must take it in.
    room = np.abs(np.array(survey.defined) - [low, high]) / 2
    low, high = [low, high] + np.minimum((high - low) / 16, room) * [-1, 1]
    around = [trap for trap in survey.traps if trap.holds(survey.start).all()]
    support = (around[0].low, around[0].high) if around else (-math.inf, math.inf)
    ends = max(low - margin, support[0]), min(high + margin, support[1])
    return first_grid(survey, ends if ends[1] > ends[0] else (low - margin, high + margin)), support


def _pace(survey: Survey, time: float) -> float:
    """The longest time step: short beside a flight, a well's own time, and the whole."""
    points = np.append(survey.land.minimisers, survey.start.ravel()[:64])
    curvature = np.nan_to_num(np.abs(survey.problem.curvatures(points))).max()
    rate = redraw_rate(survey.problem)
    # Few runs are ever on their way down a stiff loss, so that way needs no resolving.
    stiffness = min(2 * curvature, max(100 * rate, curvature / 16))
    return 1 / max(rate, stiffness, _FEWEST_STEPS / (time or 1.0))


@dataclass(eq=False)
class _Run:
    survey: Survey
    grid: Grid
    pace: float
    below: Array = field(init=False)  # (losses, edges): P(X ≤ edge and that loss), without atoms
    atoms: Array = field(init=False)  # (losses, points)
    held: Array = field(init=False)  # (losses, 1): the mass of each atom

    def __post_init__(self) -> None:
        start, p = self.survey.start, self.survey.problem.probabilities[:, None]
        points = (start[:, 0] == start[:, 1]) & (len(start) * len(p) <= _MOST_ATOMS)
        self.atoms, self.held = np.tile(start[points, 0], (len(p), 1)), p / len(start)
        self.below = np.zeros((len(p), self.grid.size + 1))
        if not points.all():
            shares = start_marginal(start[~points]).cdf(self.grid.edges)
            shares[[0, -1]] = 0, 1
            self.below += p * shares * np.mean(~points)

    @property
    def spread(self) -> Marginal:
        """The law without its atoms."""
        total = self.below.sum(axis=0)
        rising = np.maximum.accumulate(total) + np.minimum.accumulate(total[::-1])[::-1]
        rising[[0, -1]] = 0.0, 2 * total[-1]
        return Marginal(self.grid.edges, np.diff(rising.clip(0, rising[-1])) / 2)

    @property
    def law(self) -> Marginal:
        if not self.atoms.size:
            return self.spread
        mass = np.broadcast_to(self.held, self.atoms.shape).ravel()
        atoms = cells.atoms_marginal(self.atoms.ravel(), mass)
        return mix([self.spread, atoms], np.ones(2)) if self.spread.mass.any() else atoms

    def work(self, time: float) -> float:
        return (self.below.size + 4000) * max(time / self.pace, _FEWEST_STEPS)

    def advance(self, time: float) -> Generator[Progress, None, None]:
        """Strang's splitting: half a mixing, a flow, and half a mixing again."""
        if not time:
            return
        count = math.ceil(time / self.pace)
        length, rate = time / count, redraw_rate(self.survey.problem)
        # This share, unlike exp(−λt), spreads the runs exactly as fast as the process does.
        kept = math.sqrt((2 - rate * length) / (2 + rate * length))
        carry, chunk = self._carrying(length), max(1, min(256, _AT_ONCE // self.below.size))
        for first in range(0, count, chunk):
            times = length * np.arange(1, min(chunk, count - first) + 1, dtype=np.float64)
            way = self._flowed(np.tile(self.atoms, len(times)), times.repeat(self.atoms.shape[1]))
            for atoms in np.split(way, len(times), axis=1):
                self._mix(kept, rate * length / 2)
                self.below = (carry @ self.below.ravel()).reshape(self.below.shape)
                self.atoms = atoms
                self._mix(kept, rate * length / 2)
            if self.atoms.size and self.held.sum() * self.atoms.shape[1] < _FADED:
                self.below += self._below(self.held)
                self.atoms = self.atoms[:, :0]
            yield Progress("evolving from the start", (first + len(times)) / count)

    def _mix(self, kept: float, draws: float) -> None:
        p = self.survey.problem.probabilities[:, None]
        if self.atoms.size and len(p) > 1:
            staying = np.minimum(np.exp(-draws * (1 - p)), kept + (1 - kept) * p)
            before = self._below(self.held)
            self.below += before
            self.held = self.held * staying
        redrawn = self.below.sum(axis=0) * ((1 - kept) * p)
        self.below *= kept
        self.below += redrawn
        if self.atoms.size and len(p) > 1:
            self.below -= staying * before

    def _below(self, mass: Array) -> Array:
        """Each loss's atoms as a CDF on the edges, shared between two cells to keep the mean."""
        edges, size = self.grid.edges, self.grid.size
        place = np.interp(self.atoms, (edges[1:] + edges[:-1]) / 2, np.arange(size))
        cell = np.minimum(place.astype(np.intp), size - 2)
        flat = (cell + 1 + (size + 1) * np.arange(len(cell))[:, None]).ravel()
        upper = mass * (place - cell)
        counts = np.bincount(flat, (mass - upper).ravel(), self.below.size)
        counts += np.bincount(flat + 1, upper.ravel(), self.below.size)
        return np.cumsum(counts.reshape(self.below.shape), axis=1)

    def _flowed(self, x: Array, time: Array) -> Array:
        """Each row of x along its own loss's flow, and never off the grid."""
        if not x.size:
            return x
        problem, (low, high) = self.survey.problem, self.grid.edges[[0, -1]]

        def velocity(at: Array) -> Array:
            return -problem.gradients(at.clip(low, high))

        ends = np.where(velocity(x) > 0, high, low)
        moved = follow(velocity, x, time, self.survey.scale, ends)
        for kink in self.survey.land.kinks.mean(axis=1):
            moved[np.abs(moved - kink) < 1e3 * TOLERANCE * self.survey.scale] = kink
        return moved

    def _carrying(self, time: float) -> Any:
        """The matrix that reads each CDF where each edge came from: by cubics, on even cells."""
        edges, size = self.grid.edges, self.grid.size
        came = self._came_from(time)
        cell = np.searchsorted(edges[1:-1], came, "right")
        nodes = (cell[..., None] + np.arange(-1, 3)).clip(0, size)
        x = edges[nodes] - came[..., None]
        widths = np.diff(x)
        even = widths.max(axis=-1) < 2.2 * widths.min(axis=-1)
        even &= widths.min(axis=-1) > 64 * self.grid.least  # by a spike the CDF is nearly a step
        weights = np.zeros(x.shape)
        weights[..., 2] = -x[..., 1] / widths[..., 1]
        weights[..., 1] = 1 - weights[..., 2]
        x = x[even]
        weights[even] = np.stack(
            [
                math.prod(x[:, k] / (x[:, k] - x[:, j]) for k in range(4) if k != j)
                for j in range(4)
            ],
            axis=-1,
        )
        columns = nodes + (size + 1) * np.arange(len(came))[:, None, None]
        starts = np.arange(0, weights.size + 1, 4)
        return sparse.csr_array((weights.ravel(), columns.ravel(), starts), (came.size,) * 2)

    def _came_from(self, time: float) -> Array:
        """Where each edge was, under each loss. Fixed steps keep the digits beside a spike."""
        problem, edges = self.survey.problem, self.grid.edges
        x = np.tile(edges, (problem.size, 1))
        stiffness = np.nan_to_num(np.abs(problem.curvatures(edges))).max() * time
        count = math.ceil(min(max(2 * stiffness, 1), 64))

        def velocity(at: Array) -> Array:
            return np.nan_to_num(problem.gradients(at.clip(edges[0], edges[-1])))

        with np.errstate(all="ignore"):
            for _ in range(count):
                x = step(velocity, x, np.array(time / count))[0].clip(edges[0], edges[-1])
        x[:, [0, -1]] = edges[[0, -1]]
        return np.maximum.accumulate(x, axis=1)
