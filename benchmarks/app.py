"""From a key press to the repainted plot, in a real pseudo-terminal, against one plotext frame."""

import os
import pty
import select
import statistics
import subprocess
import sys
import termios
import time

import numpy as np
import plotext

SCREENS = ((80, 24), (170, 50))
PLOTS = ((50, 13), (118, 34))  # the inside of the plot panel on each screen
PRESSES = 40
RIGHT, LEFT = b"\x1b[C", b"\x1b[D"
BRAILLE = (b"\xe2\xa0", b"\xe2\xa1", b"\xe2\xa2", b"\xe2\xa3")


def bare_frame(width: int, height: int) -> float:
    """Four curves with a point for each column of dots."""
    x = np.linspace(0, 1, 2 * width)
    began = time.perf_counter()
    figure = plotext.figure
    plotext.terminal.limit(False, False)
    figure.clear()
    figure.plot_size(width, height)
    for phase in range(4):
        figure.draw(
            figure.signal(x.tolist(), np.sin(5 * x + phase).tolist(), marker="braille").lines()
        )
    figure.build().string()
    return time.perf_counter() - began


def wait_for(terminal: int, *marks: bytes) -> None:
    seen = b""
    while not any(mark in seen for mark in marks):
        seen += os.read(terminal, 1 << 16)


def settle(terminal: int) -> None:
    while select.select([terminal], [], [], 0.25)[0]:
        os.read(terminal, 1 << 16)


def latencies(screen: tuple[int, int], plot: tuple[int, int]) -> tuple[float, float]:
    """The median seconds for a key press and for a bare frame, timed in turn."""
    terminal, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, screen[::-1])
    command = [sys.executable, "-m", "sgdtui", "--set", "solvers.particles.enabled=false"]
    app = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs)
    keys, frames = [], []
    try:
        wait_for(terminal, b"solved in")
        for press in range(PRESSES):
            settle(terminal)
            frames.append(bare_frame(*plot))
            began = time.perf_counter()
            os.write(terminal, RIGHT if press < PRESSES // 2 else LEFT)
            wait_for(terminal, *BRAILLE)
            keys.append(time.perf_counter() - began)
    finally:
        app.terminate()
        settle(terminal)
        app.wait()
    return statistics.median(keys), statistics.median(frames)


if __name__ == "__main__":
    for screen, plot in zip(SCREENS, PLOTS, strict=True):
        key, frame = latencies(screen, plot)
        print(f"{screen}: key {1e3 * key:.1f} ms, frame {1e3 * frame:.1f} ms, {key / frame:.2f}×")
