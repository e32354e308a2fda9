"""How long runs must be to stand for the stationary law. A pilot decides, never the clock."""

import importlib
import math
from dataclasses import dataclass

import numpy as np
from sgdtui_kernels import draws

from sgdtui.arrays import Array
from sgdtui.result import Progress
from sgdtui.solvers.particles import fates
from sgdtui.solvers.particles.engine import Engine, Ensemble, Working
from sgdtui.solvers.settings import MAX_COUNT
from sgdtui.theory.survey import Survey

PILOT = 4096
SETTLING_BUDGET = 4_000_000  # steps of a short polynomial, for each run
MIXING_BUDGET = 500_000
UNSETTLED_STEPS = 50_000

# A run's extra steps are a sum of three even draws. That weighs the phases of a cycle equally if
# its period divides one of these, and to within (period/700)³ if not.
_STAGGER = (240, 224, 198)
_LEFT_BY_PILOT = 0.06  # the largest CDF difference that the pilot can overlook
_BIAS = 0.1  # the bias to aim for, in units of 1/√count


@dataclass(frozen=True)
class Plan:
    steps: int
    staggered: bool = False  # whether each run goes on for a random number of steps more
    shortfall: str = ""  # why the runs do not reach the stationary law, if they do not


def plan(engine: Engine) -> Working[Plan]:
    task, survey = engine.task, engine.task.survey
    if task.moment is not None:
        return Plan(task.moment)
    engine.report = lambda _: Progress("finding how long to run")
    folds = math.log(math.sqrt(max(task.settings.count, PILOT)) / _BIAS)  # factors of e to forget
    mixing = folds * _mixing_steps(survey)
    mixes = mixing <= _affordable(engine, MIXING_BUDGET)
    # A slow problem with dear steps is still owed its answer; one that never settles is not.
    limit = min(
        SETTLING_BUDGET, max(SETTLING_BUDGET / engine.step_cost, 16 * survey.settling_steps)
    )
    staggered, settled = False, None
    if survey.settling_steps <= limit:
        staggered = yield from _may_cycle(engine)
        settled = yield from _settling_time(engine, staggered, mixes, limit)
    if settled is None:
        steps = math.ceil(_affordable(engine, UNSETTLED_STEPS))
        needed = max(limit, survey.settling_steps * folds / 4, mixing)
        shortfall = (
            f"The particles have not settled after {steps:,} steps: they would need more than "
            f"{needed:.2g}. Set steps to run that long, or use ulam."
        )
        return Plan(steps, staggered, shortfall)
    steps = math.ceil(settled * folds / -math.log(_LEFT_BY_PILOT))
    if mixes:
        return Plan(max(steps, math.ceil(mixing)), staggered)
    needed_text = f"about {mixing:.2g}" if math.isfinite(mixing) else "more than 1e+308"
    shortfall = (
        f"The particles have not mixed between the wells: they would need {needed_text} steps, "
        f"and took {steps:,}. Their shares of the wells still reflect the start. "
        "Use ulam for the stationary law, or set steps."
    )
    return Plan(steps, staggered, shortfall)


def stagger(engine: Engine, ensemble: Ensemble) -> Working[None]:
    """Stop each run at a random later step, so that a periodic law is averaged over its phases."""
    stops = np.full(len(ensemble), ensemble.steps + 1)
    for stream, width in enumerate(_STAGGER, start=1):
        stops += (width * draws.uniforms(ensemble.keys, stream)).astype(np.int64)
    yield from engine.run(ensemble, sum(_STAGGER), stops)


def alike(a: Array, b: Array, blur: float) -> bool:
    """Whether two samples pass Kolmogorov and Smirnov's test, at 0.1%, if moved by up to `blur`."""
    if not len(a) or not len(b):
        return len(a) == len(b)
    a, b = np.sort(a), np.sort(b)
    gap = max(
        (np.arange(1, len(u) + 1) / len(u) - np.searchsorted(v, u + blur, "right") / len(v)).max()
        for u, v in ((a, b), (b, a))
    )
    return bool(gap <= 1.95 * math.sqrt(1 / len(a) + 1 / len(b)))


def _affordable(engine: Engine, budget: int) -> float:
    """The steps that a budget buys. Fewer particles than the default may each run for longer."""
    fewer = 100_000 / np.clip(engine.task.settings.count, 10_000, 100_000)
    return float(budget * fewer / engine.step_cost)


def _mixing_steps(survey: Survey) -> float:
    """The steps in which runs forget their first well by a factor e; 0 if no well can hold them.

    No pilot could tell a rare passage from none, so the chain on a grid is asked.
    """
    counts = [len(survey.wells_in(trap)) for trap in survey.traps if trap.kind != "plateau"]
    wells = survey.land.minimisers
    stray = any(not any(t.low <= well <= t.high for t in survey.traps) for well in wells)
    inside = all(
        any(trap.low <= low and high <= trap.high for trap in survey.traps)
        for low, high in survey.start
    )
    if max(counts, default=0) < 2 and (inside or not stray):
        return 0.0
    return float(importlib.import_module("sgdtui.solvers.ulam.chances").mixing_steps(survey))


def _may_cycle(engine: Engine) -> Working[bool]:
    """False if the maps keep order, or if a run and its own next step merge under equal draws."""
    survey = engine.task.survey
    if survey.steps.affine is not None:
        return False
    x = np.concatenate([survey.points_in(trap) for trap in survey.traps])
    if not len(survey.land.kinks) and not (survey.images.steps.slopes(x) < 0).any():
        return False
    steps = max(2 * survey.settling_steps, 128)
    runs = engine.start(MAX_COUNT, PILOT // 8)
    yield from engine.run(runs, steps // 2)
    twins = runs.copy()
    yield from engine.run(twins, 1)
    runs.steps += 1
    before = engine.positions(runs), engine.positions(twins)
    yield from engine.run(runs, steps)
    yield from engine.run(twins, steps)
    with np.errstate(all="ignore"):
        apart = np.abs(engine.positions(runs) - engine.positions(twins))[0]
        close = 1e-3 * np.abs(before[0] - before[1])[0]
    return bool(np.mean(apart > close + fates.nearness(survey)) > 0.01)


def _settling_time(
    engine: Engine, staggered: bool, must_arrive: bool, limit: float
) -> Working[int | None]:
    """The first of a doubling series of times T from which the pilot looks stationary.

    The law at T must be that at 2T. That alone would pass a slow drift, so the runs must also move
    no further from T to 2T than from T/2 to T: they have forgotten all that they ever will.
    """
    task, blur = engine.task, fates.nearness(engine.task.survey)
    pilot = engine.start(MAX_COUNT, PILOT)  # numbered past any particle of the answer
    steps = max(task.survey.settling_steps // 3, sum(_STAGGER) if staggered else 4)
    views: list[Array] = []
    while steps <= limit or len(views) < 3:
        yield from engine.run(pilot, steps - pilot.steps)
        seen = pilot.copy()
        if staggered:
            yield from stagger(engine, seen)
        x = engine.positions(seen)
        views = [*views[-2:], np.where(fates.alive(task, x), x, np.nan)]
        if len(views) == 3 and not (must_arrive and fates.on_the_way(task, views[1]).mean() > 0.01):
            living = np.isfinite(views[2][0])
            early, middle, late = (view[:, living] for view in views)
            with np.errstate(over="ignore"):
                moves = np.abs(middle - early), np.abs(late - middle)
            pairs = [*zip(middle, late, strict=True), *zip(*moves, strict=True)]
            if all(alike(a, b, blur) for a, b in pairs):
                return steps // 2
        steps *= 2
    return None
