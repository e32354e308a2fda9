#!/usr/bin/env python3
"""Run sgdtui from this checkout, with nothing installed but Python.

    python3 run.py [ARGUMENTS]          the command `sgdtui ARGUMENTS`
    python3 run.py --test [ARGUMENTS]   the tests; ARGUMENTS go to pytest, and -n0 uses one process

Everything is installed into .venv, at first use and again when Python or pyproject.toml changes.
"""

import fcntl
import hashlib
import os
import signal
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
TAG = sys.implementation.cache_tag
STAMP = VENV / "installed.txt"  # a line for each finished install; empty while one is under way
IN_PARALLEL = ["--numprocesses=logical", "--maxprocesses=4", "--dist=worksteal"]


def wanted(target):
    """The stamp's line for an install. An editable install is tied to the checkout's place."""
    recipe = os.fsencode(ROOT) + (ROOT / "pyproject.toml").read_bytes()
    return f"{TAG} {hashlib.sha256(recipe).hexdigest()} {target}"


def finished():
    """What another version of Python installed does not count."""
    lines = STAMP.read_text().splitlines() if STAMP.exists() and PYTHON.exists() else []
    return [line for line in lines if line.split()[0] == TAG]


def install(target):
    with (ROOT / ".venv.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        done = finished()
        if wanted(target) in done:  # by another launch, while this one waited
            return
        print(f"Installing into {VENV}. This takes a minute, once.", file=sys.stderr)
        if not done:
            # An install that was cut short may have left half a package, which pip would accept.
            step(sys.executable, "-m", "venv", *(["--clear"] if STAMP.exists() else []), VENV)
        STAMP.write_text("")
        step(PYTHON, "-m", "pip", "install", "-q", "--disable-pip-version-check", "-e", target)
        STAMP.write_text("".join(f"{wanted(each)}\n" for each in sorted({".", target})))


def step(*command):
    # Standard output is kept for the program's own.
    if subprocess.run(command, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=sys.stderr).returncode:
        sys.exit("Set-up failed, for the reason above. Run the same command to try again.")


def main(arguments):
    if sys.version_info < (3, 15):  # noqa: UP036
        sys.exit(f"sgdtui needs Python 3.15 or later, and this is {sys.version.split()[0]}.")
    testing = arguments[:1] == ["--test"]
    target = ".[test]" if testing else "."
    if wanted(target) not in finished():
        install(target)
    if testing:
        os.chdir(ROOT)
    command = ["pytest", *IN_PARALLEL, *arguments[1:]] if testing else ["sgdtui", *arguments]
    os.execv(PYTHON, [PYTHON, "-P", "-m", *command])


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except OSError as error:
        sys.exit(f"Set-up failed: {error}")
