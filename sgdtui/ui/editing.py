"""The actions that change the session."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from sgdtui.errors import InputError
from sgdtui.figures.axes import number
from sgdtui.session.keys import parse_value
from sgdtui.solvers.table import METHODS
from sgdtui.ui import edits
from sgdtui.ui.dialog import Ask, Choice, Page, matching, one_of
from sgdtui.ui.fields import as_typed, formulas_key, probabilities, variable_names
from sgdtui.ui.nudge import Pace
from sgdtui.ui.text import wrap

if TYPE_CHECKING:
    from sgdtui.ui.shell import Shell


def edit(shell: Shell) -> None:
    field = shell.form.field
    if field.kind == "notes":
        show_notes(shell)
    elif field.kind == "solver":
        shell.unfold(field.name, field.name != shell.opened)
    elif isinstance(field.default, bool):
        toggle(shell)
    elif field.choices:
        choices = matching([*map(Choice, field.choices)])

        def submit(word: str) -> None:
            shell.apply({field.key: word.strip()})

        shell.dialog.open(
            Ask(field.name, submit, "", field.help, choices, shell.cursor_row, field.key)
        )
    else:
        empty = " Leave it empty for the default." * (not field.key.startswith("parameters."))
        advice = field.help + empty * (field.kind in ("setting", "parameter"))
        title = field.key.removeprefix("solvers.") if shell.focus_on == "solvers" else field.name
        changes = partial(edits.typed, shell.session, field)
        _ask(shell, title, advice, field.key, changes, as_typed(field.value))


def nudge(shell: Shell, direction: int, pace: Pace) -> None:
    field, session = shell.form.field, shell.session
    if field.kind == "solver":
        shell.unfold(field.name, direction > 0)
    elif isinstance(field.default, bool):
        toggle(shell)
    elif field.choices:
        shell.apply(edits.moved(session, field, direction, pace, 0.0))
    elif field.kind in ("formula", "parameter", "setting"):
        if field.kind != "formula" and field.key not in shell.floors:
            shell.floors[field.key] = abs(edits.value_of(session, field)) or 1.0
        floor = shell.floors.get(field.key, 1.0)
        shell.apply(edits.moved(session, field, direction, pace, floor), nudge=True)
        if field.kind != "formula" and isinstance(field.value, str):
            shell.say(f"{field.name} was {as_typed(field.value)}; u brings that back.")


def toggle(shell: Shell) -> None:
    shell.apply(edits.toggled(shell.session, shell.form.field))


def weigh(shell: Shell) -> None:
    field = shell.form.field
    if field.kind != "formula":
        raise InputError("", "Move to a loss or a map first, then type its probability.")
    now = number(probabilities(shell.session)[field.row], 6)
    advice = "From 0 to 1, or a formula in the parameters. The others share what is left."
    _ask(
        shell,
        f"probability of {field.name}",
        advice,
        field.key,
        lambda text: edits.probability(shell.session, field, parse_value(text)),
        now,
    )


def remove(shell: Shell) -> None:
    field = shell.form.field
    if changes := edits.removed(shell.session, field):
        shell.apply(changes)
        shell.say(f"{'Reset' if field.kind == 'setting' else 'Removed'} {field.name}; u undoes it.")


def add(shell: Shell) -> None:
    if shell.focus_on == "solvers":
        _add_solver(shell)
        return
    session = shell.session
    ours, other = ("map", "loss") if session.problem.spec.maps else ("loss", "map")
    formula = f"A formula in {variable_names(session)}. A new name becomes a parameter."
    next_row = f"{formulas_key(session)}.{len(session.problem.spec.formulas)}"
    kinds: dict[str, tuple[str, Callable[[str], edits.Changes]]] = {
        ours: (formula, partial(edits.added_formula, session)),
        "parameter": (
            "NAME = VALUE, as in c = 0.5",
            partial(edits.added_named, session, "parameters"),
        ),
        "observable": (
            "NAME = FORMULA to average over each law, as in right = step(x)",
            partial(edits.added_named, session, "observables"),
        ),
        f"{other} instead": (
            f"Replace every {ours} with one {other}, to which you can then add.",
            partial(edits.swapped_kind, session),
        ),
    }

    if session.problem.spec.fit:  # its losses are its rows
        kinds = {name: kinds[name] for name in ("parameter", "observable")}

    def chosen(kind: str) -> None:
        advice, changes = kinds[kind]
        _ask(shell, f"new {kind}", advice, next_row, changes)

    options = {kind: advice for kind, (advice, _) in kinds.items()}
    shell.dialog.open(one_of("Add", options, chosen, row=shell.cursor_row))


def undo(shell: Shell) -> None:
    if not shell.draft.undo():
        raise InputError("", "There is nothing to undo.")
    shell.changed()


def redo(shell: Shell) -> None:
    if not shell.draft.redo():
        raise InputError("", "There is nothing to redo.")
    shell.changed()


def show_notes(shell: Shell) -> None:
    session = shell.session
    text = session.notes.strip() or "This session has no notes."
    shell.dialog.open(Page(session.title or shell.draft.name, lambda width: wrap(text, width)))


def _add_solver(shell: Shell) -> None:
    def chosen(method: str) -> None:
        def labelled(text: str) -> None:
            label = text.strip()
            shell.apply(edits.added_solver(shell.session, method, label))
            shell.unfold(label, True)
            shell.form.select(f"solvers.{label}.parameters.eta")
            shell.form.ahead = 0

        taken = shell.session.solvers
        free = next(x for n in range(2, len(taken) + 3) if (x := f"{method}-{n}") not in taken)
        advice = "A label for it. It can then have its own settings and parameters."
        shell.dialog.open(Ask(f"another {method}", labelled, free, advice, row=shell.cursor_row))

    options = {name: method.help for name, method in METHODS.items()}
    shell.dialog.open(one_of("Add a solver", options, chosen, row=shell.cursor_row))


def _ask(
    shell: Shell,
    title: str,
    advice: str,
    key: str,
    changes: Callable[[str], edits.Changes],
    text: str = "",
) -> None:
    """Open a box just under the field, and apply what is typed there."""

    def submit(text: str) -> None:
        before = {field.key for field in shell.form.fields}
        shell.apply(changes(text))
        new = [field for field in shell.form.fields if field.key not in before]
        if new and key not in before:
            shell.form.select(new[0].key)
        if fresh := [f"{x.name} = {as_typed(x.value)}" for x in new if x.kind == "parameter"]:
            shell.say(f"New parameter: {', '.join(fresh)}")

    shell.dialog.open(Ask(title, submit, text, advice, row=shell.cursor_row, key=key))
