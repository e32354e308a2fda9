"""What the process's solvers add to a law on cells: its status, its split by loss, and the errors
that finer cells would not remove.
"""

import math
from dataclasses import replace

import numpy as np

from sgdtui.arrays import Array
from sgdtui.law import Law, Marginal, highest_moment
from sgdtui.result import Solution
from sgdtui.solvers.process_grid.grid import least_width
from sgdtui.solvers.settings import DEFAULT_TOLERANCE
from sgdtui.solvers.task import Task
from sgdtui.theory.survey import Survey
from sgdtui.theory.traps import Trap


def judged(task: Task, laws: tuple[Law, ...], done: bool) -> Solution:
    settings = task.settings
    answer = Solution(laws=laws, detail=f"{max(len(law.marginals[0].mass) for law in laws)} cells")
    tolerance = settings.tolerance or (math.inf if settings.cells else DEFAULT_TOLERANCE)
    if done and answer.cdf_error > tolerance:
        advice = "Raise cells or tolerance" if settings.cells else "Raise tolerance, or use process"
        message = (
            f"The CDF may be off by {answer.cdf_error:.1g} on the finest grid tried. {advice}."
        )
        answer = replace(answer, status="unconverged", message=message)
    return cover_spikes(task.survey, answer)


def cover_spikes(survey: Survey, answer: Solution) -> Solution:
    """No finer cell could say where the mass beside a spike lies, so it only widens `cdf_error`."""
    least, laws, message = 1.5 * least_width(survey), [], answer.message
    elsewhere = answer.cdf_error
    for law in answer.laws:
        (marginal,) = law.marginals
        crowded = marginal.mass * ((marginal.widths > 0) & (marginal.widths <= least))
        most, cell = float(crowded.max()), crowded.argmax()
        laws.append(replace(law, cdf_error=min(law.cdf_error + most, 1.0)))
        if most > max(elsewhere, 1e-4) and not message:
            place = round(float(marginal.centres[cell]), -math.ceil(math.log10(4 * least))) + 0.0
            message = (
                f"{100 * most:.2g}% of the mass is within {marginal.widths[cell]:.1g} of "
                f"{place:.8g}, too close to resolve, and cdf_error includes it. "
                f"Outside such cells the CDF is within {elsewhere:.1g}."
            )
    return replace(answer, laws=tuple(laws), message=message)


def cover_cut_tails(survey: Survey, trap: Trap, marginal: Marginal, slack: Array) -> None:
    """The mass beyond the grid is in its last cell, and so is out of place."""
    # The highest moment that exists has the most to lose.
    spare = trap.tail_index - highest_moment(trap.tail_index)
    for side, end in ((0, trap.low), (-1, trap.high)):
        if math.isinf(end):
            reach = abs(marginal.edges[side] - survey.centre) / marginal.widths[side]
            cut = marginal.mass[side]
            slack[side] += min(cut * (1 + 2 * reach / spare), max(4 * cut, 1e-5), 1.0)


def with_split(task: Task, law: Law, split: Array) -> Law:
    """The law with its mass by active loss, in a row for each formula that was typed."""
    rows = np.zeros((task.problem.spec.count, split.shape[1]))
    rows[task.problem.drawn] = split
    return replace(law, by_loss=rows)
