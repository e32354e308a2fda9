"""What the pipeline hands to a solver."""

import importlib
import sys
from collections.abc import Generator, Iterator, Mapping
from dataclasses import dataclass
from types import ModuleType

from sgdtui.arrays import Curve
from sgdtui.law import Statistic
from sgdtui.problem.dynamics import SGD, Dynamics
from sgdtui.problem.model import Problem
from sgdtui.result import Progress, Solution
from sgdtui.solvers.settings import Settings
from sgdtui.theory.common import AnySurvey
from sgdtui.theory.survey import Survey

LOADING = "loading kernels (the first launch compiles them)"

Solving = Iterator[Solution | Progress]
"""A solver at work. It yields every 50 ms or so, since only there can it be stopped."""


class NotApplicable(Exception):
    """A solver may raise this to decline. The message says why, and what to do instead."""


def loading(module: str) -> Generator[Progress, None, ModuleType]:
    """Import a module that has kernels, and say so first. The wait counts as no solver's time."""
    if module not in sys.modules:
        yield Progress(LOADING, compiling=True)
        importlib.import_module(module)
        yield Progress("solving")
    return sys.modules[module]


@dataclass(frozen=True, eq=False)
class Task[S: AnySurvey = Survey]:
    """A plain `Task` has one variable, a `Task[Space]` several, and a `Task[AnySurvey]` either.

    With several variables, `functions` take points of shape (d, m).
    """

    survey: S  # the theory of `dynamics`
    settings: Settings
    functions: Mapping[str | Statistic, Curve]  # every law reports the expectation of each
    threads: int = 1
    interim: bool = True  # whether anyone will look at a solution before the last
    dynamics: Dynamics = SGD

    @property
    def problem(self) -> Problem:
        return self.survey.problem

    @property
    def moment(self) -> int | None:
        return self.settings.moment(self.problem.eta)

    @property
    def exact_moment(self) -> float | None:
        """The moment in steps. In continuous time it is not rounded: it is the time over eta."""
        time = self.settings.time
        return time / self.problem.eta if time and self.dynamics.continuous else self.moment


AnyTask = Task[AnySurvey]
