"""The Fokker–Planck equation on cells, as a chain that moves between neighbours.

The flux through an edge is exact for coefficients that are constant in each cell. The rates are
never negative, so the chain keeps mass and sign, and its free energy falls. The error is O(h²)
where drift moves less than noise across a cell, and O(h) elsewhere.
"""

import math
from collections.abc import Generator
from dataclasses import dataclass

import numpy as np
from sgdtui_kernels.birth_death import advance
from sgdtui_kernels.quadrature import sum_outward

from sgdtui.arrays import Array, Mask
from sgdtui.law import Marginal
from sgdtui.result import Progress
from sgdtui.solvers.density.equation import Equation
from sgdtui.solvers.density.rooms import Room
from sgdtui.solvers.starts import between_centres, spread_on

_STEEPEST = 300.0  # the fall of the potential across half a cell, past which noise is nothing
_ROUNDING = 1e-13
_CELL_STEPS = 200_000  # the work between two chances to stop


@dataclass(eq=False)
class Chain:
    """The cells and one more at either end. What enters those, or an undefined cell, is lost."""

    edges: Array
    shown: Array  # the edges, with each cell that stands for an atom shrunk to its point
    right: Array
    left: Array
    lost: Mask
    log_rest: Array  # the log of the masses between which no flux passes
    mass: Array
    time: float = 0.0
    stride: float = math.inf
    error: float = 0.0  # in L¹, from the steps in time

    @property
    def diverged(self) -> float:
        return float(self.mass[self.lost].sum())

    @property
    def marginal(self) -> Marginal:
        """The law of the runs that are not lost."""
        kept = np.where(self.lost, 0.0, self.mass)[1:-1]
        return Marginal(self.edges, kept / max(kept.sum(), 1e-300))

    @property
    def law(self) -> Marginal:
        return Marginal(self.shown, self.marginal.mass)

    def free_energy(self, eta: float) -> float:
        """∫ Vρ + (η/2) ρ log ρ, with the constant in V that makes it 0 at rest."""
        mass = self.marginal.mass
        held = mass > 0
        entropy = float(mass[held] @ (np.log(mass[held]) - self.log_rest[held]))
        return eta / 2 * entropy if entropy > _ROUNDING else 0.0

    def run_to(self, time: float, tolerance: float) -> Generator[Progress]:
        work, remaining = np.empty((6, len(self.mass))), time - self.time
        attempts = max(1, _CELL_STEPS // len(self.mass))
        while remaining > 0:
            remaining, self.stride, error = advance(
                self.mass, self.right, self.left, remaining, self.stride, tolerance, attempts, work
            )
            self.error += error
            if remaining > 0:
                yield Progress(f"evolving {len(self.edges) - 1} cells", 1 - remaining / time)
        self.time = time


def chain(
    equation: Equation, line: list[Room], edges: Array, holds: list[tuple[float, int]]
) -> Chain:
    """The chain on these cells, at the start. The cell on that side of each hold is an atom."""
    centres, eta = edges[:-1] + np.diff(edges) / 2, equation.eta
    widths = np.pad(np.diff(edges), 1, "edge")
    drift, noise = (
        np.pad(each, 1, constant_values=np.nan) for each in equation.coefficients(centres)
    )
    lost = ~np.isfinite(drift + noise)
    drift[lost] = noise[lost] = 0.0
    noise = np.maximum(noise, np.maximum(widths * np.abs(drift) / (eta * _STEEPEST), 1e-200))
    climbs = widths * drift / (eta * noise)
    speeds = np.where(lost, 0.0, eta * noise / widths)
    right = np.append(speeds[:-1] / _resistance(widths, climbs), 0.0)
    left = np.append(speeds[:0:-1] / _resistance(widths[::-1], -climbs[::-1]), 0.0)[::-1].copy()
    shown = edges.copy()
    for end, side in holds:
        at, sign = int(np.abs(edges - end).argmin()), 2 * side - 1
        if 0 < at < len(centres):
            # The atom sits on the edge, where its drift balances (η/2) Mρ.
            inner, outer = at + 1 - side, at + side
            outward, inward = (right, left) if side else (left, right)
            there, back = widths[inner] * _exprel(sign * climbs[inner] * np.array([1, -1]))
            outward[inner], inward[outer] = speeds[inner] / there, 2 * abs(drift[outer]) / back
            shown[at + sign] = edges[at]
    for room in line:
        for side, rates in enumerate((left, right)):
            end = room.stretch.ends[side]
            if edges[0] <= end <= edges[-1] and not room.lets_out(side):
                rates[np.abs(edges - end).argmin() + 1 - side] = 0.0
    # Against the drift no run gets to infinity, so there the grid's end must not swallow any.
    left[1] *= drift[1] >= 0
    right[-2] *= drift[-2] <= 0
    mass = np.pad(_start(equation.survey.start, edges, centres, right + left > 0), 1)
    potential = np.empty(len(centres))
    sum_outward(climbs[1:-2] + climbs[2:-1], int(mass[1:-1].argmax()), potential)
    log_rest = np.log(widths / noise)[1:-1] - potential
    log_rest -= np.logaddexp.reduce(log_rest[~lost[1:-1]])
    return Chain(edges, np.maximum.accumulate(shown), right, left, lost, log_rest, mass)


def _exprel(z: Array) -> Array:
    return np.divide(np.expm1(z), z, out=np.ones_like(z), where=z != 0)


def _resistance(widths: Array, climbs: Array) -> Array:
    """Twice ∫ exp(potential) from each cell's centre, where the potential is 0, to the next."""
    grown = _exprel(climbs)
    return np.asarray(widths[:-1] * grown[:-1] + np.exp(climbs[:-1]) * widths[1:] * grown[1:])


def _start(start: Array, edges: Array, centres: Array, mobile: Mask) -> Array:
    """The start on the cells. A point is shared between two centres, which keeps its mean."""
    mass = spread_on(edges, start)
    before, shares = between_centres(centres, start[start[:, 0] == start[:, 1], 0])
    shares = np.where(mobile[before + 1] == mobile[before + 2], shares, np.round(shares))
    np.add.at(mass, before, 1 - shares)
    np.add.at(mass, before + 1, shares)
    return np.asarray(mass / mass.sum())
