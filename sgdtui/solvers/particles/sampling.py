"""Run the particles batch by batch, and hand out an ever sharper law."""

import math
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
from sgdtui_kernels import draws

from sgdtui.arrays import Array
from sgdtui.result import Progress, Solution
from sgdtui.solvers.particles import cycles, fates, methods
from sgdtui.solvers.particles.answers import Strays, detail, solution_of
from sgdtui.solvers.particles.engine import Engine, Ensemble, Working
from sgdtui.solvers.particles.escape import escape
from sgdtui.solvers.particles.length import (
    MIXING_BUDGET,
    Plan,
    affordable_count,
    obstacle,
    plan,
    stagger,
)
from sgdtui.solvers.particles.paths import trace
from sgdtui.solvers.particles.tally import Tally
from sgdtui.solvers.settings import MAX_COUNT
from sgdtui.solvers.task import AnyTask, Solving

_FIRST_BATCH, _USUAL_BATCH, _BATCH_VALUES = 1 << 12, 1 << 17, 1 << 22
_MOST_KEPT = 1 << 28  # values: 2 GB
_REDRAW = 0.03, 0.25  # seconds between answers: at first, and once they sharpen only slowly
_OVERTIME = 64  # rounds that the last runs get to reach a trap
_PREVIEW_RUNS, _PREVIEW_SHARE = 1024, 0.2


def solve(task: AnyTask) -> Solving:
    own = methods.own_task(task)
    for item in _solve(own):
        if (
            isinstance(item, Solution)
            and item.status == "ok"
            and task.moment is None
            and own.moment
        ):
            note = (
                f"A schedule has no stationary law: this is the law after {own.moment:,} steps. "
                "Set steps or time for another moment."
            )
            yield item.noting(note)
        else:
            yield item


def _solve(task: AnyTask) -> Solving:
    survey, settings = task.survey, task.settings
    if refusal := methods.obstacle(task):
        yield Solution("not-applicable", refusal)
        return
    if task.moment is None and survey.obstacle:
        yield Solution(
            "not-applicable", f"{survey.obstacle} Or set steps, for the law at a moment."
        )
        return
    if settings.keep and settings.count * len(task.problem.spec.variables) > _MOST_KEPT:
        message = f"keep holds at most {_MOST_KEPT:,} values. Lower count, or turn keep off."
        yield Solution("failed", message)
        return
    with ThreadPoolExecutor(task.threads) as pool:
        engine = yield from methods.make_engine(task, pool)
        if task.moment is None and survey.has_law is False:
            yield from _escaping(engine)
        elif task.moment is None and settings.max_seconds:
            yield from _previewed(engine, _planned(engine))
        else:
            yield from _planned(engine)


