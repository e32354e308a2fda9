"""Laws held against the theory of their own dynamics, and against each other."""

from collections.abc import Iterator, Mapping
from typing import Any

from sgdtui.checks import laws
from sgdtui.checks.agreement import agreement, compare
from sgdtui.checks.identities import statistics
from sgdtui.checks.space import laws as laws_in_space
from sgdtui.checks.verdict import Answer, Inapplicable, judge
from sgdtui.law import Distances
from sgdtui.result import Check, Solution
from sgdtui.solvers.task import Task

__all__ = ["HELP", "Answer", "check_all", "check_laws", "compare", "statistics"]

HELP = {
    "expected-value": "E F′(X) = 0. Where F is quadratic, that puts the mean on the minimiser.",
    "support-bound": "The law lies in a smallest trap: its mean distance from the traps is 0.",
    "second-identity": "E X² does not change. For SGD, E[X F′(X)] = (η/2) E[F′(X)² + D(X)].",
    "moments": "With quadratic losses, the covariance (on a line, moments to order 4) is exact.",
    "agreement": "The CDF is that of a solver of the same dynamics, within their two errors.",
}


def check_all(
    answers: Mapping[str, Answer], reference: str | None, apart: Mapping[str, Distances]
) -> tuple[Check, ...]:
    checks: list[Check] = []
    for label, (task, solution) in answers.items():
        checks += check_laws(label, task, solution)
        if reference is not None and label in apart:
            checks.append(agreement(label, answers, reference, apart[label]))
    return tuple(checks)


def check_laws(label: str, task: Task[Any], solution: Solution) -> Iterator[Check]:
    if not solution.laws:
        reason = f"There is no law to check: the solver's status is {solution.status}."
        for name in ("expected-value", "support-bound"):
            yield Check(name, label, None, "n/a", message=reason)
        return
    tests = (laws if task.problem.dimension == 1 else laws_in_space).tests(task.survey)
    for index, law in enumerate(solution.laws):
        for name, test in tests.items():
            try:
                yield judge(name, label, index, [Answer(task, solution)], test(task, solution, law))
            except Inapplicable as reason:
                yield Check(name, label, index, "n/a", message=str(reason))
