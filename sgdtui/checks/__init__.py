"""Laws held against the theory of their own dynamics, and against each other."""

from collections.abc import Mapping

from sgdtui.checks.agreement import agreement, compare
from sgdtui.checks.identities import statistics
from sgdtui.checks.laws import check_laws
from sgdtui.checks.verdict import Answer
from sgdtui.law import Distances
from sgdtui.result import Check

__all__ = ["HELP", "check_all", "check_laws", "compare", "statistics"]

HELP = {
    "expected-value": "E F′(X) = 0. Where F is quadratic, that puts the mean on the minimiser.",
    "support-bound": "The law lies in a smallest trap: its mean distance from the traps is 0.",
    "second-identity": "E X² does not change. For SGD, E[X F′(X)] = (η/2) E[F′(X)² + D(X)].",
    "moments": "With quadratic losses, the moments of orders 2 to 4 are known exactly.",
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
