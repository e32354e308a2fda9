"""A second compute process, for the first launch.

While the first compiles one solver's kernels, this one compiles and runs the other solvers. So
their curves come sooner, and the first process then finds their kernels in the cache.
"""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from sgdtui.pipeline import default_threads
from sgdtui.session import Session
from sgdtui.ui.compute import Compute
from sgdtui.ui.messages import Answer


class Understudy:
    def __init__(self, threads: int | None, answered: Callable[[Answer], None]) -> None:
        self._cores, self._answered = threads or default_threads(), answered
        self._compute: Compute | None = None
        self._taken = ""  # the method that the first process is busy with

    def call(self, busy_with: str, session: Session, revision: int) -> None:
        """Start, if there is a core to spare and something to do besides that solver."""
        if self._compute or self._cores < 2 or busy_with not in session.solvers:
            return
        self._taken = session.solvers[busy_with].settings.method
        if self._share(session).enabled:
            self._compute = compute = Compute(self._cores - 1)
            asyncio.get_running_loop().add_reader(compute.connection.fileno(), self._read, compute)
            self.solve(session, revision)

    def solve(self, session: Session, revision: int) -> None:
        if self._compute:
            self._compute.solve(self._share(session), revision)

    def dismiss(self) -> None:
        if self._compute:
            compute, self._compute = self._compute, None
            asyncio.get_running_loop().remove_reader(compute.connection.fileno())
            compute.close()

    def _share(self, session: Session) -> Session:
        others = {x: y for x, y in session.solvers.items() if y.settings.method != self._taken}
        return replace(session, solvers=others)

    def _read(self, compute: Compute) -> None:
        try:
            for reply in compute.replies():
                if isinstance(reply, Answer):
                    self._answered(reply)
        except EOFError, OSError:  # the first process does all of it anyway
            self.dismiss()
