"""Keeps the compute process working on what the screen wants, and alive."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sgdtui.result import Progress
from sgdtui.session import Session
from sgdtui.ui.compute import Compute
from sgdtui.ui.live import Live
from sgdtui.ui.messages import Answer, Cancel, Compiling, Export, Picture
from sgdtui.ui.text import BAD, GOOD
from sgdtui.ui.understudy import Understudy


class Link:
    def __init__(
        self,
        compute: Compute,
        live: Live,
        session: Session,
        say: Callable[[str, str], None],
        heard: Callable[[bool], None],
    ) -> None:
        """`compute` is at work on `session` already. `heard` is told whether an answer came."""
        self.compute, self.live = compute, live
        self.exporting = False
        self._say, self._heard = say, heard
        self._session = session
        self._extras: dict[str, Any] = {}
        self._needs = ""
        self._deaths = 0  # on the job that is now wanted
        self._understudy = Understudy(compute.threads, self._stand_in)
        self._has_answered = False

    def listen(self) -> None:
        asyncio.get_running_loop().add_reader(self.compute.connection.fileno(), self._read)

    def hang_up(self) -> None:
        self._understudy.dismiss()
        if not self.compute.connection.closed:
            asyncio.get_running_loop().remove_reader(self.compute.connection.fileno())

    def want(self, session: Session, extras: dict[str, Any], needs: str) -> None:
        """Have the session solved, with a view's extra settings on a copy of it."""
        if session is not self._session or extras != self._extras:
            self._session, self._extras, self._needs, self._deaths = session, extras, needs, 0
            self._ask()

    def export(self, job: Export | Picture) -> None:
        self.exporting = True
        self.live.progress = Progress("solving" if isinstance(job, Export) else "drawing")
        self._revive()
        self.compute.send(job)

    def cancel_export(self) -> None:
        self.compute.send(Cancel())

    def _ask(self) -> None:
        self._revive()
        self.live.asked()
        self.compute.solve(job := self._job(), self.live.revision, self._needs)
        if not self._has_answered:
            self._understudy.solve(job, self.live.revision)

    def _job(self) -> Session:
        job = replace(self._session, study=None)  # its points may be many
        return job.at(self._extras) if self._extras else job

    def _stand_in(self, answer: Answer) -> None:
        if not (self._has_answered or isinstance(answer.result, str)):
            self.live.show(answer.result, answer.revision, self._session)
            self._heard(True)

    def _read(self) -> None:
        answered = False
        try:
            for reply in self.compute.replies():
                if isinstance(reply, Answer):
                    self.live.accept(reply, reply.ticket == self.compute.ticket, self._session)
                    answered = self._has_answered = True
                elif isinstance(reply, Compiling):
                    self.live.compiling(reply)
                    if reply.number == 1 and not self._has_answered:
                        self._understudy.call(reply.solver, self._job(), self.live.revision)
                elif isinstance(reply, Progress):
                    self.live.progress = reply
                else:
                    self.exporting = False
                    self._say(reply.message, GOOD if reply.done else BAD)
        except EOFError, OSError:
            self._restart()
            answered = True
        if self.live.finished:
            self._understudy.dismiss()
        self._heard(answered)

    def _restart(self) -> None:
        """A job that kills the process twice is left alone until the next edit."""
        self.hang_up()
        self.compute.close()
        code, lost = self.compute.process.exitcode or 0, " The export was lost." * self.exporting
        how = f"was killed by signal {-code}" if code < 0 else f"ended with status {code}"
        self.exporting, self._deaths = False, 1 if self.live.finished else self._deaths + 1
        if self._deaths < 2:
            self._say(f"The compute process {how}, and has been restarted.{lost}", BAD)
            self._ask()
        else:
            advice = "It may lack memory: try fewer cells, or turn a solver off."
            self.live.fault = f"The compute process {how} twice on this session.{lost} {advice}"
            self.live.finished = True

    def _revive(self) -> None:
        if self.compute.connection.closed:
            self.compute.start()
            self.listen()
