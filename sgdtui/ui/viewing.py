"""The actions that change what is looked at, and never the session."""

from typing import TYPE_CHECKING

from sgdtui.errors import InputError
from sgdtui.figures.axes import number
from sgdtui.figures.plane import solver_at
from sgdtui.figures.views import PLANE, STUDY, TABS, VIEWS, View
from sgdtui.result import Result
from sgdtui.ui.chart import GUTTER
from sgdtui.ui.dialog import one_of
from sgdtui.ui.fields import eta_first
from sgdtui.ui.overlays import Pin

if TYPE_CHECKING:
    from sgdtui.ui.shell import Shell

_PINS = 3


def show(shell: Shell, view: View) -> None:
    shell.play(False)
    shell.camera.show(view)
    if view is STUDY and shell.session.study:  # where the arrows move the cursor
        shell.focus_panel("plot")


def turn(shell: Shell, direction: int) -> None:
    show(shell, TABS[(TABS.index(shell.camera.view) + direction) % len(TABS)])


def next_plot(shell: Shell) -> None:
    if len(shell.camera.plots) == 1:
        having = ", ".join(
            view.name
            for view in VIEWS
            if sum(not x.method and x.fewest == 1 for x in view.plots) > 1
        )
        raise InputError("", f"This view has one plot. These have more: {having}.")
    shell.camera.next_plot()


def zoom(shell: Shell, direction: int) -> None:
    shell.camera.magnify(direction, _result(shell))


def sideways(shell: Shell, direction: int) -> None:
    """Move the cursor; or else pan, or go through the view's frames, runs or solvers."""
    if shell.camera.cursor is not None:
        move_cursor(shell, direction)
    elif shell.camera.view.stops:
        step(shell, direction)
    else:
        shell.camera.pan(direction)


def toggle_cursor(shell: Shell) -> None:
    shell.camera.cursor = 0.5 if shell.camera.cursor is None else None
    if shell.camera.cursor is not None:
        shell.focus_panel("plot")
        shell.say("Left and Right move the cursor, < > move it further, Up zooms in, c hides it.")


def move_cursor(shell: Shell, columns: int) -> None:
    """At the edge, the plot pans."""
    if (along := shell.camera.cursor) is None:
        raise InputError("", "There is no cursor; c shows one.")
    along += columns / max(shell.board.panels["plot"].content_size.width - GUTTER, 8)
    if 0 <= along <= 1:
        shell.camera.cursor = along
    else:
        shell.camera.pan(1 if columns > 0 else -1)


def pin(shell: Shell) -> None:
    """The solver under the cursor in its panel, or else the one in the plane, or the reference."""
    result, pins = _result(shell), shell.camera.pins
    if not shell.live.finished or shell.live.fault:
        raise InputError("", "Only a finished answer can be pinned; wait for 'solved'.")
    solver = shell.form.field.name if shell.focus_on == "solvers" else ""
    if solver not in result.solvers and shell.camera.view is PLANE:
        solver = solver_at(result, shell.camera.moment) or ""
    solver = solver if solver in result.solvers else result.reference or ""
    if solver not in result.solvers:
        raise InputError("", "There is no law to pin.")
    values = shell.session.solvers[solver].problem.parameters
    names = eta_first(values)[:3]
    label = " ".join([solver, *(f"{name}={number(values[name], 4)}" for name in names)])
    shell.camera.pin((*pins, Pin(label, solver, result))[-_PINS:])
    shell.say(f"Pinned {label}. F clears the pins.")


def toggle_log_x(shell: Shell) -> None:
    if not shell.camera.plots:
        raise InputError("", "A diagram follows its study; add log to a range with t.")
    if shell.camera.plots[0] is PLANE.plots[0]:
        raise InputError("", "The plane's axes are always plain.")
    shell.camera.toggle_log_x()


def step(shell: Shell, direction: int) -> None:
    if not shell.camera.view.stops:
        raise InputError("", "Only the Time, Paths and Plane views have steps to go through.")
    shell.play(False)
    shell.camera.step(direction, _result(shell))


def next_variable(shell: Shell, side: int) -> None:
    """The second of the pair passes over the first, unless there are only those two."""
    count, pair = len(_variables(shell)), shell.camera.pair
    skips = side == 1 and count > 2 and (pair[1] + 1) % count == pair[0]
    variable = (pair[side] + 1 + skips) % count
    shell.camera.pick(side, variable)
    if side == 0 and pair[1] == variable and count > 2:  # neighbours stay neighbours
        shell.camera.pick(1, (variable + 1) % count)


def choose_variable(shell: Shell, side: int) -> None:
    names = _variables(shell)
    title, options = "Up the plane" if side else "Variable", dict.fromkeys(names, "")
    shell.dialog.open(one_of(title, options, lambda x: shell.camera.pick(side, names.index(x))))


def _variables(shell: Shell) -> tuple[str, ...]:
    if len(names := shell.session.problem.spec.variables) == 1:
        raise InputError("", f"There is one variable, {names[0]}.")
    return names


def play(shell: Shell) -> None:
    """From any view, this goes to the Time view."""
    if shell.camera.view.needs != "frames":
        show(shell, next(view for view in VIEWS if view.needs == "frames"))
    if shell.camera.moment == 1:
        shell.camera.rewind()
    shell.play(not shell.playing)


def _result(shell: Shell) -> Result:
    if shell.live.result is None:
        raise InputError("", "There is no plot yet.")
    return shell.live.result
