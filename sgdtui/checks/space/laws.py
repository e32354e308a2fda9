"""One law of several variables, held against the theory of its dynamics."""

import math
from functools import lru_cache

import numpy as np

from sgdtui.arrays import Array
from sgdtui.checks.space import bars
from sgdtui.checks.space.gradients import Gradients
from sgdtui.checks.verdict import (
    AT_A_MOMENT,
    IN_EPOCHS,
    NO_BOUND,
    NO_TRAP,
    NOISE_AT_AN_END,
    NOISE_EVERYWHERE,
    SCHEDULED,
    Finding,
    Inapplicable,
    Test,
    approximates,
)
from sgdtui.law import Law
from sgdtui.result import Solution
from sgdtui.solvers.task import Task
from sgdtui.theory.space.survey import Space

_MARGIN = 1.1  # the tail index is measured, and error bars fail gradually as it falls


def tests(space: Space) -> dict[str, Test]:
    always: dict[str, Test] = {
        "expected-value": _expected_value,
        "support-bound": _support_bound,
        "second-identity": _second_identity,
    }
    return always | ({"moments": _moments} if space.terrain.quadratic else {})


def _require_stationary(task: Task[Space], law: Law, order: int, what: str) -> None:
    """Raise unless the law is stationary, and a moment of this order has an error bar."""
    if task.dynamics.schedule:
        raise Inapplicable(SCHEDULED)
    if task.exact_moment is not None:
        raise Inapplicable(AT_A_MOMENT)
    if task.dynamics.sampling != "independent":
        raise Inapplicable(IN_EPOCHS)
    if task.survey.has_law is False:
        raise Inapplicable("These dynamics have no stationary law to hold this one to.")
    index = float(np.fmin(law.tail_index, task.survey.theory.tail_index))
    if index <= order:
        raise Inapplicable(f"{what} does not exist: the tail index is {index:.3g}.")
    if index <= 2 * order * _MARGIN and not approximates(task):
        raise Inapplicable(f"{what} has no error bar: the tail index is {index:.3g}.")


def _expected_value(task: Task[Space], solution: Solution, law: Law) -> Finding:
    space, names = task.survey, task.problem.spec.variables
    own, exact = space.terrain.quadratic, space.theory.mean
    _require_stationary(task, law, 1, "The mean" if own else "E ∇F")
    switches = task.dynamics.continuous and task.dynamics.draws
    if own and exact is not None:
        what = "its exact value" if switches and not own.hessians.are_alike else "minimiser"
        return bars.worst(
            law.mean,
            exact,
            bars.of_mean(task, law),
            lambda j: f"mean = {what}; worst in {names[j]}",
        )
    if switches and task.problem.size > 1:
        raise Inapplicable("For the process this needs the exact mean, which is not known here.")
    values, errors = _identities(task, law)
    wells, bias = space.theory.minimisers, ""
    if len(wells) and np.isfinite(law.mean).all():
        bias = (
            f"; the mean is {np.linalg.norm(wells - law.mean, axis=1).min():.3g} from a minimiser"
        )
    return bars.worst(
        values[1:], 0 * values[1:], errors[1:], lambda j: f"E ∇F = 0; worst in {names[j]}{bias}"
    )


def _second_identity(task: Task[Space], solution: Solution, law: Law) -> Finding:
    dynamics = task.dynamics
    _require_stationary(task, law, 2, "E|X|²")
    if dynamics.momentum:
        raise Inapplicable("With momentum, E|X|² depends on the velocity too.")
    if dynamics.continuous and dynamics.draws:
        raise Inapplicable("In the process, E|X|² depends on the active loss too.")
    values, errors = _identities(task, law)
    overshoot = " − (η/2) E[|∇F|² + tr D]" if dynamics.draws else " − (η/2) E|∇F|²"
    text = f"E[X·∇F]{overshoot * (not dynamics.continuous)} = {'dT' if dynamics.temperature else 0}"
    return Finding(float(values[0]), 0.0, float(errors[0]), text)


