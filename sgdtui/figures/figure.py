"""What a plot shows, as frozen data that any renderer can draw."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from sgdtui.arrays import Array

Span = tuple[float, float]
MarkKind = Literal["trap", "minimiser", "root of D", "now", "threshold"]


class NothingToDraw(Exception):
    """A view does not apply to a result, for the reason given."""


class Axis(NamedTuple):
    """The ends are in the data's own units, also where the scale is logarithmic."""

    label: str
    low: float
    high: float
    log: bool = False
    whole: bool = False  # it counts things, so its ticks are whole numbers


@dataclass(frozen=True, eq=False)
class Series:
    """A curve broken at NaN, dots, rings or stems. Series with the same label share a legend entry.

    A line is a function of x, which rises. A path may turn back, and is already cut to the axes.
    """

    label: str
    x: Array
    y: Array
    style: int | None  # which colour and marker; None for a faint guide
    kind: Literal["line", "path", "dots", "rings", "stems"] = "line"
    solver: str = ""  # whose answer it shows
    solid: bool = False  # too jagged or broken for dashes
    band: tuple[Array, Array] | None = None  # the ends of a band on a line, or of bars on rings


class Mark(NamedTuple):
    kind: MarkKind
    x: float
    label: str = ""
    y: float = math.nan  # of a mark that is not on the horizontal axis


class Spot(NamedTuple):
    """A character at a point; with no `y`, on the horizontal axis."""

    text: str
    x: float
    y: float = math.nan


@dataclass(frozen=True, eq=False)
class Heat:
    """`values[i, j]` fills the cell from `y[i]` to `y[i + 1]` and from `x[j]` to `x[j + 1]`.

    NaN is left blank, and values beyond the scale take its end colours.
    """

    x: Array
    y: Array
    values: Array
    scale: Axis
    classes: tuple[str, ...] = ()  # if there are any, each value is the index of one
    fades: bool = False  # whether the low end of the scale means that nothing is there
    is_mass: bool = False  # on even cells, as shares of the most; coarser cells must add them up
    solver: str = ""  # whose answer it shows


@dataclass(frozen=True, eq=False)
class Figure:
    """Earlier series lie on top of later ones."""

    x: Axis
    y: Axis
    series: tuple[Series, ...]
    marks: tuple[Mark, ...] = ()
    note: str = ""
    stems: Axis | None = None  # the scale of the stems, where it is not `y`
    heat: Heat | None = None  # under the series
    spots: tuple[Spot, ...] = ()
    title: str = ""  # tells it from others beside it
    page: str = ""  # its place among those that the app goes through, as "2/3"


@dataclass(frozen=True)
class Viewport:
    """How a view is looked at."""

    pixels: int = 400  # how many points across the renderer can tell apart
    span: Span | None = None  # the stretch of the horizontal axis; by default, the view's choice
    log: bool = False  # a logarithmic vertical axis, where one makes sense
    moment: float = 0.0  # how far through the frames, from 0 to 1
    styles: Mapping[str, int] = field(default_factory=dict)  # by solver; by default, their order
    rows: int = 300  # how many cells of a heat map fit one above another
    variable: int = 0  # whose marginal is shown
    partner: int = 1  # the variable that is drawn against it in a plane

    @property
    def pair(self) -> tuple[int, int]:
        return self.variable, self.partner
