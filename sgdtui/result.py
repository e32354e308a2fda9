"""What a run produces. Plain frozen data; a figure that does not exist is NaN."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from sgdtui.arrays import Array, Indices
from sgdtui.law import Distances, Law, Marginal
from sgdtui.problem.dynamics import SGD, Dynamics
from sgdtui.problem.model import Problem

Status = Literal["ok", "unconverged", "no-law", "not-applicable", "failed"]
Verdict = Literal["pass", "fail", "deviates", "n/a"]
Regime = Literal[
    "density", "singular", "cantor", "atoms", "heavy-tail", "metastable", "many", "none", "unknown"
]


class Ball(NamedTuple):
    centre: Array
    radius: float


@dataclass(frozen=True, eq=False)
class Theory:
    """What is known of a problem without a grid."""

    problem: Problem
    minimisers: Array  # (k, d): the local minimisers of F, left to right; one well each
    barriers: Array  # (k − 1,): the maximiser of F between neighbouring wells
    traps: Array  # (k, d, 2): the smallest traps that hold a law
    start: Array  # (k, d, 2): equally likely boxes, each filled evenly; a point has low == high
    windows: Array  # (d, 2): finite stretches that show the minimisers and traps
    lyapunov: float  # E log|slope|, where the slopes are constant
    tail_index: float  # infinite where every moment exists; NaN where there is no law
    regime: Regime
    summary: str  # the regime in one line
    # The rest is for several variables.
    flat: int = 0  # along this many directions, minimisers form a continuum that is not listed
    ball: Ball | None = None  # a trap, where every step is a contraction
    mean: Array | None = None  # exact, where the losses are quadratic and the law has one
    covariance: Array | None = None
    largest_eta: float = math.nan  # with quadratic losses, SGD has a finite variance below this

    @property
    def window(self) -> tuple[float, float]:
        """That of the first variable."""
        return float(self.windows[0, 0]), float(self.windows[0, 1])


class Passage(NamedTuple):
    """The mean number of steps from the bottom of one well to the bottom of another."""

    source: float
    target: float
    steps: float


@dataclass(frozen=True, eq=False)
class Basins:
    """`chances[k, j]` is the chance of ending in law k from `x[j]`. The rest diverges."""

    x: Array
    chances: Array


@dataclass(frozen=True, eq=False)
class Frame:
    """The law after some steps from the start."""

    steps: float  # whole, except in continuous time
    marginal: Marginal
    distance: float = math.nan  # Wasserstein-1, to the solver's stationary law
    free_energy: float = math.nan
    variable: int = 0  # the one that is followed


@dataclass(frozen=True, eq=False)
class Paths:
    """Single runs: `x[k, j]` is run k after `steps[j]` steps, and `average` its mean so far."""

    steps: Array
    x: Array
    average: Array
    active: Indices | None = None  # the process's loss at each moment, by its place in the list
    variable: int = 0  # the one that is followed


@dataclass(frozen=True, eq=False)
class Solution:
    """One solver's answer. Every status but "ok" has a message that says what to do."""

    status: Status = "ok"
    message: str = ""
    laws: tuple[Law, ...] = ()  # left to right
    detail: str = ""  # the work behind it, in a few characters: "2048 cells"
    steps: int | None = None  # how many steps were taken, by a solver that takes steps
    diverged: float = math.nan  # the share that ran off or left the losses' domain
    gap: float = math.nan
    mixing_time: float = math.nan  # in steps
    passages: tuple[Passage, ...] = ()
    basins: Basins | None = None
    escape_rate: float = math.nan  # mass lost per step, where there is no law
    quasi_stationary: Marginal | None = None
    frames: tuple[Frame, ...] = ()
    rate: float = math.nan  # the frames' distance falls like exp(−rate·t), with t = steps × eta
    paths: Paths | None = None
    kept: Mapping[str, Any] = field(default_factory=dict)  # arrays handed out under `keep`
    # The pipeline fills in the rest.
    method: str = ""
    dynamics: Dynamics = SGD
    theory: Theory | None = None  # at this solver's own parameters, and under its dynamics
    moment: float | None = None  # the step count that was asked for; None for a stationary law
    seconds: float = 0.0
    final: bool = False

    @property
    def cdf_error(self) -> float:
        """The largest of its laws'."""
        return max((law.cdf_error for law in self.laws), default=math.nan)

    def noting(self, note: str) -> Solution:
        """With a sentence added to its message."""
        return replace(self, message=f"{self.message} {note}".strip())


class Check(NamedTuple):
    name: str
    solver: str
    law: int | None
    status: Verdict
    value: float = math.nan
    expected: float = math.nan
    tolerance: float = math.nan
    message: str = ""


class Progress(NamedTuple):
    """What is being worked on. Time spent `compiling` does not count as a solver's."""

    text: str
    fraction: float = math.nan
    compiling: bool = False


@dataclass(frozen=True, eq=False)
class Result:
    """The best answer so far. `solvers` holds, in session order, those that have one yet."""

    theory: Theory
    solvers: Mapping[str, Solution]
    checks: tuple[Check, ...]
    reference: str | None  # the solver that `distances` are measured from
    distances: Mapping[str, Distances]
    final: bool
