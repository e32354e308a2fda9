"""Solvers held against each other."""

from collections.abc import Mapping

import numpy as np

from sgdtui.checks.verdict import Answer, Finding, approximates, judge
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
    if not _same_question(ours, theirs):
        reason = "The reference solver has other parameters, or stops at another moment."
        return Check("agreement", label, None, "n/a", message=reason)
    errors = [solution.cdf_error for _, solution in (ours, theirs)]
    for error, (_, solution) in zip(errors, (ours, theirs), strict=True):
        if error >= 1:
            reason = solution.message or "One of the two laws has no useful bound on its CDF."
            return Check("agreement", label, None, "n/a", message=reason)
    for _, solution in (ours, theirs):
        known = sum(law.weight for law in solution.laws) + np.nan_to_num(solution.diverged)
        if not known >= 0.998 and solution.message:
            return Check("agreement", label, None, "n/a", message=solution.message)
    if other != reference:
        apart = furthest(theirs[1].laws, ours[1].laws)
    ks = apart.ks
    integrated = ours[0].dynamics.continuous and theirs[0].dynamics.continuous
    # With several variables, runs are stopped while those that come to rest are still arriving.
    if ks > sum(errors) and (integrated or ours[0].problem.dimension > 1):
        unexplained = (
            _ks_within(_DRIFT * scale, mixture(ours[1].laws, v), mixture(theirs[1].laws, v))
            for v, scale in enumerate(ours[0].survey.scales)
        )
        ks = min(ks, max(unexplained))
    found = Finding(ks, 0.0, sum(errors), f"largest CDF difference from {other}")
    # A spike puts much mass within rounding of a point, which blunts the CDF's test but not this.
    allowed = sum(max(law.error for law in solution.laws) for _, solution in (ours, theirs))
    spiky = ours[0].dynamics.kind == theirs[0].dynamics.kind == "process" and sum(errors) > _BLUNT
    if found.holds and spiky and np.isfinite(allowed):
        allowed += _DRIFT * float(ours[0].survey.scales.max())
        found = Finding(apart.w1, 0.0, allowed, f"Wasserstein distance from {other}")
    elif sum(errors) >= 1:
        reason = "The two laws have no useful bound on their CDFs."
        return Check("agreement", label, None, "n/a", message=reason)
    check = judge("agreement", label, None, [ours, theirs], found)
    if ours[0].dynamics == theirs[0].dynamics:
        return check
    message = f"{found.message}, which stands for other dynamics"
    return check._replace(status="n/a" if found.holds else "deviates", message=message)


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
        if theirs[1].laws
        and theirs[0].dynamics == ours[0].dynamics
        and _same_question(ours, theirs)
    ]
    best = min(peers, key=lambda other: approximates(answers[other][0]))
    return None if best == label else best


def _same_question(ours: Answer, theirs: Answer) -> bool:
    first, second = (
        (task.problem.parameters, task.exact_moment, task.dynamics.schedule and solution.steps)
        for task, solution in (ours, theirs)
    )
    return first == second
