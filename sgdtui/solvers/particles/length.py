"""How long runs must be to stand for the stationary law. A pilot decides, never the clock."""

import math
from dataclasses import dataclass

import numpy as np
from sgdtui_kernels import draws

from sgdtui.arrays import Array
from sgdtui.problem.dynamics import SGD
from sgdtui.result import Progress
from sgdtui.solvers.particles import fates, rules
from sgdtui.solvers.particles.engine import Engine, Ensemble, Working
from sgdtui.solvers.particles.mixing import cdf_gap, mixing_steps
from sgdtui.solvers.particles.stepping import Stepping
from sgdtui.solvers.settings import MAX_COUNT
from sgdtui.solvers.task import AnyTask
from sgdtui.theory.common import AnySurvey
from sgdtui.theory.space.survey import Space
from sgdtui.theory.survey import Survey

PILOT = 4096
SETTLING_BUDGET = 4_000_000  # steps of a short polynomial, for each run
MIXING_BUDGET = 500_000
UNSETTLED_STEPS = 50_000

# A run's extra steps are a sum of three even draws. That weighs the phases of a cycle equally if
# its period divides one of these, and to within (period/700)³ if not.
_STAGGER = (240, 224, 198)
_PILOT_FOLDS = -math.log(0.06)  # the pilot can overlook a CDF difference of 0.06
_LONG = 4000  # steps of a short polynomial: from here on, a closer estimate pays for itself
_WORK = 1.6e10  # steps of a short polynomial, over all the runs, where no count was asked for
_BIAS = 0.1  # the bias to aim for, in units of 1/√count


@dataclass(frozen=True)
class Plan:
    steps: float
    staggered: bool = False  # whether each run goes on for a random number of steps more
    shortfall: str = ""  # why the runs do not reach the stationary law, if they do not


def plan(engine: Engine) -> Working[Plan]:
    task, survey = engine.task, engine.task.survey
    if task.exact_moment is not None:
        return Plan(task.exact_moment)
    if _forgets_in_an_epoch(engine):
        return Plan(engine.period)
    engine.report = lambda _: Progress("finding how long to run")
    is_sgd = task.dynamics == SGD
    folds = math.log(math.sqrt(max(task.settings.count, PILOT)) / _BIAS)  # factors of e to forget
    limit = _limit(engine)
    allowed = _affordable(engine, MIXING_BUDGET)
    if not (is_sgd and task.problem.dimension == 1):
        allowed = max(allowed, min(8 * survey.settling_steps, limit))
    mixing = folds * (yield from mixing_steps(engine, min(allowed, SETTLING_BUDGET) / folds))
    mixes = mixing <= allowed
    staggered, steps = False, None
    if survey.settling_steps <= limit:
        staggered = yield from _may_cycle(engine)
        if not staggered or engine.period == 1 or engine.period * sum(_STAGGER) <= limit:
            steps = yield from _pilot(engine, staggered, mixes, limit, folds)
    if steps is None:
        steps = engine.whole(max(_affordable(engine, UNSETTLED_STEPS), _is_dear(task) * limit / 8))
        staggered = staggered and engine.period * sum(_STAGGER) <= max(limit, sum(_STAGGER))
        needed = max(2 * max(limit, steps), survey.settling_steps * folds / 4, mixing)
        instead = ", or use ulam" if is_sgd and task.problem.dimension <= 2 else ""
        shortfall = (
            f"The particles have not settled after {steps:,} steps: they would need at least "
            f"{needed:.2g}. Set steps to run that long{instead}."
        )
        if survey.has_law is None:
            shortfall += " Theory cannot tell whether they ever will."
        return Plan(steps, staggered, shortfall)
    if mixes:
        return Plan(engine.whole(max(steps, mixing)), staggered)
    steps, unknown = (
        engine.whole(steps),
        "countless" if is_sgd and task.problem.dimension == 1 else f"far more than {allowed:.2g}",
    )
    needed_text = f"about {mixing:.2g}" if math.isfinite(mixing) else unknown
    shortfall = (
        f"The particles have not mixed between the wells: they would need {needed_text} steps, "
        f"and took {steps:,}. Their shares of the wells still reflect the start. "
        f"{_advice(task, mixing)}"
    )
    return Plan(steps, staggered, shortfall)


