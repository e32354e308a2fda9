"""The plot panel in the Study view: a diagram, with the cursor's point read off under it."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

from sgdtui.figures.axes import number
from sgdtui.figures.diagrams import GALLERY, Scene, offered
from sgdtui.figures.figure import NothingToDraw, Spot, Viewport
from sgdtui.figures.gallery import caption, exhibit, spread_out
from sgdtui.figures.quantities import CLASSES, Quantity
from sgdtui.ui.chart import GUTTER, chart
from sgdtui.ui.panel import Sheet
from sgdtui.ui.plots import ROOM_FOR_ALL, choices, tabs
from sgdtui.ui.strokes import CROSS
from sgdtui.ui.text import FAINT, WARY, Line, beside, block, fit, flow, notice, width_of

if TYPE_CHECKING:
    from sgdtui.ui.shell import Shell

NO_STUDY = (
    "A study runs this session at many values of one or two keys.\n"
    "Press t to set one up, or o to open the example phase-diagram."
)

_SMALLEST = (24, 8)  # of a gallery's plot


def study_sheet(shell: Shell, width: int, height: int) -> Sheet:
    title, scene = tabs(shell.camera, width - 4), shell.scene
    if scene is None:
        return Sheet(notice(NO_STUDY, width, height), title)
    name, names = shell.explorer.diagram(scene), offered(scene.study, scene.lattice)
    readout = flow(_readout(scene, shell.explorer.cursor, name), width)[:1]
    if name == GALLERY:
        body = _gallery(shell, scene, width, height)
    elif width >= ROOM_FOR_ALL[0] and height >= ROOM_FOR_ALL[1]:
        low, others = height * 2 // 7, [x for x in names if x not in (name, GALLERY)][:1]
        narrow = width // (len(others) + 1)
        blocks = [_exhibit(shell, scene, shell.explorer.cursor, narrow - 2, low)]
        blocks += [_diagram(shell, scene, other, narrow - 2, low) for other in others]
        body = _diagram(shell, scene, name, width, height - low - 2)
        body += [*readout, [], *beside(blocks, narrow, low)]
    else:
        body = _diagram(shell, scene, name, width, height - 1) + readout
    stale = [] if shell.studies.holds(shell.session) else [("out of date  ", WARY)]
    return Sheet(body, title, stale + choices(names, name, width - width_of(stale)))


def _diagram(shell: Shell, scene: Scene, name: str, width: int, height: int) -> list[Line]:
    explorer = shell.explorer
    try:
        rows = max(2 * (height - 5), 4)  # no more than fit, or an atom could be skipped
        figure = explorer.figure(scene, name, 2 * (width - GUTTER), rows, name in explorer.logs)
    except NothingToDraw as reason:
        lines = notice(str(reason) if scene.study.final else shell.studies.status, width, height)
    else:
        marked = [*enumerate(explorer.picked, 1), (CROSS, explorer.cursor)]
        spots = tuple(Spot(str(text), *scene.lattice.at(point)) for text, point in marked)
        figure = replace(figure, spots=spots)
        lines = chart(figure, width, height, shell.ascii_only, colourful=shell.colourful)
    return block(lines, width, height)


def _gallery(shell: Shell, scene: Scene, width: int, height: int) -> list[Line]:
    most = max(width // _SMALLEST[0], 1), max((height - 1) // _SMALLEST[1], 1)
    room = most[0] * most[1]
    points = shell.explorer.picked or spread_out(scene.study, scene.lattice, min(max(room, 2), 6))
    hint = f"z or a larger window shows {len(points) - room} more" if len(points) > room else ""
    hint = hint or ("" if shell.explorer.picked else "Space picks the points, on a diagram")
    if not scene.lattice.sides:
        hint = "Diagrams need one or two keys that vary; an export has every point"
    points = points[:room]
    rows = math.ceil(len(points) / min(most[0], max(3, math.ceil(len(points) / most[1]))))
    columns = math.ceil(len(points) / rows)
    narrow, low = width // columns, (height - 1) // rows
    blocks = [_exhibit(shell, scene, point, narrow - 1, low) for point in points]
    lines = [
        x for row in range(rows) for x in beside(blocks[row * columns :][:columns], narrow, low)
    ]
    return [*lines, [(fit(hint, width), FAINT)]]


def _exhibit(shell: Shell, scene: Scene, point: int, width: int, height: int) -> list[Line]:
    port = Viewport(2 * max(width - GUTTER, 8), log=GALLERY in shell.explorer.logs)
    figure = exhibit(scene.study, point, port)
    heading = [(fit(figure.title, width), "bold")]
    if not figure.series:
        return [heading, *notice(figure.note, width, height - 1)]
    return [heading, *chart(replace(figure, title=""), width, height - 1, shell.ascii_only)]


def _readout(scene: Scene, point: int, diagram: str) -> list[Line]:
    """The most wanted first, since a narrow panel has room for few."""
    study, quantity = scene.study, scene.quantity
    items: list[Line] = [[(f"{CROSS} {caption(study.plan, point)}", "bold")]]
    if (row := study.row(point, quantity.solver)) is None:
        return [*items, [("not computed yet", FAINT)]]
    solver = quantity.solver
    wanted = [quantity, *(Quantity(x, x, solver) for x in ("regime", "variance", "mean", "gap"))]
    if diagram == "convergence":
        measure = quantity.column if quantity.name.endswith("distance") else "l1"
        wanted = [Quantity(measure, each, each) for each in study.solvers]
    if row.status not in ("ok", "no-law"):
        items.append([(row.status, WARY)])
    figures: list[Line] = []
    for each in dict.fromkeys(wanted):
        value = each.of(study.row(point, each.solver))
        if each.column == "regime":
            figures += [[(CLASSES[int(value)], "")]] * (row.laws < 2)
        elif not math.isnan(value):
            figures.append([(f"{each.name} ", FAINT), (number(value, 4), "")])
    if row.laws > 1:
        items.insert(1, [(f"{row.laws} laws", "")])
        if figures:  # in one piece, so that a narrow panel never shows the words alone
            figures[0].insert(0, ("the likeliest: ", FAINT))
    elif len(row.wells) > 1:
        figures.append([("wells ", FAINT), (", ".join(number(x) for x in row.wells), "")])
    return items + figures
