"""The law of one ensemble at several moments on its way from the start."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from sgdtui.result import Frame, Progress
from sgdtui.solvers.particles import fates
from sgdtui.solvers.particles.histogram import sample_marginal
from sgdtui.solvers.particles.length import PILOT, affordable_count
from sgdtui.solvers.particles.methods import make_engine, obstacle, own_task
from sgdtui.solvers.task import AnyTask

_MOST_RUNS = 1 << 17


def evolve(task: AnyTask, steps: Sequence[float]) -> Iterator[Frame | Progress]:
    """Frames of the runs that have not diverged."""
    until = {"steps": steps[-1], "time": None}
    task = own_task(replace(task, settings=task.settings.model_copy(update=until)))
    if obstacle(task):
        return
    followed = task.settings.follow
    with ThreadPoolExecutor(task.threads) as pool:
        engine = yield from make_engine(task, pool)
        yield from engine.choose_time_step()
        most = max(_MOST_RUNS // task.problem.dimension, PILOT)
        runs = engine.start(0, min(affordable_count(engine, steps[-1]), most))
        # Epochs are compared at their ends, where their stationary law is taken.
        for moment in sorted(
            {min(engine.whole(each), steps[-1]) if engine.period > 1 else each for each in steps}
        ):
            yield from engine.run(runs, moment - runs.steps)
            x = engine.positions(runs)
            living = x[followed, fates.alive(task, x)]
            if len(living):
                marginal = sample_marginal(np.sort(living), task, followed)
                yield Frame(moment, marginal, variable=followed)
