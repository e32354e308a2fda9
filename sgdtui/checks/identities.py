"""For each dynamics, two functions whose mean is 0 under its stationary law.

They say that E X and E X² do not change. In the process X and the active loss are dependent, so
the law of X obeys such identities only where the loss can be worked out of them.
"""

import math
from collections.abc import Callable
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np

from sgdtui.arrays import Array, Curve
from sgdtui.checks.verdict import (
    IN_EPOCHS,
    NOISE_AT_AN_END,
    SCHEDULED,
)
from sgdtui.law import Statistic
from sgdtui.problem.dynamics import SGD, Dynamics, redraw_rate
from sgdtui.problem.polynomial import gradient_coefficients
from sgdtui.theory.survey import Survey
from sgdtui.theory.variants import Variant

MOMENTS = {2: Statistic.SECOND, 3: Statistic.THIRD, 4: Statistic.FOURTH}


class Identity(NamedTuple):
    """A function of mean 0 and its formula; or None, and the reason why there is none."""

    function: Curve | None
    text: str
    line: tuple[float, float] | None = None  # its slope and root, if it is a rising line


def statistics(survey: Survey) -> dict[str | Statistic, Curve]:
    """The functions whose expectations the checks need."""
    about, (first, second) = middle(survey), identities(survey)

    def distance(x: Array) -> Array:
        beyond = [np.maximum(trap.low - x, x - trap.high) for trap in survey.traps]
        return np.maximum(reduce(np.minimum, beyond), 0.0) if beyond else np.full_like(x, np.nan)

    def power(order: int) -> Curve:
        return lambda x: reduce(np.multiply, [x - about] * order)

    functions: dict[str | Statistic, Curve] = {
        Statistic.GRADIENT: first.function or survey.problem.mean_gradient,
        Statistic.BALANCE: second.function or np.zeros_like,
        Statistic.DISTANCE: distance,
        Statistic.OUTSIDE: lambda x: (distance(x) > rounding(survey)).astype(float),
    }
    if survey.steps.affine is not None:
        functions |= {key: power(order) for order, key in MOMENTS.items()}
    return functions


def middle(survey: Survey) -> float:
    """The point that moments are taken about: the minimiser, if there is just one."""
    wells = survey.land.minimisers
    return float(wells[0]) if len(wells) == 1 else survey.centre


def rounding(survey: Survey) -> float:
    """How far rounding can carry a run: each step's error lasts as long as the run remembers."""
    size = max(abs(survey.centre), survey.scale)
    return max(1e-12 * survey.scale, 4 * math.ulp(size) * min(survey.settling_steps, 1000))


@lru_cache(maxsize=8)
def mean_line(survey: Survey) -> tuple[float, float] | None:
    """F″ and the minimiser, if F is a parabola."""
    terms = gradient_coefficients(survey.problem, survey.origin)
    mean = np.zeros(2) if terms is None else survey.problem.probabilities @ terms
    if mean[1] > 0 and sum(map(abs, mean[2:].tolist())) <= 1e-14 * mean[1]:
        return float(mean[1]), float(survey.origin - mean[0] / mean[1])
    return None


@lru_cache(maxsize=8)
def identities(survey: Survey) -> tuple[Identity, Identity]:
    dynamics = survey.dynamics if isinstance(survey, Variant) else SGD
    line = mean_line(survey)
    slope_at = (lambda x: line[0] * (x - line[1])) if line else survey.problem.mean_gradient
    first = Identity(slope_at, "E F′(X) = 0", line)
    if dynamics.schedule:
        return first, Identity(None, SCHEDULED)
    if reason := _obstacle(survey, dynamics):
        return Identity(None, reason), Identity(None, reason)
    if dynamics.momentum:
        return first, Identity(None, "With momentum, E X² depends on the velocity too.")
    if dynamics.continuous and dynamics.draws and survey.problem.size > 1:
        return _of_the_process(survey, dynamics.temperature, first)
    problem, about, heat = survey.problem, middle(survey), dynamics.temperature

    def balance(x: Array) -> Array:
        if dynamics.draws and not dynamics.continuous:
            slope, square = survey.steps.gradient_moments(x)
        else:
            slope = problem.mean_gradient(x)
            square = np.zeros(1) if dynamics.continuous else slope**2
        return (x - about) * slope - problem.eta / 2 * square - heat

    overshoot = " − (η/2) E[F′² + D]" if dynamics.draws else " − (η/2) E F′²"
    text = f"E[X F′]{overshoot * (not dynamics.continuous)} = {'T' if heat else 0}"
    return first, Identity(balance, text)


