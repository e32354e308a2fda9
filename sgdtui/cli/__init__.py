"""The command: flags become the app or an export.

Everything heavy is imported lazily: the app's first frame and each spawned process wait for this.
"""

import argparse
import io
import os
import signal
import sys
from collections.abc import Sequence

from sgdtui.cli.arguments import changes_of, parse
from sgdtui.cli.interrupts import Signals
from sgdtui.cli.streams import complain, release_streams, tell
from sgdtui.errors import InputError, cause_of
lazy from sgdtui.cli.exporting import export
lazy from sgdtui.session import examples, load
lazy from sgdtui.ui.app import launch
lazy from sgdtui.ui.draft import Draft
lazy from sgdtui.ui.store import to_resume

DONE, FAILED, BAD_INPUT, SIGNALLED = 0, 1, 2, 128


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    signals = Signals()
    try:
        return _dispatch(parse(argv), signals)
    except InputError as error:
        complain(str(error))
        return BAD_INPUT
    except BaseException as error:
        if signals.received or isinstance(
            error, KeyboardInterrupt
        ):  # a library may have wrapped it
            complain("interrupted")
            return SIGNALLED + (signals.received or signal.SIGINT)
        if not isinstance(error, OSError):
            raise
        complain(cause_of(error))
        return FAILED
    finally:
        signals.restore()
        release_streams()


def _dispatch(args: argparse.Namespace, signals: Signals) -> int:
    source = "quadratic" if args.session is None else args.session
    has_terminal = os.isatty(0) and os.isatty(1) and os.environ.get("TERM") != "dumb"
    if has_terminal and not args.list and args.export is None:
        return _app(source, args)
    if args.list:
        width = max(map(len, examples()))
        titles = (f"{name:{width}}  {load(file).title}" for name, file in examples().items())
        tell("\n".join(titles), args.ascii)
        return DONE
    session = load(source, **changes_of(args.set))
    if args.export is None:
        raise InputError("", "the app needs a terminal; to run without one, add --export DIR")
    return DONE if export(session, args, signals) else FAILED


def _app(source: str, args: argparse.Namespace) -> int:
    def opened() -> Draft:
        return Draft.open(to_resume() if args.resume else source, changes_of(args.set))

    return launch(opened, threads=args.threads, ascii_only=args.ascii)
