"""One law per trap, on ever finer cells until it stops changing."""

import math
from collections.abc import Generator, Iterator
from dataclasses import replace

import numpy as np

from sgdtui.arrays import Array
from sgdtui.law import Law, Marginal
from sgdtui.problem.dynamics import redraw_rate
from sgdtui.result import Progress
from sgdtui.solvers.density import answers
from sgdtui.solvers.measure import grid_law
from sgdtui.solvers.process_grid.chain import Chain, chain_on
from sgdtui.solvers.process_grid.grid import Grid, first_grid, grids, window
from sgdtui.solvers.process_grid.reporting import cover_cut_tails, judged, with_split
from sgdtui.solvers.process_grid.weights import entry_chances
from sgdtui.solvers.settings import DEFAULT_TOLERANCE
from sgdtui.solvers.slack import by_refinement
from sgdtui.solvers.task import Solving, Task
from sgdtui.theory.survey import Survey
from sgdtui.theory.traps import Trap

NO_LAW = (
    "The process has no stationary law: its flows carry runs away for good, whatever eta is. "
    "Use losses whose mean has a minimiser, or set time."
)

_QUICK_WORK, _MOST_WORK = 5e7, 4e9
_MOST_VALUES = 1 << 24  # cells times losses
_MOST_CELLS = 1 << 20
_MOST_SHOWN = 1 << 22  # values in a law's split by loss
_SETTLED = 1e-10
_FAR = 1e8  # in scales: a grid that goes this far has cut off a power tail
_STUCK = 1e-9  # more mass than this on a kink is an atom


def solve(task: Task) -> Solving:
    survey, tolerance = task.survey, task.settings.tolerance or DEFAULT_TOLERANCE
    chances = entry_chances(survey)
    works = {}
    laws: dict[int, Law] = {}
    for index, trap in enumerate(survey.traps):
        if trap.kind == "interval":
            works[index] = _laws(task, trap, tolerance)
        elif trap.kind == "point":
            works[index] = iter([answers.point_law(task, trap.low)])
        else:
            ends = trap.low, trap.high
            works[index] = iter([answers.resting_law(task, ends, chances[index, ::2])])
    while works:
        for index, work in list(works.items()):
            while isinstance(item := next(work, None), Progress):
                yield item
            if item is None:
                del works[index]
            else:
                laws[index] = replace(item, weight=float(chances[index].sum()))
        if task.interim or not works:
            yield judged(task, tuple(laws.values()), done=not works)


def _laws(task: Task, trap: Trap, tolerance: float) -> Iterator[Law | Progress]:
    survey = task.survey
    ends = window(survey, (trap.low, trap.high), np.empty(0))
    found: list[Marginal] = []
    for grid in grids(first_grid(survey, ends), task.settings.cells):
        chain = chain_on(survey, grid.edges)
        mass, work = yield from _masses(survey, trap, chain, grid, found[-1:])
        found = [*found[-3:], Marginal(grid.edges, mass)]
        if len(found) < 4 and (len(found) < 3 or work < _MOST_WORK / 8 or task.settings.cells):
            yield Progress("refining")
            continue
        marginal, slack = by_refinement(found)
        cover_cut_tails(survey, trap, marginal, slack)
        yield _law(task, trap, chain, grid, marginal, slack)
        # A quick answer is taken further than was asked, for the sake of its moments.
        aim = tolerance if work > _QUICK_WORK or task.settings.tolerance else tolerance / 16
        full = (
            work > _MOST_WORK / 4 or grid.size > min(_MOST_CELLS, _MOST_VALUES / len(chain.p)) / 2
        )
        if slack.max() <= 0.98 * aim or full:
            return


def _masses(
    survey: Survey, trap: Trap, chain: Chain, grid: Grid, before: list[Marginal]
) -> Generator[Progress, None, tuple[Array, float]]:
    """The chain's law, and the work that it took. Iterating is safe only within a single well."""
    problem, wells = survey.problem, survey.wells_in(trap)
    curvature = np.append(problem.mean_curvature(wells), 0.0)[0]
    rounds = 40 * (1 + redraw_rate(problem) / curvature) if curvature > 0 else math.inf
    work = 16 * rounds * chain.out[0].size
    if len(wells) == 1 and work < chain.work:
        mass = before[0].mass_between(grid.edges) if before else np.diff(grid.edges)
        mass = mass / mass.sum()
        for count in range(int(8 * rounds)):
            mass, last = chain.by_loss(mass).sum(axis=0), mass
            if np.abs(mass - last).sum() < _SETTLED:
                return mass / mass.sum(), work / 4
            if count % 8 == 7:
                yield Progress("iterating")
    return chain.stationary(), chain.work


def _law(task: Task, trap: Trap, chain: Chain, grid: Grid, marginal: Marginal, slack: Array) -> Law:
    survey, edges = task.survey, marginal.edges.copy()
    on_kink = survey.land.on_a_kink(marginal.centres) & grid.unsplit & (marginal.mass > _STUCK)
    for cell in np.flatnonzero(on_kink):
        edges[cell : cell + 2] = marginal.centres[cell]
    shown = Marginal(edges.clip(trap.low, trap.high), marginal.mass)
    law = grid_law(task, shown, slack.clip(0, 1), (trap.low, trap.high), trap.tail_index)
    law = _with_whole_tails(survey, law)
    if survey.steps.batch > 1 or chain.out[0].size > _MOST_SHOWN:
        return law
    split = chain.by_loss(marginal.mass)
    return with_split(task, law, split * marginal.mass / np.maximum(split.sum(axis=0), 1e-300))


def _with_whole_tails(survey: Survey, law: Law) -> Law:
    """A moment that barely exists lies largely beyond any grid. There the tail is a pure power."""
    (marginal,), index = law.marginals, law.tail_index
    x, mass = marginal.centres - survey.centre, marginal.mass
    if not 1 < index < 4 or np.abs(x).max() < _FAR * survey.scale:
        return law
    far = np.abs(x) > _FAR / 100 * survey.scale
    first = float(mass[~far] @ x[~far])
    second = float(mass[~far] @ (x**2 + marginal.widths**2 / 12)[~far]) if index > 2 else math.nan
    for way in (-1, 1):
        if (tail := far & (way * x > 0)).any():
            begins = (np.abs(x) - marginal.widths / 2)[tail].min()
            first += way * mass[tail].sum() * begins * index / (index - 1)
            second += mass[tail].sum() * begins**2 * (index / (index - 2) if index > 2 else np.nan)
    return answers.with_moments(law, float(survey.centre + first), float(second - first**2))
