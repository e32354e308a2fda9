"""The study that the app holds, and the process that fills it in or exports it."""

import asyncio
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection

from sgdtui.figures.figure import Series
from sgdtui.session import Session
from sgdtui.session.keys import edited
from sgdtui.study import Study, Update
from sgdtui.ui.messages import Export
from sgdtui.ui.spawning import STUDY, Child, end, spawn
from sgdtui.ui.study_worker import Boundaries, Job, News, Write
from sgdtui.ui.text import BAD, GOOD, WARY


class StudyLink:
    def __init__(
        self, threads: int | None, say: Callable[[str, str], None], heard: Callable[[], None]
    ) -> None:
        self.study: Study | None = None
        self.boundaries: tuple[Series, ...] = ()
        self.status = ""
        self.exporting: Export | None = None
        self._threads, self._say, self._heard = threads, say, heard
        self._child: Child | None = None
        self._spare: tuple[Study, tuple[Series, ...]] | None = None  # so that an undo is instant
        self._began = 0.0

    @property
    def busy(self) -> bool:
        return self._child is not None

    @property
    def headline(self) -> str:
        if not self.exporting:
            return f"study: {self.status}"
        finished = self.study and self.study.final
        return f"exporting: {'writing the files' if finished else self.status}"

    def holds(self, session: Session) -> bool:
        return self.study is not None and _same(self.study.session, session)

    def want(self, session: Session) -> None:
        """Begin the session's study, unless it has been begun or an export is under way."""
        if session.study is None or self.holds(session) or self.exporting:
            return
        spare = self._spare
        if self.study and self.study.final:
            self._spare = self.study, self.boundaries
        if spare and _same(spare[0].session, session):
            self.close()
            (self.study, self.boundaries), self.status = spare, f"{session.study.size:,} points"
        else:
            self.run(session)

    def run(self, session: Session) -> None:
        self.study, self.boundaries, self.status = Study(session), (), "starting"
        self._began = time.monotonic()
        self._start(session)

    def export(self, where: Export) -> None:
        """Once the study has finished."""
        self.want(where.session)
        assert self.study is not None
        self.exporting = where
        if self.study.final:
            self._write(self.study, where)
        elif not self.busy:
            self.run(where.session)

    def cancel(self) -> None:
        if self.exporting:
            self._stop("The export was cancelled.", WARY)
        else:
            self._stop("The study was cancelled; r runs it again.", WARY)

    def forget(self) -> None:
        if not self.exporting:
            self.close()
            self.study = None

    def close(self) -> None:
        """The study's own workers end as soon as their pipes to the process close."""
        if self._child:
            child, self._child = self._child, None
            asyncio.get_running_loop().remove_reader(child[1].fileno())
            end(child)

    def _start(self, job: Job) -> None:
        self.close()
        self._child = _, connection = spawn(STUDY, self._threads)
        asyncio.get_running_loop().add_reader(connection.fileno(), self._read, connection)

        def send() -> None:  # a whole study fills the pipe before the process is up
            with suppress(OSError):
                connection.send(job)

        threading.Thread(target=send, daemon=True).start()

    def _write(self, study: Study, where: Export) -> None:
        self._start(Write(replace(study, session=where.session, picked=where.picked), where))

    def _read(self, connection: Connection) -> None:
        try:
            news = connection.recv()
        except EOFError, OSError:
            news = "its process died, perhaps for lack of memory."
        self._take(news)
        self._heard()

    def _take(self, news: News) -> None:
        assert self.study is not None
        if isinstance(news, Boundaries):
            self.boundaries = news.series
        elif isinstance(news, Update):
            self.study, self.status = self.study.updated(news), news.progress.text
            if news.final:
                self.status = f"{news.total:,} points in {time.monotonic() - self._began:.1f} s"
                self.close()
                if self.exporting:
                    self._write(self.study, self.exporting)
        elif isinstance(news, str):
            self._stop(f"The {'export' if self.exporting else 'study'} stopped: {news}", BAD)
        else:
            self._stop(news.message, GOOD if news.done else BAD)

    def _stop(self, message: str, style: str) -> None:
        self.close()
        self.exporting = None
        if self.study and not self.study.final:
            self.status = (
                f"stopped at {len(self.study.points):,} of {self.study.plan.size:,} points"
            )
        self._say(message, style)


def _same(one: Session, other: Session) -> bool:
    """Whether two sessions make one study: the typed values of varied keys do not matter."""
    if one is other or one.study is None or other.study is None:
        return one is other
    if one.study.keys != other.study.keys or one.study.is_grid != other.study.is_grid:
        return False
    pairs = zip(one.study.axes, other.study.axes, strict=True)
    unused = dict.fromkeys(one.study.keys, 0) | {"title": "", "notes": ""}
    same_points = all(a.tobytes() == b.tobytes() for a, b in pairs)
    return same_points and edited(one.document, unused) == edited(other.document, unused)
