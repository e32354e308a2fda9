"""An export's folder, which holds one whole export or visibly none.

Files are written into a draft folder and moved into place only when all are on disk. summary.json
is the first to go and the last to arrive, and it lists the files that belong to it.
"""

import errno
import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from sgdtui.atomic import replacing
from sgdtui.errors import InputError
from sgdtui.export import study_files, tables
from sgdtui.export.summary import summary
from sgdtui.extras import require_extra
from sgdtui.result import Result
from sgdtui.session import Session, load, to_toml
from sgdtui.session.data_files import COPIES, copy_name, data_file
from sgdtui.session.files import identity
from sgdtui.study.checkpoint import checkpoints, place_of
lazy from sgdtui.export.pictures import write_pictures

FORMATS: tuple[str, ...] = ("csv", "npz")  # the default
PICTURES: tuple[str, ...] = ("png", "pdf")

_SESSION, _SUMMARY = "session.toml", "summary.json"
_UNFINISHED = ".unfinished-export.json"  # lists the files while there is no summary to do so
_DRAFT = ".sgdtui-draft-"
_TABLE_NAME = re.compile(rf"[^./\\\0][^/\\\0]*\.({'|'.join(FORMATS + PICTURES)})")


def existing(
    folder: Path, session: Session | None = None, formats: Sequence[str] = FORMATS
) -> list[Path]:
    """The files in `folder` that an export would overwrite or leave stale.

    Given the session, this also finds other files that have the names its solvers would use,
    and leaves out its own unfinished study.
    """
    names = {_SESSION, _SUMMARY, *_recorded(folder), *(place.name for place in checkpoints(folder))}
    if session is not None:
        names.update(_possible_names(session, formats))
        names.discard(place_of(session, folder).name)
        if _holds(folder, session):
            names.remove(_SESSION)
    return [folder / name for name in sorted(names) if os.path.lexists(folder / name)]


def prepare(session: Session, folder: Path, formats: Sequence[str], force: bool) -> None:
    """Make the folder, and raise now what would stop `write`: InputError or OSError."""
    for name in formats:
        if name not in FORMATS + PICTURES:
            choices = ", ".join(FORMATS + PICTURES)
            raise InputError("--format", f"cannot write {name!r}; choose from {choices}")
        if name in PICTURES:
            require_extra("plot", f"--format {name}")
    found, unfinished = existing(folder, session, formats), checkpoints(folder)
    for place in unfinished:
        if place in found and not force:
            cause = (
                f"holds an unfinished study of a different session or release (see {place.name}/"
                f"{_SESSION}); choose another folder, or start afresh with --force"
            )
            raise InputError(str(folder), cause)
    # The run that began this session's study was already allowed to replace what is here.
    if not force and not unfinished:
        _refuse(folder, [file.name for file in found])
    with naming(folder):
        for file in found:
            if file.is_dir() and file not in unfinished:
                raise OSError(errno.EISDIR, f"{file.name} is a folder")
        if folder.is_file():
            raise OSError(errno.ENOTDIR, "it is a file, not a folder")
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()


def write(
    session: Session,
    result: Result,
    folder: Path,
    formats: Sequence[str] = FORMATS,
    force: bool = False,
) -> list[Path]:
    """Export a session's final result, and return the files. Raises InputError or OSError."""
    if not result.final:
        raise InputError("", "the solvers have not finished, so there is nothing to export yet")

    def draw(draft: Path) -> None:
        _write_tables(result, draft, formats)
        if pictures := [name for name in formats if name in PICTURES]:
            write_pictures(session, result, draft, pictures)

    return publish(session, draw, summary(session, result), Path(folder), formats, force)


