"""The installed command in a real pseudo-terminal, and the pace of frames on a slow link."""

import os
import pty
import re
import select
import signal
import subprocess
import sys
import termios
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

import sgdtui
from sgdtui.ui import store
from sgdtui.ui.terminal import Pace

RIGHT, RESTORED = "\x1b[C", b"\x1b[?1049l"
QUICK = ("--set", "solvers={diffusion={},ulam={enabled=false},particles={enabled=false}}")


class Terminal:
    def __init__(self, *arguments, **environment):
        self.line, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (24, 80))
        self.app = subprocess.Popen(
            [Path(sys.executable).with_name("sgdtui"), *arguments],
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            env=os.environ | {"TERM": "xterm"} | environment,
        )
        os.close(theirs)
        self.output = b""

    def expect(self, text, keys=""):
        """Type, then read until the text has been sent; with None, until the terminal closes."""
        start = len(self.output)
        os.write(self.line, keys.encode())
        while text is None or text.encode() not in re.sub(
            rb"\x1b\[[\d;]*m", b"", self.output[start:]
        ):
            assert select.select([self.line], [], [], 300)[0], self.output[-3000:]
            try:
                self.output += os.read(self.line, 1 << 16)
            except OSError:  # the last process that had the terminal has ended
                assert text is None, self.output[-3000:]
                return

    @property
    def family(self):
        found = Path(f"/proc/{self.app.pid}/task/{self.app.pid}/children").read_text().split()
        assert any(map(is_computing, found))
        return found

    def vanish(self):
        if self.line >= 0:
            os.close(self.line)
        self.line = -1


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ExitStack() as stack:

        def started(*arguments, **environment):
            terminal = Terminal(*arguments, **environment)
            for end in (terminal.vanish, terminal.app.wait, terminal.app.kill):
                stack.callback(end)
            return terminal

        yield started


def is_computing(pid):
    with suppress(OSError):
        return "llvmlite" in Path(f"/proc/{pid}/maps").read_text()
    return False


def test_a_double_well_is_typed_merged_compared_and_drawn(start, tmp_path):
    user = start(
        "--set", "solvers={ulam={cells=256},diffusion={enabled=false},particles={enabled=false}}"
    )
    user.expect("solved in")
    user.expect("ulam (2 laws)", "\x1b[H\r(x^2-1)^2/4+0.3*x\r\x1b[B\r(x^2-1)^2/4-0.3*x\r")
    user.expect("│Continuous density", "\x1b[B\r0.9\r")  # one trap, and so one law
    user.expect("─• diffusion", "2\x1b[B\x1b[B ")
    while b"solved in" not in user.output.rpartition(b" sgdtui ")[2]:
        user.expect("solved in")
    user.expect("Saved", "Pmerged.png\r")
    user.expect(None, "Cqqy")
    assert user.app.wait() == 0
    assert (tmp_path / "merged.png").read_bytes().startswith(b"\x89PNG")
    assert b"--set eta=0.9" in user.output.partition(RESTORED)[2]
    assert b"Exception" not in user.output
    assert not store.unsaved()


def test_the_first_frame_needs_no_numpy():
    script = "import sys, sgdtui.ui.app, sgdtui.ui.window; assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_first_job_and_plot_wait_for_no_code_that_they_do_not_use():
    script = """
import sys, sgdtui.ui.draft, sgdtui.ui.compute
assert "sgdtui.pipeline" not in sys.modules
import sgdtui.ui.shell
sgdtui.ui.canvas.load_plotext()
assert not {"sgdtui.export", "plotext.prettydoc"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_keys_typed_before_the_first_frame_all_count(start):
    user = start(*QUICK, OPENBLAS_NUM_THREADS="2")
    user.expect("0.26", f"\r0.25\r{RIGHT}")
    first = user.output.partition(b"quadratic")[0]
    assert all(word in first for word in (b"1 Problem", b"4 Checks", b"nudge", b"quit"))
    user.expect("solved in")
    for pid in user.family:  # its own and the one that listens: no spare ones for BLAS
        assert len(os.listdir(f"/proc/{pid}/task")) == 2


def test_a_bad_session_is_refused_on_a_restored_terminal(start):
    user = start("--set", "eta=-1")
    user.expect(None)
    message = user.output.rpartition(RESTORED)[2].decode()
    assert user.app.wait() == 2
    assert re.search(r"sgdtui: .*eta", message)
    assert "Traceback" not in message


def test_ctrl_c_ends_the_wait_for_a_session_that_never_opens(start, tmp_path):
    os.mkfifo(tmp_path / "stuck.toml")
    user = start("stuck.toml")
    user.expect("quit")
    user.expect(None, "\x03")
    assert (user.app.wait(), RESTORED in user.output) == (128 + signal.SIGINT, True)


def test_instances_that_are_cut_off_each_keep_their_edits_and_resume(start):
    first, second = start(*QUICK, NO_COLOR="1"), start(*QUICK, "--ascii")
    for user, keys, shown in ((first, RIGHT, "0.105"), (second, f"v{RIGHT * 2}", "0.11")):
        user.expect("solved in")
        user.expect(shown, keys)
    assert "llvmlite" not in Path(f"/proc/{first.app.pid}/maps").read_text()
    assert not re.search(rb"\x1b\[(\d+;)*(3[0-8]|4[0-8]|9\d|10\d)(;\d+)*m", first.output)
    assert second.output.isascii()
    assert b"38;" not in second.output  # 16 colours

    family = first.family + second.family
    first.app.send_signal(signal.SIGTERM)
    first.expect(None)
    assert first.app.wait() == 128 + signal.SIGTERM
    assert b"--resume" in first.output.partition(RESTORED)[2]
    second.expect("0.115", RIGHT)
    second.vanish()  # with no signal, since it is not the app's controlling terminal
    assert second.app.wait(60) == 128 + signal.SIGHUP
    assert not any(map(is_computing, family))
    assert [sgdtui.load(file).get("eta") for file in store.unsaved()] == [0.115, 0.105]

    third = start("--resume")
    third.expect("solved in")
    assert all(text in third.output for text in (b"quadratic*", b"0.115", b"Resumed"))
    family = third.family
    third.app.send_signal(signal.SIGHUP)
    third.expect(None)
    assert (third.app.wait(), RESTORED in third.output) == (128 + signal.SIGHUP, True)
    assert not any(map(is_computing, family))
    newest, _ = store.unsaved()
    assert 'name = "CDF"' in newest.read_text()


@pytest.mark.parametrize(
    ("rate", "answers", "most_behind", "fewest_frames"),
    [
        (125e3, False, 0.25, 60),
        (125e3, True, 0.25, 60),
        (30e3, True, 3, 15),
        (1e8, True, 0.01, 300),
    ],
)
def test_frames_never_pile_up_on_a_link(monkeypatch, rate, answers, most_behind, fewest_frames):
    """Ten seconds of a held key, on a link with a buffer of any size."""
    now, frame = 0.0, 15_000
    monkeypatch.setattr(time, "monotonic", lambda: now)
    pace, clear_at, due, frames = Pace(), 0.0, [], 0
    while (now := now + 0.03) < 10:
        while due and due[0] <= now:
            due.pop(0)
            pace.answered()
        if pace.ready:
            pace.count(frame)
            pace.written += frame
            clear_at, frames = max(clear_at, now) + frame / rate, frames + 1
            due += [clear_at] * (bool(pace.question()) and answers)
        assert clear_at - now < most_behind
    assert frames > fewest_frames
