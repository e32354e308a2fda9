"""Points on the workers of a Dask scheduler."""

import json
import logging
import os
import re
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from queue import SimpleQueue
from typing import Any

lazy import dask
lazy from distributed import CancelledError, Client, KilledWorker
lazy from distributed.utils import silence_logging_cmgr

from sgdtui.errors import InputError
from sgdtui.extras import require_extra
from sgdtui.study.feed import Feed
from sgdtui.study.local import drained
from sgdtui.study.point import Job, Recipe, crashed, solve
from sgdtui.study.records import Point
from sgdtui.version import __version__

_CONNECT_SECONDS = 10
_CENSUS_SECONDS = 1.0
_ADDRESS = re.compile(r"\w+://.+|[^/\\]+:\d+")
_ONE_AT_A_TIME = threading.Lock()  # the pipeline sets the BLAS threads of its whole process


def require(scheduler: str) -> None:
    """Raise InputError now, if the scheduler could never be reached."""
    require_extra("cluster", "--scheduler")
    file = os.path.expanduser(scheduler)
    if not _ADDRESS.fullmatch(_address_in(Path(file)) if os.path.isfile(file) else scheduler):
        cause = "is neither a scheduler file nor an address such as tcp://HOST:8786"
        raise InputError(f"--scheduler {scheduler}", cause)


def points(recipe: Recipe, feed: Feed, scheduler: str) -> Generator[list[Point]]:
    """The points as they finish. Workers may come and go: Dask runs again what one took with it."""
    inbox: SimpleQueue[Any] = SimpleQueue()
    running: dict[Any, tuple[list[Job], bool]] = {}
    suspects: deque[Job] = deque()  # they were about when workers kept dying, so they go alone
    workers, counted = 1, -_CENSUS_SECONDS
    with _connected(scheduler) as client:
        # Sent once, since it may hold a large table. Unlike scattered data, a task's result needs
        # no worker yet, and is made again if its workers die.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
            sent = client.submit(_held, recipe, pure=False)

        def submit(jobs: list[Job], alone: bool) -> None:
            future = client.submit(_solve_all, sent, jobs, pure=False)
            running[future] = jobs, alone
            future.add_done_callback(inbox.put)

        while feed.unfinished:
            finished: list[Point] = []
            try:
                if time.monotonic() > counted + _CENSUS_SECONDS:
                    workers, counted = max(1, sum(client.nthreads().values())), time.monotonic()
                while feed.waiting and len(running) < 2 * workers:
                    submit(feed.take(workers), alone=False)
                if suspects and not running:
                    submit([suspects.popleft()], alone=True)
                for future in drained(inbox):
                    jobs, alone = running.pop(future)
                    try:
                        finished += future.result()
                    except KilledWorker:
                        if alone:
                            finished.append(crashed(recipe, jobs[0][0]))
                        else:
                            suspects.extend(jobs)
                    future.release()
            except Exception as error:
                yield finished
                lost = isinstance(error, CancelledError | OSError) or client.status != "running"
                cause = "its scheduler was lost" if lost else f"{type(error).__name__}: {error}"
                raise OSError(f"the cluster at {scheduler} failed: {cause}") from None
            yield finished


@contextmanager
def _connected(scheduler: str) -> Iterator[Any]:
    file = os.path.expanduser(scheduler)
    where = {"scheduler_file": file} if os.path.isfile(file) else {"address": scheduler}
    with silence_logging_cmgr(logging.CRITICAL):  # Dask logs a traceback when its scheduler dies
        try:
            client = Client(**where, timeout=_CONNECT_SECONDS, set_as_default=False)
        except OSError:
            raise OSError(f"no Dask scheduler answers at {scheduler}") from None
        except (ValueError, RuntimeError) as error:
            raise InputError(f"--scheduler {scheduler}", str(error)) from None
        with client:
            yield client


def _address_in(file: Path) -> str:
    try:
        return str(json.loads(file.read_bytes())["address"])
    except ValueError, LookupError, TypeError:
        return ""


def _held(recipe: Recipe) -> Recipe:
    return recipe


def _solve_all(recipe: Recipe, jobs: list[Job]) -> list[Point]:
    if recipe.version != __version__:
        raise RuntimeError(f"a worker has sgdtui {__version__}, not {recipe.version}")
    with _ONE_AT_A_TIME:
        return [solve(recipe, job, 1) for job in jobs]
