"""The actions that change what is looked at, and never the session."""

from typing import TYPE_CHECKING

from sgdtui.errors import InputError
from sgdtui.figures.views import STUDY, TABS, VIEWS, View
from sgdtui.result import Result
from sgdtui.ui.dialog import Ask, Choice, matching

if TYPE_CHECKING:
    from sgdtui.ui.shell import Shell


def show(shell: "Shell", view: View) -> None:
    shell.play(False)
    shell.camera.show(view)
    if view is STUDY and shell.session.study:  # where the arrows move the cursor
        shell.focus_panel("plot")


def turn(shell: "Shell", direction: int) -> None:
    show(shell, TABS[(TABS.index(shell.camera.view) + direction) % len(TABS)])


def next_plot(shell: "Shell") -> None:
    if len(shell.camera.plots) == 1:
        having = ", ".join(
            view.name
            for view in VIEWS
            if sum(not x.method and x.fewest == 1 for x in view.plots) > 1
        )
        raise InputError("", f"This view has one plot. These have more: {having}.")
    shell.camera.next_plot()


def zoom(shell: "Shell", direction: int) -> None:
    shell.camera.magnify(direction, _result(shell))


def sideways(shell: "Shell", direction: int) -> None:
    """Pan, or in a view that has frames, runs or solvers, go through those."""
    if shell.camera.view.stops:
        step(shell, direction)
    else:
        shell.camera.pan(direction)


def step(shell: "Shell", direction: int) -> None:
    if not shell.camera.view.stops:
        raise InputError("", "Only the Time, Paths and Plane views have steps to go through.")
    shell.play(False)
    shell.camera.step(direction, _result(shell))


def next_variable(shell: "Shell", side: int) -> None:
    """The second of the pair passes over the first, unless there are only those two."""
    count, pair = len(_variables(shell)), shell.camera.pair
    skips = side == 1 and count > 2 and (pair[1] + 1) % count == pair[0]
    variable = (pair[side] + 1 + skips) % count
    shell.camera.pick(side, variable)
    if side == 0 and pair[1] == variable and count > 2:  # neighbours stay neighbours
        shell.camera.pick(1, (variable + 1) % count)


def choose_variable(shell: "Shell", side: int) -> None:
    names = _variables(shell)

    def submit(name: str) -> None:
        if name not in names:
            raise InputError("", "choose a variable from the list")
        shell.camera.pick(side, names.index(name))

    title = "Up the plane" if side else "Variable"
    shell.dialog.open(Ask(title, submit, choices=matching([*map(Choice, names)])))


def _variables(shell: "Shell") -> tuple[str, ...]:
    if len(names := shell.session.problem.spec.variables) == 1:
        raise InputError("", f"There is one variable, {names[0]}.")
    return names


def play(shell: "Shell") -> None:
    """From any view, this goes to the Time view."""
    if shell.camera.view.needs != "frames":
        show(shell, next(view for view in VIEWS if view.needs == "frames"))
    if shell.camera.moment == 1:
        shell.camera.rewind()
    shell.play(not shell.playing)


def _result(shell: "Shell") -> Result:
    if shell.live.result is None:
        raise InputError("", "There is no plot yet.")
    return shell.live.result
