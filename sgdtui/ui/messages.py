"""What the app and its compute process say to each other.

The first job waits for this module to load, so it imports none of the code that solves.
"""

from pathlib import Path
from typing import NamedTuple

from sgdtui.errors import InputError, cause_of
from sgdtui.figures.figure import Figure
from sgdtui.result import Progress, Result
from sgdtui.session import Session


class Solve(NamedTuple):
    ticket: int
    revision: int  # of the user's session; a view's extra settings do not change it
    session: Session
    needs: str  # a setting whose data the view cannot do without


class Export(NamedTuple):
    session: Session
    folder: Path
    force: bool
    formats: tuple[str, ...]
    picked: tuple[int, ...] = ()  # the points of a study's gallery


class Picture(NamedTuple):
    figure: Figure
    file: Path


class Cancel(NamedTuple):
    """Give up the export."""


class Answer(NamedTuple):
    ticket: int
    revision: int
    result: Result | str  # or why there is none
    seconds: float


class Compiling(NamedTuple):
    """A kernel was not in the cache."""

    solver: str  # whose it is
    number: int  # counting from this process's first


class Exported(NamedTuple):
    message: str
    done: bool


Request = Solve | Export | Picture | Cancel
Reply = Answer | Progress | Compiling | Exported


def exported(files: list[Path], folder: Path, failed: str) -> Exported:
    """`failed` names the solvers or counts the points that did, if any."""
    warning = f", but {failed} failed" if failed else ""
    return Exported(f"Exported {len(files)} files to {folder}{warning}.", not failed)


def refusal(error: Exception) -> Exported:
    if isinstance(error, OSError):
        cause = cause_of(error)
    else:
        cause = str(error) if isinstance(error, InputError) else fault(error)
    return Exported(f"Not exported: {cause}", False)


def fault(error: Exception) -> str:
    return f"{type(error).__name__}: {error}. Please report this session."
