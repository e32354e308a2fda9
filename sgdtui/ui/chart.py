"""A Figure becomes lines of text: a legend, two axes, and the canvas between them."""

from collections.abc import Callable, Iterator

import numpy as np

from sgdtui.arrays import Array
from sgdtui.figures.axes import shares, ticks
from sgdtui.figures.figure import Figure
from sgdtui.ui import heat
from sgdtui.ui.canvas import BRAILLE, TIE, draw
from sgdtui.ui.strokes import MARKS, UPRIGHT, Pen, pen, spot_style, strokes
from sgdtui.ui.text import FAINT, Line, flow, joined

GUTTER = 6  # columns left of the canvas, as a rule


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
    if figure.heat and figure.heat.solver and is_stale(figure.heat.solver):
        colourful = False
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
    canvas = draw(list(strokes(figure, pens, (columns, rows))), columns, rows)
    if figure.heat:
        canvas = heat.underlay(figure, canvas, columns, colourful)
    body = [
        [(labels.get(row, "").rjust(gutter), ""), ("┤" if row in labels else "│", FAINT), *line]
        for row, line in enumerate(canvas)
    ]
    return legend + body + _x_axis(figure, gutter, columns)


def mark_legend(figure: Figure) -> Line:
    seen = {mark.kind for mark in figure.marks if figure.x.low <= mark.x <= figure.x.high}
    entries = [f"{symbol} {kind}" for kind, symbol in MARKS.items() if kind in seen]
    return [("  ".join(entries), "default")] if entries else []


def _legend(figure: Figure, pens: list[Pen], colourful: bool) -> Iterator[Line]:
    yield [(figure.y.label, "bold")]
    title = f"{figure.title}, {figure.page}" if figure.page else figure.title
    leads = bool(figure.heat and figure.heat.solver)  # then the title says whose it is
    if leads:
        yield [(title, "italic")]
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
            yield [(MARKS[mark.kind], FAINT), (f" {mark.label}", "")]
    if title and not leads:
        yield [(title, "italic")]
    if figure.note:
        yield [(figure.note, "italic")]


def _cells(along: Array, count: int) -> list[int]:
    return [min(max(int(share * count + TIE), 0), count - 1) for share in along.tolist()]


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
    on_axis = [
        (x, (MARKS[kind], "bold"))
        for kind, x, _, y in figure.marks
        if kind not in UPRIGHT and np.isnan(y) and figure.x.low <= x <= figure.x.high
    ]
    on_axis += [(x, (text, spot_style(text))) for text, x, y in figure.spots if np.isnan(y)]
    for x, symbol in on_axis:
        rule[_cells(shares(figure.x, np.array([x])), columns)[0]] = symbol
    merged = joined([("└", FAINT), *rule])
    # The title goes in the corner, where it covers no tick; a long one shortens the rule.
    title = f"{found.title} ".rjust(gutter)
    if len(title) > gutter:
        text = title + text[len(title) :].partition(" ")[2].rjust(len(text) - len(title))
        return [[(" " * gutter, ""), *merged], [(title, "bold"), (text[len(title) :], "")]]
    return [[(title, "bold"), *merged], [(text, "")]]
