"""What a right sample may lack, because none of its runs has lately drawn a rare loss."""

import numpy as np

from sgdtui.arrays import Curve
from sgdtui.law import Law
from sgdtui.solvers.table import METHODS
from sgdtui.solvers.task import Task

_UNSEEN = 15.0  # an event this many times likelier than 1/count is missed as rarely as 5σ is


def undrawn(task: Task, law: Law, function: Curve) -> float:
    """How much E f could owe to rare losses that throw a typical run beyond the whole sample."""
    problem, dynamics, (marginal,) = task.problem, task.dynamics, law.marginals
    if not (METHODS[task.settings.method].sampled and dynamics.draws):
        return 0.0
    batch, most = problem.spec.batch, _UNSEEN / task.settings.count
    rare = np.flatnonzero(problem.probabilities * batch < most)
    if not len(rare):
        return 0.0
    x, (low, high) = marginal.quantile(np.array([0.5])), marginal.hull
    # A velocity carries a run on, and a flight may last well over its mean time.
    length = problem.eta / batch / (1 - dynamics.momentum) * (2 if dynamics.continuous else 1)
    with np.errstate(all="ignore"):
        landing = (x - length * problem.gradients(x, rare)[:, 0]).clip(*law.support[0])
        beyond = (landing < low) | (landing > high)
        if not beyond.any():
            return 0.0
        chances = problem.probabilities[rare[beyond]] * batch * task.survey.settling_steps
        changes = np.nan_to_num(np.abs(function(landing[beyond]) - function(x)), posinf=0.0)
    return float(min(chances @ changes, most * changes.max()))