def affordable_count(engine: Engine, steps: float) -> int:
    """The count that was asked for. With data or several variables, the default is by cost."""
    settings = engine.task.settings
    if "count" in settings.model_fields_set or not _is_dear(engine.task):
        return settings.count
    runs = _WORK / (max(steps, 1) * engine.step_cost)
    return settings.count if runs >= settings.count else max(PILOT, 1 << int(math.log2(runs + 1)))


def obstacle(engine: Engine) -> str:
    """Why no stationary law can be taken at the ends of epochs, if none can."""
    epochs = 1 if _forgets_in_an_epoch(engine) else 4
    if (
        engine.task.moment is not None
        or engine.period == 1
        or epochs * engine.period <= _limit(engine)
    ):
        return ""
    return (
        f"An epoch has {engine.period:,} steps, too many to run until the law stops changing. "
        "Set steps to a multiple of that, with a small count, or raise batch."
    )


def _forgets_in_an_epoch(engine: Engine) -> bool:
    """Where one epoch of shuffled affine contractions leaves nothing of the start, it is enough."""
    survey = engine.task.survey
    if engine.period < 16 * survey.settling_steps or engine.task.dynamics.sampling != "reshuffle":
        return False
    return isinstance(survey, Space) and _is_orderly(survey, 0.0)


def _is_dear(task: AnyTask) -> bool:
    return task.problem.dimension > 1 or task.problem.spec.fit is not None


def _limit(engine: Engine) -> float:
    """A slow problem with dear steps is still owed its answer; one that never settles is not."""
    task = engine.task
    patience = SETTLING_BUDGET / engine.step_cost / (1 if rules.is_random(task) else 16)
    most = min(
        SETTLING_BUDGET, 4 * SETTLING_BUDGET / engine.step_cost if _is_dear(task) else math.inf
    )
    return max(patience, min(most, 16 * max(task.survey.settling_steps, engine.period)))


def _advice(task: AnyTask, mixing: float) -> str:
    if task.dynamics.temperature:
        return "Raise the temperature, use gibbs for the law that they aim at, or set steps."
    dimension = task.problem.dimension
    if (task.dynamics == SGD and dimension <= 2) or (
        task.dynamics.kind == "process" and dimension == 1
    ):
        grid = "ulam" if task.dynamics == SGD else "process-grid"
        return f"Use {grid} for the stationary law, or set steps."
    return "Set steps." if math.isfinite(mixing) else "Each well may hold its own law. Set steps."


def stagger(engine: Engine, ensemble: Ensemble) -> Working[None]:
    """Stop each run at a random later step, so that a periodic law is averaged over its phases."""
    assert isinstance(engine, Stepping)
    stops = np.full(len(ensemble), int(ensemble.steps) + engine.period)
    keys = ensemble.keys + np.uint64(ensemble.steps)  # a new phase each time a pilot is looked at
    for stream, width in enumerate(_STAGGER, start=1):
        stops += engine.period * (width * draws.uniforms(keys, stream)).astype(np.int64)
    yield from engine.run(ensemble, engine.period * sum(_STAGGER), stops)


def alike(a: Array, b: Array, blur: float, tests: int = 1) -> bool:
    """Whether two samples pass Kolmogorov and Smirnov's test, if moved by up to `blur`.

    Of so many `tests`, one fails by chance once in a thousand times.
    """
    if not len(a) or not len(b):
        return len(a) == len(b)
    return cdf_gap(a, b, blur) <= math.sqrt(math.log(2000 * tests) / 2 * (1 / len(a) + 1 / len(b)))


def _affordable(engine: Engine, budget: int) -> float:
    """The steps that a budget buys. Fewer particles than the default may each run for longer."""
    fewer = 100_000 / np.clip(engine.task.settings.count, 10_000, 100_000)
    return float(budget * fewer / engine.step_cost)


