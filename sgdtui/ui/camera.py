"""Which view is shown and how: its zoom, its scale, and the axes that are held still."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from sgdtui.figures.axes import is_span, part, shares
from sgdtui.figures.figure import Axis, Figure, Span, Viewport
from sgdtui.figures.shown import zoom_centre
from sgdtui.figures.views import PLANE, TABS, VIEWS, Plot, View
from sgdtui.result import Result
from sgdtui.ui.outlook import Outlook
from sgdtui.ui.overlays import Draw, Pin, on_log_x, plane_with_pins, with_pins

_ZOOM = 0.5
_PAN = 0.15
_ROOMY = 0.85  # axes stay as they are while the data fills this much of them


class Camera:
    def __init__(self) -> None:
        self.view: View = VIEWS[0]
        self.held = False
        self.methods: list[str] = []  # of the solvers that are on
        self.dimension = 1
        self._pair = (0, 1)
        self.pins: tuple[Pin, ...] = ()
        self.cursor: float | None = None  # how far along the horizontal axis, from 0 to 1
        self._plots: dict[str, Plot] = {}  # the chosen plot of each view
        self._logs: set[str] = set()  # views, and the horizontal axes that plots share
        self._spans: dict[str, Span] = {}
        self._moments: dict[str, float] = {}
        self._last: dict[Plot, Figure] = {}

    @property
    def offered(self) -> tuple[Plot, ...]:
        plots = (plot for plot in self.view.plots if plot.fewest <= self.dimension <= plot.most)
        return tuple(plot for plot in plots if plot.method in ("", *self.methods))

    @property
    def pair(self) -> tuple[int, int]:
        """The variable that is looked at, and the one that the Plane view draws against it."""
        return self._pair if max(self._pair) < self.dimension else (0, 1)

    def pair_in(self, result: Result) -> tuple[int, int]:
        """An answer may be from before the variables changed."""
        return self.pair if max(self.pair) < result.theory.problem.dimension else (0, 1)

    def pick(self, side: int, variable: int) -> None:
        """One of the pair. If the other is that variable already, the two change places."""
        pair = list(self.pair)
        pair[1 - side] = pair[side] if pair[1 - side] == variable else pair[1 - side]
        pair[side] = variable
        self._pair = pair[0], pair[1]
        self.reset()

    @property
    def plots(self) -> tuple[Plot, ...]:
        """The view's plots, the chosen one first."""
        plots, chosen = self.offered, self._plots.get(self.view.name)
        first = plots.index(chosen) if chosen in plots else 0
        return plots[first:] + plots[:first]

    @property
    def zoom(self) -> Span | None:
        return self._spans.get(self.plots[0].across) if self.plots else None

    @property
    def moment(self) -> float:
        return self._moments.get(self.view.name, 0.0)

    @property
    def has_drawn(self) -> bool:
        return not self.plots or self.plots[0] in self._last

    @property
    def outlook(self) -> Outlook:
        return Outlook(
            name=self.view.name,
            variables=list(self.pair),
            plots={view: plot.name for view, plot in self._plots.items()},
            logs=sorted(self._logs),
            zooms={across: list(span) for across, span in self._spans.items()},
        )

    def restore(self, outlook: Outlook) -> None:
        """What this release does not know, or could not draw, is passed over."""
        self.show(next((view for view in TABS if view.name == outlook.name), self.view))
        if len({*outlook.variables}) == len(outlook.variables) == 2:
            self._pair = outlook.variables[0], outlook.variables[1]
        self._logs = set(outlook.logs)
        self._plots = {
            view.name: plot
            for view in VIEWS
            for plot in view.plots
            if outlook.plots.get(view.name) == plot.name
        }
        for across, ends in outlook.zooms.items():
            if len(ends) == 2 and is_span(*ends) and (ends[0] > 0 or across != "distance"):
                self._spans[across] = ends[0], ends[1]

    def show(self, view: View) -> None:
        self.view = view
        self._last.clear()

    def next_plot(self) -> None:
        self._plots[self.view.name] = self.plots[1 % len(self.plots)]

    def toggle_log(self) -> None:
        self._logs ^= {self.view.name}
        self._last.clear()

    def toggle_log_x(self) -> None:
        self._logs ^= {self.plots[0].across}
        self.reset()

    def pin(self, pins: tuple[Pin, ...]) -> None:
        self.pins = pins
        self._last.clear()

    def reset(self) -> None:
        self._spans.clear()
        self._last.clear()

    def pan(self, direction: int) -> None:
        self._move(direction * _PAN, 1 + direction * _PAN)

    def magnify(self, direction: int, result: Result) -> None:
        axis, middle, half = self._axis(), 0.5, _ZOOM**direction / 2
        if self.cursor is not None:
            middle, self.cursor = self.cursor, 0.5
        elif axis and direction > 0 and (self.view.refines or self.plots[0] is PLANE.plots[0]):
            centre = zoom_centre(result, (axis.low, axis.high), self.pair_in(result)[0])
            middle = float(shares(axis, np.array(centre)))
        self._move(middle - half, middle + half)

    def step(self, direction: int, result: Result) -> bool:
        """Go to the next or last frame, run or solver. False if there is none."""
        last = self.view.stops(result) - 1 if self.view.stops else 0
        place = round(self.moment * last) + direction
        if last > 0 and 0 <= place <= last:
            self._moments[self.view.name] = place / last
            return True
        return False

    def rewind(self) -> None:
        self._moments.pop(self.view.name, None)

    def figure(
        self, plot: Plot, result: Result, size: tuple[int, int], styles: Mapping[str, int]
    ) -> Figure:
        """`size` counts dots across and up. Raises NothingToDraw."""
        last, span = self._last.get(plot), self._spans.get(plot.across)
        log, (variable, partner) = self.view.name in self._logs, self.pair_in(result)
        port = Viewport(size[0], span, log, self.moment, styles, size[1], variable, partner)
        if plot is PLANE.plots[0]:  # its two axes go together, and its cells fit both
            self._last[plot] = plane_with_pins(self.pins, result, port)
            return self._last[plot]
        draw: Draw = partial(with_pins, plot.draw, self.pins)
        draw = partial(on_log_x, draw) if plot.across in self._logs else draw
        figure = None if last and self.held else draw(result, port)
        if last and not span and (figure is None or _suits(last.x, figure.x)):
            span = last.x.low, last.x.high
        if figure is None or (span and span != (figure.x.low, figure.x.high)):
            figure = draw(result, replace(port, span=span))
        if last and last.y.label == figure.y.label and (self.held or _suits(last.y, figure.y)):
            figure = replace(figure, y=last.y)
        self._last[plot] = figure
        return figure

    def _axis(self) -> Axis | None:
        """The horizontal axis as it will next be drawn: keys may come faster than frames."""
        if (last := self._last.get(self.plots[0])) is None:
            return None
        low, high = self.zoom or (last.x.low, last.x.high)
        return last.x._replace(low=low, high=high)

    def _move(self, low: float, high: float) -> None:
        if axis := self._axis():
            self._spans[self.plots[0].across] = part(axis, low, high)


def _suits(old: Axis, new: Axis) -> bool:
    """Whether an axis can stay, so that small changes do not make the plot jump."""
    if old.log != new.log:
        return False
    low, high = shares(old, np.array([new.low, new.high]))
    return bool(low >= -0.02 and high <= 1.02 and high - low >= _ROOMY)
