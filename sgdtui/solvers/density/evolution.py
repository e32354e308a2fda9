"""A diffusion's law in time: cells fitted to where it goes, and an error from refining them."""

import math
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sgdtui.arrays import Array
from sgdtui.law import Marginal
from sgdtui.result import Frame, Progress, Solution
from sgdtui.solvers.density import cells, refinement
from sgdtui.solvers.density.equation import Equation
from sgdtui.solvers.density.scharfetter_gummel import Chain, chain
from sgdtui.solvers.density.stationary import Room, rooms, start_marginal
from sgdtui.solvers.measure import grid_law
from sgdtui.solvers.task import Solving, Task
from sgdtui.theory.survey import Survey

_PILOT_CELLS = 384
_COUNTS = [1024 << doublings for doublings in range(7)]
_MANY_CELLS = 1 << 13  # frames stop here, and a single law settles for less
_WANTED_ERROR = 1e-4
_STEP_ERROR = 1e-8
_PILOT_STEP_ERROR = 1e-4
_TRACE = 1e-9  # less than this leaks from the grid without any run diverging
_ABSENT = 1e-16  # the grid ends where no more than this has been beyond it


@dataclass(frozen=True, eq=False)
class _Layout:
    """Where cells are wanted: `shares` of them between neighbouring `x`."""

    equation: Equation
    line: list[Room]
    x: Array
    shares: Array

    def chain(self, count: int) -> Chain:
        survey = self.equation.survey
        marks = np.concatenate(
            [survey.land.kinks.mean(axis=1), survey.start[np.diff(survey.start)[:, 0] > 0].ravel()]
        )
        edges = cells.snapped(cells.spread_evenly(self.x, self.shares, count), marks)
        cuts = np.array([room.stretch.low for room in self.line])
        return chain(self.equation, self.line, cells.snapped(edges, cuts))


