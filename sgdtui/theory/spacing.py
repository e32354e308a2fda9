"""Whether the steps keep runs to a lattice, as those of losses like |x − c| can."""

import math
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np

from sgdtui.theory.traps import Trap

if TYPE_CHECKING:
    from sgdtui.theory.survey import Survey

_FINEST = 1000  # lattice spacings to the shortest step


def lattice_spacing(survey: Survey, within: Trap) -> float | None:
    """The length that every step in an interval is a multiple of, if there is one."""
    if (
        not len(survey.land.kinks)
        or (survey.steps.slopes(x := survey.points_in(within)) != 1).any()
    ):
        return None
    x = np.append(
        x, [each for each in survey.land.kinks.ravel() if within.low < each < within.high]
    )
    lengths = np.unique(np.abs(survey.steps.gradients(x))) * survey.problem.eta
    lengths = lengths[lengths > 1e-12 * lengths[-1]]
    parts = 1
    for ratio in np.unique(np.round(lengths / lengths[0], 11)):
        parts = math.lcm(parts, Fraction(ratio).limit_denominator(_FINEST).denominator)
        if parts > _FINEST or abs(ratio * parts - round(ratio * parts)) > 1e-7:
            return None
    return float(lengths[0]) / parts
