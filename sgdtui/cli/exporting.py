"""`--export`: a session or a study is run into a folder, and its summary is printed."""

import argparse
import os
import re
from collections.abc import Sequence
from pathlib import Path

from sgdtui.cli.interrupts import Signals, ending_promptly
from sgdtui.cli.progress import reporting
from sgdtui.cli.streams import complain, tell
from sgdtui.errors import InputError, printable
from sgdtui.export import FORMATS, studies
from sgdtui.export.report import report
from sgdtui.export.running import Show, solve_and_write
from sgdtui.export.studies import Shard
from sgdtui.export.study_report import faults, study_report
from sgdtui.result import Progress, Result
from sgdtui.session import Session
from sgdtui.study import cluster
from sgdtui.study.tally import Tally


def export(session: Session, args: argparse.Namespace, signals: Signals) -> bool:
    """Whether all went well. Raises InputError or OSError."""
    for flag in ("scheduler", "shard"):
        if getattr(args, flag) is not None and session.study is None:
            raise InputError(f"--{flag}", "applies only to a study, and this session has none")
    folder = Path(os.path.expanduser(args.export))
    formats = FORMATS
    if args.format is not None:
        formats = tuple(word.strip().lower() for word in args.format.split(","))
    with ending_promptly(), reporting(args.ascii) as draw:

        def show(progress: Progress) -> None:
            signals.check()
            draw(progress)

        run = _export_study if session.study else _export_result
        text, complaints = run(session, folder, formats, args, show)
    tell(text, args.ascii)
    for complaint in complaints:
        complain(complaint)
    return not complaints


def _export_result(
    session: Session, folder: Path, formats: Sequence[str], args: argparse.Namespace, show: Show
) -> tuple[str, list[str]]:
    """What to print, and the faults that make the exit status 1."""
    result, files = solve_and_write(session, folder, formats, args.force, args.threads, show)
    return f"{report(session, result)}\n\n{_wrote(files, folder)}", _faults(result, args.strict)


def _export_study(
    session: Session, folder: Path, formats: Sequence[str], args: argparse.Namespace, show: Show
) -> tuple[str, list[str]]:
    shard = None if args.shard is None else _shard(args.shard)
    if args.scheduler is not None:
        cluster.require(args.scheduler)
    checkpoint = studies.resume(session, folder, formats, args.force, shard)
    if not shard and (found := checkpoint.finished).any():
        complain(f"carrying on: {found.sum():,} of {len(found):,} points are finished")
    ours = studies.fill(session, checkpoint, show, shard, args.threads, args.scheduler)
    if shard:
        text = (
            f"Shard {shard.number}/{shard.of}: {len(ours):,} points are in "
            f"{printable(str(folder))}. Run the same command without --shard"
            f"{' and --force' * args.force} to gather all shards."
        )
        tally = Tally.of(checkpoint.read(ours) if args.strict else ())
    else:
        tally, found_out, files = studies.gather(session, checkpoint, show, formats)
        text = f"{study_report(session, tally, found_out)}\n\n{_wrote(files, folder)}"
    return text, faults(tally) if args.strict else []


def _shard(text: str) -> Shard:
    found = re.fullmatch("([0-9]{1,9})/([0-9]{1,9})", text.strip())
    if not found or int(found[1]) >= int(found[2]):
        raise InputError(f"--shard {text}", "must be I/N with I from 0 to N - 1, as in --shard 0/4")
    return Shard(int(found[1]), int(found[2]))


def _wrote(files: list[Path], folder: Path) -> str:
    return f"Wrote {len(files)} files to {printable(str(folder))}"


def _faults(result: Result, strict: bool) -> list[str]:
    statuses = ("failed", "unconverged") if strict else ("failed",)
    return [
        f"{label}: {solution.status}: {solution.message}"
        for label, solution in result.solvers.items()
        if solution.status in statuses
    ] + [
        f"{check.solver}: failed the check {check.name}"
        for check in result.checks
        if strict and check.status == "fail"
    ]
