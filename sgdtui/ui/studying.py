"""The actions that set a study up and explore it."""

from typing import TYPE_CHECKING, Any

from sgdtui.errors import InputError
from sgdtui.figures.diagrams import GALLERY, Scene, offered
from sgdtui.figures.gallery import MOST_PICKS, caption
from sgdtui.figures.quantities import quantities
from sgdtui.figures.views import STUDY, VIEWS
from sgdtui.session import Session
from sgdtui.session.keys import is_numeric, is_whole, parse_value, short
from sgdtui.solvers.table import METHODS
from sgdtui.study import MEASURES
from sgdtui.ui import viewing
from sgdtui.ui.dialog import Ask, Choice, matching, one_of
from sgdtui.ui.fields import as_typed, eta_first
from sgdtui.ui.study_plots import NO_STUDY

if TYPE_CHECKING:
    from sgdtui.ui.shell import Shell

_REMOVE = "no study"
_RANGE = "FROM TO COUNT, then log to spread by ratio; or values with commas between them."
_UNSTUDIED = ("frames", "paths", "follow")
_LEAPS = 10  # across a diagram


def set_up(shell: Shell) -> None:
    session = shell.session
    varied = session.get("study.vary") or {}

    def chosen(key: str) -> None:
        if key == _REMOVE:
            shell.apply({"study": None})
            return
        key = short(key.strip()) if key.strip() else ""
        if not (key and is_numeric(key)):
            raise InputError("", "choose a parameter, or a setting that is a number")
        where = f"study.vary.{key}"

        def ranged(text: str) -> None:
            shell.apply(_changes(session, key, values_from(text)))
            viewing.show(shell, STUDY)
            if shell.session.study and len(shell.session.study.keys) == 1:
                shell.say("t adds a second key, for a phase diagram.")

        advice = _RANGE + " Leave it empty to stop varying this key." * (key in varied)
        advice += " This replaces the listed points." * bool(session.get("study.points"))
        text = _as_text(varied[key]) if key in varied else _suggested(session, key)
        shell.dialog.open(Ask(f"Vary {key}", ranged, text, advice, key=where))

    keys = [Choice(x, _as_text(varied[x]) if x in varied else "") for x in _keys(session)]
    keys += [Choice(_REMOVE, "remove the study from the session")] * bool(session.study)
    advice = "A key to vary. Every combination is run, and the app draws one or two keys."
    shell.dialog.open(Ask("Study", chosen, help=advice, choices=matching(keys)))


def values_from(text: str) -> Any:
    """A range or a list as `[study.vary]` takes it; None for no text."""
    if "," in text:
        return [parse_value(each.strip()) for each in text.strip(" []").split(",") if each.strip()]
    match text.split():
        case []:
            return None
        case [low, high, count, *rest] if rest in ([], ["log"]):
            given = {"from": parse_value(low), "to": parse_value(high), "count": parse_value(count)}
            return given | ({"log": True} if rest else {})
    raise InputError("", "write three numbers, as in 0.01 1 40 log, or a list, as in 0.1, 0.5")


def move(shell: Shell, up: int, right: int, leap: bool = False) -> None:
    lattice, explorer = _scene(shell).lattice, shell.explorer
    if explorer.diagram(_scene(shell)) == GALLERY:
        raise InputError("", "The gallery has no cursor; m shows a diagram.")
    if len(lattice.sides) == 1 and up:  # there is no up, so these keys leap along instead
        up, right, leap = 0, up, True
    rows, columns = (max(size // _LEAPS, 1) if leap else 1 for size in lattice.numbers.shape)
    explorer.cursor = lattice.moved(explorer.cursor, up * rows, right * columns)


def open_point(shell: Shell) -> None:
    plan, point = _scene(shell).study.plan, shell.explorer.cursor
    shell.apply(dict(plan.changes(point)))
    viewing.show(shell, VIEWS[0])
    shell.focus_panel("problem")
    shell.form.select(f"parameters.{plan.keys[0].removeprefix('parameters.')}")
    shell.say(f"Opened {caption(plan, point)}. V goes back to the study.")


def pick(shell: Shell) -> None:
    _scene(shell)
    picked, point = shell.explorer.picked, shell.explorer.cursor
    if point in picked:
        picked.remove(point)
    elif len(picked) == MOST_PICKS:
        raise InputError("", f"The gallery holds {MOST_PICKS} points; Space on one drops it.")
    else:
        picked.append(point)
    shell.say(f"{len(picked)} picked for the gallery, which m shows.")


def next_diagram(shell: Shell) -> None:
    scene = _scene(shell)
    names = offered(scene.study, scene.lattice)
    shell.explorer.chosen = names[(names.index(shell.explorer.diagram(scene)) + 1) % len(names)]


def toggle_log(shell: Shell) -> None:
    shell.explorer.logs ^= {shell.explorer.diagram(_scene(shell))}


def colour(shell: Shell) -> None:
    scene = _scene(shell)
    known = {each.label: each for each in quantities(scene.study.session)}

    def chosen(label: str) -> None:
        shell.explorer.quantity = quantity = known[label]
        names = offered(scene.study, scene.lattice)
        suited = ["convergence"] * (quantity.column in MEASURES) + ["phase"]
        suited.append("bifurcation" if quantity.column == "regime" else "curve")
        shell.explorer.chosen = next((name for name in suited if name in names), "")

    advice = "What colours the phase diagram, or is drawn against one key."
    shell.dialog.open(one_of("Show", dict.fromkeys(known, ""), chosen, advice))


def run_again(shell: Shell) -> None:
    if _scene(shell).study.final or shell.studies.busy:
        raise InputError("", "r runs a study that was stopped, and this one was not.")
    shell.studies.run(shell.session)


def no_zoom(_: Shell) -> None:
    raise InputError("", "A diagram spans its study; t changes the ranges.")


def _scene(shell: Shell) -> Scene:
    if (scene := shell.scene) is None:
        raise InputError("", NO_STUDY.splitlines()[-1])
    return scene


def _changes(session: Session, key: str, values: Any) -> dict[str, Any]:
    if values is None and not set(session.get("study.vary") or {}) - {key}:
        return {"study": None} if session.get(f"study.vary.{key}") else {}
    return {"study.points": None, f"study.vary.{key}": values}


def _keys(session: Session) -> list[str]:
    own = [short(f"parameters.{name}") for name in eta_first(session.get("parameters") or {})]
    settings = [
        key
        for label, solver in session.enabled.items()
        for name in METHODS[solver.settings.method].settings
        if is_numeric(key := f"solvers.{label}.{name}") and name not in _UNSTUDIED
    ]
    varied = session.get("study.vary") or {}
    return list(dict.fromkeys([*own, *varied, "problem.batch", *settings]))


def _as_text(given: Any) -> str:
    if isinstance(given, list):
        return ", ".join(map(as_typed, given)) + "," * (len(given) == 1)
    words = [as_typed(given[name]).replace(" ", "") for name in ("from", "to", "count")]
    return " ".join(words + ["log"] * bool(given.get("log")))


def _suggested(session: Session, key: str) -> str:
    if key.endswith(".cells"):
        return "64 4096 7 log"
    if key.endswith(".count"):
        return "1000 100000 5 log"
    if is_whole(key):
        return "1 8 8"
    value = float(f"{session.problem.parameters.get(key, 0.0):.2g}")
    low, high = (value / 10, value * 10) if key == "eta" else sorted([0.0, 2 * value or 0.9])
    return f"{low:.6g} {high:.6g} 33{' log' * (key == 'eta')}"
