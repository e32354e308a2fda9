"""The Gibbs law, ρ ∝ exp(−F/T): the stationary law of dX = −F′ dt + √(2T) dW."""

import numpy as np

from sgdtui.arrays import Array
from sgdtui.result import Solution
from sgdtui.solvers.density import answers
from sgdtui.solvers.density.equation import interval_of
from sgdtui.solvers.density.quadrature import integrate
from sgdtui.solvers.gaussian import normal_law
from sgdtui.solvers.task import Solving, Task


def solve(task: Task) -> Solving:
    yield closed_form(task) or _on_cells(task)


def closed_form(task: Task) -> Solution | None:
    """The normal law that a quadratic F gives, in continuous time or in steps of ULA."""
    line = task.survey.steps.lines
    if line is None or not task.survey.traps:
        return None
    curvature, offset = float(line[0][0]), float(line[1][0])
    overshoot = 0.0 if task.dynamics.continuous else task.problem.eta * curvature / 2
    variance = task.dynamics.temperature / (curvature * (1 - overshoot))
    law = normal_law(task, task.survey.origin - offset / curvature, variance)
    return Solution(laws=(law,), detail="normal")


def _on_cells(task: Task) -> Solution:
    survey, land = task.survey, task.survey.land
    if survey.obstacle:
        return Solution("not-applicable", survey.obstacle)
    low, high = survey.defined
    if np.isnan(land.lowest[(land.x > low) & (land.x < high)]).any():
        message = "The losses are defined on several separate stretches. Restrict them to one."
        return Solution("not-applicable", message)

    def terms(x: Array) -> tuple[Array, Array]:
        slope = -task.problem.mean_gradient(x) / task.dynamics.temperature
        return np.zeros_like(x), np.nan_to_num(slope)

    profile = integrate(terms, interval_of(survey, low, high))
    if not profile.integrable:
        place = answers.place_name(high if profile.ends[0].power > 0 else low)
        advice = "Add a term that confines x. If F grows like a logarithm, lower temperature."
        return Solution("no-law", f"exp(−F/T) is not integrable {place}. {advice}")
    message = "The wells go on for ever, so the law is cut off at problem.domain." * land.endless
    return answers.solution([answers.profile_law(task, profile)], [profile], message)
