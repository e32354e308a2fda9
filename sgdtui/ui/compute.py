"""The app's end of the compute process."""

import multiprocessing
import sys
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr, suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

from sgdtui.session import Session
from sgdtui.ui.wire import sender
from sgdtui.ui.worker import Reply, Request, Solve, serve


def spawn(
    target: Callable[[Connection, int | None], None], threads: int | None
) -> tuple[BaseProcess, Connection]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=target, args=(theirs, threads), daemon=True)
    with theirs, redirect_stderr(sys.__stderr__):  # Textual's stand-in has no descriptor
        process.start()
    return process, ours


class Compute:
    """A spawned process, so that a run can be cancelled and a crash survived."""

    def __init__(self, threads: int | None) -> None:
        self.threads = threads
        self.ticket = 0  # of the newest job
        self.start()

    def start(self) -> None:
        self.process, self.connection = spawn(serve, self.threads)
        self._send = sender(self.connection)

    def solve(self, session: Session, revision: int, needs: str = "") -> None:
        self.ticket += 1
        self.send(Solve(self.ticket, revision, session, needs))

    def send(self, request: Request) -> None:
        with suppress(OSError):  # `replies` finds out that the process has died
            self._send(request)

    def replies(self) -> Iterator[Reply]:
        """Those that have arrived. Raises EOFError or OSError if the process has died."""
        while self.connection.poll():
            yield self.connection.recv()

    def close(self) -> None:
        self.process.kill()
        self.process.join()
        self.connection.close()
