"""The app's entry point."""

from contextlib import closing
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
    return shell.return_code or 0
