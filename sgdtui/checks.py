"""Laws held against theory, and against each other."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from sgdtui.arrays import Array, Curve
from sgdtui.law import Distances, Estimate, Law, Statistic, distances, mixture
from sgdtui.problem.polynomial import gradient_coefficients
from sgdtui.result import Check, Solution, Verdict
from sgdtui.solvers.table import METHODS
from sgdtui.solvers.task import Task
from sgdtui.theory import affine
from sgdtui.theory.survey import Survey

HELP = {
    "expected-value": "E F′(X) = 0. Where F is quadratic, that puts the mean on the minimiser.",
    "support-bound": "The law lies in a smallest trap: its mean distance from the traps is 0.",
    "second-identity": "E[X F′(X)] = (η/2) E[F′(X)² + D(X)], since E X² does not change.",
    "moments": "With affine steps, the central moments of orders 2 to 4 are known exactly.",
    "agreement": "The CDF is that of the reference solver, within the two solvers' errors.",
}
_MOMENTS = {2: Statistic.SECOND, 3: Statistic.THIRD, 4: Statistic.FOURTH}


class _Inapplicable(Exception):
    """A check does not apply, for the reason given."""


@dataclass(frozen=True)
class _Finding:
    value: float
    expected: float
    tolerance: float
    message: str = ""


def statistics(survey: Survey) -> dict[str | Statistic, Curve]:
    """The functions whose expectations the checks need."""
    problem, middle = survey.problem, _middle(survey)

    def balance(x: Array) -> Array:
        noise = problem.eta / 2 * problem.mean_square_gradient(x)
        return (x - middle) * problem.mean_gradient(x) - noise

    def distance(x: Array) -> Array:
        nearest = np.full_like(x, np.inf if survey.traps else np.nan)
        for trap in survey.traps:
            nearest = np.minimum(nearest, np.abs(x - np.clip(x, trap.low, trap.high)))
        return nearest

    def power(order: int) -> Curve:
        return lambda x: math.prod([x - middle] * order, start=np.ones_like(x))

    functions: dict[str | Statistic, Curve] = {
        Statistic.GRADIENT: problem.mean_gradient,
        Statistic.BALANCE: balance,
        Statistic.DISTANCE: distance,
        Statistic.OUTSIDE: lambda x: (distance(x) > _rounding(survey)).astype(float),
    }
    if survey.steps.affine is not None:
        functions |= {key: power(order) for order, key in _MOMENTS.items()}
    return functions


def compare(solutions: Mapping[str, Solution]) -> tuple[str | None, dict[str, Distances]]:
    """The first solver with a law, and each other solver's distances from it."""
    laws = {label: mixture(solution.laws) for label, solution in solutions.items() if solution.laws}
    reference = next(iter(laws), None)
    return reference, {
        label: distances(laws[reference], law)
        for label, law in laws.items()
        if reference is not None and label != reference
    }


def check_all(
    answers: Mapping[str, tuple[Task, Solution]],
    reference: str | None,
    apart: Mapping[str, Distances],
) -> tuple[Check, ...]:
    checks: list[Check] = []
    for label, (task, solution) in answers.items():
        checks += check_laws(label, task, solution)
        if reference is not None and label in apart:
            checks.append(_agreement(label, answers[label], answers[reference], apart[label]))
    return tuple(checks)


def check_laws(label: str, task: Task, solution: Solution) -> Iterator[Check]:
    tests: dict[str, Callable[[Task, Solution, Law], _Finding]] = {
        "expected-value": _expected_value,
        "support-bound": _support_bound,
    }
    if not solution.laws:
        reason = f"There is no law to check: the solver's status is {solution.status}."
        yield from (Check(name, label, None, "n/a", message=reason) for name in tests)
    tests["second-identity"] = _second_identity
    if task.survey.steps.affine is not None:
        tests["moments"] = _moments
    for index, law in enumerate(solution.laws):
        for name, test in tests.items():
            try:
                yield _judge(name, label, index, [(task, solution)], test(task, solution, law))
            except _Inapplicable as reason:
                yield Check(name, label, index, "n/a", message=str(reason))


def _judge(
    name: str, label: str, law: int | None, parties: list[tuple[Task, Solution]], found: _Finding
) -> Check:
    verdict: Verdict = "fail"
    message = found.message
    if abs(found.value - found.expected) <= found.tolerance:
        verdict = "pass"
    elif any(METHODS[task.settings.method].approximates for task, _ in parties):
        verdict = "deviates"
    elif unsettled := [solution for _, solution in parties if solution.status == "unconverged"]:
        verdict, message = "n/a", unsettled[0].message
    return Check(name, label, law, verdict, found.value, found.expected, found.tolerance, message)


def _middle(survey: Survey) -> float:
    """The point that moments are taken about: the minimiser, if there is just one."""
    wells = survey.land.minimisers
    return float(wells[0]) if len(wells) == 1 else survey.centre


def _rounding(survey: Survey) -> float:
    """How far rounding can carry a run: each step's error lasts as long as the run remembers."""
    size = max(abs(survey.centre), survey.scale)
    return max(1e-12 * survey.scale, 4 * math.ulp(size) * min(survey.settling_steps, 1000))


def _stationary(task: Task, law: Law, statistic: Statistic, what: str) -> Estimate:
    if task.moment is not None:
        raise _Inapplicable("This holds for a stationary law, not after a set number of steps.")
    estimate = law.expectations[statistic]
    if math.isnan(estimate.value):
        raise _Inapplicable(f"{what} does not exist: the tail index is {law.tail_index:.3g}.")
    if not math.isfinite(estimate.error):
        raise _Inapplicable(f"{what} has no error bar: the tail index is {law.tail_index:.3g}.")
    return estimate