def solve(task: Task, equation: Equation, steps: int) -> Solving:
    if steps == 0:
        start = start_marginal(task.survey.start)
        law = grid_law(task, start, np.zeros(len(start.mass)), (start.edges[0], start.edges[-1]))
        yield Solution(laws=(law,), steps=0, detail="the start")
        return
    line, time, wanted = rooms(equation), steps * equation.eta, task.settings.cells
    visited = _visited(line, task.survey.start)
    layout = yield from _layout(equation, line, [time])
    counts = [wanted] if wanted else _COUNTS
    # Too few cells say nothing of their own error, so they are held against more.
    guide = counts[0] if counts[0] >= 256 else 2 * _COUNTS[0]
    laws = []
    for count in (guide // 4, guide // 2):
        laws.append((yield from _run(layout, count, time)).marginal)
    for count in counts:
        done = yield from _run(layout, count, time)
        if done.diverged > 1 - _TRACE:
            message = (
                "Every run of this diffusion has left for infinity, or left the losses' domain, "
                f"by step {steps}. Ask for fewer steps, or change the start."
            )
            yield Solution("no-law", message, steps=steps, diverged=1.0)
            return
        laws = [*laws[-3:], done.marginal]
        marginal, slack = refinement.best(laws)
        slack = np.minimum(slack + cells.faded(done.error / (1 - done.diverged), marginal.mass), 1)
        law = grid_law(task, marginal, slack, (visited[0].stretch.low, visited[-1].stretch.high))
        diverged = done.diverged if done.diverged > _TRACE else math.nan
        answer = Solution(laws=(law,), steps=steps, detail=f"{count} cells", diverged=diverged)
        if not wanted and count == counts[-1] and law.cdf_error > cells.ACCEPTED_ERROR:
            message = (
                f"The CDF may be off by {law.cdf_error:.1g}: the law is narrow beside the way it "
                "travels. Set more cells, or start nearer to where it ends."
            )
            answer = replace(answer, status="unconverged", message=message)
        yield answer
        if law.cdf_error <= (_WANTED_ERROR if count < _MANY_CELLS else cells.ACCEPTED_ERROR):
            return


def frames(task: Task, equation: Equation, steps: Sequence[int]) -> Iterator[Frame | Progress]:
    line = rooms(equation)
    visited = _visited(line, task.survey.start)
    times = [step * equation.eta for step in steps if step] or [equation.eta]
    samples = times[:: -math.ceil(len(times) / 8)][::-1]
    layout = yield from _layout(equation, line, samples)
    count = task.settings.cells or (yield from _enough_cells(layout, samples))
    moving = layout.chain(count)
    start = start_marginal(task.survey.start)
    # V is finite only between two roots of D, and a point has infinite free energy.
    has_energy = [room.stretch.kind for room in visited] == ["noisy"]
    for step in steps:
        yield from moving.run_to(step * equation.eta, _STEP_ERROR)
        if moving.diverged > 1 - _TRACE:
            return
        finite = has_energy and moving.diverged < _TRACE and (step or not start.is_atom.any())
        energy = moving.free_energy(equation.eta) if finite else math.nan
        yield Frame(step, moving.marginal if step else start, free_energy=energy)


def _run(layout: _Layout, count: int, time: float) -> Generator[Progress, None, Chain]:
    moving = layout.chain(count)
    yield from moving.run_to(time, _STEP_ERROR)
    return moving


def _enough_cells(layout: _Layout, times: Sequence[float]) -> Generator[Progress, None, int]:
    count, before = _COUNTS[0] // 2, []
    while count < _MANY_CELLS:
        moving, laws = layout.chain(count), []
        for time in times:
            yield from moving.run_to(time, _PILOT_STEP_ERROR / 10)
            laws.append(moving.marginal)
        gaps = [
            refinement.gap(fine, coarse).max() for fine, coarse in zip(laws, before, strict=False)
        ]
        if gaps and max(gaps) <= cells.ACCEPTED_ERROR:
            break
        count, before = 2 * count, laws
    return count


def _visited(line: list[Room], start: Array) -> list[Room]:
    """The rooms that runs can be in, left to right."""
    found = set()
    for index, room in enumerate(line):
        low, high = room.stretch[:2]
        on_end = (start[:, 0] == start[:, 1]) & np.isin(start[:, 0], (low, high))
        if ((start[:, 1] > low) & (start[:, 0] < high) | on_end).any():
            found.add(index)
            for side, direction in enumerate((-1, 1)):
                here = index
                while line[here].lets_out(side) and 0 <= here + direction < len(line):
                    here += direction
                    if line[here].stretch.kind != "undefined":
                        found.add(here)
    return [line[index] for index in sorted(found)]


def _layout(
    equation: Equation, line: list[Room], times: Sequence[float]
) -> Generator[Progress, None, _Layout]:
    """Run on a coarse grid, fit the grid to what was seen, and repeat until it stops shrinking."""
    survey = equation.survey
    narrowest = equation.nudge(survey.start.max()) / 2
    layout = _Layout(equation, line, _widest_grid(equation, line, narrowest), np.ones(_PILOT_CELLS))
    on_the_way = np.geomspace(min(equation.eta, times[0] / 16), times[-1], 24)
    before = math.inf
    for attempt in range(8):
        moving = layout.chain(_PILOT_CELLS)
        x, seen = moving.edges, moving.mass[1:-1].copy()
        width = float(np.median(np.diff(x)))
        if attempt > 1 and width > before / 2:
            break
        needs, before = np.zeros((2, len(seen))), width
        for time in np.union1d(on_the_way, times).tolist():
            yield from moving.run_to(time, _PILOT_STEP_ERROR)
            marginal = moving.marginal
            needs[int(time in times)] += _need(marginal)
            seen = np.maximum(seen, marginal.mass)
        held = np.flatnonzero(seen > _ABSENT)
        first, last = max(held[0] - 2, 0), min(held[-1] + 3, len(seen))
        if x[last] - x[first] < narrowest:
            break
        x, needs = x[first : last + 1], needs[:, first:last]
        parts = (needs[0], needs[1], np.diff(_stretched(survey, x)))
        layout = _Layout(equation, line, x, _graded(x, cells.blend(parts, (0.3, 0.5, 0.2))))
    return layout


def _stretched(survey: Survey, x: Array) -> Array:
    """A coordinate that is linear among the problem's features, and logarithmic far from them."""
    return np.arcsinh(4 * (x - survey.centre) / survey.scale)


def _widest_grid(equation: Equation, line: list[Room], narrowest: float) -> Array:
    survey, start = equation.survey, equation.survey.start
    visited, radius = _visited(line, start), 1e8 * survey.scale
    low = max(visited[0].stretch.low, equation.reach[0], survey.centre - radius)
    high = min(visited[-1].stretch.high, equation.reach[1], survey.centre + radius)
    low, high = min(low, start.min()), max(high, start.max())
    ends = np.array([low, max(high, low + narrowest)])
    x = survey.centre + survey.scale / 4 * np.sinh(
        np.linspace(*_stretched(survey, ends), _PILOT_CELLS + 1)
    )
    x[[0, -1]] = ends
    return np.asarray(x)


def _need(marginal: Marginal) -> Array:
    """The share of the cells that each cell of one law should get."""
    density = marginal.density
    steps = np.abs(np.diff(density, prepend=0.0, append=0.0))
    need = np.sqrt((steps[1:] + steps[:-1] + density / 16) * marginal.widths)
    return np.asarray(need / max(need.sum(), 1e-300))


def _graded(x: Array, shares: Array) -> Array:
    """Shares whose cells change width slowly, since a sudden change costs an order."""
    widths = np.diff(x)
    logs = np.log(shares / widths)
    for _ in range(4):
        padded = np.pad(logs, 1, "edge")
        logs = (padded[:-2] + 2 * logs + padded[2:]) / 4
    return np.asarray(np.maximum(np.exp(logs) * widths, shares / 2))
