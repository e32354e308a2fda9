"""A session without a study, solved to its end and exported."""

from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from sgdtui import pipeline
from sgdtui.export.folder import prepare, write
from sgdtui.result import Progress, Result
from sgdtui.session import Session

Show = Callable[[Progress], None]

WRITING = Progress("writing the files")


def solve_and_write(
    session: Session,
    folder: Path,
    formats: Sequence[str],
    force: bool,
    threads: int | None,
    show: Show,
) -> tuple[Result, list[Path]]:
    """Raises InputError or OSError, if it can before solving. `show` may raise, to give up."""
    prepare(session, folder, formats, force)
    with closing(pipeline.stream(session, threads=threads, interim=False)) as items:
        for item in items:
            if isinstance(item, Progress):
                show(item)
            else:
                result = item
    show(WRITING)
    return result, write(session, result, folder, formats, force)