def _allowance(task: Task, law: Law, statistic: Statistic) -> float:
    """How much an expectation changes if the law is moved by rounding."""
    x = law.marginals[0].quantile(np.array([[0.1], [0.5], [0.9]]))
    with np.errstate(all="ignore"):
        values = task.functions[statistic](x + np.array([-1, 1]) * _rounding(task.survey))
        return float(np.nan_to_num(np.ptp(values, axis=1)).min())


def _expected_value(task: Task, solution: Solution, law: Law) -> _Finding:
    survey = task.survey
    terms = gradient_coefficients(survey.problem, survey.origin)
    mean_terms = np.zeros(2) if terms is None else survey.problem.probabilities @ terms
    curvature = mean_terms[1]
    quadratic = curvature > 0 and np.abs(mean_terms[2:]).sum() <= 1e-14 * curvature
    what = "The mean" if quadratic else "E F′(X)"
    value, error = _stationary(task, law, Statistic.GRADIENT, what)
    error += _allowance(task, law, Statistic.GRADIENT)
    if quadratic:
        minimiser = survey.origin - mean_terms[0] / curvature
        return _Finding(float(law.mean[0]), float(minimiser), error / curvature, "mean = minimiser")
    message = "E F′(X) = 0"
    if len(wells := survey.land.minimisers) and math.isfinite(law.mean[0]):
        nearest = wells[np.abs(wells - law.mean[0]).argmin()]
        message += f"; the mean is {law.mean[0] - nearest:+.3g} from the minimiser {nearest:.4g}"
    return _Finding(value, 0.0, error, message)


def _support_bound(task: Task, solution: Solution, law: Law) -> _Finding:
    survey = task.survey
    if not survey.traps:
        raise _Inapplicable("There is no trap that holds a law.")
    trapped = np.any([trap.holds(survey.start).all(axis=1) for trap in survey.traps], axis=0)
    if task.moment is not None and not trapped.all():
        raise _Inapplicable("The start is outside the traps, so some runs are still on their way.")
    outside = law.expectations[Statistic.OUTSIDE].value
    message = f"{100 * outside:.2g}% outside" if outside > 0 else "all inside"
    away = law.expectations[Statistic.DISTANCE]
    if math.isnan(away.value):  # a law with no mean may be infinitely far from a trap, on average
        return _Finding(outside, 0.0, law.cdf_error, message)
    # A sample's own error would excuse a few stray runs, and no run may ever leave a trap.
    sampled = METHODS[task.settings.method].sampled
    error = 0.0 if sampled or math.isnan(away.error) else away.error
    if not sampled and not METHODS[task.settings.method].approximates:
        error = float(np.fmax(error, law.error))
    return _Finding(away.value, 0.0, error + _rounding(survey), message)


def _second_identity(task: Task, solution: Solution, law: Law) -> _Finding:
    if law.tail_index <= 2 and task.moment is None:
        raise _Inapplicable(f"E X² does not exist: the tail index is {law.tail_index:.3g}.")
    value, error = _stationary(task, law, Statistic.BALANCE, "E[X F′(X)]")
    allowance = _allowance(task, law, Statistic.BALANCE)
    return _Finding(value, 0.0, error + allowance, "E[X F′] − (η/2) E[F′² + D] = 0")


def _moments(task: Task, solution: Solution, law: Law) -> _Finding:
    """The moment that is furthest from its exact value, as a share of its error bar."""
    survey, steps = task.survey, task.survey.steps
    if steps.affine is None or not steps.complete or survey.theory.regime in ("none", "many"):
        raise _Inapplicable("The exact moments are not known here.")
    slopes, shifts = steps.affine
    about_middle = shifts + (slopes - 1) * (_middle(survey) - survey.origin)
    exact = affine.moments(steps.weights, slopes, about_middle, max(_MOMENTS))
    findings = []
    for order, statistic in _MOMENTS.items():
        try:
            value, error = _stationary(task, law, statistic, f"The moment of order {order}")
        except _Inapplicable:
            if findings:
                break
            raise
        error += _allowance(task, law, statistic) + _rounding(survey) ** order
        if not math.isnan(exact[order]):
            findings.append(
                _Finding(value, exact[order], error, f"central moment of order {order}")
            )
    if not findings:
        raise _Inapplicable("The variance of SGD's law does not exist.")
    return max(findings, key=lambda found: abs(found.value - found.expected) / found.tolerance)


def _agreement(
    label: str, ours: tuple[Task, Solution], theirs: tuple[Task, Solution], apart: Distances
) -> Check:
    (task, solution), (other_task, other) = ours, theirs
    if task.problem.parameters != other_task.problem.parameters or task.moment != other_task.moment:
        reason = "The reference solver has other parameters, or stops at another moment."
        return Check("agreement", label, None, "n/a", message=reason)
    for each in (solution, other):
        if max(law.cdf_error for law in each.laws) >= 1:
            reason = each.message or "One of the two laws has no useful bound on its CDF."
            return Check("agreement", label, None, "n/a", message=reason)
    tolerance = sum(max(law.cdf_error for law in each.laws) for each in (solution, other))
    found = _Finding(apart.ks, 0.0, tolerance, "largest CDF difference from the reference")
    return _judge("agreement", label, None, [ours, theirs], found)
