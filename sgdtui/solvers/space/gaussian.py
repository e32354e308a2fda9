"""SGD linearised at each minimiser: the normal law whose covariance obeys HC + CH = ηD."""

import math
from dataclasses import replace

import numpy as np

from sgdtui.result import Solution
from sgdtui.solvers.space.normal import normal_law
from sgdtui.solvers.task import Solving, Task
from sgdtui.theory.space.survey import Space

_MOST_LAWS = 64


def solve(task: Task[Space]) -> Solving:
    space, terrain = task.survey, task.survey.terrain
    if cause := _obstacle(space):
        yield Solution("not-applicable", f"{cause} Use particles.")
        return
    laws = []
    for bowl in terrain.bowls[:_MOST_LAWS]:
        kept = bowl.modes.off(space.start[0, :, 0]) if terrain.wells.flat else 0.0
        covariance = bowl.spread(task.problem.eta)
        laws.append(normal_law(task, bowl.centre + kept, covariance))
    if len(laws) == 1:
        yield Solution(laws=tuple(laws), detail="normal")
        return
    message = "One law for each minimiser. Linearising does not tell the chance of ending in each."
    weighted = tuple(replace(law, weight=math.nan) for law in laws)
    yield Solution(message=message, laws=weighted, detail="normal")


def _obstacle(space: Space) -> str:
    terrain, own = space.terrain, space.terrain.quadratic
    if space.obstacle:
        return space.obstacle
    if not terrain.is_searched:
        return "The problem is too large to search for minimisers."
    if not terrain.bowls:
        return "No minimiser of F was found."
    if terrain.wells.flat:
        one_start = not np.ptp(space.start, axis=(0, 2)).any()
        if not own or not one_start or math.isnan(terrain.largest_eta):
            return "The minimisers form a continuum, so there is no one point to linearise at."
    for bowl in terrain.bowls:
        if not bowl.regular:
            place = ", ".join(f"{value:.4g}" for value in bowl.centre[:4])
            return f"F is not a paraboloid at ({place}{', …' * (len(bowl.centre) > 4)})."
    return ""
