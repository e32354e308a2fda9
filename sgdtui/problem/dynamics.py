"""The dynamics that a solver stands for, as plain data. Theory and checks branch on this."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from sgdtui.arrays import Array
from sgdtui.problem.evaluate import evaluate
from sgdtui.problem.formula import parse
from sgdtui.problem.model import Problem

Kind = Literal["sgd", "process", "sgld", "sgld-process", "gd", "flow", "ula", "gibbs"]
Sampling = Literal["independent", "reshuffle", "cyclic"]

LANGEVIN: tuple[Kind, ...] = ("sgld", "sgld-process", "ula", "gibbs")
CLOCKS = ("k", "t")  # the names in a schedule: the step count from 0, and the time k·eta


@dataclass(frozen=True)
class Dynamics:
    """Two solvers stand for the same law only if their dynamics are equal.

                          in steps        in continuous time
    one drawn loss        sgd,  sgld      process,  sgld-process
    the mean loss F       gd,   ula       flow,     gibbs

    The second of each pair adds the noise √(2T) dW.
    """

    kind: Kind = "sgd"
    temperature: float = 0.0  # above 0 for the Langevin kinds alone
    momentum: float = 0.0
    sampling: Sampling = "independent"
    schedule: str | None = None

    @property
    def continuous(self) -> bool:
        return self.kind in ("process", "sgld-process", "flow", "gibbs")

    @property
    def draws(self) -> bool:
        """Whether it follows one loss or batch at a time, and not F."""
        return self.kind in ("sgd", "sgld", "process", "sgld-process")

    def step_sizes(self, problem: Problem, k: Array) -> Array:
        """The step size after k steps. In continuous time, k is the time divided by eta."""
        scope = {**problem.parameters, "k": k, "t": k * problem.eta}
        return np.asarray(evaluate(parse(self.schedule or "eta"), scope) + np.zeros_like(k))


SGD = Dynamics()


def redraw_rate(problem: Problem) -> float:
    """The rate at which the process draws its loss or batch afresh, perhaps the same one again."""
    return problem.size / (max(problem.size - 1, 1) * problem.eta)
