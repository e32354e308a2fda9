"""Whether the steps keep runs to a lattice, as those of losses like |x − c| can."""

import math
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np

from sgdtui.arrays import Array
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
    return common_length(survey.problem.eta * survey.steps.gradients(x), _FINEST)


def common_length(moves: Array, finest: int) -> float | None:
    """What all of them are multiples of, if the shortest holds it at most `finest` times."""
    lengths = np.unique(np.abs(moves[np.isfinite(moves)]))
    lengths = lengths[lengths > 1e-12 * lengths.max(initial=0.0)]
    if not len(lengths):
        return None
    parts = 1
    for ratio in np.unique(np.round(lengths / lengths[0], 11)):
        parts = math.lcm(parts, Fraction(ratio).limit_denominator(finest).denominator)
        if parts > finest or abs(ratio * parts - round(ratio * parts)) > 1e-7:
            return None
    return float(lengths[0]) / parts
