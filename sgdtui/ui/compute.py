"""The app's end of the compute process."""

from collections.abc import Iterator
from contextlib import suppress

from sgdtui.session import Session
from sgdtui.ui.messages import Reply, Request, Solve
from sgdtui.ui.spawning import COMPUTE, Child, end, spawn
from sgdtui.ui.wire import sender


class Compute:
    """A spawned process, so that a run can be cancelled and a crash survived."""

    def __init__(self, threads: int | None, started: Child | None = None) -> None:
        self.threads = threads
        self.ticket = 0  # of the newest job
        self.start(started)

    def start(self, started: Child | None = None) -> None:
        self.process, self.connection = started or spawn(COMPUTE, self.threads)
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
        end((self.process, self.connection))
