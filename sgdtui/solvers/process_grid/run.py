"""The process's law as it moves. Each loss's part of the CDF is carried along its flow, and then
the parts mix. Runs from a point that have never switched are atoms, followed apart from the grid.
"""

import math
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from sgdtui.arrays import Array
from sgdtui.law import Marginal, mix
from sgdtui.problem.dynamics import redraw_rate
from sgdtui.result import Progress
from sgdtui.solvers.integrator import TOLERANCE, follow, step
from sgdtui.solvers.process_grid.grid import Grid
from sgdtui.solvers.starts import between_centres, start_marginal
from sgdtui.theory.survey import Survey

FEWEST_STEPS = 16
_MOST_ATOMS = 1 << 12
_FADED = 1e-10  # atoms that hold less than this join the grid
_AT_ONCE = 1 << 21


@dataclass(eq=False)
class Run:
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
        atoms = Marginal.of_atoms(self.atoms.ravel(), mass)
        return mix([self.spread, atoms], np.ones(2)) if self.spread.mass.any() else atoms

    def work(self, time: float) -> float:
        return (self.below.size + 4000) * max(time / self.pace, FEWEST_STEPS)

    def advance(self, time: float) -> Generator[Progress]:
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
        cell, onward = between_centres((edges[1:] + edges[:-1]) / 2, self.atoms)
        flat = (cell + 1 + (size + 1) * np.arange(len(cell))[:, None]).ravel()
        upper = mass * onward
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
