"""The app in a real pseudo-terminal: a key press, a launch, a slow link and an idle spell."""

import compileall
import os
import pty
import re
import select
import shutil
import subprocess
import sys
import tempfile
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import plotext
import sgdtui_kernels
from platformdirs import user_cache_path
from timing import print_table

import sgdtui
from sgdtui.ui import canvas

SCREENS = ((80, 24), (170, 50))
PLOTS = ((50, 13), (118, 34))  # the inside of the plot panel on each screen
PRESSES, LAUNCHES = 40, 7
SILENCE = 30  # seconds
LINK = 125_000  # bytes a second
RIGHT, LEFT = b"\x1b[C", b"\x1b[D"
BRAILLE = rb"\xe2[\xa0-\xa3]"

APP = [sys.executable, "-m", "sgdtui"]
TWO_SOLVERS = [*APP, "--set", "solvers.particles.enabled=false"]
TO_THE_FIRST_LOSS = b"\x1b[H\r\x15"  # Home, Enter, and clear the line
NEW_LOSSES = (
    "x^4/4 + x^2 + x",
    "x^2 + sin(3*x)/9 + x",
    "x^2/2 + log(1 + exp(2*x))",
    "abs(x + 1) + x^2",
    "x^2 + tanh(x + 1)",
)
IMPORTS = "import numba, scipy.sparse, sympy\n"
FORM = """
from textual.app import App
from textual.widgets import Button, Footer, Input, Label

class Form(App):
    def compose(self):
        yield from (Label("Problem"), Input("0.1"), Input("0.5"), Button("Solve"), Footer())

Form().run()
"""


@contextmanager
def running(command: list[str], screen: tuple[int, int]) -> Iterator[tuple[int, int]]:
    """The terminal and the process id. Its autosaves stay out of the user's home."""
    terminal, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, screen[::-1])
    with tempfile.TemporaryDirectory() as state:
        environment = os.environ | {"XDG_STATE_HOME": state, "TERM": "xterm-256color"}
        app = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment)
        try:
            yield terminal, app.pid
        finally:
            app.kill()
            app.wait()
            os.close(terminal)
            os.close(theirs)


def bare_frame(width: int, height: int, tuned: bool = False) -> float:
    """Four curves with a point for each column of dots.

    A `tuned` frame goes round plotext's documented calls, as the app does.
    """
    x = np.linspace(0, 1, 2 * width)
    plotext.terminal.limit(False, False)
    figure, marker = plotext.figure.plot_size(width, height), plotext.marker("braille")
    began = time.perf_counter()
    figure.clear.data()
    for phase in range(4):
        points = x.tolist(), np.sin(5 * x + phase).tolist()
        if tuned:
            canvas._add(figure, *points, marker, list(range(len(x))))
        else:
            figure.draw(figure.signal(*points, marker=marker).lines())
    figure.build().string()
    return time.perf_counter() - began


def read(terminal: int) -> bytes:
    """As a terminal does, it says where its cursor is when asked."""
    data = os.read(terminal, 1 << 16)
    os.write(terminal, b"\x1b[1;1R" * data.count(b"\x1b[6n"))
    return data


def wait_for(terminal: int, *patterns: bytes) -> list[float]:
    """The time at which each had been seen."""
    seen, times = b"", []
    for pattern in patterns:
        while not re.search(pattern, seen):
            if not select.select([terminal], [], [], SILENCE)[0]:
                raise TimeoutError(f"the app went quiet without showing {pattern!r}")
            seen += read(terminal)
        times.append(time.perf_counter())
    return times


def settle(terminal: int, quiet: float = 0.25) -> int:
    size = 0
    while select.select([terminal], [], [], quiet)[0]:
        size += len(read(terminal))
    return size


