"""What a user does after installing, with the sgdtui beside this interpreter.

It works in the current folder, and makes a home there. Its argument is the folder of saved files.
"""

import json
import math
import os
import pty
import re
import shlex
import subprocess
import sys
import termios
from pathlib import Path

SGDTUI = Path(sys.executable).with_name("sgdtui")
USER = {"HOME": os.path.abspath("home"), "TERM": "xterm", "LANG": "C.UTF-8"}


def export(*arguments):
    """If an extra is missing, install it in the way that the message says."""
    command = [SGDTUI, *arguments, "--export", "out", "--force", "--strict"]
    done = subprocess.run(command, env=USER, capture_output=True, text=True)
    if advice := done.stderr.partition("install it with ")[2]:
        subprocess.run([*shlex.split(advice), "-q", "--no-compile"], check=True)
        done = subprocess.run(command, env=USER, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Warning" not in done.stderr, done.stderr
    return json.loads(Path("out/summary.json").read_text())


def open_the_app(*arguments):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    streams = {"stdin": theirs, "stdout": theirs, "stderr": subprocess.PIPE}
    app = subprocess.Popen([SGDTUI, *arguments], env=USER, **streams)
    os.close(theirs)
    shown = b""
    while b"solved in" not in re.sub(rb"\x1b\[[\d;]*m", b"", shown):
        shown += os.read(ours, 1 << 16)
    os.write(ours, b"q")
    while b"\x1b[?1049l" not in shown:
        shown += os.read(ours, 1 << 16)
    errors = app.communicate()[1].decode()
    assert (app.returncode, errors) == (0, ""), errors


def main(saved):
    solvers = export("quadratic")["solvers"]
    for label in ("ulam", "particles"):
        assert math.isclose(solvers[label]["laws"][0]["covariance"][0][0], 4 / 75, rel_tol=0.03)
    open_the_app("quadratic")
    fitted = export(saved / "export/session.toml", "--format", "csv,npz,png")
    assert "fit.png" in fitted["files"]
    assert export("phase-diagram", "--set", "eta=[0.1, 0.2]", "--set", "b=0.5")["study"]


if __name__ == "__main__":
    main(Path(sys.argv[1]))
