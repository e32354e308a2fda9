"""The plot panel: the view's chosen plot, and its others below where there is room."""

from dataclasses import replace

from sgdtui.figures.figure import Figure, Mark, NothingToDraw, Spot
from sgdtui.figures.views import FIT, PLANE, TABS, Plot, solver_styles
from sgdtui.session import Session
from sgdtui.ui.camera import Camera
from sgdtui.ui.chart import GUTTER, chart, mark_legend
from sgdtui.ui.live import Live
from sgdtui.ui.overlays import at_cursor, readings
from sgdtui.ui.panel import Sheet
from sgdtui.ui.text import BAD, FAINT, WARY, Line, beside, block, flow, notice, width_of

ROOM_FOR_ALL = (100, 32)


def plot_sheet(
    camera: Camera,
    live: Live,
    session: Session,
    ascii_only: bool,
    width: int,
    height: int,
    colourful: bool = False,
) -> Sheet:
    stale = live.stale_solvers
    figures: dict[Plot, Figure] = {}

    def is_stale(solver: str) -> bool:
        return live.stale or solver in stale

    def lines(plot: Plot, width: int, height: int) -> list[Line]:
        if live.fault or live.result is None:
            return notice(live.fault or live.status, width, height, BAD if live.fault else "")
        try:
            size = 2 * max(width - GUTTER, 8), 4 * max(height - 3, 2)
            figures[plot] = camera.figure(plot, live.result, size, solver_styles(session))
        except NothingToDraw as reason:
            return notice(str(reason) if live.finished else live.status, width, height)
        figure, read = figures[plot], list[Line]()
        if camera.cursor is not None and plot is camera.plots[0]:
            figure, read = _with_cursor(figure, camera.cursor, width, height)
        return chart(figure, width, height - len(read), ascii_only, is_stale, colourful) + read

    first, *others = camera.plots
    if others and width >= ROOM_FOR_ALL[0] and height >= ROOM_FOR_ALL[1]:
        low, narrow = height * 3 // 8, width // len(others)
        gap = 2 if len(others) > 1 else 0  # a lone plot lines up with the one above it
        body = block(lines(first, width, height - low - 1), width, height - low)
        body += beside([lines(plot, narrow - gap, low) for plot in others], narrow, low)
    else:
        body = lines(first, width, height)
    return Sheet(body, tabs(camera, width - 4), _footnote(camera, live, figures.get(first), width))


def _with_cursor(
    figure: Figure, along: float, width: int, height: int
) -> tuple[Figure, list[Line]]:
    """The figure with its cursor, and the lines that go under it."""
    found = readings(figure, along, reach=0.5 / max(width - GUTTER, 1))
    items: list[Line] = [[(f"{name} ", ""), (value, "bold")] for name, value in found]
    x, rows = at_cursor(figure, along), 1 if width >= ROOM_FOR_ALL[0] else 2
    marks, spots = (*figure.marks, Mark("now", x)), (*figure.spots, Spot("↑", x))
    lines = flow(items, width)[: max(height // 3, 1)]
    return replace(figure, marks=marks, spots=spots), lines + [[]] * (rows - len(lines))


def choices(names: list[str], chosen: str, width: int) -> Line:
    """The plots that `m` goes through; or, where they do not fit, the place among them."""
    line: Line = []
    for name in names:
        line += [(", ", FAINT)] * bool(line) + [(name, "bold" if name == chosen else FAINT)]
    short = [(chosen, "bold"), (f" {names.index(chosen) + 1}/{len(names)}", FAINT)]
    return [("m: ", ""), *(line if width_of(line) + 9 <= width else short)]


def tabs(camera: Camera, width: int) -> Line:
    """The views' names; as many around the current one as fit."""
    views, here = list(TABS), TABS.index(camera.view)
    gap = "  " if sum(len(view.name) + 2 for view in views) + 2 <= width else " "
    start, end = 0, len(views)
    while end - start > 1 and sum(len(gap + view.name) for view in views[start:end]) + 4 > width:
        start, end = (start + 1, end) if here - start > end - 1 - here else (start, end - 1)
    line: Line = [("3" + " …" * (start > 0), "")]
    for view in views[start:end]:
        line += [(gap, ""), (view.name, "bold reverse" if view is camera.view else "default")]
    return line + [(" …", "")] * (end < len(views))


def _footnote(camera: Camera, live: Live, figure: Figure | None, width: int) -> Line:
    parts: list[Line] = [[("out of date", WARY)]] if live.result and live.stale else []
    if camera.view is PLANE:
        parts.append([("x y: variables  ( ): solver", "default")] * (camera.dimension > 1))
    elif camera.dimension > 1 and figure and camera.view is not FIT:
        parts.append([("x: next variable", "default")])
    if len(camera.plots) > 1:
        parts.append(choices([plot.name for plot in camera.offered], camera.plots[0].name, width))
    if camera.zoom:
        parts.append([("zoomed: 0 resets", "default")])
    if figure:
        parts.insert(0 if figure.heat else len(parts), mark_legend(figure))
    line: Line = []
    for part in filter(None, parts):
        if width_of(line + part) + 6 <= width:
            line += [("  ", "")] * bool(line) + part
    return line
