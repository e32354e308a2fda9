"""A diffusion's law in time: on ever more cells, until it stops changing."""

import math
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace

import numpy as np

from sgdtui.law import Marginal
from sgdtui.result import Frame, Progress, Solution
from sgdtui.solvers.density import flow
from sgdtui.solvers.density.equation import Equation
from sgdtui.solvers.density.layout import Layout, fit
from sgdtui.solvers.density.rooms import Room, rooms
from sgdtui.solvers.density.scharfetter_gummel import Chain
from sgdtui.solvers.measure import grid_law
from sgdtui.solvers.settings import DEFAULT_TOLERANCE
from sgdtui.solvers.slack import by_refinement, cdf_apart, faded
from sgdtui.solvers.starts import start_marginal
from sgdtui.solvers.task import Solving, Task

_COUNTS = [1024 << doublings for doublings in range(7)]
_MANY_CELLS = 1 << 13  # frames stop here, and a single law settles for less
_WANTED_ERROR = 1e-4
_STEP_ERROR = 1e-8
_ROUGH_STEP_ERROR = 1e-5
_CUT_TAIL = 1e5  # how many times its own mass the last cell of a tail counts in the error
_TRACE = 1e-9  # less than this leaks from the grid without any run diverging


def solve(task: Task, equation: Equation, steps: int) -> Solving:
    line, time, wanted = rooms(equation), steps * equation.eta, task.settings.cells
    if known := _without_noise(equation, line, steps):
        way = task.survey.scale + np.ptp(np.append(known.edges, task.survey.start))
        ends, slack = (known.edges[0], known.edges[-1]), np.zeros(len(known.mass))
        law = grid_law(task, known, slack, ends, missed=flow.TOLERANCE * way if steps else 0.0)
        yield Solution(laws=(law,), steps=steps, detail="no noise yet")
        return
    layout = yield from fit(equation, line, [time])
    support = (layout.rooms[0].stretch.low, layout.rooms[-1].stretch.high)
    counts = [wanted] if wanted else _COUNTS
    # Too few cells say nothing of their own error, so they are held against more.
    guide = counts[0] if counts[0] >= 256 else 2 * _COUNTS[0]
    laws = []
    for count in (guide // 4, guide // 2):
        laws.append((yield from _run(layout, count, time)).law)
    for count in counts:
        done = yield from _run(layout, count, time)
        if done.diverged > 1 - _TRACE:
            message = (
                "Every run of this diffusion has left for infinity, or left the losses' domain, "
                f"by step {steps}. Ask for fewer steps, or change the start."
            )
            yield Solution("no-law", message, steps=steps, diverged=1.0)
            return
        laws = [*laws[-3:], done.law]
        marginal, slack = by_refinement(laws)
        slack += faded(done.error / (1 - done.diverged), marginal)
        # The grid cuts an endless tail, which may be heavy enough to hold much of the mean.
        cut = marginal.mass[[0, -1]] * np.isinf(support)
        slack[[0, -1]] += np.minimum(_CUT_TAIL * cut, np.maximum(cut, _WANTED_ERROR / 10))
        enough = slack.max() <= (_WANTED_ERROR if count < _MANY_CELLS else DEFAULT_TOLERANCE)
        if not (enough or task.interim or count == counts[-1]):
            yield Progress("refining")
            continue
        law = grid_law(task, marginal, np.minimum(slack, 1), support)
        diverged = done.diverged if done.diverged > _TRACE else math.nan
        answer = Solution(laws=(law,), steps=steps, detail=f"{count} cells", diverged=diverged)
        if not wanted and count == counts[-1] and not enough:
            message = (
                f"The CDF may be off by {law.cdf_error:.1g}: the law is too narrow for cells that "
                "cover its way. Set more cells, or change the start."
            )
            answer = replace(answer, status="unconverged", message=message)
        yield answer
        if enough:
            return


def frames(task: Task, equation: Equation, steps: Sequence[int]) -> Iterator[Frame | Progress]:
    line = rooms(equation)
    times = [step * equation.eta for step in steps if step] or [equation.eta]
    samples = times[:: -math.ceil(len(times) / 8)][::-1]
    layout = yield from fit(equation, line, samples)
    count = task.settings.cells or (yield from _enough_cells(layout, samples))
    moving = layout.chain(count)
    # V is finite only between two roots of D, and an atom has infinite free energy.
    has_energy = [room.stretch.kind for room in layout.rooms] == ["noisy"] and not layout.holds
    for step in steps:
        law = _without_noise(equation, line, step)
        if law is None:
            yield from moving.run_to(step * equation.eta, _STEP_ERROR)
            law = moving.law
        if moving.diverged > 1 - _TRACE:
            return
        finite = has_energy and moving.diverged < _TRACE and not law.is_atom.any()
        yield Frame(step, law, free_energy=moving.free_energy(equation.eta) if finite else math.nan)


def _without_noise(equation: Equation, line: list[Room], steps: int) -> Marginal | None:
    """The law, if it is still the start or has only been carried along by the drift."""
    if steps == 0:
        return start_marginal(equation.survey.start)
    places = flow.carried(equation, line, steps * equation.eta)
    return None if places is None else Marginal.of_atoms(places)


def _run(layout: Layout, count: int, time: float) -> Generator[Progress, None, Chain]:
    moving = layout.chain(count)
    yield from moving.run_to(time, _STEP_ERROR)
    return moving


def _enough_cells(layout: Layout, times: Sequence[float]) -> Generator[Progress, None, int]:
    count = _COUNTS[0] // 2
    before: list[Marginal] = []
    while count < _MANY_CELLS:
        moving, laws = layout.chain(count), []
        for time in times:
            yield from moving.run_to(time, _ROUGH_STEP_ERROR)
            laws.append(moving.law)
        gaps = [cdf_apart(fine, coarse).max() for fine, coarse in zip(laws, before, strict=False)]
        if gaps and max(gaps) <= DEFAULT_TOLERANCE:
            break
        count, before = 2 * count, laws
    return count
