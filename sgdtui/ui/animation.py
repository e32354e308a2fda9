"""A parameter that moves to and fro by itself."""

from collections.abc import Iterator
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np

from sgdtui.errors import InputError
from sgdtui.figures.axes import number, place
from sgdtui.figures.views import VIEWS
from sgdtui.problem.fields import to_number
from sgdtui.session.keys import parse_value
from sgdtui.ui.dialog import Ask
from sgdtui.ui.edits import value_of
from sgdtui.ui.text import WARY

if TYPE_CHECKING:
    from sgdtui.ui.shell import Shell

TIMER = "animation"
_VALUES = 41
_PERIOD = 0.1


def animate(shell: Shell) -> None:
    field = shell.form.field
    if field.kind != "parameter":
        raise InputError("", "Move to a parameter first, then animate it.")
    now, by_ratio = value_of(shell.session, field), field.name == "eta"
    ends = (now, 5 * now) if by_ratio else sorted([0.0, 2 * now or 1.0])

    def submit(text: str) -> None:
        try:
            known = shell.session.problem.parameters
            first, last = (to_number(parse_value(word), known) for word in text.split())
        except ValueError:
            raise InputError("", "write two numbers, as in 0.1 0.5") from None
        for end in (first, last):
            shell.session.edit({field.key: end})
        spread = (np.geomspace if by_ratio else np.linspace)(first, last, _VALUES).tolist()
        values = [float(place(x, abs(spread[1] - spread[0]), 3)) for x in spread]
        if shell.studying:
            shell.camera.show(VIEWS[0])
        shell.apply({field.key: first})
        shell.say(f"Animating {field.name}. Any key stops it there; u then undoes it all.")
        _step(shell, field.key, cycle([*values[1:], *values[-2::-1]]))

    advice = f"FROM TO. It goes to and fro{', by ratio' * by_ratio}, until you press a key."
    text = " ".join(map(number, ends))
    shell.dialog.open(Ask(f"Animate {field.name}", submit, text, advice, row=shell.cursor_row))


def _step(shell: Shell, key: str, values: Iterator[float]) -> None:
    """Each value waits until the one before has been answered."""

    def later() -> None:
        if shell.live.answered:
            try:
                shell.draft.edit({key: next(values)}, merge=True)
            except InputError as error:
                shell.say(f"The animation stopped: {error}", WARY)
                return
            shell.changed()
            shell.repaint("header", shell.focus_on)
        _step(shell, key, values)

    shell.after(TIMER, _PERIOD, later)
