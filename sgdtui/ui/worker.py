"""The compute process: it solves the newest session that it was sent, and writes exports."""

import importlib
import math
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from queue import Empty, SimpleQueue

from sgdtui import pipeline
from sgdtui.result import Progress, Result
from sgdtui.ui.messages import (
    Answer,
    Compiling,
    Export,
    Exported,
    Picture,
    Reply,
    Request,
    Solve,
    exported,
    fault,
    refusal,
)
from sgdtui.ui.wire import inbox_of, sender
lazy from sgdtui.export import running  # the first plot does not wait for it
lazy from sgdtui.export.paper import save  # slow to load, and an extra

_PATIENCE = 0.6  # seconds that a newer job waits for this one to show something
_PROGRESS_PERIOD = 0.1
_KEY_REPEAT = 0.04


class _Cancelled(Exception):
    """The export is no longer wanted."""


def serve(connection: Connection, threads: int | None) -> None:
    worker = Worker(inbox_of(connection), sender(connection), threads)
    # By name, as solvers are: only this process may load numba. It does so while it awaits a job.
    importlib.import_module("sgdtui_kernels.watch").watch(worker.compiling)
    while True:
        worker.work()


class Worker:
    """Holds at most one waiting job of each kind, so there is never a backlog."""

    def __init__(
        self, inbox: SimpleQueue[Request], send: Callable[[Reply], None], threads: int | None
    ) -> None:
        self._inbox, self._send, self._threads = inbox, send, threads
        self._solve: Solve | None = None
        self._export: Export | Picture | None = None
        self._reported, self._reported_at = Progress(""), -math.inf
        self._compiled, self._loading = 0, ""

    def compiling(self) -> None:
        self._compiled += 1
        self._send(Compiling(self._loading, self._compiled))

    def work(self) -> None:
        """Wait for a job, and do it until it ends or is overtaken."""
        self._collect(wait=True)
        if wanted := self._export:
            if outcome := _draw(wanted) if isinstance(wanted, Picture) else self._write(wanted):
                self._send(outcome)
            self._export = None if self._export is wanted else self._export
        elif job := self._solve:
            try:
                self._stream(job)
            except Exception as error:  # the next edit may well work
                self._send(Answer(job.ticket, job.revision, fault(error), 0.0))
            # A job that made way for an export is taken up again.
            self._solve = None if self._solve is job and not self._export else self._solve

    def _collect(self, wait: bool = False) -> None:
        while not self._inbox.empty() or (wait and not (self._solve or self._export)):
            self._take(self._inbox.get())

    def _linger(self, job: Solve) -> None:
        """Refining cannot be broken off at once, so first see whether a key is being held."""
        if self._solve is job:
            with suppress(Empty):
                self._take(self._inbox.get(timeout=_KEY_REPEAT))

    def _take(self, request: Request) -> None:
        if isinstance(request, Solve):
            self._solve = request
        elif isinstance(request, Export | Picture):
            self._export = request
        elif self._export:
            self._export = None
            self._send(Exported("The export was cancelled; nothing was written.", False))

    def _stream(self, job: Solve) -> None:
        began, shown, lingered = time.perf_counter(), False, False
        wanted = len(job.session.enabled)
        with closing(pipeline.stream(job.session, threads=self._threads)) as items:
            for item in items:
                seconds = time.perf_counter() - began
                if isinstance(item, Progress):
                    self._report(item, seconds)
                elif _serves(job, item) or seconds > _PATIENCE:
                    self._send(Answer(job.ticket, job.revision, _light(item), seconds))
                    shown = True
                    if len(item.solvers) == wanted and not (lingered or item.final):
                        self._linger(job)
                        began, lingered = time.perf_counter() - seconds, True
                self._collect()
                if self._export or (self._solve is not job and (shown or seconds > _PATIENCE)):
                    return

    def _report(self, progress: Progress, seconds: float) -> None:
        if progress.compiling:  # a solver's progress begins with its label
            self._loading = progress.text.partition(": ")[0]
        now = time.perf_counter()
        due = min(seconds, now - self._reported_at) > _PROGRESS_PERIOD
        if due or progress.compiling or self._reported.compiling:
            self._send(progress)
            self._reported, self._reported_at = progress, now

    def _write(self, job: Export) -> Exported | None:
        def show(progress: Progress) -> None:
            self._collect()
            if self._export is not job:
                raise _Cancelled
            if progress is running.WRITING:
                self._send(progress)
            else:
                self._report(progress, math.inf)

        try:
            result, files = running.solve_and_write(
                job.session, job.folder, job.formats, job.force, self._threads, show
            )
        except _Cancelled:
            return None
        except Exception as error:
            return refusal(error)
        failed = [label for label, each in result.solvers.items() if each.status == "failed"]
        return exported(files, job.folder, ", ".join(failed))


def _draw(job: Picture) -> Exported:
    try:
        save([job.figure], [job.file])
    except OSError as error:
        return Exported(f"Not saved: {job.file}: {error.strerror}", False)
    except Exception as error:
        return refusal(error)
    return Exported(f"Saved {job.file}", True)


def _serves(job: Solve, result: Result) -> bool:
    """Whether every solver that was asked for the view's data has given it, or never will."""
    return result.final or all(
        (solution := result.solvers.get(label)) and (solution.final or getattr(solution, job.needs))
        for label, solver in job.session.enabled.items()
        if job.needs and getattr(solver.settings, job.needs)
    )


def _light(result: Result) -> Result:
    """The result without raw particles and matrices, which the screen never shows."""
    solvers = {label: replace(solution, kept={}) for label, solution in result.solvers.items()}
    return replace(result, solvers=solvers)
