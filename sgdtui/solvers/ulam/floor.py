"""The mass that lies closer to a repelling point than the nearest cell can tell.

Where every step keeps a point z, the distance from it is multiplied by a slope s at each step. The
mass within r then goes like r^κ, with E|s|^−κ = 1. The innermost cell turns runs back that should
have gone deeper, so for a small κ a grid loses much of that mass, and refining hardly shows it.
"""

from typing import NamedTuple

import numpy as np

from sgdtui.arrays import Array
from sgdtui.solvers.ulam.grid import narrowest
from sgdtui.solvers.ulam.level import Level
from sgdtui.theory.tails import moment_limit

_SAFETY = 2.0
_STEEP = 0.5  # past this κ, the error falls as fast as refinement assumes


class Floor(NamedTuple):
    point: float
    share: float  # of the true law, that the grid may have put elsewhere

    def slack(self, level: Level) -> Array:
        law = level.marginal
        beyond = np.where(
            law.left >= self.point, law.mirrored.cumulative[:0:-1], law.cumulative[1:]
        )
        return np.asarray(min(_SAFETY * self.share, 1.0) * beyond)


def floors(level: Level) -> list[Floor]:
    survey, law, found = level.region.survey, level.marginal, []
    for point in [] if level.region.leaky else survey.repellers.tolist():
        for side in (-1, 1):
            away = side * (law.centres - point)
            (cells,) = ((away > 0) & (law.widths > 0) & (law.mass > 0)).nonzero()
            if not len(cells):
                continue
            nearest = cells[away[cells].argmin()]
            if away[nearest] > 8 * law.widths[nearest]:  # the law stays clear of it
                continue
            depth = max(float(law.widths[nearest]), 1e3 * float(narrowest(survey, np.array(point))))
            with np.errstate(all="ignore"):
                ratios = depth / np.abs(survey.steps(np.array([point + side * depth])) - point)
            power = moment_limit(survey.steps.weights, np.tile(ratios.T, (2, 1)))
            if power < _STEEP:
                # Within reach the power law holds, and of its mass there the grid has `kept`.
                reach = max(1e-3 * survey.near_scale, 4 * float(law.widths[nearest]))
                kept = 1 - (float(law.widths[nearest]) / reach) ** power
                near = float(law.mass[cells[away[cells] < reach]].sum())
                lost = near * (1 - kept)
                found.append(Floor(point, lost / (kept + lost) if lost else 0.0))
    return found
