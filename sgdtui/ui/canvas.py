"""The one adapter to plotext: strokes become lines of braille or of characters.

plotext aborts the whole process on a NaN or on a point far out of view, so none may reach it.
For speed, two functions here go beneath its public interface, which is why its version is pinned.
"""

import atexit
import re
import sys
from collections.abc import Sequence
from functools import cache, lru_cache
from importlib import import_module
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from sgdtui.arrays import Array
from sgdtui.ui.text import Line

BRAILLE = "braille"
TIE = 1e-3  # of a dot: a level line between two rows must not waver with its rounding errors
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
    styles = list(dict.fromkeys(stroke.style for stroke in strokes))
    figure = _figure(width, height)
    figure.clear.data()
    for stroke in strokes:
        across, up = (2, 4) if stroke.marker == BRAILLE else (1, 1)
        x, y, joins = _vertices(stroke, across * width, up * height)
        if len(x):
            marker = _marker(stroke.marker, styles.index(stroke.style))
            _add(figure, x, y, marker, joins)
    return [
        [
            (text, styles[int(ink[1])] if (ink := _INK.search(codes)) else "")
            for codes, text in _PIECE.findall(row.removesuffix("\x1b[0m"))
        ]
        for row in figure.build().string().split("\n")[:height]
    ]


def _add(figure: Any, x: list[float], y: list[float], marker: Any, joins: list[int]) -> None:
    """`figure.draw(figure.signal(...))`, less its copying and comparing of each point's marker."""
    signal = import_module("plotext._signal.signal").signal_class(len(x))  # it cannot grow
    signal._append_points(x, y, [marker] * len(x))._set_xside(0)._set_yside(0)
    for index in joins:
        signal._set_connected(index)
    figure._signals._add(signal)


@cache
def load_plotext() -> Any:
    """It is slow to load, and not needed until there is an answer.

    Two thirds of that time would go on typesetting its interactive manual, so that is left out.
    """
    sys.modules.setdefault("plotext._doc.doc", SimpleNamespace(docs=None))  # type: ignore[arg-type]
    return import_module("plotext")


@lru_cache(maxsize=1)
def _figure(width: int, height: int) -> Any:
    """plotext's one figure, as a bare canvas of that size."""
    plotext = load_plotext()
    plotext.terminal.limit(False, False)
    figure = plotext.figure.plot_size(width, height).axes(False).canvas("default")
    figure.ruler("both").frequency(0).lim(0, 1).alignment(lim="edge")
    return figure


@cache
def _marker(symbol: str, style: int) -> Any:
    """Each style travels through plotext as a colour number."""
    plotext = load_plotext()
    return plotext.marker(symbol, pixel=plotext.pixel(style))


atexit.register(_marker.cache_clear)  # a marker that outlives its library complains


def _vertices(
    stroke: Stroke, columns: int, rows: int
) -> tuple[list[float], list[float], list[int]]:
    """The points on the grid of dots, less those within straight runs.

    With them, the places of the points that a line joins to the one before.
    """
    if not len(stroke.x):
        return [], [], []
    kept = ((stroke.x >= 0) & (stroke.x <= 1) & (stroke.y >= 0) & (stroke.y <= 1)).nonzero()[0]
    x = np.minimum(np.floor(stroke.x[kept] * columns + TIE), columns - 1)
    y = np.minimum(np.floor(stroke.y[kept] * rows + TIE), rows - 1)
    starts, needed = np.ones((2, len(kept)), bool)
    starts[1:] = kept[1:] - kept[:-1] > 1
    if stroke.joined:
        bends = (x[2:] + x[:-2] != 2 * x[1:-1]) | (y[2:] + y[:-2] != 2 * y[1:-1])
        needed[1:-1] = bends | starts[1:-1] | starts[2:]
    return (
        ((x[needed] + 0.5) / columns).tolist(),
        ((y[needed] + 0.5) / rows).tolist(),
        (~starts[needed]).nonzero()[0].tolist() if stroke.joined else [],
    )