@lru_cache(maxsize=16)
def _identities(task: Task[Space], law: Law) -> tuple[Array, Array]:
    """The means, with error bars, of the function that keeps E|X|² steady and then of ∇F."""
    dynamics, x = task.dynamics, bars.points(law)
    if dynamics.temperature and _has_edge(task.survey):
        raise Inapplicable(NOISE_AT_AN_END)
    about = np.median(x, axis=1)
    gradients = Gradients(task.survey, about, x.shape[1])
    step = 0.0 if dynamics.continuous else task.problem.eta

    def terms(x: Array) -> Array:
        slope, square = gradients(x)
        pull = np.einsum("dm,dm->m", x - about[:, None], slope)
        return np.vstack([pull - step / 2 * square - len(x) * dynamics.temperature, slope])

    return bars.means(task, law, x, terms)


def _has_edge(space: Space) -> bool:
    if space.terrain.quadratic:
        return False
    ways = np.random.default_rng(0).normal(size=(space.problem.dimension, 8))
    probes = space.centres[:, None] + 3 * space.scales[:, None] * np.hstack([ways, -ways])
    return bool(np.isnan(space.terrain.surface.loss(probes)).any())


def _moments(task: Task[Space], solution: Solution, law: Law) -> Finding:
    _require_stationary(task, law, 2, "The covariance")
    exact, names = task.survey.theory.covariance, task.problem.spec.variables
    if exact is None:
        raise Inapplicable("The exact covariance is not known here.")
    errors = bars.of_covariance(task, law) + 1e-9 * np.sqrt(np.abs(np.outer(*[np.diag(exact)] * 2)))
    return bars.worst(
        law.covariance, exact, errors, lambda j, k: f"covariance; worst in {names[j]}, {names[k]}"
    )


def _support_bound(task: Task[Space], solution: Solution, law: Law) -> Finding:
    space, theory = task.survey, task.survey.theory
    if not len(theory.traps):
        raise Inapplicable(NO_TRAP)
    if not np.isfinite(theory.traps).any():
        raise Inapplicable(_why_unbounded(task))
    slack = bars.rounding(space)
    corners = np.where(
        np.abs(theory.start[..., 0] - space.centres) > np.abs(theory.start[..., 1] - space.centres),
        *theory.start.transpose(2, 0, 1),
    )
    starts = np.vstack([corners, *theory.start.transpose(2, 0, 1)]).T
    trapped = bool((_distances(space, starts) <= slack.max()).all())
    if not trapped and (task.exact_moment is not None or not space.traps_hold_every_law):
        raise Inapplicable("The start is outside the traps, so runs need not be in them.")
    away = _distances(space, bars.points(law))
    outside = float(np.mean(away > slack.max()))
    message = f"{100 * outside:.2g}% outside" if outside else "all inside"
    message += " the trapping ball" if theory.ball else " the trapping box"
    if not math.isfinite(law.error):  # with no mean, the mean distance may be infinite
        return Finding(outside, 0.0, law.cdf_error, message)
    # No run ever leaves a trap, so a sample's own error excuses only those yet to arrive.
    strict = approximates(task) or (law.mean_error is not None and trapped)
    return Finding(float(away.mean()), 0.0, float(slack.sum()) + law.error * (not strict), message)


def _distances(space: Space, x: Array) -> Array:
    """From each point to the nearest trap."""
    if ball := space.theory.ball:
        radii = np.linalg.norm(x - ball.centre[:, None], axis=0)
        return np.asarray(np.maximum(radii - ball.radius, 0.0))
    nearest = np.full(x.shape[1], np.inf)
    for box in space.theory.traps:
        nearest = np.minimum(nearest, np.linalg.norm(x - x.clip(box[:, :1], box[:, 1:]), axis=0))
    return nearest


def _why_unbounded(task: Task[Space]) -> str:
    own = task.survey.terrain.quadratic
    if task.dynamics.temperature:
        return NOISE_EVERYWHERE
    if task.dynamics.momentum or task.dynamics.schedule:
        return NO_BOUND
    if own and own.hessians.spectra.min() <= 0:
        return "No ball is a trap: some loss is flat or bends down in some direction."
    return "No trapping box or ball was found."
