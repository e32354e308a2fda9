"""A Figure becomes lines of text: a legend, two axes, and the canvas between them."""

from collections.abc import Callable, Iterator
from itertools import cycle
from typing import NamedTuple

import numpy as np

from sgdtui.arrays import Array
from sgdtui.figures.axes import shares, ticks
from sgdtui.figures.figure import Figure, MarkKind
from sgdtui.ui import heat
from sgdtui.ui.canvas import BRAILLE, Stroke, draw
from sgdtui.ui.text import FAINT, Line, flow

GUTTER = 6  # columns left of the canvas, as a rule
CROSS = "✚"  # the text of the spot that is a cursor

Path = tuple[Array, Array]

_DOT_GAP = 1.5
_RIM_GAP = 1.0
_RIM_APART = 1.2  # dots; the edge of a narrower band would only blur its line

# Every series but the first carries a marker, so that they differ by more than hue.
_COLOURS = ("cyan", "yellow", "magenta", "green", "bright_blue", "red", "default")
_MARKERS = "•+×○◆#=%&"
_ASCII_MARKERS = "o+x~@#=%&"
_MARKS: dict[MarkKind, str] = {"trap": "┊", "now": "│", "threshold": "╎"}
_UPRIGHT = tuple(_MARKS)  # these cross the canvas; the others sit on the axis
_MARKS |= {"minimiser": "▲", "root of D": "◇"}


class Pen(NamedTuple):
    colour: str
    line: str
    marker: str


def pen(style: int | None, ascii_only: bool, stale: bool = False) -> Pen:
    if style is None:
        return Pen(FAINT, "." if ascii_only else BRAILLE, "")
    markers = _ASCII_MARKERS if ascii_only else _MARKERS
    marker = markers[(style - 1) % len(markers)] if style else ""
    colour = FAINT if stale else _COLOURS[style % len(_COLOURS)]
    return Pen(colour, (marker or "*") if ascii_only else BRAILLE, marker)


