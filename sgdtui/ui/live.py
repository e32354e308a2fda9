"""The newest answers from the compute process, and how far they trail the session."""

import math
import time
from dataclasses import replace

from sgdtui.figures.axes import number
from sgdtui.result import Progress, Result
from sgdtui.session import Session
from sgdtui.ui.messages import Answer, Compiling

GRACE = 0.15  # seconds for which an answer may trail an edit before it is drawn as out of date


class Live:
    def __init__(self) -> None:
        self.result: Result | None = None
        self.fault = ""  # why the newest job gave no result
        self.progress = Progress("starting", compiling=True)
        self.finished = False
        self._seconds = 0.0
        self._edited: list[float] = []  # when each revision gave way to the next
        self._oldest = 0  # earlier revisions are of another session
        self._revision = 0  # of `result`
        self._revisions: dict[str, int] = {}  # of each of its solutions

    @property
    def revision(self) -> int:
        return len(self._edited)

    @property
    def stale(self) -> bool:
        return self._trails(self._revision) or bool(self.fault)

    @property
    def answered(self) -> bool:
        """Whether the newest edit has had a first answer."""
        return self._revision == self.revision or self.finished

    @property
    def stale_solvers(self) -> set[str]:
        return {label for label, revision in self._revisions.items() if self._trails(revision)}

    @property
    def status(self) -> str:
        if self.finished:
            took = self._seconds
            duration = f"{number(1e3 * took, 2)} ms" if took < 1 else f"{took:.1f} s"
            return "failed" if self.fault else f"solved in {duration}"
        return self.working

    @property
    def working(self) -> str:
        text, fraction, _ = self.progress
        return f"{text}…" if math.isnan(fraction) else f"{text} {fraction:.0%}"

    def compiling(self, news: Compiling) -> None:
        text = f"{news.solver}: compiling kernel {news.number} (first use only)"
        self.progress = Progress(text, compiling=True)

    def asked(self) -> None:
        self.finished, self.fault = False, ""
        if not self.progress.compiling:
            self.progress = Progress("solving")

    def edited(self) -> None:
        self._edited.append(time.monotonic())

    def forget(self) -> None:
        """Another session has been opened."""
        self.result, self._oldest, self._revisions = None, self.revision + 1, {}

    def accept(self, answer: Answer, newest: bool, session: Session) -> None:
        result = answer.result
        if answer.revision < self._oldest:
            return
        self._seconds, ended = answer.seconds, isinstance(result, str) or result.final
        self.finished = newest and ended
        if ended or not self.progress.compiling:  # what is known so far is sent before a compile
            self.progress = Progress("refining" if newest else "solving")
        if isinstance(result, str):
            self.fault = result if newest else ""
        else:
            self.show(result, answer.revision, session)

    def show(self, result: Result, revision: int, session: Session) -> None:
        if revision < self._oldest:
            return
        self.result = _filled(result, self.result or result, list(session.enabled))
        self._revision = revision
        self._revisions |= dict.fromkeys(result.solvers, revision)

    def _trails(self, revision: int) -> bool:
        return revision < self.revision and time.monotonic() > self._edited[revision] + GRACE


def _filled(new: Result, old: Result, on: list[str]) -> Result:
    """A solver that has not answered yet keeps its last answer, so that it does not blink."""
    old = old if old.theory.problem.spec.variables == new.theory.problem.spec.variables else new
    late = old.solvers.keys() - new.solvers.keys()
    known = {**old.solvers, **new.solvers}
    return replace(
        new,
        solvers={label: known[label] for label in on if label in known},
        checks=new.checks + tuple(check for check in old.checks if check.solver in late),
        distances={**{x: old.distances[x] for x in late & old.distances.keys()}, **new.distances},
    )
