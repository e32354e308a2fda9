"""The one adapter to matplotlib: figures become a picture that is fit for a paper."""

import math
import re
import textwrap
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis as Ruler
from matplotlib.colors import ListedColormap, LogNorm, Normalize
from matplotlib.figure import Figure as Page
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke

from sgdtui.atomic import replacing
from sgdtui.errors import printable
from sgdtui.figures.axes import shares, ticks, values_at
from sgdtui.figures.colours import classes_shown, palette
from sgdtui.figures.figure import Axis, Figure, Heat, Series
from sgdtui.figures.pixels import coarsened

_WIDTH = 6.5  # inches: the text width of a page
_LEGEND_WIDTH = 105  # in characters
_LOOK: dict[Any, Any] = {
    "text.parse_math": False,  # labels are the user's text
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "font.size": 9,
    "axes.titlesize": 9,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "legend.handlelength": 2.6,
    "axes.linewidth": 0.6,
    "lines.linewidth": 1.3,
    "savefig.dpi": 300,
}
# Each style has its own dashes too, so that it survives print in grey.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_OVER_BLUE = ("#0072b2", "#d55e00", "#000000", "#009e73")
_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.3, 1, 1.3)), (0, (8, 2)))
_MARKERS = "os^Dv<>"
_GREY = "#777777"
_SPARSE = 16  # a line through so few points shows them
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")

Legend = dict[str, Artist]


