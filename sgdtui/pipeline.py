"""A session becomes a stream of ever better results. The app, exports and the API all use it."""

import math
import os
import time
from collections.abc import Generator, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, cast

import numpy as np
from threadpoolctl import ThreadpoolController

from sgdtui import checks
from sgdtui.problem.dynamics import Dynamics
from sgdtui.problem.model import Problem
from sgdtui.result import Progress, Result, Solution
from sgdtui.session import Session
from sgdtui.solvers.history import with_frames
from sgdtui.solvers.table import METHODS
from sgdtui.solvers.task import NotApplicable, Solving, Task, loading
from sgdtui.theory.common import AnySurvey
from sgdtui.theory.space.survey import Space
from sgdtui.theory.survey import Survey, survey
from sgdtui.theory.variants import survey_under

_PATIENCE = 0.04  # seconds of refining before an interim result is worth its checks

# glibc hands back to the system any freed memory beyond twice the largest block that it has yet
# freed, and faulting that in again can double a solve's time. So it gets a large one to free.
np.empty(30 << 20, np.uint8)


def run(session: Session, *, threads: int | None = None) -> Result:
    """Run every enabled solver to its end, and check the answers."""
    with one_blas_thread():
        *_, result = _stream(session, threads, interim=False)
    assert isinstance(result, Result)
    return result


def stream(
    session: Session, *, threads: int | None = None, interim: bool = True
) -> Generator[Result | Progress]:
    """Progress, and results that end with a final one. Close the generator to cancel.

    The first result holds a first answer from every grid solver. The sampled solvers add theirs if
    they can do so quickly, and then all finish in turn. Without `interim`, the final result is the
    only one.
    """
    work = _stream(session, threads, interim)
    try:
        while True:
            with one_blas_thread():
                item = next(work, None)
            if item is None:
                return
            yield item
    finally:
        work.close()


def one_blas_thread() -> AbstractContextManager[object]:
    """BLAS threads would ignore `threads`, stall on a busy node, and change the last bits."""
    pools = _blas_pools()
    if all(pool.num_threads == 1 for pool in pools.lib_controllers):
        return nullcontext()
    return cast(AbstractContextManager[object], pools.limit(limits=1))


@cache
def _blas_pools() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _stream(session: Session, threads: int | None, interim: bool) -> Generator[Result | Progress]:
    base = _survey(session.problem)
    jobs = dict(_jobs(session, base, threads or default_threads(), interim))
    for surveyed in {job.task.survey for job in jobs.values() if session.problem.dimension > 1}:
        # With many rows this takes a while, which is no solver's to answer for.
        yield Progress("working out the theory")
        _ = surveyed.theory
    on_grid = [job for job in jobs.values() if not METHODS[job.task.settings.method].sampled]
    sampled = [job for job in jobs.values() if job not in on_grid]
    for job in on_grid:
        while job.solution is None:
            if progress := job.advance():
                yield progress
    if interim and on_grid:
        yield _result(base, jobs, final=False)
    shown, unshown = time.monotonic(), False
    for job in sampled if interim else []:
        while job.solution is None and not job.compiling and job.seconds < _PATIENCE:
            if progress := job.advance():
                yield progress
        if job.solution is not None:
            yield _result(base, jobs, final=False)
    for job in on_grid + sampled:
        while not job.finished:
            if interim and unshown and (job.compiling or time.monotonic() > shown + _PATIENCE):
                yield _result(base, jobs, final=False)
                shown, unshown = time.monotonic(), False
            if progress := job.advance():
                yield progress
            else:
                unshown = True
    yield _result(base, jobs, final=True)


def default_threads() -> int:
    """The cores that this process may use, within what SLURM granted."""
    cores = os.process_cpu_count() or 1
    granted = os.environ.get("SLURM_CPUS_PER_TASK", "")
    return max(1, min(cores, int(granted))) if granted.isdecimal() else cores


@dataclass(eq=False)
class _Job:
    """One solver at work, with its clock and its latest answer."""

    label: str
    task: Task[Any]
    solution: Solution | None = None
    seconds: float = 0.0
    compiling: bool = False
    work: Solving = field(init=False)

    def __post_init__(self) -> None:
        self.work = self._start()

    @property
    def finished(self) -> bool:
        return self.solution is not None and self.solution.final

    def advance(self) -> Progress | None:
        """Work until the solver next yields. None means that `solution` has changed."""
        limit = self.task.settings.max_seconds or math.inf
        began = time.perf_counter()
        try:
            item = next(self.work, None)
        except NotApplicable as reason:
            item, self.solution = None, Solution("not-applicable", str(reason))
        except Exception as error:  # one solver's fault must not cost the user the others
            message = f"{type(error).__name__}: {error}. Please report this session."
            item, self.solution = None, Solution("failed", message)
        if not self.compiling:
            self.seconds += time.perf_counter() - began
        self.compiling = isinstance(item, Progress) and item.compiling
        latest = item if isinstance(item, Solution) else self.solution or Solution()
        if item is not None and self.seconds > limit and latest.status in ("ok", "unconverged"):
            message = f"Stopped at max_seconds = {limit:g}. Raise it for a finished answer."
            item, latest = None, replace(latest, status="unconverged", message=message)
        if isinstance(item, Progress):
            return item._replace(text=f"{self.label}: {item.text}")
        self.solution = replace(
            latest,
            method=self.task.settings.method,
            dynamics=self.task.dynamics,
            theory=self.task.survey.theory,
            moment=self.task.exact_moment,
            seconds=self.seconds,
            final=item is None,
        )
        return None

    def _start(self) -> Solving:
        method, dimension = METHODS[self.task.settings.method], self.task.problem.dimension
        name = method.module_for(dimension)
        if name is None:
            raise NotApplicable(method.refusal(dimension))
        module = yield from loading(name)
        yield from with_frames(module, self.task)


def _survey(problem: Problem) -> Survey | Space:
    return survey(problem) if problem.dimension == 1 else Space(problem)


def _under(sgd: Survey | Space, dynamics: Dynamics) -> Survey | Space:
    if isinstance(sgd, Survey):
        return survey_under(sgd, dynamics)
    return sgd if dynamics == sgd.dynamics else Space(sgd.problem, dynamics)


def _jobs(
    session: Session, base: Survey | Space, threads: int, interim: bool
) -> Iterator[tuple[str, _Job]]:
    for label, solver in session.solvers.items():
        if solver.settings.enabled:
            own = base if solver.problem.parameters == base.problem.parameters else None
            surveyed = _under(own or _survey(solver.problem), solver.dynamics)
            # With several variables, the checks work from each law's sample or grid.
            functions = (checks.statistics(surveyed) if isinstance(surveyed, Survey) else {}) | {
                name: solver.problem.curve(text) for name, text in session.observables.items()
            }
            # A solver that is stopped early is judged by its latest solution.
            watched = interim or solver.settings.max_seconds is not None
            task = Task(surveyed, solver.settings, functions, threads, watched, solver.dynamics)
            yield label, _Job(label, task)


def _result(base: AnySurvey, jobs: Mapping[str, _Job], final: bool) -> Result:
    solutions = {label: job.solution for label, job in jobs.items() if job.solution}
    answered = {label: checks.Answer(jobs[label].task, each) for label, each in solutions.items()}
    reference, distances = checks.compare(solutions)
    return Result(
        theory=base.theory,
        solvers=solutions,
        checks=checks.check_all(answered, reference, distances),
        reference=reference,
        distances=distances,
        final=final,
    )
