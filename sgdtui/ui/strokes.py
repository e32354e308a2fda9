"""What lies on the canvas: a pen for each series, and the strokes of a Figure."""

from collections.abc import Iterator
from itertools import cycle
from typing import NamedTuple

import numpy as np

from sgdtui.arrays import Array
from sgdtui.figures.axes import shares
from sgdtui.figures.figure import Figure, MarkKind
from sgdtui.ui.canvas import BRAILLE, Stroke
from sgdtui.ui.heat import CURSOR
from sgdtui.ui.text import FAINT

CROSS = "✚"  # the text of the spot that is a cursor

_Points = tuple[Array, Array]

_DOT_GAP = 1.5
_RIM_GAP = 1.0
_RIM_APART = 1.2  # dots; the edge of a narrower band would only blur its line

# Every series but the first carries a marker, so that they differ by more than hue.
_COLOURS = ("cyan", "yellow", "magenta", "green", "bright_blue", "red", "default")
_MARKERS = "•+×○◆#=%&"
_ASCII_MARKERS = "o+x~@#=%&"
MARKS: dict[MarkKind, str] = {"trap": "┊", "now": "│", "threshold": "╎"}
UPRIGHT = tuple(MARKS)  # these cross the canvas; the others sit on the axis
MARKS |= {"minimiser": "▲", "root of D": "◇"}


class Pen(NamedTuple):
    colour: str
    line: str
    marker: str

    @property
    def dot(self) -> str:
        return BRAILLE if self.line == BRAILLE else "."

    @property
    def bar(self) -> str:
        return BRAILLE if self.line == BRAILLE else "|"


def pen(style: int | None, ascii_only: bool, stale: bool = False) -> Pen:
    if style is None:
        return Pen(FAINT, "." if ascii_only else BRAILLE, "")
    markers = _ASCII_MARKERS if ascii_only else _MARKERS
    marker = markers[(style - 1) % len(markers)] if style else ""
    colour = FAINT if stale else _COLOURS[style % len(_COLOURS)]
    return Pen(colour, (marker or "*") if ascii_only else BRAILLE, marker)


def spot_style(text: str) -> str:
    return CURSOR if text == CROSS else "bold"