def _escaping(engine: Engine) -> Solving:
    yield from engine.choose_time_step()
    solution, count = yield from escape(engine)
    steps = solution.steps or 0
    paths = yield from trace(engine, steps // 10)
    yield replace(solution, detail=detail(count, steps), paths=paths)


def _planned(engine: Engine) -> Solving:
    yield from engine.choose_time_step()
    if refusal := obstacle(engine):
        yield Solution("not-applicable", refusal)
        return
    planned, task = (yield from plan(engine)), engine.task
    chosen = {"count": affordable_count(engine, planned.steps)}
    engine.task = replace(task, settings=task.settings.model_copy(update=chosen))
    yield from _sample(engine, planned)


def _previewed(engine: Engine, work: Solving) -> Solving:
    """Until `work` has an answer, a few runs get a share of its time, so that it can be stopped."""
    runs = engine.start(MAX_COUNT, min(engine.task.settings.count, _PREVIEW_RUNS))
    began, spent = time.perf_counter(), 0.0
    for item in work:
        if isinstance(item, Solution):
            yield item
            break
        while runs.steps < 4 * engine.task.survey.settling_steps and spent <= _PREVIEW_SHARE * (
            (now := time.perf_counter()) - began
        ):
            yield from _preview(engine, runs)
            spent += time.perf_counter() - now
        yield item
    yield from work


def _preview(engine: Engine, runs: Ensemble) -> Solving:
    report, engine.report = engine.report, lambda _: Progress("taking a first look")
    yield from engine.run(runs, max(runs.steps, 1))
    x, tally = engine.positions(runs), Tally(engine.task)
    tally.receive(x[:, fates.alive(engine.task, x)])
    yield from _catch_up(engine, tally)
    engine.report = report
    if tally.size:
        so_far = Plan(runs.steps, shortfall="The particles may not have settled yet.")
        yield solution_of(tally, so_far, len(runs), Strays())


def _sample(engine: Engine, plan: Plan) -> Solving:
    task, count = engine.task, engine.task.settings.count
    tally, paths, period = Tally(task, engine.bias), None, 1
    kept = np.empty((count if task.settings.keep else 0, len(task.problem.spec.variables)))
    strays, began, shown = Strays(), time.perf_counter(), -math.inf
    engine.chore = tally.add_one  # one batch is counted while the next runs
    for first, last in _batches(count, task.problem.dimension):
        engine.report = lambda share, first=first, last=last: Progress(  # type: ignore[misc]
            f"running {detail(count, plan.steps)}", (first + share * (last - first)) / count
        )
        x, late, leaked = yield from _final_positions(engine, plan, first, last - first)
        strays = strays.plus(Strays(late, leaked, fates.frozen(task, x)))
        living = fates.alive(task, x)
        if task.settings.keep:
            kept[first:last] = np.where(living, x, np.nan).T
        yield from _catch_up(engine, tally)
        tally.receive(x if living.all() else x[:, living])
        if not first:
            if plan.staggered and engine.period == 1 and not plan.shortfall:
                period = yield from cycles.period(engine, plan.steps)
            paths = yield from trace(engine, plan.steps)
        due = time.perf_counter() > shown + np.clip((shown - began) / 2, *_REDRAW)
        if last == count or (due and task.interim):
            yield from _catch_up(engine, tally)
            solution = replace(solution_of(tally, plan, last, strays, period), paths=paths)
            yield replace(solution, kept={"particles": kept[:last]} if len(kept) else {})
            shown = time.perf_counter()


def _batches(count: int, dimension: int) -> Iterator[tuple[int, int]]:
    """Small at first, for a quick first answer, and later large enough for hundreds of threads.

    The last is small again, since nothing runs while it is counted. They depend on nothing but
    the sizes.
    """
    most = _BATCH_VALUES // max(dimension, 4)
    first, largest = 0, max(min(max(_USUAL_BATCH, count // 16), most), _FIRST_BATCH)
    while first < count:
        tapered = max(3 * (count - first) // 4, count // 32, _FIRST_BATCH)
        size = min(max(3 * first, _FIRST_BATCH), largest, tapered - tapered % draws.BLOCK)
        last = min(count, first + size)
        yield first, last
        first = last


def _final_positions(
    engine: Engine, plan: Plan, first: int, count: int
) -> Working[tuple[Array, int, int]]:
    """Where some particles end, and how many should have reached a trap but have not, and, where no
    law is known to exist, how many were lost in the second half of the run.
    """
    task, report = engine.task, engine.report
    runs = engine.start(first, count)
    leaked = 0
    if task.moment is None and task.survey.has_law is None:
        engine.report = lambda share: report(share / 2)
        yield from engine.run(runs, plan.steps // 2)
        halfway = fates.alive(task, engine.positions(runs)).sum()
        engine.report = lambda share: report(0.5 + share / 2)
        yield from engine.run(runs, plan.steps - runs.steps)
        leaked = int(halfway - fates.alive(task, engine.positions(runs)).sum())
    else:
        yield from engine.run(runs, plan.steps)
    if task.moment is not None:
        return engine.positions(runs), 0, 0
    engine.report = lambda _: report(1.0)
    late = np.flatnonzero(fates.on_the_way(task, engine.positions(runs)) & (not plan.shortfall))
    allowance = max(4 * plan.steps, MIXING_BUDGET / engine.step_cost / 10) * count
    for _ in range(_OVERTIME):
        allowance -= len(late) * plan.steps
        if not len(late) or allowance < 0:
            break
        stragglers = runs.copy(late)
        yield from engine.run(stragglers, plan.steps)
        runs.state[:, late], runs.steps = stragglers.state, stragglers.steps
        late = late[fates.on_the_way(task, engine.positions(stragglers))]
    if plan.staggered:
        yield from stagger(engine, runs)
    x = engine.positions(runs)
    fates.come_to_rest(task.survey, x)
    return x, len(late), leaked


def _catch_up(engine: Engine, tally: Tally) -> Working[None]:
    """Add the pieces that are still waiting."""
    while tally.waiting:
        some = min(len(tally.waiting), 2 * engine.task.threads)
        for found in list(
            engine.map(tally.measured, [tally.waiting.popleft() for _ in range(some)])
        ):
            tally.add(*found)
        yield from engine.pause(1.0)