def chart(
    figure: Figure,
    width: int,
    height: int,
    ascii_only: bool,
    is_stale: Callable[[str], bool] = lambda _: False,
    colourful: bool = False,
) -> list[Line]:
    """`colourful` is whether the terminal has colours enough for a heat map."""
    pens = [pen(each.style, ascii_only, is_stale(each.solver)) for each in figure.series]
    if figure.heat and colourful:  # curves are then black or white, to show on any ground
        pens = [each._replace(colour="default") for each in pens]
    colourful = colourful and not (
        figure.heat and figure.heat.solver and is_stale(figure.heat.solver)
    )
    most = max(4, height // 4) if figure.heat else max(1, height // 4)
    legend = flow(_legend(figure, pens, colourful), width)[:most]
    rows = height - len(legend) - 2
    y_ticks = ticks(figure.y, min(rows // 2 + 1, 9))
    if y_ticks.title != figure.y.label:
        legend[0][0] = (y_ticks.title, legend[0][0][1])
    gutter = max(GUTTER - 1, *map(len, y_ticks.labels), 0)
    columns = width - gutter - 1
    if rows < 2 or columns < 8:
        return [[("Too small to plot.", FAINT)]]
    places = _cells(shares(figure.y, np.array(y_ticks.values)), rows)
    labels = {rows - 1 - row: label for row, label in zip(places, y_ticks.labels, strict=True)}
    canvas = draw(list(_strokes(figure, pens, (columns, rows))), columns, rows)
    if figure.heat:
        canvas = heat.underlay(figure, canvas, columns, colourful)
    body = [
        [(labels.get(row, "").rjust(gutter), ""), ("┤" if row in labels else "│", FAINT), *line]
        for row, line in enumerate(canvas)
    ]
    return legend + body + _x_axis(figure, gutter, columns)


def mark_legend(figure: Figure) -> Line:
    seen = {mark.kind for mark in figure.marks if figure.x.low <= mark.x <= figure.x.high}
    entries = [f"{symbol} {kind}" for kind, symbol in _MARKS.items() if kind in seen]
    return [("  ".join(entries), "default")] if entries else []


def _legend(figure: Figure, pens: list[Pen], colourful: bool) -> Iterator[Line]:
    yield [(figure.y.label, "bold")]
    leads = bool(figure.heat and figure.heat.solver)  # then the title says whose it is
    if leads:
        yield [(figure.title, "italic")]
    if figure.heat:
        yield from heat.key(figure.heat, colourful)
    named = {each.label: (each, used) for each, used in zip(figure.series, pens, strict=True)}
    for label, (series, used) in named.items():
        line = "─" if used.line == BRAILLE else used.line
        sample = line + (used.marker or line)
        if series.kind in ("stems", "rings"):
            sample = used.marker or "●"
            used = used._replace(colour="bold") if series.style is None else used
        elif series.kind == "dots" or series.style is None:
            sample = "··"
        if label:
            yield [(sample, used.colour), (f" {label}", FAINT if used.colour == FAINT else "")]
    for mark in figure.marks:
        if mark.label:
            yield [(_MARKS[mark.kind], FAINT), (f" {mark.label}", "")]
    if figure.title and not leads:
        yield [(figure.title, "italic")]
    if figure.note:
        yield [(figure.note, "italic")]


def _cells(along: Array, count: int) -> list[int]:
    return [min(max(int(share * count), 0), count - 1) for share in along.tolist()]


def _x_axis(figure: Figure, gutter: int, columns: int) -> list[Line]:
    found = ticks(figure.x, columns // 7)
    found = ticks(figure.x, min(columns // (3 + max(3, *map(len, found.labels), 0)), 13))
    rule: Line = [("─", FAINT)] * columns
    text = ""
    places = _cells(shares(figure.x, np.array(found.values)), columns)
    for column, label in zip(places, found.labels, strict=True):
        first = gutter + 1 + column - len(label) // 2
        if len(text) < first <= gutter + 1 + columns - len(label):
            rule[column], text = ("┬", FAINT), text.ljust(first) + label
    for kind, x, _, y in figure.marks:
        if kind not in _UPRIGHT and np.isnan(y) and figure.x.low <= x <= figure.x.high:
            rule[_cells(shares(figure.x, np.array([x])), columns)[0]] = (_MARKS[kind], "bold")
    for symbol, x, y in figure.spots:
        if np.isnan(y):
            look = heat.CURSOR if symbol == CROSS else "bold"
            rule[_cells(shares(figure.x, np.array([x])), columns)[0]] = (symbol, look)
    merged: Line = [("└", FAINT)]
    for char, style in rule:
        merged[-1:] = (
            [(merged[-1][0] + char, style)]
            if merged[-1][1] == style
            else [merged[-1], (char, style)]
        )
    # The title goes in the corner, where it covers no tick; a long one shortens the rule.
    title = f"{found.title} ".rjust(gutter)
    if len(title) > gutter:
        text = title + text[len(title) :].partition(" ")[2].rjust(len(text) - len(title))
        return [[(" " * gutter, ""), *merged], [(title, "bold"), (text[len(title) :], "")]]
    return [[(title, "bold"), *merged], [(text, "")]]


def _strokes(figure: Figure, pens: list[Pen], size: tuple[int, int]) -> Iterator[Stroke]:
    for kind in _UPRIGHT:
        if places := [mark.x for mark in figure.marks if mark.kind == kind]:
            yield Stroke(*_uprights(shares(figure.x, np.array(places)), 1.0), FAINT, _MARKS[kind])
    markers = []
    for kind, across, _, up in figure.marks:
        if not np.isnan(up):
            x, y = shares(figure.x, np.array([across])), shares(figure.y, np.array([up]))
            markers.append(Stroke(x, y, "bold", _MARKS[kind], False))
    tops = []  # data lie over the curves that pass through them
    # The first solver's heads sit on its stems and the others' beside them, so that all show.
    solvers = list(dict.fromkeys(each.solver for each in figure.series if each.kind == "stems"))
    sides = dict(zip(solvers, cycle((0, 1, -1))))
    for series, used in reversed(list(zip(figure.series, pens, strict=True))):
        x = shares(figure.x, series.x)
        if series.kind == "stems":
            y = np.minimum(shares(figure.stems or figure.y, series.y), 1.0)
            yield Stroke(*_uprights(x, y), used.colour, BRAILLE if used.line == BRAILLE else "|")
            tall = y > 0.04  # heads on every short stem would make a wall
            heads = x[tall] + sides[series.solver] / size[0]
            markers.append(Stroke(heads, y[tall], used.colour, used.marker or "●", False))
            continue
        y = shares(figure.y, series.y).clip(-1e3, 1e3)
        if series.kind == "rings":
            colour = "bold" if series.style is None else used.colour
            if series.band:
                ends = [shares(figure.y, end).clip(0, 1) for end in series.band]
                bar = BRAILLE if used.line == BRAILLE else "|"
                yield Stroke(*_uprights(x, ends[1], ends[0]), used.colour, bar)
            tops.append(Stroke(x, y, colour, used.marker or "●", False))
            continue
        if series.kind == "dots":
            yield Stroke(x, y, used.colour, BRAILLE if used.line == BRAILLE else ".", False)
            continue
        for edge in series.band or ():
            along = shares(figure.y, edge).clip(-1e3, 1e3)
            apart = np.abs(along - y) * 4 * size[1] > _RIM_APART
            rim = _trace(x, np.where(apart, along, np.nan), 2 * size[0])
            dot = BRAILLE if used.line == BRAILLE else "."
            yield Stroke(*_along(rim, size, _RIM_GAP, 4 * size[0]), used.colour, dot, False)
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
        yield Stroke(x, y, heat.CURSOR if text == CROSS else "bold", text, False)


def _uprights(x: Array, tops: Array | float, feet: Array | float = 0.0) -> Path:
    y = np.full(3 * len(x), np.nan)
    y[::3], y[1::3] = feet, tops
    return x.repeat(3), y


def _along(path: Path, size: tuple[int, int], gap: float, most: int, phase: float = 0.0) -> Path:
    """Up to `most` points, evenly along a path and at least `gap` characters apart."""
    x, y = path
    lengths = np.nan_to_num(np.hypot(np.diff(x) * size[0], np.diff(y) * 2 * size[1]))
    travelled = np.concatenate([[0.0], np.cumsum(lengths)])[: len(x)]
    gap = max(gap, lengths.sum() / most)
    at = np.arange(gap * phase, lengths.sum(), gap)
    return (np.interp(at, travelled, x), np.interp(at, travelled, y)) if len(at) else (at, at)


def _trace(x: Array, y: Array, dots: int) -> Path:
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
