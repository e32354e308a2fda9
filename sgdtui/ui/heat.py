"""A heat map becomes half blocks in colour, or a ramp of characters, under the canvas's curves."""

from functools import cache

import numpy as np

from sgdtui.arrays import Array, Indices
from sgdtui.figures.axes import number, shares
from sgdtui.figures.colours import SHADES, classes_shown, levels, palette
from sgdtui.figures.figure import Axis, Figure, Heat
from sgdtui.figures.pixels import coarsened
from sgdtui.ui.text import FAINT, Line, joined

CURSOR = "bold reverse"

_RAMP = ".:-=*#%@"
_CLASS_RAMP = ".:=*^m%/?!"
_BAR = 16

Cell = tuple[str, str]


def underlay(figure: Figure, canvas: list[Line], columns: int, colourful: bool) -> list[Line]:
    """The canvas, with the figure's heat map wherever it is blank."""
    heat = figure.heat
    assert heat is not None
    if heat.is_mass:  # so that a line or an atom cannot fall between the pixels
        x = np.linspace(figure.x.low, figure.x.high, columns + 1)
        heat = coarsened(heat, x, np.linspace(figure.y.low, figure.y.high, 2 * len(canvas) + 1))
    across, up = _cells(figure.x, heat.x, columns), _cells(figure.y, heat.y, 2 * len(canvas))
    pixels = np.pad(levels(heat), 1, constant_values=-1)[np.ix_(up[::-1], across)].tolist()
    colours, ramp, lines = [*palette(heat), ""], _ramp(heat), []
    for line, upper, lower in zip(canvas, pixels[::2], pixels[1::2], strict=True):
        drawn = [(char, style) for text, style in line for char in text]
        cells: list[Cell] = []
        for (char, style), top, bottom in zip(drawn, upper, lower, strict=False):
            if style == CURSOR:
                cells.append((char, "bold #ffffff on #d70000" if colourful else style))
            elif char not in " ⠀":
                blends = min(top, bottom) >= 0 and not heat.classes
                level = (top + bottom) // 2 if blends else max(top, bottom)
                cells.append((char, _ink(colours[level]) if colourful else style))
            elif colourful:
                cells.append(_halves(colours[top], colours[bottom]))
            else:
                cells.append((ramp[max(top, bottom)], FAINT if figure.series else ""))
        lines.append(joined(cells))
    return lines


def key(heat: Heat, colourful: bool) -> list[Line]:
    """Entries for the legend: a colour bar, or a swatch for each class that is there."""
    colours, ramp = palette(heat), _ramp(heat)

    def swatch(level: int) -> Cell:
        return (" ", f"on {colours[level]}") if colourful else (ramp[level], "")

    if heat.classes:
        return [[swatch(n), swatch(n), (f" {name}", "")] for n, name in classes_shown(heat).items()]
    length = len(_RAMP) if heat.solver else _BAR  # beside a solver's name, on one line
    scale, bar = heat.scale, map(swatch, np.linspace(0, SHADES - 1, length).astype(int).tolist())
    high = f" {number(scale.high)}{' (log)' * scale.log}"
    return [[(scale.label, "bold")], [(f"{number(scale.low)} ", ""), *bar, (high, "")]]


def _cells(axis: Axis, edges: Array, count: int) -> Indices:
    """For each pixel, one more than the cell under its centre."""
    return np.searchsorted(shares(axis, edges), (np.arange(count) + 0.5) / count)


def _ramp(heat: Heat) -> str:
    """A character for each level, and last a blank."""
    if heat.classes:
        return _CLASS_RAMP + " "
    ramp = "".join(_RAMP[level * len(_RAMP) // SHADES] for level in range(SHADES))
    return (" " if heat.fades and not heat.is_mass else ramp[0]) + ramp[1:] + " "


@cache
def _halves(top: str, bottom: str) -> Cell:
    if top == bottom:
        return " ", top and f"on {top}"
    if not top:
        return "▄", bottom
    return "▀", f"{top} on {bottom}" if bottom else top


@cache
def _ink(ground: str) -> str:
    """Black or white, whichever shows on the ground."""
    if not ground:
        return ""
    red, green, blue = bytes.fromhex(ground[1:])
    return f"{'#000000' if 3 * red + 6 * green + blue > 1300 else '#ffffff'} on {ground}"
