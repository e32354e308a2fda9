"""The exact moments about the minimiser, for the dynamics that have them on quadratic losses."""

import math

import numpy as np

from sgdtui.checks.identities import MOMENTS, middle
from sgdtui.problem.dynamics import redraw_rate
from sgdtui.solvers.task import Task
from sgdtui.theory import affine, switching

# Three points with the first five moments of a standard normal.
_NORMAL, _NORMAL_CHANCES = math.sqrt(3) * np.array([-1, 0, 1]), np.array([1, 4, 1]) / 6


def exact_moments(task: Task) -> list[float] | None:
    """From order 0 to 4, with NaN for one that is unknown or does not exist."""
    survey, steps, dynamics, eta = task.survey, task.survey.steps, task.dynamics, task.problem.eta
    lines, p, count = steps.lines, steps.weights, max(MOMENTS)
    if lines is None or steps.affine is None or not steps.complete:
        return None
    if survey.theory.regime in ("none", "many") or dynamics.schedule:
        return None
    if dynamics.sampling != "independent":
        return None
    away = middle(survey) - survey.origin
    a, b = lines[0], lines[1] + lines[0] * away
    if dynamics.continuous:
        return switching.moments(p, redraw_rate(task.problem), a, b, dynamics.temperature, count)
    if mu := dynamics.momentum:
        if np.ptp(a):
            return None
        variance = eta * (p @ b**2) * (1 + mu) / (a[0] * (1 - mu) * (2 + 2 * mu - eta * a[0]))
        return [1.0, 0.0, float(variance), math.nan, math.nan]
    slopes, shifts = steps.affine
    shifts = shifts + (slopes - 1) * away
    if dynamics.temperature:
        kicks = math.sqrt(2 * eta * dynamics.temperature) * _NORMAL
        p, shifts = np.outer(p, _NORMAL_CHANCES).ravel(), np.add.outer(shifts, kicks).ravel()
        slopes = slopes.repeat(len(kicks))
    return affine.moments(p, slopes, shifts, count)
