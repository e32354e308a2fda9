"""The app's entry point."""

import codecs
import gc
import os
import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

from sgdtui.errors import printable
from sgdtui.ui.spawning import COMPUTE, end, spawn

if TYPE_CHECKING:
    from sgdtui.ui.draft import Draft


def launch(opened: Callable[[], "Draft"], *, threads: int | None, ascii_only: bool) -> int:
    """Open the app on what `opened` gives, and return the exit status.

    The compute process starts first, and loads its kernels while this one loads the screen.
    """
    # Solvers use one BLAS thread. Spare ones would spin, in both processes, as NumPy loads.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with ExitStack() as stack:
        stack.callback(end, child := spawn(COMPUTE, threads))
        stack.callback(gc.enable)
        gc.disable()  # until the screen is up: importing sets off many collections, to no end
        draft = opened()
        from sgdtui.ui.compute import Compute

        stack.callback((compute := Compute(threads, child)).close)
        compute.solve(draft.session, revision=0)
        from sgdtui.ui.shell import Shell

        ascii_only |= codecs.lookup(sys.stdout.encoding).name != "utf-8"
        shell = Shell(draft, compute, ascii_only)
        shell.run(mouse=False)  # so that the terminal can select text
    signal.alarm(0)
    cut_off = bool(shell.return_code)  # by a signal or a fault, so the user was never asked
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
    return shell.return_code or 0
