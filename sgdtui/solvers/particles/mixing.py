"""How long runs take to forget the well that they fell into first."""

import math

import numpy as np

from sgdtui.arrays import Array
from sgdtui.problem.dynamics import SGD
from sgdtui.result import Progress
from sgdtui.solvers.particles import fates, rules
from sgdtui.solvers.particles.engine import Engine, Working
from sgdtui.solvers.settings import MAX_COUNT
from sgdtui.solvers.task import loading
from sgdtui.theory.space.survey import Space
from sgdtui.theory.survey import Survey
from sgdtui.theory.variants import Variant
lazy from sgdtui.solvers.ulam.chances import mixing_steps as on_chain

_RUNS = 1024  # from each well
_MOST_WELLS = 4  # of a trap
_NOISE = 0.05  # in the CDF gap between two such groups


def mixing_steps(engine: Engine, limit: float) -> Working[float]:
    """The steps in which runs forget their first well by a factor e; 0 if no well can hold them.

    Infinite if they are too many to count: SGD's chain can count any, but trials only `limit`.
    """
    task, survey = engine.task, engine.task.survey
    if isinstance(survey, Space):
        return (yield from _in_space(engine, survey, limit))
    assert isinstance(survey, Survey)
    if task.dynamics == SGD:
        return (yield from _on_a_grid(survey))
    if not rules.is_random(task):
        return 0.0
    traps = survey.traps
    if isinstance(survey, Variant) and engine.period > 1 and not task.dynamics.momentum:
        # No order of the losses leaves one of SGD's traps.
        traps = survey.sgd.traps if len(survey.sgd.traps) > 1 else traps
    wells, slowest = survey.theory.minimisers, 0.0
    for trap in traps:
        own = wells[trap.holds(wells[:, 0])]
        if len(own) > 1 and trap.kind != "plateau":
            slowest = max(slowest, (yield from _by_trial(engine, own, limit)))
    return slowest


def _in_space(engine: Engine, space: Space, limit: float) -> Working[float]:
    slowest, wells, blurs = 0.0, space.theory.minimisers, fates.blurs(space)
    if space.parts and space.dynamics == SGD:
        for part in space.parts:
            slowest = max(slowest, (yield from _on_a_grid(part)))
        return slowest
    if len(wells) < 2 or not rules.is_random(engine.task):
        return 0.0
    groups = [fates.in_box(wells.T, box, blurs) for box in space.traps]
    stray, corners = ~np.any(groups, axis=0), np.hstack(list(space.start.T))
    if (
        stray.any()
        and not np.any([fates.in_box(corners, box, blurs) for box in space.traps], 0).all()
    ):
        groups.append(stray | (np.arange(len(wells)) == np.argmin(stray)))
    still = fates.still_wells(space)
    for group in groups:
        # No run leaves a well without noise, so two such need not mix.
        group[np.flatnonzero(group & still)[1:]] = False
        if group.sum() > 1:
            slowest = max(slowest, (yield from _by_trial(engine, wells[group], limit)))
    return slowest


def cdf_gap(a: Array, b: Array, blur: float) -> float:
    """The largest difference between two samples' CDFs, if values may move by up to `blur`."""
    a, b = np.sort(a), np.sort(b)
    return float(
        max(
            (
                np.arange(1, len(u) + 1) / len(u) - np.searchsorted(v, u + blur, "right") / len(v)
            ).max()
            for u, v in ((a, b), (b, a))
        )
    )


def _by_trial(engine: Engine, wells: Array, limit: float) -> Working[float]:
    """Start a group of runs in each well, and see how fast the groups grow alike."""
    survey, reach = engine.task.survey, np.outer(engine.task.survey.scales, [-1e-6, 1e-6])
    wells = wells[np.unique(np.linspace(0, len(wells) - 1, _MOST_WELLS).round()).astype(np.intp)]
    groups = [
        engine.start(MAX_COUNT + place * _RUNS, _RUNS, well[None, :, None] + reach)
        for place, well in enumerate(wells, start=8)
    ]
    steps = engine.whole(survey.settling_steps / 8)
    while True:
        for group in groups:
            yield from engine.run(group, steps - group.steps)
        living = [x[:, fates.alive(engine.task, x)] for x in map(engine.positions, groups)]
        living = [x for x in living if x.shape[1] >= _RUNS / 2]
        gap = max(
            (
                cdf_gap(u, v, blur)
                for place, a in enumerate(living)
                for b in living[:place]
                for u, v, blur in zip(a, b, fates.blurs(survey), strict=True)
            ),
            default=0.0,
        )
        if gap < 0.4:
            return steps / -math.log(gap + _NOISE)
        if steps > limit:
            return steps / -math.log(gap) if gap < 1 - 4 / _RUNS else math.inf
        steps *= 2


def _on_a_grid(survey: Survey) -> Working[float]:
    """No trial could tell a rare passage from none, so the chain on a grid is asked."""
    counts = [len(survey.wells_in(trap)) for trap in survey.traps if trap.kind != "plateau"]
    wells = survey.land.minimisers
    margin = fates.nearness(survey)
    stray = not np.any([trap.holds(wells, margin) for trap in survey.traps], axis=0).all()
    inside = np.any([trap.holds(survey.start).all(axis=1) for trap in survey.traps], axis=0).all()
    if max(counts, default=0) < 2 and (inside or not stray):
        return 0.0
    yield from loading("sgdtui.solvers.ulam.chances")
    yield Progress("finding how rarely runs pass between the wells")
    return on_chain(survey)
