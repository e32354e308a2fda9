"""Standard output and error, whose readers may have left."""

import os
import sys
from contextlib import suppress

from sgdtui.errors import printable
from sgdtui.plain_text import in_ascii


def tell(text: str, ascii_only: bool) -> None:
    """Write to standard output. A reader that has left, as `head` does, is no fault."""
    try:
        print(in_ascii(text) if ascii_only else text, flush=True)
    except BrokenPipeError:
        pass
    except OSError as error:
        raise OSError(error.errno, error.strerror, "standard output") from None


def complain(message: str) -> None:
    with suppress(OSError):
        print(f"sgdtui: {printable(message)}", file=sys.stderr)


def release_streams() -> None:
    """Python flushes on its way out, and would change the exit status if a reader has left."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
