"""A diffusion's law in time: cells fitted to where it goes, and an error from refining them."""

import math
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sgdtui.arrays import Array
from sgdtui.law import Marginal
from sgdtui.result import Frame, Progress, Solution
from sgdtui.solvers.density import cells
from sgdtui.solvers.density.equation import Equation
from sgdtui.solvers.density.scharfetter_gummel import Chain, chain
from sgdtui.solvers.density.stationary import Room, rooms, start_marginal
from sgdtui.solvers.measure import grid_law
from sgdtui.solvers.task import Solving, Task

_PILOT_CELLS = 384
_FIRST_CELLS = 1024
_MOST_CELLS = 1 << 15
_MOST_FRAME_CELLS = 1 << 13
_WANTED_ERROR = 1e-4
_STEP_ERROR = 1e-8
_PILOT_STEP_ERROR = 1e-4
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
    line = rooms(equation)
    visited = _visited(line, task.survey.start)
    if steps == 0:
        start = start_marginal(task.survey.start)
        law = grid_law(task, start, np.zeros(len(start.mass)), (start.edges[0], start.edges[-1]))
        yield Solution(laws=(law,), steps=0, detail="the start")
        return
    time, wanted = steps * equation.eta, task.settings.cells
    layout = yield from _layout(equation, line, [time])
    support = (visited[0].stretch.low, visited[-1].stretch.high)
    count = wanted or _FIRST_CELLS
    # Too few cells say nothing of their own error, so they are held against more.
    sizes = [count // 4, count // 2] if count >= 256 else [_FIRST_CELLS // 2, _FIRST_CELLS]
    others = []
    for size in sizes:
        others.append((yield from _run(layout, size, time)).marginal)
    while True:
        done = yield from _run(layout, count, time)
        if done.diverged > 1 - 1e-9:
            message = (
                f"Every run of this diffusion has left for infinity, or left the losses' domain, "
                f"by step {steps}. Ask for fewer steps, or change the start."
            )
            yield Solution("no-law", message, steps=steps, diverged=1.0)
            return
        slack = _slack(done, others[-1], others[-2])
        law = grid_law(task, done.marginal, slack, support)
        diverged = done.diverged if done.diverged > 1e-9 else math.nan
        answer = Solution(laws=(law,), steps=steps, detail=f"{count} cells", diverged=diverged)
        last = bool(wanted) or count >= _MOST_CELLS or law.cdf_error <= _WANTED_ERROR
        if last and not wanted and law.cdf_error > cells.ACCEPTED_ERROR:
            message = (
                f"The CDF may be off by {law.cdf_error:.1g}: the law is narrow beside the way it "
                "travels. Set more cells, or start nearer to where it ends."
            )
            answer = replace(answer, status="unconverged", message=message)
        yield answer
        if last:
            return
        others, count = [others[-1], done.marginal], 2 * count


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
        if moving.diverged > 1 - 1e-9:
            return
        finite = has_energy and moving.diverged < 1e-9 and (step or not start.is_atom.any())
        energy = moving.free_energy(equation.eta) if finite else math.nan
        yield Frame(step, moving.marginal if step else start, free_energy=energy)


def _run(layout: _Layout, count: int, time: float) -> Generator[Progress, None, Chain]:
    moving = layout.chain(count)
    yield from moving.run_to(time, _STEP_ERROR)
    return moving


def _enough_cells(layout: _Layout, times: Sequence[float]) -> Generator[Progress, None, int]:
    count, before = _FIRST_CELLS // 2, []
    while count < _MOST_FRAME_CELLS:
        moving, laws = layout.chain(count), []
        for time in times:
            yield from moving.run_to(time, _PILOT_STEP_ERROR / 10)
            laws.append(moving.marginal)
        gaps = [_gap(fine, coarse).max() for fine, coarse in zip(laws, before, strict=False)]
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
    survey, start = equation.survey, equation.survey.start
    visited, unit = _visited(line, start), survey.scale / 4
    radius = 1e8 * survey.scale
    low = min(max(visited[0].stretch.low, equation.reach[0], survey.centre - radius), start.min())
    high = max(
        min(visited[-1].stretch.high, equation.reach[1], survey.centre + radius), start.max()
    )
    room_for_cells = 4096 * equation.nudge(start.max()) * 1e-4
    ends = np.arcsinh((np.array([low, max(high, low + room_for_cells)]) - survey.centre) / unit)
    x = survey.centre + unit * np.sinh(np.linspace(*ends, _PILOT_CELLS + 1))
    x[0], x[-1] = low, max(high, low + room_for_cells)
    layout = _Layout(equation, line, x, np.ones(_PILOT_CELLS))
    on_the_way = np.geomspace(min(equation.eta, times[0] / 16), times[-1], 24)
    for attempt in range(8):
        moving = layout.chain(_PILOT_CELLS)
        x, needs, seen = (
            moving.edges,
            np.zeros((2, len(moving.edges) - 1)),
            moving.mass[1:-1].copy(),
        )
        for time in np.union1d(on_the_way, times).tolist():
            yield from moving.run_to(time, _PILOT_STEP_ERROR)
            needs[int(time in times)] += _need(moving.marginal)
            seen = np.maximum(seen, moving.marginal.mass)
        held = np.flatnonzero(seen > _ABSENT)
        first, last = max(held[0] - 2, 0), min(held[-1] + 3, len(seen))
        if x[last] - x[first] < room_for_cells:
            break
        x, needs = x[first : last + 1], needs[:, first:last]
        floor = np.diff(np.arcsinh((x - survey.centre) / unit))
        parts = ((0.3, needs[0]), (0.5, needs[1]), (0.2, floor))
        shares = sum(weight * each / max(each.sum(), 1e-300) for weight, each in parts)
        layout = _Layout(equation, line, x, _graded(x, np.asarray(shares)))
        if (
            attempt
            and np.median(np.diff(layout.chain(_PILOT_CELLS).edges))
            > np.median(np.diff(moving.edges)) / 2
        ):
            break
    return layout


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


def _gap(ours: Marginal, theirs: Marginal) -> Array:
    """The largest difference of the CDFs in each of our cells."""
    x = np.union1d(ours.edges, theirs.edges)
    below, above = (
        np.abs(ours.cdf(x) - theirs.cdf(x)),
        np.abs(ours.survival(x) - theirs.survival(x)),
    )
    gap = np.where(ours.cdf(x) < 0.5, below, above)
    return np.maximum.reduceat(np.maximum(gap[1:], gap[:-1]), np.searchsorted(x, ours.left))


def _slack(done: Chain, other: Marginal, coarsest: Marginal) -> Array:
    """The change from the last grid, enlarged by as much as the changes are slow to shrink."""
    ours = done.marginal
    gap, before = _gap(ours, other), _gap(other, coarsest)
    if len(other.mass) > len(ours.mass):
        slack = gap + cells.faded(2 * before.max(), ours.mass)
    else:
        ratio = before.max() / max(gap.max(), 1e-300)
        slack = gap * min(max(2 / max(ratio - 1, 0.1), 1.0), 20.0)
        slack += cells.faded(
            slack.max() / 8, ours.mass
        )  # the error need not vanish where the gap does
    return np.minimum(slack + cells.faded(done.error / (1 - done.diverged), ours.mass), 1.0)
