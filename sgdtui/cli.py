"""The command: flags become the app or an export.

Everything heavy is imported late, since a spawned compute process imports this module too.
"""

import argparse
import io
import os
import re
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, NoReturn

from sgdtui import __version__
from sgdtui.errors import InputError, printable, suggestion

if TYPE_CHECKING:
    from sgdtui.export.progress import Show
    from sgdtui.export.studies import Shard
    from sgdtui.result import Progress, Result
    from sgdtui.session import Session
    from sgdtui.ui.draft import Draft

DONE, FAILED, BAD_INPUT, SIGNALLED = 0, 1, 2, 128
MAX_THREADS = 1024

_EPILOG = """examples:
  sgdtui                                  open the app on the example 'quadratic'
  sgdtui cantor --set eta=0.7             open another, with a parameter changed
  sgdtui --resume                         carry on after a dropped connection
  sgdtui mine.toml --export out --strict  run a session file, and write the results
  sgdtui phase-diagram --export out       run a study; the same command carries on after a stop

exit status:
  0  done, which includes the finding that no law exists
  1  a solver failed, or output could not be written; with --strict,
     also a failed check, an unconverged solver or a failed point of a study
  2  bad input
  128 + the signal, when interrupted"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError("", f"{message}; see sgdtui --help")


class _Signals:
    """Turns Ctrl-C and SIGTERM into an exception, so that unfinished files are cleared away."""

    def __init__(self) -> None:
        self.received = 0
        self.before = {
            number: signal.signal(number, self._handle)
            for number in (signal.SIGINT, signal.SIGTERM)
        }

    def check(self) -> None:
        """Raise again: the compiler's callbacks can swallow the first exception."""
        if self.received:
            raise KeyboardInterrupt

    def restore(self) -> None:
        for number, handler in self.before.items():
            signal.signal(number, handler)

    def _handle(self, number: int, _: FrameType | None) -> None:
        self.received = number
        self.check()


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    signals = _Signals()
    try:
        return _dispatch(_arguments(argv), signals)
    except InputError as error:
        _complain(str(error))
        return BAD_INPUT
    except KeyboardInterrupt:
        _complain("interrupted")
        return SIGNALLED + (signals.received or signal.SIGINT)
    except OSError as error:
        _complain(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        return FAILED
    finally:
        signals.restore()
        _release_streams()


def parser() -> argparse.ArgumentParser:
    result = _Parser(
        prog="sgdtui",
        description="Compute, check and plot the stationary laws of SGD with a constant step.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = result.add_argument
    add(
        "session",
        nargs="?",
        metavar="SESSION",
        help="a session file, or an example's name (default: quadratic)",
    )
    add(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="change a parameter (eta=0.2) or a dotted key (solvers.ulam.cells=8192)",
    )
    add("--threads", type=int, metavar="N", help="default: the cores that this job was given")
    add("--ascii", action="store_true", help="draw and print with ASCII characters only")
    add("--resume", action="store_true", help="open the app where it was last cut off or closed")
    add("--list", action="store_true", help="list the examples")
    add("--version", action="version", version=f"sgdtui {__version__}")
    add = result.add_argument_group("without the app").add_argument
    add("--export", metavar="DIR", help="run every solver, and write the results into DIR")
    add("--format", metavar="LIST", help="any of csv, npz, png, pdf (default: csv,npz)")
    add("--strict", action="store_true", help="exit with 1 on a failed check or unconverged solver")
    add("--force", action="store_true", help="replace an earlier export; start a study afresh")
    add = result.add_argument_group("for the export of a study").add_argument
    add("--scheduler", metavar="ADDRESS-OR-FILE", help="run the points on this Dask scheduler")
    add("--shard", metavar="I/N", help="run part I (from 0) of N; a last run without it gathers")
    return result


def _arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    args, extra = parser().parse_known_args(argv)
    for word in extra:
        if word.startswith("-"):
            flag = word.partition("=")[0]
            nearest = suggestion(flag.lstrip("-"), {*vars(args), "version", "help"} - {"session"})
            hint = nearest.replace(" '", " '--") or "; see sgdtui --help"
            raise InputError(flag, f"no such option{hint}")
        hint = f"; did you mean --set {word}?" if "=" in word else ""
        raise InputError(word, f"only one session can be given{hint}")
    if args.threads is not None and not 1 <= args.threads <= MAX_THREADS:
        raise InputError("--threads", f"must be from 1 to {MAX_THREADS}")
    if args.resume and (args.session is not None or args.export is not None):
        raise InputError("--resume", "opens the app on the last session: drop SESSION and --export")
    if args.export == "":
        raise InputError("--export", "the folder's name is empty")
    for flag in ("format", "strict", "force", "scheduler", "shard"):
        if getattr(args, flag) not in (None, False) and args.export is None:
            raise InputError(f"--{flag}", "applies only with --export DIR")
    return args


def _dispatch(args: argparse.Namespace, signals: _Signals) -> int:
    source = "quadratic" if args.session is None else args.session
    has_terminal = os.isatty(0) and os.isatty(1) and os.environ.get("TERM") != "dumb"
    if has_terminal and not args.list and args.export is None:
        return _app(source, args)
    from sgdtui.session import examples, load

    if args.list:
        width = max(map(len, examples()))
        titles = (f"{name:{width}}  {load(file).title}" for name, file in examples().items())
        _print("\n".join(titles), args.ascii)
        return DONE
    session = load(source, **_changes(args.set))
    if args.export is None:
        raise InputError("", "the app needs a terminal; to run without one, add --export DIR")
    return _export(session, args, signals)


def _app(source: str, args: argparse.Namespace) -> int:
    from sgdtui.ui.app import launch

    def opened() -> "Draft":
        from sgdtui.ui.draft import Draft
        from sgdtui.ui.store import to_resume

        return Draft.open(to_resume() if args.resume else source, _changes(args.set))

    return launch(opened, threads=args.threads, ascii_only=args.ascii)


def _changes(settings: Sequence[str]) -> dict[str, object]:
    from sgdtui.session.keys import parse_value

    changes: dict[str, object] = {}
    for setting in settings:
        key, _, text = map(str.strip, setting.partition("="))
        if not key or not text:
            raise InputError(f"--set {setting}", "must be KEY=VALUE, as in --set eta=0.2")
        changes.pop(key, None)  # changes are made in the order of their last mention
        changes[key] = parse_value(text)
    return changes


def _export(session: "Session", args: argparse.Namespace, signals: _Signals) -> int:
    from sgdtui import export
    from sgdtui.export.deadline import ending_promptly
    from sgdtui.export.progress import reporting

    for flag in ("scheduler", "shard"):
        if getattr(args, flag) is not None and session.study is None:
            raise InputError(f"--{flag}", "applies only to a study, and this session has none")
    folder = Path(os.path.expanduser(args.export))
    formats = export.FORMATS
    if args.format is not None:
        formats = tuple(word.strip().lower() for word in args.format.split(","))
    with ending_promptly(), reporting(args.ascii) as draw:

        def show(progress: "Progress") -> None:
            signals.check()
            draw(progress)

        run = _export_study if session.study else _export_result
        text, faults = run(session, folder, formats, args, show)
    _print(text, args.ascii)
    for fault in faults:
        _complain(fault)
    return FAILED if faults else DONE


def _export_result(
    session: "Session", folder: Path, formats: Sequence[str], args: argparse.Namespace, show: "Show"
) -> tuple[str, list[str]]:
    """What to print, and the faults that make the exit status 1."""
    from sgdtui import export, pipeline
    from sgdtui.export.report import report
    from sgdtui.result import Progress

    export.prepare(session, folder, formats, args.force)
    for item in pipeline.stream(session, threads=args.threads, interim=False):
        if isinstance(item, Progress):
            show(item)
        else:
            result = item
    show(Progress("writing the files"))
    files = export.write(session, result, folder, formats, args.force)
    return f"{report(session, result)}\n\n{_wrote(files, folder)}", _faults(result, args.strict)


def _export_study(
    session: "Session", folder: Path, formats: Sequence[str], args: argparse.Namespace, show: "Show"
) -> tuple[str, list[str]]:
    from sgdtui.export import studies
    from sgdtui.export.study_report import faults, study_report
    from sgdtui.study import cluster
    from sgdtui.study.tally import Tally

    shard = None if args.shard is None else _shard(args.shard)
    if args.scheduler is not None:
        cluster.require(args.scheduler)
    checkpoint = studies.resume(session, folder, formats, args.force, shard)
    if not shard and (found := checkpoint.finished).any():
        _complain(f"carrying on: {found.sum():,} of {len(found):,} points are finished")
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


def _shard(text: str) -> "Shard":
    from sgdtui.export.studies import Shard

    found = re.fullmatch("([0-9]{1,9})/([0-9]{1,9})", text.strip())
    if not found or int(found[1]) >= int(found[2]):
        raise InputError(f"--shard {text}", "must be I/N with I from 0 to N - 1, as in --shard 0/4")
    return Shard(int(found[1]), int(found[2]))


def _wrote(files: list[Path], folder: Path) -> str:
    return f"Wrote {len(files)} files to {printable(str(folder))}"


def _faults(result: "Result", strict: bool) -> list[str]:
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


def _print(text: str, ascii_only: bool) -> None:
    """Write to standard output. A reader that has left, as `head` does, is no fault."""
    from sgdtui.export.report import in_ascii

    try:
        print(in_ascii(text) if ascii_only else text, flush=True)
    except BrokenPipeError:
        pass
    except OSError as error:
        raise OSError(error.errno, error.strerror, "standard output") from None


def _complain(message: str) -> None:
    with suppress(OSError):
        print(f"sgdtui: {printable(message)}", file=sys.stderr)


def _release_streams() -> None:
    """Python flushes on its way out, and would change the exit status if a reader has left."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
