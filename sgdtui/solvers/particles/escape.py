"""Where there is no law: how fast runs are lost, and how the survivors lie."""

import math
from dataclasses import replace

import numpy as np

from sgdtui.arrays import Array, Indices
from sgdtui.result import Progress, Solution
from sgdtui.solvers.particles import fates, rules
from sgdtui.solvers.particles.engine import Engine, Ensemble, Working
from sgdtui.solvers.particles.histogram import sample_marginal
from sgdtui.solvers.particles.length import PILOT, alike
from sgdtui.theory.survey import Survey

_POPULATION = 1 << 17
_BUDGET = 2e9  # steps of a short polynomial, over all the runs
_FEWEST = 400  # lost runs that make a rate, or survivors that make a shape
_PLENTY = 20_000  # lost runs that give the rate to better than 1%
_NUDGE = 1e-5  # of the problem's scale


def escape(engine: Engine) -> Working[tuple[Solution, int]]:
    """The finding, and the number of runs behind it.

    Each lost run is replaced by a copy of a survivor (Fleming and Viot), so that the survivors'
    shape can settle however few would last that long. Time doubles until shape and rate hold still.
    """
    task, survey = engine.task, engine.task.survey
    runs = engine.start(0, min(task.settings.count, _POPULATION // task.problem.dimension))
    definite = fates.has_point_of_no_return(task)
    limit = max(64, int(_BUDGET / (engine.step_cost * max(len(runs), 10_000))))
    engine.report = lambda _: Progress("measuring the escape", min(1, runs.steps / limit))
    chooser = np.random.default_rng(task.settings.seed) if definite else None
    size, length = len(runs), engine.whole(min(limit // 4, max(8, survey.settling_steps // 4)))
    lost, rate, before = 0.0, math.nan, engine.positions(runs)[0]
    steady, agrees, losses = False, False, 0
    spread = _whole_window(engine) if definite else None
    while len(runs) and runs.steps + length <= limit:
        decay, losses, x = yield from _thin(engine, runs, length, chooser)
        if not len(runs) and spread is not None:
            # Runs from one point can all be lost at once, which says nothing of the rate.
            runs, spread, lost = engine.start(size, size, spread), None, math.inf
            continue
        # Copies are not independent, so neither test is pressed as hard as the count would allow.
        allowed = rate * max(6 / math.sqrt(losses + 1), 0.01)
        agrees = losses >= _FEWEST and abs(decay / length - rate) <= allowed
        steady = len(runs) >= _FEWEST and alike(_some(before), _some(x), fates.nearness(survey))
        lost, rate, before, length = lost + decay, decay / length, x, int(runs.steps)
        # The quicker runs are lost, the more of them are near copies, which count as one.
        if losses >= _PLENTY * (1 + 20 * min(rate, 2) if steady and agrees else 200):
            break
    solution = Solution("no-law", survey.theory.summary, steps=int(runs.steps))
    solution = replace(solution, diverged=-math.expm1(-lost))
    if definite and steady:
        solution = replace(
            solution,
            escape_rate=-math.expm1(-rate) if agrees else math.nan,
            quasi_stationary=sample_marginal(np.sort(before), task),
        )
    return solution, size


def _whole_window(engine: Engine) -> Array | None:
    """A box to start from, on a line."""
    survey = engine.task.survey
    if not isinstance(survey, Survey):
        return None
    return np.array([[survey.problem.spec.domain or survey.theory.window]], float)


def _some(x: Array) -> Array:
    return x[:: max(1, len(x) // PILOT)]


def _thin(
    engine: Engine, runs: Ensemble, steps: int, chooser: np.random.Generator | None
) -> Working[tuple[float, int, Array]]:
    """Run on, and replace lost runs by `chooser` or drop them. Gives −log(survival), the losses,
    and survivors from the whole time: at any one moment they are clumps of copies.
    """
    seen = []
    end, stride, decay, losses = runs.steps + steps, 1, 0.0, 0
    while runs.steps < end:
        taken = min(stride, end - runs.steps)
        yield from engine.run(runs, taken)
        x = engine.positions(runs)
        living = fates.alive(engine.task, x)
        survivors, dead = np.flatnonzero(living), np.flatnonzero(~living)
        losses += len(dead)
        seen.append(x[0, survivors[: math.ceil(len(survivors) * min(1, 2 * taken / steps))]])
        decay += math.log(len(runs) / len(survivors)) if len(survivors) else math.inf
        stride *= 2 if len(dead) < len(runs) / 20 else 1
        if chooser and len(survivors):
            _refill(engine, runs, survivors, dead, chooser)
        elif len(dead):
            left = runs.copy(survivors)
            runs.state, runs.keys = left.state, left.keys
        if not len(runs):
            break
    return decay, losses, np.concatenate(seen)


def _refill(
    engine: Engine, runs: Ensemble, survivors: Indices, dead: Indices, chooser: np.random.Generator
) -> None:
    """Put copies of survivors in the places of the dead, at even quantiles."""
    if not len(dead):
        return
    task, ranked = engine.task, survivors[np.argsort(runs.state[0, survivors])]
    dead = chooser.permutation(dead)  # so that the first runs stay a fair sample
    ranks = (np.arange(len(runs)) + chooser.random()) * (len(ranked) / len(runs))
    parents = ranks.astype(np.intp).clip(max=len(ranked) - 1)
    is_copy = np.diff(parents, prepend=-1) == 0
    runs.state[:, dead] = runs.state[:, ranked[parents[is_copy]]]
    if task.problem.spec.maps or not rules.is_random(task):
        # Exact copies would never part, nor would they where only one map spares them. Near ones
        # would be lost in clumps, so the runs also spread over the gaps between the survivors.
        x = np.interp(ranks - 0.5, np.arange(len(ranked)), runs.state[0, ranked])
        runs.state[0, ranked] = x[~is_copy]
        runs.state[0, dead] = x[is_copy] + chooser.normal(
            0, _NUDGE * task.survey.scales[0], len(dead)
        )
