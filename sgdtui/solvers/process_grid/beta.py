"""The process's law for two quadratic losses: given the active loss, a Beta variable.

With d the distance from the minimiser of the steeper loss, and L the distance between the two
gradients' zeros, that variable is d/L. If the other loss is concave it is d/(d + L), and if it is
straight the law is a Gamma law.
"""

import math

import numpy as np
from scipy import special

from sgdtui.arrays import Array
from sgdtui.law import Marginal
from sgdtui.problem.dynamics import redraw_rate
from sgdtui.result import Solution
from sgdtui.solvers.density import answers, cells
from sgdtui.solvers.measure import grid_law
from sgdtui.solvers.process_grid.grid import first_grid, grids, window
from sgdtui.solvers.process_grid.reporting import cover_cut_tails, cover_spikes, with_split
from sgdtui.solvers.slack import by_thirds, in_thirds
from sgdtui.solvers.task import Task
from sgdtui.theory import switching


def solve(task: Task) -> Solution | None:
    survey, lines = task.survey, task.survey.steps.lines
    if lines is None or len(lines[0]) != 2 or [trap.kind for trap in survey.traps] != ["interval"]:
        return None
    (trap,), p, rate = survey.traps, survey.steps.weights, redraw_rate(task.problem)
    first = first_grid(survey, window(survey, (trap.low, trap.high), np.empty(0)))
    for grid in grids(first, task.settings.cells):
        if not task.settings.cells and (grid.size >= cells.DEFAULT_CELLS or grid.unsplit.all()):
            break
    below, above = _tails(p * rate, *lines, in_thirds(grid.edges - survey.origin))
    below[:, 0], above[:, 0], below[:, -1], above[:, -1] = 0, 1, 1, 0
    parts = p[:, None] * np.where(below[:, 1:] < 0.5, np.diff(below), -np.diff(above)).clip(0)
    parts = parts.reshape(2, -1, 3)
    marginal = Marginal(grid.edges, parts.sum(axis=(0, 2)))
    slack = by_thirds(parts.sum(axis=0))[1] * ~grid.unsplit
    # Beside a spike, the last digit of the zero itself moves mass from cell to cell.
    slack += 1e-4 * marginal.mass[grid.unsplit].sum() * (marginal.widths < 1e3 * grid.least)
    cover_cut_tails(survey, trap, marginal, slack)
    law = grid_law(task, marginal, slack, (trap.low, trap.high), trap.tail_index)
    curvatures, offsets = lines
    mean = switching.moments(p, rate, curvatures, offsets, 0.0, 1)[1]
    variance = switching.moments(p, rate, curvatures, offsets + curvatures * mean, 0.0, 2)[2]
    law = answers.with_moments(law, survey.origin + mean, variance)
    name = "Beta" if curvatures.min() > 0 else "Beta prime" if curvatures.min() else "Gamma"
    laws = (with_split(task, law, parts.sum(axis=2)),)
    return cover_spikes(survey, Solution(laws=laws, detail=name))


def _tails(entries: Array, curvatures: Array, offsets: Array, x: Array) -> tuple[Array, Array]:
    """P(X ≤ x) and P(X > x), given each loss. `entries` are the rates of switching to each."""
    steep = int(curvatures.argmax())
    other, zero = 1 - steep, -offsets[steep] / curvatures[steep]
    push = -(curvatures[other] * zero + offsets[other])
    away = np.maximum((x - zero) * math.copysign(1, push), 0.0)
    is_other = (np.arange(2) == other)[:, None]
    power = entries[other] / curvatures[steep]
    if not curvatures[other]:
        reached = away * entries[steep] / abs(push)
        tails = (
            special.gammainc(power + is_other, reached),
            special.gammaincc(power + is_other, reached),
        )
    else:
        second, span = entries[steep] / abs(curvatures[other]), abs(push / curvatures[other])
        if curvatures[other] > 0:
            near, far = away / span, np.abs(x + offsets[other] / curvatures[other]) / span
        else:
            near, far, second = away / (away + span), span / (away + span), second - power
        shapes = power + is_other, second + (~is_other & (curvatures[other] > 0))
        lower = special.betainc(*shapes, near.clip(0, 1))
        upper = special.betainc(*shapes[::-1], far.clip(0, 1))
        tails = np.where(near < 0.5, lower, 1 - upper), np.where(near < 0.5, 1 - lower, upper)
    return tails if push > 0 else tails[::-1]
