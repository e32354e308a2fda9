"""A study becomes files: from memory, or run into a folder so that it can be carried on."""

import shutil
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from sgdtui.arrays import Indices
from sgdtui.errors import InputError
from sgdtui.export import folder as folders
from sgdtui.export.running import WRITING, Show
from sgdtui.export.study_files import write_tables
from sgdtui.export.summary import study_summary
from sgdtui.session import Session
from sgdtui.study import Point, Study
from sgdtui.study.checkpoint import Checkpoint, checkpoints
from sgdtui.study.feed import order
from sgdtui.study.findings import Findings, findings
from sgdtui.study.running import solving
from sgdtui.study.tally import Tally
lazy from sgdtui.export.pictures import write_pictures


class Shard(NamedTuple):
    """One task of a job array: every `of`-th point, in the order in which points are run."""

    number: int
    of: int


class Written(NamedTuple):
    tally: Tally
    findings: Findings
    files: list[Path]


def write_study(
    study: Study, folder: Path, formats: Sequence[str] = folders.FORMATS, force: bool = False
) -> list[Path]:
    """Export a finished study, and return the files. Raises InputError or OSError."""
    if not study.final:
        raise InputError("", "the study has not finished, so there is nothing to export yet")
    points = [study.points[number] for number in sorted(study.points)]
    found = study.thresholds, study.slopes
    return _write(study.session, points, found, Path(folder), formats, force, study.picked).files


def resume(
    session: Session, folder: Path, formats: Sequence[str], force: bool, shard: Shard | None
) -> Checkpoint:
    """The points that are in the folder already; with `force`, those of other shards only."""
    folders.prepare(session, folder, formats, force)
    checkpoint = Checkpoint(session, folder)
    with folders.naming(folder):
        for place in checkpoints(folder) if force else ():
            if shard and place == checkpoint.place:
                checkpoint.discard(_writer(shard))
            else:
                shutil.rmtree(place, ignore_errors=shard is not None)  # shards race to do so
        checkpoint.scan()
    return checkpoint


def fill(
    session: Session,
    checkpoint: Checkpoint,
    show: Show,
    shard: Shard | None,
    threads: int | None,
    scheduler: str | None,
) -> Indices:
    """Run the missing points of a shard, or of the whole study. Returns all of its points."""
    assert session.study is not None
    ours = order(session.study, watched=False)
    ours = ours[shard.number :: shard.of] if shard else ours
    missing = ours[~checkpoint.finished[ours]]
    work = solving(session, missing, len(ours) - len(missing), threads, scheduler)
    with closing(work), checkpoint.appending(_writer(shard)) as store:
        for update in work:
            with folders.naming(checkpoint.place.parent):
                store(update.points)
            show(update.progress)
    return ours


def gather(session: Session, checkpoint: Checkpoint, show: Show, formats: Sequence[str]) -> Written:
    """Turn a full checkpoint into an export."""
    search = findings(session, checkpoint)
    try:
        while True:
            show(next(search))
    except StopIteration as end:
        show(WRITING)
        return _write(session, checkpoint, end.value, checkpoint.place.parent, formats, False)


def _writer(shard: Shard | None) -> str:
    return f"shard-{shard.number}-of-{shard.of}" if shard else "whole"


def _write(
    session: Session,
    points: Iterable[Point],
    found: Findings,
    folder: Path,
    formats: Sequence[str],
    force: bool,
    picked: tuple[int, ...] = (),
) -> Written:
    """`points` is read more than once."""
    tally = Tally.of(points)

    def draw(draft: Path) -> None:
        write_tables(session, points, tally.wells, draft, "npz" in formats)
        if pictures := [name for name in formats if name in folders.PICTURES]:
            by_number = {point.number: point for point in points}
            study = Study(session, by_number, *found, final=True, picked=picked)
            write_pictures(session, study, draft, pictures)

    summary = study_summary(session, tally, found)
    return Written(tally, found, folders.publish(session, draw, summary, folder, formats, force))
