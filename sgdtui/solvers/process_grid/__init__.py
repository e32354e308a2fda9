"""The laws of the stochastic gradient process on a grid of cells, without sampling."""

from sgdtui.problem.spec import MAX_LOSSES
from sgdtui.result import Solution
from sgdtui.solvers.process_grid import evolution, stationary
from sgdtui.solvers.process_grid.evolution import evolve
from sgdtui.solvers.task import Solving, Task

__all__ = ["evolve", "solve"]


def solve(task: Task) -> Solving:
    if task.problem.size > MAX_LOSSES:
        message = f"Each loss needs its own density, so {MAX_LOSSES:,} is the most. Use process."
        yield Solution("not-applicable", message)
    elif task.exact_moment is not None:
        yield from evolution.solve(task, task.exact_moment)
    elif task.survey.obstacle:
        yield Solution("not-applicable", task.survey.obstacle)
    elif not task.survey.steps.complete:
        message = "There are too many distinct batches to list. Lower batch, or use process."
        yield Solution("not-applicable", message)
    elif not task.survey.traps:
        yield Solution("no-law", stationary.NO_LAW)
    else:
        yield from stationary.solve(task)
