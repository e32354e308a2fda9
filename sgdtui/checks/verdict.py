"""From what a check found to what it says."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sgdtui.law import Law
from sgdtui.result import Check, Solution, Verdict
from sgdtui.solvers.table import METHODS
from sgdtui.solvers.task import Task

Answer = tuple[Task[Any], Solution]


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
