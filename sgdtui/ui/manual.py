"""Finding one's way: the help page, which starts with what has the focus, and the palette."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from sgdtui.checks import HELP
from sgdtui.figures.views import TABS
from sgdtui.solvers.settings import Settings
from sgdtui.solvers.table import METHODS
from sgdtui.ui import viewing
from sgdtui.ui.actions import ACTIONS, PANELS, Run, active, key_names, where
from sgdtui.ui.check_table import SIGNS
from sgdtui.ui.dialog import Page, one_of
from sgdtui.ui.text import KEY, Line, wrap

if TYPE_CHECKING:
    from sgdtui.ui.shell import Shell

Entries = list[tuple[str, str]]

_NAMES = 26
_PANELS = {
    "problem": "Each step of SGD draws one of these losses and moves down its gradient, by eta. "
    "Change anything here, and the plot follows.",
    "solvers": "Each solver finds the law in its own way. Those that are on are drawn together, "
    "and measured against the first that has a law.",
    "plot": "One view of the laws. v shows the next, and : finds one by name.",
    "checks": "Each law against what theory says of it, and its distance from the reference. "
    "Every figure is given in full below the table.",
}
_MEANINGS = (
    "the check passes, within the solver's own error",
    "the solver contradicts the theory of its own dynamics",
    "an approximation departs from SGD: a finding, not a fault",
    "the check does not apply; the panel's lower part says why",
)


def show_help(shell: Shell) -> None:
    shell.dialog.open(Page("Help", lambda width: list(_manual(shell, width))))


def show_palette(shell: Shell) -> None:
    runs: dict[str, tuple[str, Run]] = {
        f"{view.name} view": (view.help, partial(viewing.show, view=view)) for view in TABS
    }
    for action in active(shell.focus_on, shell.studying):
        if len(action.keys) == 1:
            (run,) = action.keys.values()
            runs[action.help] = key_names(action, shell.ascii_only), run
    options = {name: about for name, (about, _) in runs.items()}
    shell.dialog.open(one_of("Do", options, lambda name: runs[name][1](shell)))


def _manual(shell: Shell, width: int) -> Iterator[Line]:
    focus = shell.focus_on
    yield [(f"{PANELS.index(focus) + 1} {focus.title()}", "bold underline")]
    yield from wrap(_PANELS[focus], width)
    for heading, entries in _sections(shell):
        yield from [[(heading, "bold underline")]] if heading else []
        for name, text in entries:
            if len(name) > _NAMES:
                yield [(name, KEY)]
                name = ""
            for place, line in enumerate(wrap(text, width - _NAMES - 1)):
                yield [(f"{'' if place else name:<{_NAMES}} ", KEY), *line]
        yield []


def _sections(shell: Shell) -> Iterator[tuple[str, Entries]]:
    focus, view = shell.focus_on, shell.camera.view
    checks = [*zip((sign for sign, _ in SIGNS.values()), _MEANINGS, strict=True), *HELP.items()]
    if focus in shell.forms:
        field = shell.form.field
        yield "", [(field.name, field.help)] if field.help else []
    else:
        yield "", checks if focus == "checks" else [(view.name, view.help)]
    here = [x for x in active(focus, shell.studying) if x.panels != PANELS or x.study]
    keys = {"Keys here": [(key_names(x, shell.ascii_only), x.help) for x in here]}
    for action in sorted(ACTIONS, key=lambda each: (each.study, each.panels != PANELS)):
        if action not in here:
            keys.setdefault(f"Keys in {where(action)}", []).append(
                (key_names(action, shell.ascii_only), action.help)
            )
    yield from keys.items()
    yield "Views", [(each.name, each.help) for each in TABS]
    yield "Methods", [(name, method.help) for name, method in METHODS.items()]
    yield "Settings", [(name, x.description or "") for name, x in Settings.model_fields.items()]
    if focus != "checks":
        yield "Checks", checks
