"""Single runs, with their running time averages."""

from typing import TYPE_CHECKING, cast

import numpy as np

from sgdtui.arrays import Array
from sgdtui.result import Paths, Progress
from sgdtui.solvers.particles import fates
from sgdtui.solvers.particles.engine import Engine, Working
from sgdtui.solvers.particles.stepping import Stepping

if TYPE_CHECKING:
    from sgdtui.solvers.particles.flowing import Flowing

_MOMENTS = 1000
_BUDGET = 2_000_000  # steps of a short polynomial


def trace(engine: Engine, settling: float) -> Working[Paths | None]:
    """The first particles' runs: to the moment asked for, or for many times `settling` steps."""
    task = engine.task
    if not task.settings.paths:
        return None
    horizon = task.exact_moment
    if horizon is None and task.dynamics.continuous:  # any longer would hide the jumps
        horizon = max(settling, 1)
    elif horizon is None:
        horizon = max(_MOMENTS, settling, min(10 * settling, int(_BUDGET / engine.step_cost)))
    steps = np.linspace(0, horizon, _MOMENTS + 1)
    steps = np.unique(steps if task.dynamics.continuous else steps.round())
    runs = engine.start(0, task.settings.paths)
    engine.report = lambda _: Progress("tracing single runs", runs.steps / max(horizon, 1))
    totals = runs.state[: len(task.problem.spec.variables)].copy()
    x, sums = np.empty((2, len(totals), len(runs), len(steps)))
    active = []
    for place, moment in enumerate(steps):
        if isinstance(engine, Stepping):
            yield from engine.run(runs, moment - runs.steps, totals=totals)
        else:
            yield from engine.run(runs, max(moment - runs.steps, 0.0))
            active.append(cast("Flowing", engine).active(runs))
        x[..., place], sums[..., place] = engine.positions(runs), totals
    living = fates.alive(task, x.reshape(len(x), -1)).reshape(x.shape[1:])
    living = np.logical_and.accumulate(living, axis=1)
    average = _trapezoid_means(x) if active else sums / (steps + 1) + engine.origin
    return Paths(
        steps,
        np.where(living, x[task.settings.follow], np.nan),
        np.where(living, average[task.settings.follow], np.nan),
        np.array(active).T if active and active[0] is not None else None,
        task.settings.follow,
    )


def _trapezoid_means(x: Array) -> Array:
    with np.errstate(all="ignore"):
        means = np.cumsum(x[..., 1:] + x[..., :-1], axis=-1) / (2 * np.arange(1, x.shape[-1]))
    return np.concatenate([x[..., :1], means], axis=-1)
