"""From what a check found to what it says."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from sgdtui.law import Law
from sgdtui.result import Check, Solution, Verdict
from sgdtui.solvers.table import METHODS
from sgdtui.solvers.task import Task

# Reasons why a check does not apply, in any dimension.
AT_A_MOMENT = "This holds for a stationary law, not after a set number of steps."
SCHEDULED = "There is no stationary law under a schedule."
IN_EPOCHS = "This needs independent draws; within an epoch each depends on the last."
NOISE_AT_AN_END = "The noise reaches the end of the domain, which adds a term of its own."
NOISE_EVERYWHERE = "Normal noise reaches everywhere: a Langevin law has no support bound."
NO_BOUND = "No bound on the support is known for these dynamics."
NO_TRAP = "There is no trap that holds a law."


class Answer(NamedTuple):
    task: Task[Any]
    solution: Solution


class Inapplicable(Exception):
    """A check does not apply, for the reason given."""


@dataclass(frozen=True)
class Finding:
    value: float
    expected: float
    tolerance: float
    message: str = ""

    @property
    def holds(self) -> bool:
        return abs(self.value - self.expected) <= self.tolerance


Test = Callable[[Task[Any], Solution, Law], Finding]


def approximates(task: Task[Any]) -> bool:
    return METHODS[task.settings.method].approximates


def judge(name: str, label: str, law: int | None, parties: list[Answer], found: Finding) -> Check:
    verdict: Verdict = "fail"
    message = found.message
    if found.holds:
        verdict = "pass"
    elif any(approximates(task) for task, _ in parties):
        verdict = "deviates"
    elif unsettled := [solution for _, solution in parties if solution.status == "unconverged"]:
        verdict, message = "n/a", unsettled[0].message
    return Check(name, label, law, verdict, found.value, found.expected, found.tolerance, message)
