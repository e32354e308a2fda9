"""The one adapter to plotext: strokes become lines of braille or of characters.

plotext aborts the whole process on a NaN or on a point far out of view, so none may reach it.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sgdtui.arrays import Array
from sgdtui.ui.text import Line

BRAILLE = "braille"
_PIECE = re.compile(r"((?:\x1b\[[\d;]*m)*)([^\x1b]+)")
_INK = re.compile(r"38;5;(\d+)m$")


class Stroke(NamedTuple):
    """Points as shares of the canvas, from its lower left corner. Any outside it are dropped."""

    x: Array
    y: Array
    style: str
    marker: str  # one character, or BRAILLE
    joined: bool = True  # by lines, which break wherever a point is dropped


def draw(strokes: Sequence[Stroke], width: int, height: int) -> list[Line]:
    """Later strokes lie on top."""
    import plotext  # slow to load, and not needed for the first paint

    styles = list(dict.fromkeys(stroke.style for stroke in strokes))
    figure = plotext.figure
    plotext.terminal.limit(False, False)
    figure.clear()
    figure.plot_size(width, height)
    figure.axes(False)
    figure.canvas("default")
    figure.ruler("both").frequency(0).lim(0, 1).alignment(lim="edge")
    for stroke in strokes:
        across, up = (2, 4) if stroke.marker == BRAILLE else (1, 1)
        x, y, breaks = _vertices(stroke, across * width, up * height)
        if len(x):
            # Each style travels through plotext as a colour number.
            marker = plotext.marker(stroke.marker, pixel=plotext.pixel(styles.index(stroke.style)))
            signal = figure.signal(x, y, marker=marker)
            if stroke.joined:
                signal.lines()
                for index in breaks:
                    signal.line(index, False)
            figure.draw(signal)
    return [
        [
            (text, styles[int(ink[1])] if (ink := _INK.search(codes)) else "")
            for codes, text in _PIECE.findall(row.removesuffix("\x1b[0m"))
        ]
        for row in figure.build().string().split("\n")[:height]
    ]


def _vertices(
    stroke: Stroke, columns: int, rows: int
) -> tuple[list[float], list[float], list[int]]:
    """The points on the grid of dots, less those within straight runs, and where lines break."""
    kept = np.flatnonzero((stroke.x >= 0) & (stroke.x <= 1) & (stroke.y >= 0) & (stroke.y <= 1))
    x = np.minimum(np.floor(stroke.x[kept] * columns), columns - 1)
    y = np.minimum(np.floor(stroke.y[kept] * rows), rows - 1)
    starts = np.diff(kept, prepend=-2) > 1
    needed = np.ones(len(kept), bool)
    if stroke.joined:
        needed[1:-1] = (np.diff(x, 2) != 0) | (np.diff(y, 2) != 0) | starts[1:-1] | starts[2:]
    return (
        ((x[needed] + 0.5) / columns).tolist(),
        ((y[needed] + 0.5) / rows).tolist(),
        np.flatnonzero(starts[needed]).tolist(),
    )
