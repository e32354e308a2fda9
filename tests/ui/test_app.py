"""The command in a real pseudo-terminal, and the key reference."""

import os
import pty
import select
import signal
import subprocess
import sys
import termios
from contextlib import suppress
from pathlib import Path

import pytest

import sgdtui
from sgdtui.ui.actions import ACTIONS, PANELS, key_names, where


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_loses_no_edit_and_leaves_no_process(number, tmp_path):
    terminal, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    command = [sys.executable, "-m", "sgdtui", "--set", "solvers={diffusion={}}"]
    environment = os.environ | {"XDG_STATE_HOME": str(tmp_path)}
    with subprocess.Popen(
        command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment
    ) as app:
        os.close(theirs)

        def read_until(mark):
            seen = b""
            with suppress(OSError):  # the terminal closes when the last process that has it ends
                while mark not in seen:
                    assert select.select([terminal], [], [], 300)[0]
                    seen += os.read(terminal, 1 << 16)
            return seen

        try:
            read_until(b"solved in")
            os.write(terminal, b"\x1b[C")
            read_until(b"0.105")
            family = Path(f"/proc/{app.pid}/task/{app.pid}/children").read_text().split()
            assert "llvmlite" not in Path(f"/proc/{app.pid}/maps").read_text()
            app.send_signal(number)
            assert b"\x1b[?1049l" in read_until(b"never")  # the terminal is restored
            assert app.wait() == 128 + number
        finally:
            app.kill()
            os.close(terminal)
    assert family
    assert not any(map(is_computing, family))
    (rescued,) = tmp_path.rglob("*.toml")
    assert sgdtui.load(rescued).get("eta") == 0.105


def is_computing(pid):
    with suppress(OSError):
        return "spawn_main" in Path(f"/proc/{pid}/cmdline").read_text()
    return False


def test_no_key_has_two_meanings_in_one_panel():
    for panel in PANELS:
        for study in (False, True):
            bound = [x for x in ACTIONS if panel in x.panels and x.study == study]
            keys = [key for action in bound for key in action.keys]
            assert len(keys) == len(set(keys))


def test_the_key_reference_is_the_action_table():
    text = (Path(__file__).parents[2] / "docs" / "app.md").read_text()
    rows = [line for line in text.partition("## Keys")[2].splitlines() if line.startswith("| `")]
    assert rows == [f"| `{key_names(x)}` | {x.help} | {where(x)} |" for x in ACTIONS]