def _may_cycle(engine: Engine) -> Working[bool]:
    """False if the maps keep order, or if a run and its own next step merge under equal draws."""
    survey, dynamics = engine.task.survey, engine.task.dynamics
    if dynamics.continuous or dynamics.temperature or _is_orderly(survey, dynamics.momentum):
        return False
    steps = max(2 * survey.settling_steps, 128)
    runs = engine.start(MAX_COUNT, PILOT // 8)
    yield from engine.run(runs, steps // 2)
    twins = runs.copy()
    yield from engine.run(twins, engine.period)
    runs.steps += engine.period
    before = engine.positions(runs), engine.positions(twins)
    yield from engine.run(runs, steps)
    yield from engine.run(twins, steps)
    with np.errstate(all="ignore"):
        apart = np.abs(engine.positions(runs) - engine.positions(twins)).max(axis=0)
        close = 1e-3 * np.abs(before[0] - before[1]).max(axis=0)
    return bool(np.mean(apart > close + fates.blurs(survey).max()) > 0.01)


def _is_orderly(survey: AnySurvey, momentum: float) -> bool:
    """Whether the maps are affine, or keep order."""
    if isinstance(survey, Space):
        return survey.terrain.quadratic is not None and survey.has_law is True
    assert isinstance(survey, Survey)
    if survey.steps.affine is not None:
        return True
    x = np.concatenate([survey.points_in(trap) for trap in survey.traps])
    return not (momentum or len(survey.land.kinks) or (survey.images.steps.slopes(x) < 0).any())


def _pilot(
    engine: Engine, staggered: bool, must_arrive: bool, limit: float, folds: float
) -> Working[int | None]:
    """The steps that shrink the bias by `folds` factors of e; None if runs do not settle in time.

    Time doubles until the law at T is that at 2T. That alone would pass a slow drift, so the runs
    must also move no further from T to 2T than from T/2 to T: they have forgotten all that they
    ever will. The decay up to T is then extrapolated.
    """
    task, survey = engine.task, engine.task.survey
    pilot = engine.start(MAX_COUNT, PILOT)  # numbered past any particle of the answer
    least = 1 if task.dynamics.kind == "flow" else 4  # a step of sde is only a unit of time
    first = steps = engine.whole(
        max(survey.settling_steps // 3, sum(_STAGGER) if staggered else least)
    )
    views: list[Array] = []
    while len(views) < 3 or not _stationary(task, views, must_arrive):
        if len(views) >= 3 and steps > limit:
            return None
        yield from engine.run(pilot, steps - pilot.steps)
        views.append((yield from _view(engine, pilot, staggered)))
        steps *= 2
    steps = math.ceil(pilot.steps / 2 * folds / _PILOT_FOLDS)
    if staggered or steps * engine.step_cost < _LONG or math.isfinite(survey.theory.tail_index):
        return steps
    # Much of that time may have gone on travel. What is left decays as fast as runs forget.
    arrival = first << [_same(task, view, views[-1]) for view in views].index(True)
    lag, since = first, int(pilot.steps)
    while lag < since // 2:
        yield from engine.run(pilot, since + lag - pilot.steps)
        view = yield from _view(engine, pilot, staggered)
        if _same(task, _moves(views[-1], view), _moves(*views[-2:])):
            break
        lag *= 2
    return min(steps, arrival + math.ceil(lag * (folds - _PILOT_FOLDS) / 1.5))


def _view(engine: Engine, pilot: Ensemble, staggered: bool) -> Working[Array]:
    """The positions that the answer would have at this time. NaN marks a run that diverged."""
    if staggered:
        pilot = pilot.copy()
        yield from stagger(engine, pilot)
    x = engine.positions(pilot)
    return np.where(fates.alive(engine.task, x), x, np.nan)


def _stationary(task: AnyTask, views: list[Array], must_arrive: bool) -> bool:
    early, middle, late = views[-3:]
    if must_arrive and fates.on_the_way(task, middle).mean() > 0.01:
        return False
    return _same(task, middle, late) and _same(task, _moves(early, middle), _moves(middle, late))


def _moves(before: Array, after: Array) -> Array:
    with np.errstate(over="ignore"):
        return np.asarray(np.abs(after - before))


def _same(task: AnyTask, a: Array, b: Array) -> bool:
    """Whether the runs that have not diverged are alike in every variable."""
    living, blurs = np.isfinite(a[0]) & np.isfinite(b[0]), fates.blurs(task.survey)
    return all(
        alike(u[living], v[living], blur, len(a)) for u, v, blur in zip(a, b, blurs, strict=True)
    )
