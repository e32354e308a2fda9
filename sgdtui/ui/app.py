"""The app's entry point."""

import codecs
import gc
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial

from sgdtui.errors import printable
from sgdtui.ui.spawning import COMPUTE, end, spawn
lazy from sgdtui.ui.canvas import load_plotext
lazy from sgdtui.ui.compute import Compute
lazy from sgdtui.ui.draft import Draft
lazy from sgdtui.ui.shell import Shell
lazy from sgdtui.ui.window import Start, Window


def launch(opened: Callable[[], Draft], *, threads: int | None, ascii_only: bool) -> int:
    """Open the app on what `opened` gives, and return the exit status.

    The compute process starts first, and loads numba while this one paints the panels and then
    opens the session. What `opened` raises is raised here, once the terminal is restored.
    """
    # Solvers use one BLAS thread. Spare ones would spin, in both processes, as NumPy loads.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    os.environ["TEXTUAL_FPS"] = "2000"  # frames have a pace of their own, and wait for no tick
    with ExitStack() as stack:
        stack.callback(gc.enable)
        gc.disable()  # until all is loaded: importing sets off many collections, to no end
        stack.callback(end, child := spawn(COMPUTE, threads, "fork"))  # there is no thread yet

        def load() -> Start:
            draft = opened()
            stack.callback((compute := Compute(threads, child)).close)
            compute.solve(draft.session, revision=0)
            start = partial(Shell, draft, compute)  # loads it
            threading.Thread(target=_load_the_rest, daemon=True).start()
            return start

        window = Window(load, ascii_only or codecs.lookup(sys.stdout.encoding).name != "utf-8")
        window.run(mouse=False)  # so that the terminal can select text
    signal.alarm(0)
    if window.refusal:
        raise window.refusal
    if window.shell:
        _take_leave(window.shell, cut_off=bool(window.return_code))
    return window.return_code or 0


def _load_the_rest() -> None:
    """While the first answer is awaited."""
    load_plotext()
    gc.freeze()  # or else collections walk all that was imported, and drop frames
    gc.enable()


def _take_leave(shell: Shell, cut_off: bool) -> None:
    """An app is `cut_off` by a signal or a fault, so that the user was never asked."""
    with suppress(OSError):  # the terminal may be gone
        if shell.command:
            print(printable(shell.command), flush=True)
    try:
        shell.draft.close(shell.outlook, chosen=not cut_off)
        remark = f"sgdtui --resume brings back the unsaved edits in {shell.draft.autosave.file}"
    except OSError as error:
        remark = f"the unsaved edits could not be kept: {error.strerror}"
    if cut_off and shell.draft.unsaved:
        with suppress(OSError):
            print(f"sgdtui: {printable(remark)}", file=sys.stderr)
