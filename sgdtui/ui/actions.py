"""The one table of actions. The keys, footer, palette, help and key reference all come from it."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from operator import methodcaller
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from sgdtui.ui.panel import ALL_THE_WAY
from sgdtui.ui.text import KEY, Line, width_of


class _Late:
    """A module whose functions load when they are called: the first frame has the footer."""

    def __init__(self, module: str) -> None:
        self._module = f"sgdtui.ui.{module}"

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return lambda *args, **named: getattr(import_module(self._module), name)(*args, **named)


if TYPE_CHECKING:
    from sgdtui.ui import animation, editing, exporting, files, manual, studying, viewing
    from sgdtui.ui.shell import Shell
else:
    animation, editing, files, manual = map(_Late, ("animation", "editing", "files", "manual"))
    exporting, studying, viewing = map(_Late, ("exporting", "studying", "viewing"))

Focus = Literal["problem", "solvers", "plot", "checks"]
PANELS: tuple[Focus, ...] = ("problem", "solvers", "plot", "checks")

_FORMS: tuple[Focus, ...] = ("problem", "solvers")
_LISTS: tuple[Focus, ...] = (*_FORMS, "checks")
_ARROWS = {"left": "←", "right": "→", "up": "↑", "down": "↓"}
_SHOWN = {"escape": "Esc", "pageup": "PgUp", "pagedown": "PgDn", "delete": "Del"}

Run = Callable[["Shell"], None]


class Action(NamedTuple):
    """Keys that belong together, each with its effect. An effect raises InputError to refuse."""

    keys: dict[str, Run]  # by the character typed, or else by Textual's name for the key
    help: str
    panels: tuple[Focus, ...] = PANELS
    hint: str = ""  # its word in the footer
    hinted: tuple[Focus, ...] = PANELS
    study: bool = False  # whether it is for the Study view alone, where it comes first


def _both(less: str, more: str, run: Callable[[Shell, int], None]) -> dict[str, Run]:
    return {less: lambda shell: run(shell, -1), more: lambda shell: run(shell, 1)}


_NUDGE = partial(editing.nudge, pace="normal")
_COARSE = partial(editing.nudge, pace="coarse")
_FINE = partial(editing.nudge, pace="fine")

_STUDY = partial(Action, study=True)


def _leap(shell: Shell, direction: int) -> None:
    viewing.move_cursor(shell, 8 * direction)


def _cursor(prefix: str) -> dict[str, Run]:
    ways = {"left": (0, -1), "right": (0, 1), "down": (-1, 0), "up": (1, 0)}
    return {
        prefix + key: partial(studying.move, up=up, right=right, leap=bool(prefix))
        for key, (up, right) in ways.items()
    }


ACTIONS = (
    _STUDY(_cursor(""), "Move the cursor over the diagram", ("plot",), "move"),
    _STUDY(_cursor("shift+"), "Move it a tenth of the way across", ("plot",)),
    _STUDY({"enter": studying.open_point}, "Open the point as the live problem", ("plot",), "open"),
    _STUDY({"space": studying.pick}, "Pick the point for the gallery", ("plot",), "pick"),
    _STUDY({"c": studying.colour}, "Choose the figure that is shown", hint="colour"),
    _STUDY({"m": studying.next_diagram}, "Show the next diagram"),
    _STUDY({"l": studying.toggle_log}, "Swap the scale between plain and log"),
    _STUDY({"r": studying.run_again}, "Run a study that was stopped"),
    _STUDY(dict.fromkeys("-+=[]0", studying.no_zoom), "Nothing: t changes a study's ranges"),
    Action(
        _both("left", "right", _NUDGE),
        "Nudge a value, or a loss's probability",
        _FORMS,
        "nudge",
        ("problem",),
    ),
    Action(
        _both("<", ">", _COARSE) | _both("shift+left", "shift+right", _COARSE),
        "Nudge coarsely",
        _FORMS,
    ),
    Action(_both(",", ".", _FINE), "Nudge finely", _FORMS),
    Action({"space": editing.toggle}, "Turn a solver on or off", ("solvers",), "on/off"),
    Action({"enter": editing.edit}, "Type a value, or unfold a solver's settings", _FORMS, "edit"),
    Action({"a": editing.add}, "Add a loss, parameter, observable or solver", _FORMS, "add"),
    Action(
        dict.fromkeys(("d", "delete"), editing.remove), "Remove the row, or reset a setting", _FORMS
    ),
    Action({"w": editing.weigh}, "Type a loss's probability", ("problem",)),
    Action({"A": animation.animate}, "Animate a parameter", _FORMS),
    Action({"u": editing.undo}, "Undo"),
    Action({"U": editing.redo}, "Redo"),
    Action(
        _both("up", "down", lambda shell, way: shell.move(way)),
        "Move through the rows",
        _LISTS,
        "scroll",
        ("checks",),
    ),
    Action(
        _both("pageup", "pagedown", lambda shell, way: shell.move(way, pages=True)),
        "Move by a page",
        _LISTS,
    ),
    Action(
        _both("home", "end", lambda shell, way: shell.move(way * ALL_THE_WAY)),
        "Go to the first or last row",
        _LISTS,
    ),
    Action(
        _both("left", "right", viewing.sideways),
        "Move the cursor, pan, or go through the frames, runs or solvers",
        ("plot",),
        "move",
    ),
    Action(
        _both("<", ">", _leap) | _both("shift+left", "shift+right", _leap),
        "Move the cursor further",
        ("plot",),
    ),
    Action(_both("down", "up", viewing.zoom), "Zoom out or in", ("plot",), "zoom"),
    Action({"t": studying.set_up}, "Set up a study, or change it", hint="study", hinted=("plot",)),
    Action({"v": partial(viewing.turn, direction=1)}, "Show the next view", hint="view"),
    Action({"V": partial(viewing.turn, direction=-1)}, "Show the previous view"),
    Action({"m": viewing.next_plot}, "Show the view's next plot"),
    Action(
        _both("-", "+", viewing.zoom) | {"=": partial(viewing.zoom, direction=1)}, "Zoom out or in"
    ),
    Action(_both("[", "]", lambda shell, way: shell.camera.pan(way)), "Pan"),
    Action({"0": lambda shell: shell.camera.reset()}, "Fit the axes to the plot again"),
    Action(
        {"l": lambda shell: shell.camera.toggle_log()},
        "Turn the log scale on or off",
        hint="log",
        hinted=("plot",),
    ),
    Action({"L": viewing.toggle_log_x}, "Turn the horizontal log scale on or off"),
    Action(
        {"c": viewing.toggle_cursor},
        "Show or hide a cursor that reads off values",
        hint="cursor",
        hinted=("plot",),
    ),
    Action({"f": viewing.pin}, "Pin a curve, to compare against", hint="pin", hinted=PANELS[:3]),
    Action({"F": lambda shell: shell.camera.pin(())}, "Clear the pinned curves"),
    Action({"p": viewing.play}, "Play or pause the Time view", hint="play", hinted=("plot",)),
    Action(
        _both("(", ")", viewing.step), "Go through Time's frames, Paths' runs or Plane's solvers"
    ),
    Action({"x": partial(viewing.next_variable, side=0)}, "Look at the next variable"),
    Action({"X": partial(viewing.choose_variable, side=0)}, "Choose the variable to look at"),
    Action({"y": partial(viewing.next_variable, side=1)}, "Put the next variable up the plane"),
    Action({"Y": partial(viewing.choose_variable, side=1)}, "Choose the variable up the plane"),
    Action(
        {"tab": lambda shell: shell.turn_focus(1)},
        "Go to the next panel",
        hint="panel",
        hinted=PANELS[1:],
    ),
    Action({"shift+tab": lambda shell: shell.turn_focus(-1)}, "Go to the previous panel"),
    Action(
        {str(n): methodcaller("focus_panel", panel) for n, panel in enumerate(PANELS, 1)},
        "Go to the panel with that number",
    ),
    Action(
        {"z": lambda shell: shell.maximise()},
        "Maximise the panel, or restore it",
        hint="maximise",
        hinted=("plot", "checks"),
    ),
    Action(
        {"escape": lambda shell: shell.back()},
        "Cancel an export or the study in view, or restore the panels",
    ),
    Action({"n": editing.show_notes}, "Read the session's notes"),
    Action({"s": files.save}, "Save the session", hint="save"),
    Action({"S": files.save_as}, "Save under another name"),
    Action({"o": files.open_session}, "Open an example or a file", hint="open"),
    Action({"N": files.new_session}, "Start a new session from typed losses", hint="new"),
    Action({"e": exporting.export_results}, "Export the results", hint="export"),
    Action({"E": partial(exporting.export_results, pictures=True)}, "Export with pictures"),
    Action(
        {"P": exporting.save_picture},
        "Save this plot as a picture",
        hint="picture",
        hinted=("plot",),
    ),
    Action(
        {"C": exporting.show_command}, "Show the --export command that redoes this", hint="command"
    ),
    Action({":": manual.show_palette}, "Find a view or an action by name", hint="find"),
    Action({"?": manual.show_help}, "Show help, first for this panel", hint="help"),
    Action(dict.fromkeys(("q", "ctrl+c"), files.quit_app), "Quit", hint="quit"),
)


def find(key: str, focus: Focus, study: bool) -> Run | None:
    """What a key does in a panel. Where it works only in others, the effect says so."""
    for action in active(focus, study):
        if key in action.keys:
            return action.keys[key]
    bound = sorted((x for x in ACTIONS if key in x.keys), key=lambda x: x.study != study)
    if not bound:
        return None
    return lambda shell: shell.say(f"{bound[0].help}: in {where(bound[0])}.")


def active(focus: Focus, study: bool) -> Iterator[Action]:
    taken: set[str] = set()
    for action in ACTIONS:
        if focus in action.panels and action.study <= study and taken.isdisjoint(action.keys):
            taken.update(action.keys)
            yield action


def key_names(action: Action, ascii_only: bool = False) -> str:
    return " ".join(_key_name(key, ascii_only) for key in action.keys)


def where(action: Action) -> str:
    if action.panels == PANELS:
        return "the Study view" if action.study else "any panel"
    panels = ", ".join(f"{PANELS.index(each) + 1} {each.title()}" for each in action.panels)
    return panels + " of the Study view" * action.study


def footer(focus: Focus, study: bool, width: int, ascii_only: bool) -> Line:
    """As many hints as fit. Help and quit always stay."""
    hints: list[Line] = []
    for action in active(focus, study):
        if action.hint and focus in action.hinted:
            names = [_key_name(key, ascii_only) for key in action.keys]
            keys = names[0]
            if action.keys.keys() <= _ARROWS.keys():
                spelt = "/".join(names) if len(names) < len(_ARROWS) else "Arrows"
                keys = spelt if ascii_only else "".join(names)
            hints.append([(f" {keys}", KEY), (f" {action.hint} ", "")])
    while len(hints) > 2 and sum(map(width_of, hints)) > width:
        del hints[-3]
    return [piece for hint in hints for piece in hint]


def _key_name(key: str, ascii_only: bool) -> str:
    """In ASCII the arrows are spelt out, since < > and v are keys of their own."""
    shown = _SHOWN if ascii_only else _SHOWN | _ARROWS
    parts = (shown.get(part, part.title() if len(part) > 1 else part) for part in key.split("+"))
    return "+".join(parts)
