"""The line to the terminal. It may be slow, stall or vanish, and frames must not pile up in it."""

import sys
import time
from collections import deque
from contextlib import suppress
from typing import Any

from textual.drivers.linux_driver import LinuxDriver

_RATE = 100_000  # bytes a second: 1 Mbit/s, less what SSH and TCP add
_BURST = 12_000  # bytes that may be on their way when a frame is begun
_UNANSWERED = 4  # frames that may be on their way to a terminal that is known to answer
_PATIENCE = 3.0  # seconds after which an answer counts as lost
_WHERE_IS_THE_CURSOR = "\x1b[6n"


class Pace:
    """Frames go at the pace of a slow link, unless the terminal shows that it keeps up.

    SSH buffers megabytes, so a write never tells. The answer to a question sent after a frame does.
    """

    def __init__(self) -> None:
        self.sent = self.written = 0  # bytes handed to the writing thread, and those it is rid of
        self._clear_at = 0.0  # when a slow link will have carried all of them
        self._asked: deque[tuple[float, int]] = deque()  # when, and after how many bytes
        self._answers = False

    @property
    def awaited(self) -> bool:
        """Whether an answer is on its way, which would land in the shell if the app ended."""
        return self._answers and bool(self._asked) and self._age < _PATIENCE

    @property
    def ready(self) -> bool:
        stalled = self.sent - self.written > _BURST
        return not (stalled or self._behind or (self.awaited and len(self._asked) >= _UNANSWERED))

    def count(self, size: int) -> None:
        self.sent += size
        self._clear_at = max(self._clear_at, time.monotonic()) + size / _RATE

    def question(self) -> str:
        """What to send after a frame."""
        if self._asked and self._age >= _PATIENCE:
            self._asked.clear()
            self._answers = False
        if not self._behind:
            return ""
        self._asked.append((time.monotonic(), self.sent))
        return _WHERE_IS_THE_CURSOR

    def answered(self) -> None:
        if self._asked:
            self._answers, left = True, self.sent - self._asked.popleft()[1]
            self._clear_at = min(self._clear_at, time.monotonic() + left / _RATE)

    @property
    def _behind(self) -> bool:
        return self._clear_at - time.monotonic() > _BURST / _RATE

    @property
    def _age(self) -> float:
        return time.monotonic() - self._asked[0][0]


class _Output:
    """If a write raised, Textual's writing thread would die, and the app hang on its queue."""

    def __init__(self, pace: Pace) -> None:
        assert sys.__stdout__ is not None
        self._pace, self._stream = pace, sys.__stdout__

    def write(self, text: str) -> None:
        with suppress(OSError):
            self._stream.write(text)
        self._pace.written += _size(text)

    def flush(self) -> None:
        with suppress(OSError):
            self._stream.flush()


class PacedDriver(LinuxDriver):
    def __init__(self, app: Any, **options: Any) -> None:
        super().__init__(app, **options)
        self._pace: Pace = app.pace
        self._file = _Output(self._pace)  # type: ignore[assignment]

    def write(self, data: str) -> None:
        self._pace.count(_size(data))
        super().write(data)


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))