def publish(
    session: Session,
    draw: Callable[[Path], None],
    content: dict[str, Any],
    folder: Path,
    formats: Sequence[str],
    force: bool,
) -> list[Path]:
    """Put in place what `draw` writes into a draft folder, the session, and a summary."""
    prepare(session, folder, formats, force)
    with naming(folder), tempfile.TemporaryDirectory(prefix=_DRAFT, dir=folder) as place:
        draft = Path(place)
        draw(draft)
        if data := data_file(session.document):
            with replacing(draft / copy_name(data)) as stream:
                stream.write(data.content)
        drawn = sorted(os.listdir(draft))
        with replacing(draft / _SESSION) as stream:
            stream.write(to_toml(session, data=copy_name(data) if data else None).encode())
        names = sorted([*drawn, _SESSION])
        _write_json(draft / _SUMMARY, content | {"files": names})
        prepare(session, folder, formats, force)  # another export may have finished meanwhile
        if not force:  # the pictures' names were not known until now
            ours = {*_recorded(folder), *_possible_names(session, formats)}
            _refuse(folder, [n for n in drawn if n not in ours and os.path.lexists(folder / n)])
        # A session file that says the same already keeps its comments.
        _move(draft, folder, [n for n in names if n != _SESSION or not _holds(folder, session)])
    for spent in (*folder.glob(f"{_DRAFT}*"), *checkpoints(folder)):
        shutil.rmtree(spent, ignore_errors=True)
    return [folder / name for name in (*names, _SUMMARY)]


def _refuse(folder: Path, names: list[str]) -> None:
    if names:
        listed = ", ".join(names[:4]) + (", ..." if len(names) > 4 else "")
        cause = f"already holds {listed}; choose another folder, or replace them with --force"
        raise InputError(str(folder), cause)


def _write_tables(result: Result, draft: Path, formats: Sequence[str]) -> None:
    for label, solution in result.solvers.items():
        found = tables.of(solution, result.theory.problem.spec.variables)
        if "csv" in formats:
            for kind, table in found.items():
                with replacing(draft / _csv_name(label, kind)) as stream:
                    stream.writelines(tables.as_csv(table))
        if "npz" in formats and (found or solution.kept):
            with replacing(draft / f"{label}.npz") as stream:
                np.savez(stream, allow_pickle=False, **solution.kept, **tables.as_arrays(found))


def _write_json(file: Path, data: dict[str, Any]) -> None:
    with replacing(file) as stream:
        stream.write(f"{json.dumps(data, indent=1, allow_nan=False)}\n".encode())


def _move(draft: Path, folder: Path, names: list[str]) -> None:
    earlier = _recorded(folder)
    _write_json(draft / _UNFINISHED, {"files": sorted(earlier.union(names))})
    (draft / _UNFINISHED).replace(folder / _UNFINISHED)
    for name in (_SUMMARY, *earlier):
        (folder / name).unlink(missing_ok=True)
    for name in (*names, _SUMMARY):
        (draft / name).replace(folder / name)
    (folder / _UNFINISHED).unlink(missing_ok=True)


def _recorded(folder: Path) -> set[str]:
    """The tables of earlier exports. A record is not trusted to name anything else."""
    names: set[str] = set()
    for record in (_SUMMARY, _UNFINISHED):
        with suppress(OSError, ValueError, LookupError, TypeError):
            listed = json.loads((folder / record).read_bytes())["files"]
            names.update(name for name in listed if _TABLE_NAME.fullmatch(name) or name in COPIES)
    return names


def _possible_names(session: Session, formats: Sequence[str]) -> Iterator[str]:
    if data := data_file(session.document):
        yield copy_name(data)
    if session.study:
        yield from [study_files.CSV, *[study_files.NPZ] * ("npz" in formats)]
        return
    for label in session.enabled:
        if "csv" in formats:
            yield from (_csv_name(label, kind) for kind in tables.KINDS)
        if "npz" in formats:
            yield f"{label}.npz"


def _csv_name(label: str, kind: str) -> str:
    return f"{label}.{kind}.csv" if kind else f"{label}.csv"


def _holds(folder: Path, session: Session) -> bool:
    try:
        held = load(folder / _SESSION)
    except InputError:
        return False
    data = data_file(held.document)
    return identity(held) == identity(session) and (data is None or data.written == copy_name(data))


@contextmanager
def naming(folder: Path) -> Iterator[None]:
    """Errors name the folder that the user chose, not a temporary file within it."""
    try:
        yield
    except OSError as error:
        cause = f"cannot be written: {error.strerror or error}"
        raise OSError(error.errno, cause, str(folder)) from None
