"""Solvers held against each other."""

from collections.abc import Mapping

import numpy as np

from sgdtui.checks.verdict import Answer, Finding, Inapplicable, approximates, judge
from sgdtui.law import Distances, Marginal, furthest, mixture
from sgdtui.result import Check, Solution

_DRIFT = 1e-5  # in scales: how far apart two integrators may put the same atom
_BLUNT = 0.03  # a bound on the CDF that is no longer a sharp test


def compare(solutions: Mapping[str, Solution]) -> tuple[str | None, dict[str, Distances]]:
    """The first solver with a law, and each other solver's distances from it."""
    laws = {label: solution.laws for label, solution in solutions.items() if solution.laws}
    reference = next(iter(laws), None)
    return reference, {
        label: furthest(laws[reference], law)
        for label, law in laws.items()
        if reference is not None and label != reference
    }


def agreement(label: str, answers: Mapping[str, Answer], reference: str, apart: Distances) -> Check:
    """Against the best judge there is. `apart` are the distances from the `reference`."""
    other = _peer(label, answers) or reference
    ours, theirs = answers[label], answers[other]
    try:
        _require_comparable(ours, theirs)
        if other != reference:
            apart = furthest(theirs.solution.laws, ours.solution.laws)
        found = _difference(ours, theirs, apart, other)
    except Inapplicable as reason:
        return Check("agreement", label, None, "n/a", message=str(reason))
    check = judge("agreement", label, None, [ours, theirs], found)
    if ours.task.dynamics == theirs.task.dynamics:
        return check
    message = f"{found.message}, which stands for other dynamics"
    return check._replace(status="n/a" if found.holds else "deviates", message=message)


def _require_comparable(ours: Answer, theirs: Answer) -> None:
    if not _same_question(ours, theirs):
        raise Inapplicable("The reference solver has other parameters, or stops at another moment.")
    for _, solution in (ours, theirs):
        if solution.cdf_error >= 1:
            reason = solution.message or "One of the two laws has no useful bound on its CDF."
            raise Inapplicable(reason)
    for _, solution in (ours, theirs):
        lost = solution.diverged if solution.diverged > 0 else 0.0
        if solution.message and not sum(law.weight for law in solution.laws) + lost >= 0.998:
            raise Inapplicable(solution.message)


def _difference(ours: Answer, theirs: Answer, apart: Distances, other: str) -> Finding:
    """That of the CDFs, or the Wasserstein distance where it is the sharper test."""
    task, a, b = ours.task, ours.solution.laws, theirs.solution.laws
    ks, errors = apart.ks, ours.solution.cdf_error + theirs.solution.cdf_error
    integrated = task.dynamics.continuous and theirs.task.dynamics.continuous
    # With several variables, runs are stopped while those that come to rest are still arriving.
    if ks > errors and (integrated or task.problem.dimension > 1):
        unexplained = (
            _ks_within(_DRIFT * scale, mixture(a, v), mixture(b, v))
            for v, scale in enumerate(task.survey.scales)
        )
        ks = min(ks, max(unexplained))
    found = Finding(ks, 0.0, errors, f"largest CDF difference from {other}")
    # A spike puts much mass within rounding of a point, which blunts the CDF's test but not this.
    allowed = max(law.error for law in a) + max(law.error for law in b)
    spiky = task.dynamics.kind == theirs.task.dynamics.kind == "process" and errors > _BLUNT
    if found.holds and spiky and np.isfinite(allowed):
        allowed += _DRIFT * float(task.survey.scales.max())
        return Finding(apart.w1, 0.0, allowed, f"Wasserstein distance from {other}")
    if errors >= 1:
        raise Inapplicable("The two laws have no useful bound on their CDFs.")
    return found


def _ks_within(shift: float, a: Marginal, b: Marginal) -> float:
    """The largest CDF difference that moving mass by up to `shift` does not explain."""
    x = np.union1d(a.edges, b.edges)
    return float(np.maximum(a.cdf(x) - b.cdf(x + shift), b.cdf(x) - a.cdf(x + shift)).max())


def _peer(label: str, answers: Mapping[str, Answer]) -> str | None:
    """The first solver of the same law that is no approximation, or else the first at all."""
    ours = answers[label]
    peers = [
        other
        for other, theirs in answers.items()
        if theirs.solution.laws
        and theirs.task.dynamics == ours.task.dynamics
        and _same_question(ours, theirs)
    ]
    best = min(peers, key=lambda other: approximates(answers[other].task))
    return None if best == label else best


def _same_question(ours: Answer, theirs: Answer) -> bool:
    first, second = (
        (task.problem.parameters, task.exact_moment, task.dynamics.schedule and solution.steps)
        for task, solution in (ours, theirs)
    )
    return first == second
