"""Ctrl-C and SIGTERM. An interrupted export ends at once, whatever it is doing.

Python acts on a signal only between bytecodes, so a long kernel or a compilation would hold it
up, and the compiler's callbacks can swallow the exception. Ending abruptly is safe, since an
export is built to survive `kill -9`.
"""

import gc
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType

_STOPS = (signal.SIGINT, signal.SIGTERM)
_GRACE = 0.4  # seconds for the main thread to tidy up by itself
_BAR_AWAY = b"\r\x1b[K\x1b[?25h"  # clears the line, and shows the cursor


class Signals:
    """Turns Ctrl-C and SIGTERM into an exception, so that unfinished files are cleared away."""

    def __init__(self) -> None:
        self.received = 0
        self.before = {number: signal.signal(number, self._handle) for number in _STOPS}

    def check(self) -> None:
        """Raise again: the compiler's callbacks can swallow the first exception."""
        if self.received:
            raise KeyboardInterrupt

    def restore(self) -> None:
        for number, handler in self.before.items():
            signal.signal(number, handler)

    def _handle(self, number: int, _: FrameType | None) -> None:
        self.received = number
        self.check()


@contextmanager
def ending_promptly() -> Iterator[None]:
    """If a signal has not ended the block within a moment, end the process."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    left, report = threading.Event(), sys.unraisablehook
    threading.Thread(target=_watch, args=(reader, left), daemon=True).start()
    before = signal.set_wakeup_fd(writer)
    sys.unraisablehook = lambda lost: None if lost.exc_type is KeyboardInterrupt else report(lost)
    try:
        yield
    finally:
        left.set()
        sys.unraisablehook = report
        signal.set_wakeup_fd(before)
        os.close(writer)


def _watch(reader: int, left: threading.Event) -> None:
    with open(reader, "rb", buffering=0) as arrivals:
        while arrival := arrivals.read(1):
            if arrival[0] not in _STOPS:
                continue
            gc.freeze()  # collecting numba's objects would be most of the time that leaving takes
            if not left.wait(_GRACE):
                with suppress(OSError):
                    os.write(2, _BAR_AWAY * os.isatty(2) + b"sgdtui: interrupted\n")
                os._exit(128 + arrival[0])
