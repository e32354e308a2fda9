"""A study becomes a stream of finished points. The app, exports and Python all use it."""

import math
import time
from collections.abc import Generator
from contextlib import closing

from sgdtui import pipeline
from sgdtui.arrays import Indices
from sgdtui.errors import InputError
from sgdtui.result import Progress, Result
from sgdtui.session import Session
from sgdtui.solvers.task import LOADING
from sgdtui.study import cluster, local
from sgdtui.study.feed import Feed, order
from sgdtui.study.findings import findings
from sgdtui.study.point import Recipe
from sgdtui.study.records import Point, Update
from sgdtui.study.results import Study

_PERIOD = 0.05  # seconds between updates, at least


def run(
    session: Session, *, threads: int | None = None, scheduler: str | None = None
) -> Result | Study:
    """Run every enabled solver to its end, and check the answers; for a study, at every point.

    `scheduler` is the address or the file of a Dask scheduler, on which a study is then run.
    """
    if session.study is None and scheduler is not None:
        raise InputError("scheduler", "applies only to a study, and this session has none")
    if session.study is None:
        return pipeline.run(session, threads=threads)
    points = {}
    with closing(stream(session, threads=threads, scheduler=scheduler)) as updates:
        for update in updates:
            points.update({point.number: point for point in update.points})
    return Study(session, points, update.thresholds, update.slopes, final=True)


def stream(
    session: Session, *, threads: int | None = None, scheduler: str | None = None
) -> Generator[Update]:
    """The points from coarse to fine, and then a final update with the thresholds and slopes.

    An update comes at least five times a second. Close the generator to cancel.
    """
    plan = session.study
    assert plan is not None
    kept: list[Point] = []
    with closing(solving(session, order(plan), 0, threads, scheduler)) as updates:
        for update in updates:
            if len(plan.moving) == 1:
                kept += [point._replace(marginals=()) for point in update.points]
            yield update
    search, shown = findings(session, kept), -math.inf
    try:
        while True:
            progress = next(search)
            if time.monotonic() > shown + _PERIOD:
                yield Update((), plan.size, plan.size, math.nan, progress)
                shown = time.monotonic()
    except StopIteration as end:
        thresholds, slopes = end.value
    yield Update((), plan.size, plan.size, 0.0, Progress("done", 1.0), thresholds, slopes, True)


def solving(
    session: Session, points: Indices, before: int, threads: int | None, scheduler: str | None
) -> Generator[Update]:
    """Some points, in the order given. `before` more count as done already."""
    assert session.study is not None
    if not len(points):
        return
    recipe, feed = Recipe.of(session), Feed(session.study, points)
    if scheduler is None:
        work = local.points(recipe, feed, threads or pipeline.default_threads())
        opening = LOADING
    else:
        cluster.require(scheduler)
        work, opening = cluster.points(recipe, feed, scheduler), "waiting for workers"
    total, shown = before + len(points), -math.inf
    fresh: list[Point] = []
    with closing(work):
        for finished in work:
            feed.count(len(finished))
            fresh += finished
            if time.monotonic() > shown + _PERIOD or not feed.unfinished:
                done, left = before + feed.done, feed.pace * feed.unfinished
                text = f"{done:,} of {total:,} points"
                text += f", {_duration(left)} left" if left >= 0 else ""
                progress = Progress(text if feed.done else f"{text}; {opening}", done / total)
                yield Update(tuple(fresh), done, total, left, progress)
                fresh, shown = [], time.monotonic()


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