def save(figures: Sequence[Figure], files: Sequence[Path]) -> None:
    """Several figures lie side by side, under one legend."""
    columns = 2 if len(figures) == 4 else min(len(figures), 3)
    rows = math.ceil(len(figures) / columns)
    tall = 4.6 if figures[0].heat else 3.9
    height = tall if len(figures) == 1 else 0.5 + 0.85 * rows * _WIDTH / columns
    with matplotlib.style.context(["default", _LOOK]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # it is drawn as a box
        page = Page((_WIDTH, height), layout="constrained")
        legend: Legend = {}
        for place, figure in enumerate(figures, 1):
            axes = page.add_subplot(rows, columns, place)
            legend |= _plot(axes, figure, columns)
            if (place - 1) % columns and figure.y.label == figures[place - 2].y.label:
                axes.set_ylabel("")
        if legend:
            labels, across = [printable(label) for label in legend], _legend_columns(legend)
            page.legend([*legend.values()], labels, loc="outside upper center", ncols=across)
        for file in files:
            undated = {"CreationDate": None} if file.suffix == ".pdf" else {}
            with replacing(file) as stream:
                page.savefig(stream, format=file.suffix[1:], metadata=undated)


def _legend_columns(legend: Legend) -> int:
    """On several lines the entries align, so each takes the room of the longest."""
    lines = math.ceil(sum(len(label) + 9 for label in legend) / _LEGEND_WIDTH)
    if lines == 1:
        return len(legend)
    return min(math.ceil(len(legend) / lines), _LEGEND_WIDTH // (max(map(len, legend)) + 4) or 1)


def _plot(axes: Axes, figure: Figure, columns: int) -> Legend:
    axes.set_title(printable(figure.title))
    note = textwrap.fill(printable(figure.note), 100 // columns - 8)
    if not (figure.series or figure.heat):
        axes.text(0.5, 0.5, note, ha="center", va="center", size=7, color=_GREY)
        axes.set(xticks=[], yticks=[])
        return {}
    axes.set(xscale="log" if figure.x.log else "linear", yscale="log" if figure.y.log else "linear")
    legend = _heat(axes, figure.heat) if figure.heat else {}
    for place, series in enumerate(figure.series):
        artist = _series(axes, figure, series, 3 - place / len(figure.series))
        legend |= {series.label: artist} if series.label else {}
    legend |= _marks(axes, figure)
    if note:
        axes.annotate(
            note, (1, 0), (0, -3), ("axes fraction", axes.xaxis.label), "offset points",
            ha="right", va="top", size=7, color=_GREY,
        )  # fmt: skip
    _rule(axes.xaxis, figure.x, 9 if columns == 1 else 7 - columns)
    _rule(axes.yaxis, figure.y, 8 if columns == 1 else 6)
    top = float(values_at(figure.y, np.array(1.0 if figure.heat else 1.02)))
    axes.set(xlim=(figure.x.low, figure.x.high), ylim=(figure.y.low, top))
    axes.spines[["top", "right"]].set_visible(figure.heat is not None)
    return legend


def _rule(ruler: Ruler, axis: Axis, most: int) -> None:
    found = ticks(axis, most)
    ruler.set_ticks(found.values, [_typeset(label) for label in found.labels])
    ruler.set_minor_formatter("")
    ruler.set_label_text(printable(found.title))


def _typeset(label: str) -> str:
    if parts := re.fullmatch(r"(.*)e(.*)", label):
        label = f"{parts[1]}×10{parts[2].translate(_RAISED)}".removeprefix("1×")
    return label.replace("-", "−")


def _heat(axes: Axes, heat: Heat) -> Legend:
    heat = coarsened(heat, heat.x, heat.y) if heat.is_mass else heat
    scale, colours = heat.scale, palette(heat)
    mesh = axes.pcolormesh(
        heat.x,
        heat.y,
        heat.values.clip(scale.low, scale.high),
        cmap="Blues" if heat.fades else ListedColormap(colours),
        norm=(LogNorm if scale.log else Normalize)(scale.low, scale.high),
        rasterized=True,
    )
    if heat.classes:
        return {name: Patch(color=colours[level]) for level, name in classes_shown(heat).items()}
    below, above = (heat.values < scale.low).any(), (heat.values > scale.high).any()
    extend = ("neither", "min", "max", "both")[int(below and not heat.fades) + 2 * int(above)]
    bar = axes.figure.colorbar(mesh, ax=axes, extend=extend, aspect=30, pad=0.02)
    _rule(bar.ax.yaxis, scale, 7)
    return {}


def _series(axes: Axes, figure: Figure, series: Series, layer: float) -> Artist:
    style, heat, x, y = series.style, figure.heat, series.x, series.y
    if style is None and series.kind == "rings":
        return axes.plot(x, y, "o", color="black", ms=3, zorder=4)[0]
    if style is None and series.kind == "dots":
        return axes.plot(x, y, ".", color=_GREY, ms=1.5, zorder=1)[0]
    if style is None:
        return axes.plot(x, y, color=_GREY, lw=0.7, ls=_DASHES[1], zorder=2)[0]
    colours = _COLOURS if heat is None else _OVER_BLUE if heat.fades else ("black",)
    look: dict[str, Any] = {"color": colours[style % len(colours)], "zorder": layer}
    marker = _MARKERS[style % len(_MARKERS)]
    if series.band and series.kind == "rings":
        axes.vlines(x, *series.band, lw=0.9, **look)
    elif series.band:
        axes.fill_between(x, *series.band, color=look["color"], alpha=0.2, lw=0, zorder=1.2)
    if series.kind == "dots":
        return axes.plot(x, y, ".", ms=1.5, **look)[0]
    if series.kind == "rings":
        return axes.plot(x, y, marker, ms=3.5, mfc="none", **look)[0]
    if series.kind == "stems":
        if figure.stems:
            y = values_at(figure.y, shares(figure.stems, y))
        axes.vlines(x, figure.y.low, y, lw=0.8, **look)
        tall = shares(figure.y, y) > 0.02
        return axes.plot(x[tall], y[tall], marker, ms=3.5, mfc="none" if style else None, **look)[0]
    if heat:
        look["path_effects"] = [withStroke(linewidth=2.5, foreground="white")]
        look["ls"] = _DASHES[(style - 1) % len(_DASHES)]
    elif series.kind == "line" and 2 < len(x) <= _SPARSE:
        look |= {"marker": marker, "ms": 4, "lw": 0.9}
    elif series.solid:
        look["lw"] = 0.8
    else:
        look["ls"] = _DASHES[style % len(_DASHES)]
    return axes.plot(x, y, **look)[0]


def _marks(axes: Axes, figure: Figure) -> Legend:
    legend: Legend = {}
    for kind, x, label, y in figure.marks:
        if kind == "now" or not figure.x.low <= x <= figure.x.high:
            continue
        if kind in ("trap", "threshold"):
            legend[label or kind] = axes.axvline(x, color=_GREY, lw=0.7, ls=":", zorder=1.5)
        elif not math.isnan(y):
            legend[kind] = axes.plot(x, y, "^", color="black", mec="white", mew=0.6, ms=5)[0]
        else:
            legend[kind] = axes.plot(
                x, 0, "^" if kind == "minimiser" else "d", color="black", ms=4, zorder=4,
                transform=axes.get_xaxis_transform(), clip_on=False,
            )[0]  # fmt: skip
    return legend
