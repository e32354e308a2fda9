"""The app's entry point."""

import sys
from contextlib import closing, suppress
from pathlib import Path

from sgdtui.session import Session
from sgdtui.ui.compute import Compute
from sgdtui.ui.draft import Draft


def launch(
    session: Session, name: str, path: Path | None, *, threads: int | None, ascii_only: bool
) -> int:
    """Open the app on a session, and return the exit status. `path` is None for an example."""
    with closing(Compute(threads)) as compute:
        # The compute process loads its kernels while this one loads the screen.
        compute.solve(session, revision=0)
        from sgdtui.ui.shell import Shell

        shell = Shell(Draft(session, name, path), compute, ascii_only)
        shell.run(mouse=False)  # so that the terminal can select text
    if shell.return_code and shell.draft.unsaved:  # ended by a signal or a fault, so never asked
        with suppress(OSError):  # the terminal may be gone
            print(f"sgdtui: unsaved edits are in {shell.draft.rescue()}", file=sys.stderr)
    return shell.return_code or 0
