"""One law per trap, on ever finer cells until it stops changing."""

import math
from collections.abc import Generator, Iterator
from dataclasses import replace

import numpy as np

from sgdtui.arrays import Array
from sgdtui.law import Law, Marginal
from sgdtui.problem.dynamics import redraw_rate
from sgdtui.result import Progress, Solution
from sgdtui.solvers.density import answers, refinement
from sgdtui.solvers.density.stationary import resting_law
from sgdtui.solvers.measure import grid_law
from sgdtui.solvers.process_grid.chain import Chain, chain_on
from sgdtui.solvers.process_grid.grid import Grid, first_grid, least_width, window
from sgdtui.solvers.process_grid.weights import trap_chances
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
    survey, tolerance = task.survey, task.settings.tolerance or answers.ACCEPTED_ERROR
    chances = trap_chances(survey)
    works = {}
    laws: dict[int, Law] = {}
    for index, trap in enumerate(survey.traps):
        ends = (trap.low, trap.high)
        if trap.kind == "interval":
            works[index] = _laws(task, trap, tolerance)
        elif trap.kind == "point":
            works[index] = iter([answers.point_law(task, trap.low)])
        else:
            arrivals = dict(zip(ends, chances[index, ::2], strict=True))
            works[index] = iter([resting_law(task, ends, 0.0, arrivals)])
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


def judged(task: Task, laws: tuple[Law, ...], done: bool) -> Solution:
    settings = task.settings
    answer = Solution(laws=laws, detail=f"{max(len(law.marginals[0].mass) for law in laws)} cells")
    tolerance = settings.tolerance or (math.inf if settings.cells else answers.ACCEPTED_ERROR)
    if done and (worst := max(law.cdf_error for law in laws)) > tolerance:
        advice = "Raise cells or tolerance" if settings.cells else "Raise tolerance, or use process"
        message = f"The CDF may be off by {worst:.1g} on the finest grid tried. {advice}."
        answer = replace(answer, status="unconverged", message=message)
    return cover_spikes(task.survey, answer)


def cover_spikes(survey: Survey, answer: Solution) -> Solution:
    """No finer cell could say where the mass beside a spike lies, so it only widens `cdf_error`."""
    least, laws, message = 1.5 * least_width(survey), [], answer.message
    elsewhere = max(law.cdf_error for law in answer.laws)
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


def grids(task: Task, grid: Grid) -> Iterator[Grid]:
    """Ever finer grids. If `cells` is set they are few, and the last has exactly that many."""
    wanted = task.settings.cells
    if wanted:
        while 2 * grid.size <= wanted:
            grid = grid.halved()
        places = np.arange(grid.size + 1)
        for count in (wanted // 8, wanted // 4, wanted // 2, wanted):
            even = np.interp(np.linspace(0, grid.size, max(count, 1) + 1), places, grid.edges)
            yield replace(grid, edges=even)
        return
    while True:
        yield grid
        grid = grid.halved()


def _laws(task: Task, trap: Trap, tolerance: float) -> Iterator[Law | Progress]:
    survey = task.survey
    ends = window(survey, (trap.low, trap.high), np.empty(0))
    found: list[Marginal] = []
    for grid in grids(task, first_grid(survey, ends)):
        chain = chain_on(survey, grid.edges)
        mass, work = yield from _masses(survey, trap, chain, grid, found[-1:])
        found = [*found[-3:], Marginal(grid.edges, mass)]
        if len(found) < 4 and (len(found) < 3 or work < _MOST_WORK / 8 or task.settings.cells):
            yield Progress("refining")
            continue
        marginal, slack = refinement.best(found)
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


def cover_cut_tails(survey: Survey, trap: Trap, marginal: Marginal, slack: Array) -> None:
    """The mass beyond the grid is in its last cell, and so is out of place."""
    index = trap.tail_index
    # The highest moment that exists has the most to lose.
    spare = index - min(math.ceil(index) - 1, 4) if math.isfinite(index) else index
    for side, end in ((0, trap.low), (-1, trap.high)):
        if math.isinf(end):
            reach = abs(marginal.edges[side] - survey.centre) / marginal.widths[side]
            cut = marginal.mass[side]
            slack[side] += min(cut * (1 + 2 * reach / spare), max(4 * cut, 1e-5), 1.0)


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


def with_split(task: Task, law: Law, split: Array) -> Law:
    """The law with its mass by active loss, in a row for each formula that was typed."""
    rows = np.zeros((task.problem.spec.count, split.shape[1]))
    rows[task.problem.drawn] = split
    return replace(law, by_loss=rows)
