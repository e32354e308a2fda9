"""Single runs, with their running time averages."""

import numpy as np

from sgdtui.result import Paths, Progress
from sgdtui.solvers.particles import fates
from sgdtui.solvers.particles.engine import Engine, Working

_MOMENTS = 1000
_BUDGET = 2_000_000  # steps of a short polynomial


def trace(engine: Engine, settling: int) -> Working[Paths | None]:
    """The first particles' runs: to the moment asked for, or for many times `settling` steps."""
    task = engine.task
    if not task.settings.paths:
        return None
    horizon = task.moment
    if horizon is None:
        horizon = max(_MOMENTS, settling, min(10 * settling, int(_BUDGET / engine.step_cost)))
    steps = np.unique(np.linspace(0, horizon, _MOMENTS + 1).round())
    runs = engine.start(0, task.settings.paths)
    engine.report = lambda _: Progress("tracing single runs", runs.steps / max(horizon, 1))
    totals = runs.state[:1].copy()
    x, sums = np.empty((2, len(runs), len(steps)))
    for place, moment in enumerate(steps):
        yield from engine.run(runs, int(moment) - runs.steps, totals=totals)
        x[:, place], sums[:, place] = engine.positions(runs)[0], totals[0]
    living = np.logical_and.accumulate(fates.alive(task, x.reshape(1, -1)).reshape(x.shape), axis=1)
    average = sums / (steps + 1) + engine.origin
    return Paths(steps, np.where(living, x, np.nan), np.where(living, average, np.nan))
