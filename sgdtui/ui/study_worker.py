"""The study process: it runs one study or writes one export, and then ends."""

import os
import time
from contextlib import closing
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import NamedTuple

from sgdtui.figures.boundaries import boundaries
from sgdtui.figures.figure import Series
from sgdtui.session import Session
from sgdtui.study import Point, Study, Update, stream
from sgdtui.ui.messages import Export, Exported, exported, fault, refusal
from sgdtui.ui.wire import inbox_of
lazy from sgdtui import export  # the app imports this module, and its first plot would wait

_PERIOD = 0.25  # seconds between updates; more for so many points that a frame takes long
_POINTS_A_SECOND = 40_000
_NICENESS = 10  # the live problem comes first


class Boundaries(NamedTuple):
    series: tuple[Series, ...]


class Write(NamedTuple):
    study: Study
    where: Export


Job = Session | Write
News = Update | Boundaries | Exported | str  # the last is why the study stopped


def serve(connection: Connection, threads: int | None) -> None:
    os.nice(_NICENESS)
    inbox: SimpleQueue[Job] = inbox_of(connection)
    job = inbox.get()
    if isinstance(job, Write):
        connection.send(_write(*job))
        return
    try:
        _run(job, connection, threads)
    except Exception as error:
        connection.send(fault(error))


def _run(session: Session, connection: Connection, threads: int | None) -> None:
    fresh: list[Point] = []
    due = 0.0
    with closing(stream(session, threads=threads)) as updates:
        for count, update in enumerate(updates):
            if not count:  # while the workers load their kernels
                connection.send(Boundaries(boundaries(session)))
            fresh += update.points
            if update.final or time.monotonic() > due:
                connection.send(update._replace(points=tuple(fresh)))
                fresh, due = [], time.monotonic() + max(_PERIOD, update.done / _POINTS_A_SECOND)


def _write(study: Study, where: Export) -> Exported:
    try:
        files = export.write_study(study, where.folder, where.formats, where.force)
    except Exception as error:
        return refusal(error)
    failed = sum(any(r.status == "failed" for r in each.rows) for each in study.points.values())
    return exported(files, where.folder, f"{failed:,} points" if failed else "")