def strokes(figure: Figure, pens: list[Pen], size: tuple[int, int]) -> Iterator[Stroke]:
    """From the lowest to the topmost, on a canvas of `size` columns and rows."""
    for kind in UPRIGHT:
        if places := [mark.x for mark in figure.marks if mark.kind == kind]:
            yield Stroke(*_uprights(shares(figure.x, np.array(places)), 1.0), FAINT, MARKS[kind])
    markers = []
    for kind, across, _, up in figure.marks:
        if not np.isnan(up):
            x, y = shares(figure.x, np.array([across])), shares(figure.y, np.array([up]))
            markers.append(Stroke(x, y, "bold", MARKS[kind], False))
    tops = []  # data lie over the curves that pass through them
    # The first solver's heads sit on its stems and the others' beside them, so that all show.
    solvers = list(dict.fromkeys(each.solver for each in figure.series if each.kind == "stems"))
    sides = dict(zip(solvers, cycle((0, 1, -1))))
    for series, used in reversed(list(zip(figure.series, pens, strict=True))):
        x = shares(figure.x, series.x)
        if series.kind == "stems":
            y = np.minimum(shares(figure.stems or figure.y, series.y), 1.0)
            yield Stroke(*_uprights(x, y), used.colour, used.bar)
            tall = y > 0.04  # heads on every short stem would make a wall
            heads = x[tall] + sides[series.solver] / size[0]
            markers.append(Stroke(heads, y[tall], used.colour, used.marker or "●", False))
            continue
        y = shares(figure.y, series.y).clip(-1e3, 1e3)
        if series.kind == "rings":
            colour = "bold" if series.style is None else used.colour
            if series.band:
                ends = [shares(figure.y, end).clip(0, 1) for end in series.band]
                yield Stroke(*_uprights(x, ends[1], ends[0]), used.colour, used.bar)
            tops.append(Stroke(x, y, colour, used.marker or "●", False))
            continue
        if series.kind == "dots":
            yield Stroke(x, y, used.colour, used.dot, False)
            continue
        for edge in series.band or ():
            along = shares(figure.y, edge).clip(-1e3, 1e3)
            apart = np.abs(along - y) * 4 * size[1] > _RIM_APART
            rim = _trace(x, np.where(apart, along, np.nan), 2 * size[0])
            yield Stroke(*_along(rim, size, _RIM_GAP, 4 * size[0]), used.colour, used.dot, False)
        path = (x, y) if series.kind == "path" else _trace(x, y, 2 * size[0])
        if series.style is None:
            yield Stroke(*_along(path, size, _DOT_GAP, 4 * size[0]), used.colour, used.line, False)
            continue
        yield Stroke(path[0], path[1], used.colour, used.line)
        if used.marker:
            # Each style has its own phase, so that curves that coincide all show.
            x, y = _along(path, size, 7, 6 + size[0] // 10, series.style * 0.382 % 1)
            markers.append(
                Stroke(x, np.where(y > 0.02, y, np.nan), used.colour, used.marker, False)
            )
    yield from markers + tops
    for text, across, up in figure.spots:
        x, y = shares(figure.x, np.array([across])), shares(figure.y, np.array([up]))
        if text == CROSS and np.isnan(up):
            yield Stroke(*_uprights(x, 1.0), "default", "│")
        yield Stroke(x, y, spot_style(text), text, False)


def _uprights(x: Array, tops: Array | float, feet: Array | float = 0.0) -> _Points:
    y = np.full(3 * len(x), np.nan)
    y[::3], y[1::3] = feet, tops
    return x.repeat(3), y


def _along(
    path: _Points, size: tuple[int, int], gap: float, most: int, phase: float = 0.0
) -> _Points:
    """Up to `most` points, evenly along a path and at least `gap` characters apart."""
    x, y = path
    lengths = np.nan_to_num(np.hypot(np.diff(x) * size[0], np.diff(y) * 2 * size[1]))
    travelled = np.concatenate([[0.0], np.cumsum(lengths)])[: len(x)]
    gap = max(gap, lengths.sum() / most)
    at = np.arange(gap * phase, lengths.sum(), gap)
    return (np.interp(at, travelled, x), np.interp(at, travelled, y)) if len(at) else (at, at)


def _trace(x: Array, y: Array, dots: int) -> _Points:
    """The curve's lowest and highest point in each column of dots, cut off at the canvas's edge."""
    if not len(x):
        return x, y
    centres = (np.arange(dots) + 0.5) / dots
    low = np.interp(centres, x, y, left=np.nan, right=np.nan)
    high, seen = low.copy(), (x >= 0) & (x <= 1)
    column = np.minimum(x[seen] * dots, dots - 1).astype(np.intp)
    np.fmin.at(low, column, y[seen])
    np.fmax.at(high, column, y[seen])
    falling, path = np.zeros(dots, bool), np.empty(2 * dots)
    falling[1:] = high[1:] < high[:-1]
    path[::2], path[1::2] = np.where(falling, high, low), np.where(falling, low, high)
    needed = np.ones(2 * dots, bool)
    needed[1::2] = ~(high - low < 0.02)
    twice, path = centres.repeat(2)[needed], path[needed]
    # Of the points beyond an edge, only those next to the canvas stay.
    side = (path > 1).astype(int) - (path < 0)
    away, alike = side != 0, side[1:] == side[:-1]
    away[1:] &= alike | np.isnan(path[:-1])
    away[:-1] &= alike | np.isnan(path[1:])
    return twice, np.where(away, np.nan, path.clip(0, 1))
