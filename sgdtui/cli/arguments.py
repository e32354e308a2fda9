"""The command's flags, and what is wrong with them."""

import argparse
from collections.abc import Sequence
from typing import NoReturn

from sgdtui.errors import InputError, suggestion
from sgdtui.version import __version__
lazy from sgdtui.session.keys import parse_value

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


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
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


def changes_of(settings: Sequence[str]) -> dict[str, object]:
    changes: dict[str, object] = {}
    for setting in settings:
        key, _, text = map(str.strip, setting.partition("="))
        if not key or not text:
            raise InputError(f"--set {setting}", "must be KEY=VALUE, as in --set eta=0.2")
        changes.pop(key, None)  # changes are made in the order of their last mention
        changes[key] = parse_value(text)
    return changes
