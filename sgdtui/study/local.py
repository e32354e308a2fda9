"""Points on this machine's cores, in processes that a crash or a cancellation can end.

They are plain subprocesses. `multiprocessing` refuses children to a daemon, such as the app's
compute process, and would run a user's unguarded script again in each of them.
"""

import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Generator
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import IO, Any

from sgdtui.study.feed import Feed
from sgdtui.study.point import Job, Recipe, crashed, solve
from sgdtui.study.records import Point

PATIENCE = 0.15  # seconds without news, after which the caller gets a turn
_GATHER = 0.04  # seconds of quick points that go in one reply, since each wakes the parent
_ATTEMPTS = 2  # a worker may also die of causes that are not its point's

_READY, _DIED = "ready", "died"
_Inbox = SimpleQueue[tuple["_Worker", list[Point] | str]]


def points(recipe: Recipe, feed: Feed, cores: int) -> Generator[list[Point]]:
    """The points as they finish. The list is empty now and then, while none does."""
    inbox: _Inbox = SimpleQueue()
    count = min(cores, feed.waiting)
    workers: list[_Worker] = []
    deaths: dict[int, int] = {}  # by the first point that was unanswered, or -1 at the start
    try:
        while len(workers) < count:
            workers.append(_Worker(recipe, cores // count, inbox))
        while feed.unfinished:
            few = feed.batch_size(count) // 2
            for worker in workers:
                if feed.waiting and len(worker.jobs) <= few:
                    worker.give(feed.take(count))
            finished = []
            for worker, news in drained(inbox):
                if isinstance(news, list):
                    del worker.jobs[: len(news)]
                    finished += news
                elif news == _READY:
                    worker.ready = True
                    deaths.pop(-1, None)
                else:
                    worker.close()
                    number = worker.jobs[0][0] if worker.ready and worker.jobs else -1
                    deaths[number] = deaths.get(number, 0) + 1
                    if number < 0 and deaths[number] > _ATTEMPTS * count:
                        status = worker.process.returncode
                        raise OSError(f"worker processes end as they start, with status {status}")
                    if number >= 0 and deaths[number] == _ATTEMPTS:
                        finished.append(crashed(recipe, worker.jobs.pop(0)[0]))
                    heir = workers[workers.index(worker)] = _Worker(recipe, cores // count, inbox)
                    for job in worker.jobs:  # each is answered alone, so a second death is its own
                        heir.give([job])
            yield finished
    finally:
        for worker in workers:
            worker.close()


def drained(inbox: SimpleQueue[Any]) -> list[Any]:
    """All that has arrived, after a short wait for the first."""
    try:
        return [inbox.get(timeout=PATIENCE), *(inbox.get() for _ in range(inbox.qsize()))]
    except Empty:
        return []


class _Worker:
    def __init__(self, recipe: Recipe, threads: int, inbox: _Inbox) -> None:
        self.jobs: list[Job] = []  # those that it has not answered, in order
        self.ready = False
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ
            | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,  # Ctrl-C is for the parent to act on
        )
        threading.Thread(target=self._listen, args=(inbox,), daemon=True).start()
        self._send((recipe, threads))

    def give(self, jobs: list[Job]) -> None:
        self.jobs.extend(jobs)
        self._send(jobs)

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        assert self.process.stdin is not None
        with suppress(OSError):
            self.process.stdin.close()

    def _send(self, message: object) -> None:
        assert self.process.stdin is not None
        with suppress(OSError):  # `_listen` finds out that it has died
            _write(self.process.stdin, message)

    def _listen(self, inbox: _Inbox) -> None:
        assert self.process.stdout is not None
        with self.process.stdout as replies, suppress(Exception):
            while True:
                inbox.put((self, pickle.load(replies)))
        inbox.put((self, _DIED))


def _write(stream: IO[bytes], message: object) -> None:
    stream.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
    stream.flush()


def serve() -> None:
    """A worker's whole life: jobs come on standard input, and points leave on standard output."""
    replies = os.fdopen(os.dup(1), "wb")
    with open(os.devnull, "wb") as nowhere:  # a stray print must not get among the replies
        os.dup2(nowhere.fileno(), 1)
    inbox: SimpleQueue[Any] = SimpleQueue()

    def listen() -> None:
        """The pipe closes however the parent ends, so no worker outlives it."""
        try:
            while True:
                inbox.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    recipe, threads = inbox.get()
    with suppress(BrokenPipeError):
        _write(replies, _READY)
        while True:
            jobs, solved = inbox.get(), []
            due = time.monotonic() + _GATHER
            for job in jobs:
                solved.append(solve(recipe, job, threads))
                if job is jobs[-1] or time.monotonic() > due:
                    _write(replies, solved)
                    solved, due = [], time.monotonic() + _GATHER
    os._exit(0)
