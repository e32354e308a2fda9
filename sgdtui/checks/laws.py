"""One law held against the theory of the dynamics that its solver stands for."""

import math

import numpy as np

from sgdtui.checks.identities import MOMENTS, Identity, identities, mean_line, rounding
from sgdtui.checks.moments import exact_moments
from sgdtui.checks.schedule import at_the_minimiser
from sgdtui.checks.verdict import (
    AT_A_MOMENT,
    NO_BOUND,
    NO_TRAP,
    NOISE_EVERYWHERE,
    Finding,
    Inapplicable,
    Test,
    approximates,
)
from sgdtui.law import Estimate, Law, Statistic
from sgdtui.problem.dynamics import SGD
from sgdtui.result import Solution
from sgdtui.solvers.table import METHODS
from sgdtui.solvers.task import Task
from sgdtui.theory.survey import Survey
from sgdtui.theory.traps import Trap


def tests(survey: Survey) -> dict[str, Test]:
    always: dict[str, Test] = {
        "expected-value": _expected_value,
        "support-bound": _support_bound,
        "second-identity": _second_identity,
    }
    return always | ({"moments": _moments} if survey.steps.affine is not None else {})


def _stationary(task: Task, law: Law, statistic: Statistic, what: str) -> Estimate:
    if task.moment is not None:
        raise Inapplicable(AT_A_MOMENT)
    estimate = law.expectations[statistic]
    if math.isnan(estimate.value):
        raise Inapplicable(f"{what} does not exist: the tail index is {law.tail_index:.3g}.")
    if not math.isfinite(estimate.error):
        raise Inapplicable(f"{what} has no error bar: the tail index is {law.tail_index:.3g}.")
    return estimate


def _allowance(task: Task, law: Law, statistic: Statistic) -> float:
    """How much an expectation changes if the law is moved by rounding."""
    if law.error > 1e4 * rounding(task.survey):
        return 0.0  # far less than its error bar already allows for
    x = law.marginals[0].quantile(np.array([[0.1], [0.5], [0.9]]))
    with np.errstate(all="ignore"):
        # The middle counts too: about an extremum, the two sides agree.
        values = task.functions[statistic](x + np.array([-1, 0, 1]) * rounding(task.survey))
        return float(np.nan_to_num(np.ptp(values, axis=1)).min())


def _mean_of(identity: Identity, task: Task, law: Law, statistic: Statistic, what: str) -> Estimate:
    if identity.function is None:
        raise Inapplicable(identity.text)
    value, error = _stationary(task, law, statistic, what)
    return Estimate(value, error + _allowance(task, law, statistic))


def _expected_value(task: Task, solution: Solution, law: Law) -> Finding:
    if task.dynamics.schedule:
        return at_the_minimiser(task, solution, law, _allowance(task, law, Statistic.GRADIENT))
    if law.tail_index <= 1 and task.moment is None:  # F′ may have a mean where the steps have none
        raise Inapplicable(f"The mean does not exist: the tail index is {law.tail_index:.3g}.")
    identity, mean = identities(task.survey)[0], float(law.mean[0])
    what = "The mean" if identity.line else "E F′(X)"
    value, error = _mean_of(identity, task, law, Statistic.GRADIENT, what)
    message = identity.text
    if len(wells := task.survey.land.minimisers) and math.isfinite(mean):
        nearest = wells[np.abs(wells - mean).argmin()]
        message += f"; the mean is {mean - nearest:+.3g} from the minimiser {nearest:.4g}"
    if identity.line is None:
        return Finding(value, 0.0, error, message)
    unbiased = identity.line == mean_line(task.survey)
    slope, root = identity.line
    return Finding(mean, root, error / slope, "mean = minimiser" if unbiased else message)


def _support_bound(task: Task, solution: Solution, law: Law) -> Finding:
    survey = task.survey
    if task.dynamics.temperature:
        raise Inapplicable(NOISE_EVERYWHERE)
    if not task.dynamics.draws:
        raise Inapplicable("Without noise there is no trap: runs end at points or on cycles.")
    if task.dynamics != SGD and any(_is_the_line(trap) for trap in survey.traps):
        raise Inapplicable(NO_BOUND)
    if not survey.traps:
        raise Inapplicable(NO_TRAP)
    trapped = (trap.holds(survey.start).all(axis=1) for trap in survey.traps)
    if task.moment is not None and not np.any(list(trapped), axis=0).all():
        raise Inapplicable("The start is outside the traps, so some runs are still on their way.")
    outside = law.expectations[Statistic.OUTSIDE].value
    message = f"{100 * outside:.2g}% outside" if outside > 0 else "all inside"
    away = law.expectations[Statistic.DISTANCE]
    if math.isnan(away.value):  # a law with no mean may be infinitely far from a trap, on average
        return Finding(outside, 0.0, law.cdf_error, message)
    # A sample's own error would excuse a few stray runs, and no run may ever leave a trap.
    sampled = METHODS[task.settings.method].sampled
    error = 0.0 if sampled or math.isnan(away.error) else away.error
    if not sampled and not approximates(task):
        error = float(np.fmax(error, law.error))
    return Finding(away.value, 0.0, error + rounding(survey), message)


def _is_the_line(trap: Trap) -> bool:
    return math.isinf(trap.low) and math.isinf(trap.high)


def _second_identity(task: Task, solution: Solution, law: Law) -> Finding:
    if law.tail_index <= 2 and task.moment is None:
        raise Inapplicable(f"E X² does not exist: the tail index is {law.tail_index:.3g}.")
    identity = identities(task.survey)[1]
    value, error = _mean_of(identity, task, law, Statistic.BALANCE, "E[X F′(X)]")
    return Finding(value, 0.0, error, identity.text)


def _moments(task: Task, solution: Solution, law: Law) -> Finding:
    """The moment that is furthest from its exact value, as a share of its error bar."""
    survey, exact = task.survey, exact_moments(task)
    if exact is None:
        raise Inapplicable("The exact moments are not known here.")
    findings: list[Finding] = []
    for order, statistic in MOMENTS.items():
        try:
            value, error = _stationary(task, law, statistic, f"The moment of order {order}")
        except Inapplicable:
            if findings:
                break
            raise
        error += _allowance(task, law, statistic) + rounding(survey) ** order
        if not math.isnan(exact[order]):
            findings.append(
                Finding(value, exact[order], error, f"moment of order {order} about the minimiser")
            )
    if not findings:
        raise Inapplicable("The variance of the true law does not exist.")
    return max(findings, key=lambda found: abs(found.value - found.expected) / found.tolerance)