def latencies(screen: tuple[int, int], plot: tuple[int, int]) -> list[float]:
    """The median seconds for a key press, a bare frame and a tuned one, timed in turn."""
    rounds = []
    with running(TWO_SOLVERS, screen) as (terminal, _):
        wait_for(terminal, b"solved in")
        for press in range(PRESSES):
            settle(terminal)
            frames = bare_frame(*plot), bare_frame(*plot, tuned=True)
            began = time.perf_counter()
            os.write(terminal, RIGHT if press < PRESSES // 2 else LEFT)
            rounds.append([wait_for(terminal, BRAILLE)[0] - began, *frames])
    return np.median(rounds, axis=0).tolist()


def launch(command: list[str], *patterns: bytes) -> list[float]:
    began = time.perf_counter()
    with running(command, SCREENS[0]) as (terminal, _):
        return [moment - began for moment in wait_for(terminal, *patterns)]


def launches() -> list[float]:
    """Median seconds to the panels and the first plot; to the form, and with the imports first."""

    rounds = [
        launch(APP, b"Problem", BRAILLE)
        + launch([sys.executable, "-c", FORM], b"Problem")
        + launch([sys.executable, "-c", IMPORTS + FORM], b"Problem")
        for _ in range(LAUNCHES + 1)
    ]
    return np.median(rounds[1:], axis=0).tolist()


def first_launch() -> list[float]:
    """With an empty kernel cache, the seconds to word of compiling, a first plot and the end."""
    with tempfile.TemporaryDirectory() as cache:
        command = ["env", f"XDG_CACHE_HOME={cache}", *APP]
        return launch(command, b"compiling", BRAILLE, b"solved in")


def new_formulas() -> list[float]:
    """Median seconds from entering a loss that was never compiled to its plot, and to the end."""
    rounds = []
    with tempfile.TemporaryDirectory() as cache:
        without_steps = shutil.ignore_patterns("generated-*")
        shutil.copytree(user_cache_path("sgdtui"), Path(cache, "sgdtui"), ignore=without_steps)
        for loss in NEW_LOSSES:
            with running(["env", f"XDG_CACHE_HOME={cache}", *APP], SCREENS[0]) as (terminal, _):
                wait_for(terminal, b"solved in")
                os.write(terminal, TO_THE_FIRST_LOSS + loss.encode())
                settle(terminal)
                began = time.perf_counter()
                os.write(terminal, b"\r")
                rounds.append([at - began for at in wait_for(terminal, BRAILLE, b"solved in")])
    return np.median(rounds, axis=0).tolist()


def slow_link(seconds: float = 4.0) -> tuple[float, int, float]:
    """With a key held on a large screen, the most seconds of output that wait for the link.

    The link buffers any amount, as SSH does. Then the bytes and the share of a core when idle.
    """
    with running(TWO_SOLVERS, (200, 60)) as (terminal, pid):
        wait_for(terminal, b"solved in")
        settle(terminal, 1)
        clear_at = most = 0.0
        for press in range(int(30 * seconds)):
            os.write(terminal, RIGHT if press // 30 % 2 == 0 else LEFT)
            until = time.perf_counter() + 1 / 30
            while select.select([terminal], [], [], max(until - time.perf_counter(), 0))[0]:
                size, now = len(os.read(terminal, 1 << 16)), time.perf_counter()
                clear_at = max(clear_at, now) + size / LINK
                most = max(most, clear_at - now)
        settle(terminal, 4)  # the last frame waits 3 s for the answers that the loop above withheld
        before = cpu_seconds(pid)
        return most, settle(terminal, seconds), (cpu_seconds(pid) - before) / seconds


def cpu_seconds(pid: int) -> float:
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def row(work: str, ours: float, peer: float, target: float) -> list[str]:
    times = (f"{1e3 * seconds:.1f} ms" for seconds in (ours, peer))
    return [work, *times, f"{ours / peer:.2f}×", f"{target:g}×"]


if __name__ == "__main__":
    for package in (sgdtui, sgdtui_kernels):  # as installing does, and has done for the peers
        compileall.compile_dir(package.__path__[0], quiet=1)
    rows = []
    for screen, size in zip(SCREENS, PLOTS, strict=True):
        press, bare, tuned = latencies(screen, size)
        rows += [row(f"Key press to repainted plot, {screen[0]}×{screen[1]}", press, bare, 2.5)]
        rows += [row("The same, beside a tuned frame", press, tuned, 2.5)]
    paint, plot, form, loaded = launches()
    rows += [row("Launch to first paint", paint, form, 1.3)]
    rows += [row("Launch to first plot, cache warm", plot, loaded, 1)]
    drawn, sampled = new_formulas()
    rows += [row("A new formula to its plot, beside that launch", drawn, plot, 1)]
    rows += [row("The same, until its particles have ended", sampled, plot, 2)]
    print_table(["Work", "sgdtui", "Peer", "Ratio", "At most"], rows)
    behind, sent, busy = slow_link()
    print(
        f"\nAt 1 Mbit/s, at most {behind:.2f} s behind. Idle: {sent} bytes, {busy:.1%} of a core."
    )
    told, drawn, done = first_launch()
    print(f"First launch: progress at {told:.1f} s, a plot at {drawn:.1f} s, all at {done:.1f} s.")