def _obstacle(survey: Survey, dynamics: Dynamics) -> str:
    if dynamics.sampling != "independent":
        return IN_EPOCHS
    if dynamics.temperature and not all(survey.land.open_ends):
        return NOISE_AT_AN_END
    if dynamics.continuous and not dynamics.temperature:
        before, after = _beside_kinks(survey)
        if ((before <= 0) & (after >= 0) & (after - before > 1e-6 * _size(survey))).any():
            return "A flow comes to rest on a kink, where the gradient is not 0."
    return ""


def _beside_kinks(survey: Survey) -> tuple[Array, Array]:
    before, after = (survey.steps.gradients(side.copy()) for side in survey.land.kinks.T)
    return before, after


def _nearby(survey: Survey) -> Array:
    x = survey.centre + survey.scale * np.sinh(np.linspace(-3.1, 2.9, 256))
    return np.append(x, survey.land.kinks)


def _size(survey: Survey) -> float:
    return float(np.median(np.nan_to_num(survey.step_length(_nearby(survey))))) / survey.problem.eta


def _of_the_process(survey: Survey, heat: float, plain: Identity) -> tuple[Identity, Identity]:
    problem, about, rate = survey.problem, middle(survey), redraw_rate(survey.problem)
    if survey.steps.complete and (lines := survey.steps.lines):
        return _of_straight_flows(survey, *lines, heat, plain)
    before, after = _beside_kinks(survey)
    jumps = (np.abs(after - before) > 1e-6 * _size(survey)).any()
    gradients = problem.gradients(_nearby(survey))
    gradients = gradients[:, np.isfinite(gradients).all(axis=0)]
    offsets = gradients - gradients[0]
    noise = 1e-12 * np.abs(gradients).max(axis=0)
    additive = (np.abs(offsets - np.median(offsets, axis=1)[:, None]) <= noise + noise.mean()).all()
    if additive and not (jumps and heat):

        def balance(x: Array) -> Array:
            slope = problem.mean_gradient(x)
            warmth = heat * problem.mean_curvature(x) if heat else 0
            return (x - about) * slope - heat - (problem.noise(x) + warmth - slope**2) / rate

        text = "E[X F′] − E[D + TF″ − F′²]/λ = T" if heat else "E[X F′] − E[D − F′²]/λ = 0"
        return plain, Identity(balance, text)
    if problem.size == 2 and survey.steps.batch == 1 and not (jumps or heat):
        return _of_two_flows(survey)
    reason = "For the process this needs quadratic losses, two smooth ones, or additive noise."
    return Identity(None, reason), Identity(None, reason)


def _of_straight_flows(
    survey: Survey, a: Array, b: Array, heat: float, plain: Identity
) -> tuple[Identity, Identity]:
    """One flight, from a fresh draw to the next, changes neither moment."""
    p, rate, about = survey.steps.weights, redraw_rate(survey.problem), middle(survey)
    b = b + a * (about - survey.origin)
    lacking = Identity(None, "The moment that this needs does not exist.")
    if rate + a.min() <= 0:
        return lacking, lacking
    once = rate / (rate + a)
    slope, height = float(p @ (once * a)), float(p @ (once * b))
    line = (slope, about - height / slope) if slope > 0 else None
    first = Identity(lambda x: slope * (x - about) + height, "E[g/(1 + g′/λ)] = 0", line)
    if rate + 2 * a.min() <= 0:
        return first, lacking
    terms = np.stack([a, once * b, -once * b**2 / rate - heat]) @ (p * rate / (rate + 2 * a))
    second = Identity(lambda x: np.polyval(terms, x - about), "E X² is the same after a flight")
    return first if np.ptp(a) else plain, second


def _of_two_flows(survey: Survey) -> tuple[Identity, Identity]:
    """No mass flows past any point, so the gradients there give the chance of each loss."""
    problem, about, rate = survey.problem, middle(survey), redraw_rate(survey.problem)

    def of_terms(combine: Callable[[Array, Array, Array], Array]) -> Curve:
        def function(x: Array) -> Array:
            flat = np.ravel(x)
            with np.errstate(all="ignore"):
                (one, two), bends = problem.gradients(flat), problem.curvatures(flat)
                reach = np.abs(one) + np.abs(two) + 1e-300
                lag = one * two * (bends[0] - bends[1]) * np.sign(two - one) / reach
                drift = problem.mean_gradient(flat) - lag / rate
                return combine(flat, drift, one * two).reshape(np.shape(x))

        return function

    return (
        Identity(of_terms(lambda x, drift, product: drift), "E F′ − E[g g′]/λ = 0"),
        Identity(
            of_terms(lambda x, drift, product: (x - about) * drift + product / rate),
            "E[X F′] − E[g² + X g g′]/λ = 0",
        ),
    )
