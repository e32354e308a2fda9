"""What the app adds to a view's own figure: pinned curves, a log x axis and a cursor."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sgdtui.figures import plane
from sgdtui.figures.axes import hull, number, place, shares, values_at
from sgdtui.figures.figure import Axis, Figure, NothingToDraw, Series, Span, Viewport
from sgdtui.result import Result

Draw = Callable[[Result, Viewport], Figure]

_DECADES = 3  # of a log axis whose plain form reaches 0
_PIECES = 8


class Pin(NamedTuple):
    """One solver's answer, kept to compare against."""

    label: str
    solver: str
    result: Result


def with_pins(draw: Draw, pins: Sequence[Pin], result: Result, port: Viewport) -> Figure:
    """The axes take in the pinned curves too, unless the viewport has a span."""
    figure = draw(result, port)
    if figure.heat or not pins:
        return figure

    def pinned(port: Viewport) -> list[tuple[int, Pin, Figure]]:
        found = []
        for style, pin in _fitting(pins, result, port):
            with suppress(NothingToDraw):
                old = draw(pin.result, port)
                if _kind(old) == _kind(figure) and any(_is_of(x, pin) for x in old.series):
                    found.append((style, pin, old))
        return found

    if port.span is None and (olds := [old for *_, old in pinned(port)]):
        port = replace(port, span=hull([(each.x.low, each.x.high) for each in (figure, *olds)]))
        figure = draw(result, port)
    for style, pin, old in pinned(port):
        added = (
            replace(each, label=f"pin {pin.label}", style=style, solver=f"pin {style}", band=None)
            for each in old.series
            if _is_of(each, pin)
        )
        stems = _both(figure.stems, old.stems) if figure.stems and old.stems else None
        figure = replace(
            figure,
            series=(*figure.series, *added),
            y=_both(figure.y, old.y),
            stems=stems or figure.stems or old.stems,
        )
    return figure


def plane_with_pins(pins: Sequence[Pin], result: Result, port: Viewport) -> Figure:
    """Heat maps cannot lie over one another, so a pinned law is drawn as its outline."""
    over = [
        replace(rim, label=f"pin {pin.label} {rim.label}".strip(), style=style)
        for style, pin in _fitting(pins, result, port)
        if result.theory.problem.dimension > 1
        and (rim := plane.outline(pin.result, pin.solver, port.pair))
    ]
    return plane.plane(result, port, tuple(over))


def _fitting(pins: Sequence[Pin], result: Result, port: Viewport) -> list[tuple[int, Pin]]:
    """Those that have the result's variables, each with its style."""
    names, first = result.theory.problem.spec.variables, max(port.styles.values(), default=0) + 1
    return [x for x in enumerate(pins, first) if x[1].result.theory.problem.spec.variables == names]


def on_log_x(draw: Draw, result: Result, port: Viewport) -> Figure:
    """A view spreads its points evenly, so it is drawn in stretches of equal ratio, and joined."""
    whole = draw(result, port)
    if whole.x.log:
        return whole
    if whole.heat or whole.x.high <= 0:
        raise NothingToDraw("A log axis needs a curve over positive values; L goes back.")
    low = whole.x.low if whole.x.low > 0 else whole.x.high / 10**_DECADES
    parts: dict[tuple[object, ...], list[tuple[Series, Span]]] = {}
    y = whole.y
    for span in pairwise(np.geomspace(low, whole.x.high, _PIECES + 1).tolist()):
        pixels = max(2 * port.pixels // _PIECES, 8)
        piece, seen = draw(result, replace(port, span=span, pixels=pixels)), Counter[object]()
        y = _both(y, piece.y) if (piece.y.label, piece.y.log) == (y.label, y.log) else y
        for each in piece.series:
            seen[key := (each.label, each.style, each.kind, each.solver, not each.band)] += 1
            parts.setdefault((*key, seen[key]), []).append((each, span))
    series = tuple(map(_joined, parts.values()))
    return replace(whole, x=Axis(whole.x.label, low, whole.x.high, log=True), y=y, series=series)


def at_cursor(figure: Figure, along: float) -> float:
    return float(values_at(figure.x, np.array(along)))


def readings(figure: Figure, along: float, reach: float) -> list[tuple[str, str]]:
    """Each curve's value at a share of the axis, and the atoms and points within `reach` of it."""
    x = at_cursor(figure, along)
    found: dict[str, list[str]] = {}
    for each in figure.series:
        if not (each.label and len(each.x)):
            continue
        away = np.nan_to_num(np.abs(shares(figure.x, each.x) - along), nan=math.inf)
        if each.kind == "line":
            value = float(np.interp(x, each.x, each.y, left=math.nan, right=math.nan))
            text = "" if math.isnan(value) else number(value, 4)
        elif each.kind == "path" or away.min() > reach:
            text = ""
        elif each.kind == "stems":
            text = f"mass {number(float(each.y[away <= reach].sum()), 4)}"
        else:
            text = number(float(each.y[away.argmin()]), 4)
        found.setdefault(each.label.partition(" (")[0], []).extend(filter(None, [text]))
    step = abs(at_cursor(figure, along + reach) - x)
    return [
        (f"{figure.x.label} =", place(0.0 if abs(x) < step / 100 else x, step)),
        *((label, ", ".join(texts[:4]) or "–") for label, texts in found.items()),
    ]


def _joined(parts: list[tuple[Series, Span]]) -> Series:
    """One series, from each part's own stretch."""
    inside = np.concatenate([~((each.x < low) | (each.x >= high)) for each, (low, high) in parts])
    columns = zip(*((each.x, each.y, *(each.band or ())) for each, _ in parts), strict=True)
    x, y, *band = (np.concatenate(column)[inside] for column in columns)
    return replace(parts[0][0], x=x, y=y, band=(band[0], band[1]) if band else None)


def _is_of(series: Series, pin: Pin) -> bool:
    """Curves that are no solver's, such as the losses, are pinned too."""
    return series.style is not None and series.solver in (pin.solver, "")


def _kind(figure: Figure) -> tuple[object, ...]:
    return figure.x.label, figure.x.log, figure.y.label, figure.y.log, figure.heat


def _both(one: Axis, other: Axis) -> Axis:
    return one._replace(low=min(one.low, other.low), high=max(one.high, other.high))
