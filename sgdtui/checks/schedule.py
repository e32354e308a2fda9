"""Under a falling step size there is no stationary law, and the mean is held to the minimiser."""

import math

import numpy as np

from sgdtui.checks.identities import mean_line
from sgdtui.checks.verdict import Finding, Inapplicable
from sgdtui.law import Law, Statistic
from sgdtui.result import Solution
from sgdtui.solvers.task import Task

_MOST_STEPS = 1 << 20


def at_the_minimiser(task: Task, solution: Solution, law: Law, allowance: float) -> Finding:
    """With a parabola for F, the mean's way there is known. Otherwise only arriving can be seen."""
    survey, dynamics, mean = task.survey, task.dynamics, float(law.mean[0])
    steps = (solution.steps or 0) if task.exact_moment is None else task.exact_moment
    if (line := mean_line(survey)) and (left := _share_left(task, line[0], steps)) < math.inf:
        curvature, minimiser = line
        error = (law.expectations[Statistic.GRADIENT].error + allowance) / curvature
        remainder = left * abs(float(survey.start.mean()) - minimiser)
        if math.isfinite(error) and not solution.diverged > 0:
            message = f"mean = minimiser, but for the {remainder:.2g} that is left of the start"
            return Finding(mean, minimiser, error + remainder * (1 + 1e-9), message)
    wells = survey.land.minimisers
    if not len(wells) or not math.isfinite(mean):
        raise Inapplicable("There is no minimiser, or no mean, to hold the runs to.")
    x = law.marginals[0].quantile(np.linspace(0.005, 0.995, 100))
    nearest = wells[np.abs(x[:, None] - wells).argmin(axis=1)]
    size = float(dynamics.step_sizes(task.problem, np.array([max(steps - 1.0, 0.0)]))[0])
    with np.errstate(all="ignore"):
        variance = size * task.problem.noise(nearest) / task.problem.mean_curvature(nearest)
    variance = np.where(np.isfinite(variance), variance, 0).clip(0)
    spread = float(np.sqrt(variance / (1 - dynamics.momentum)).mean())
    found = Finding(
        float(np.abs(x - nearest).mean()),
        0.0,
        2 * spread + np.nan_to_num(law.error) + allowance,
        "mean distance from a minimiser, against the noise of the last step size",
    )
    if not found.holds:
        raise Inapplicable(
            f"The runs are still {found.value:.2g} from a minimiser. Take more steps."
        )
    return found


def _share_left(task: Task, curvature: float, steps: float) -> float:
    """The mean's distance from the minimiser, as a share of its first; infinite if unknown."""
    dynamics, lines = task.dynamics, task.survey.steps.lines
    if dynamics.continuous:
        alike = lines is not None and not np.ptp(lines[0])
        return math.exp(-curvature * steps * task.problem.eta) if alike else math.inf
    if dynamics.momentum or dynamics.sampling != "independent":
        return math.inf
    k = np.arange(float(min(steps, _MOST_STEPS)))
    later = np.geomspace(_MOST_STEPS, steps, 256) if steps > _MOST_STEPS else k[:0]
    with np.errstate(all="ignore"):
        early, late = (
            np.abs(1 - curvature * dynamics.step_sizes(task.problem, at)) for at in (k, later)
        )
        return float(np.exp(np.log(early).sum())) if (late <= 1).all() else math.inf
