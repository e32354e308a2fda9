"""The actions that change what is looked at, and never the session."""

from typing import TYPE_CHECKING

from sgdtui.errors import InputError
from sgdtui.figures.views import STUDY, TABS, VIEWS, View
from sgdtui.result import Result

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
        having = ", ".join(view.name for view in VIEWS if sum(not x.method for x in view.plots) > 1)
        raise InputError("", f"This view has one plot. These have more: {having}.")
    shell.camera.next_plot()


def zoom(shell: "Shell", direction: int) -> None:
    shell.camera.magnify(direction, _result(shell))


def sideways(shell: "Shell", direction: int) -> None:
    """Pan, or in a view that has frames or runs, go through those."""
    if shell.camera.view.needs:
        step(shell, direction)
    else:
        shell.camera.pan(direction)


def step(shell: "Shell", direction: int) -> None:
    if not shell.camera.view.needs:
        raise InputError("", "Only the Time and Paths views have steps to go through.")
    shell.play(False)
    shell.camera.step(direction, _result(shell))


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
