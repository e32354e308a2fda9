"""Progress on standard error: a bar on a terminal, and now and then a line in a log."""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress

lazy from rich import progress as bars
lazy from rich.console import Console

from sgdtui.export.running import Show
from sgdtui.plain_text import in_ascii
from sgdtui.result import Progress

_QUIET_SECONDS = 2.0  # quick work leaves nothing in a log
_LONGEST_SILENCE = 60.0


def reporting(ascii_only: bool) -> AbstractContextManager[Show]:
    """A function to call with each piece of progress."""
    return _bar(ascii_only) if sys.stderr.isatty() else nullcontext(_Log().show)


class _Log:
    """Lines at ever longer intervals, so that a day's run does not flood its log."""

    def __init__(self) -> None:
        self.began = time.monotonic()
        self.due = _QUIET_SECONDS

    def show(self, progress: Progress) -> None:
        elapsed = time.monotonic() - self.began
        if elapsed < self.due:
            return
        self.due = elapsed + min(elapsed, _LONGEST_SILENCE)
        share = "" if math.isnan(progress.fraction) else f" ({progress.fraction:.0%})"
        with suppress(OSError):  # a lost log must not cost the run
            print(f"[{elapsed:5.0f} s] {in_ascii(progress.text)}{share}", file=sys.stderr)


@contextmanager
def _bar(ascii_only: bool) -> Iterator[Show]:
    drawn = [] if ascii_only else [bars.BarColumn(20)]
    with bars.Progress(
        *drawn,
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
        bars.TextColumn("{task.description}", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    ) as bar:
        task = bar.add_task("surveying the problem")

        def show(progress: Progress) -> None:
            text = in_ascii(progress.text) if ascii_only else progress.text
            # Never 100%: the bar's clock would stop there, and more solvers may follow.
            percent = 0.0 if math.isnan(progress.fraction) else min(100 * progress.fraction, 99)
            bar.update(task, description=text, completed=percent)

        yield show
