"""What typing, nudging, adding and removing do to a session, as changes for `Session.edit`."""

import re
from contextlib import suppress
from typing import Any

from sgdtui.errors import InputError
from sgdtui.problem.dynamics import CLOCKS
from sgdtui.problem.fields import to_number
from sgdtui.problem.formula import FormulaError, typed_names
from sgdtui.session import Session
from sgdtui.session.keys import is_whole, parse_value
from sgdtui.solvers.table import METHODS
from sgdtui.ui.fields import Field, formulas_key, probabilities
from sgdtui.ui.nudge import Pace, nudged, nudged_count

Changes = dict[str, Any]

_WEIGHTS = "problem.probabilities"
_VECTORS = ("start", "domain", "cells", "weights")


def typed(session: Session, field: Field, text: str) -> Changes:
    """Nothing typed puts a setting back to its default."""
    if field.kind == "formula":
        return _with_formula(session, field.row, text)
    if field.kind == "observable" or (field.key.endswith(".density") and text.strip()):
        return {field.key: text.strip()} | _new_parameters(session, text)
    if field.key.endswith(".schedule") and text.strip():
        return {field.key: text.strip()} | _new_parameters(session, text, CLOCKS)
    if field.key == "problem.variables" and text.strip():
        return _with_variables(session, re.findall(r"[^\s,\[\]\"']+", text))
    if field.name in _VECTORS and field.kind == "setting" and isinstance(parse_value(text), str):
        entries = parse_value(f"[{text}]")  # the outer brackets may be left out
        if isinstance(entries, list) and entries:
            return {field.key: entries}
    if not text.strip() and field.key.startswith("parameters."):
        raise InputError(field.key, "needs a value")
    return {field.key: parse_value(text) if text.strip() else None}


def added_formula(session: Session, text: str) -> Changes:
    """It is drawn as often as the others are on average."""
    spec = session.problem.spec
    changes = _with_formula(session, len(spec.formulas), text)
    if spec.probabilities:
        changes[_WEIGHTS] = [
            *_listed(session, _WEIGHTS),
            sum(spec.probabilities) / len(spec.formulas),
        ]
    return changes


def with_losses(session: Session, texts: list[str]) -> Changes:
    changes: Changes = {"problem.losses": texts}
    for text in texts:
        changes |= _new_parameters(session, text)
    return changes


def swapped_kind(session: Session, text: str) -> Changes:
    """One map in place of the losses, or one loss in place of the maps."""
    key = "problem.losses" if session.problem.spec.maps else "problem.maps"
    changes = {formulas_key(session): None, _WEIGHTS: None, key: [text.strip()]}
    step = {"eta": 0.1} if session.problem.spec.maps and session.get("eta") is None else {}
    return changes | _new_parameters(session, text) | step


def added_named(session: Session, table: str, text: str) -> Changes:
    """A parameter or an observable, from NAME = VALUE."""
    name, equals, value = map(str.strip, text.partition("="))
    if not (equals and value and name) or "." in name or "[" in name:
        raise InputError("", "write a name, then =, then its value")
    if session.get(key := f"{table}.{name}") is not None:
        raise InputError("", f"there is already one named {name}")
    if table == "parameters":
        return {key: parse_value(value)}
    return {key: value} | _new_parameters(session, value)


def added_solver(session: Session, method: str, label: str) -> Changes:
    if label.lower() in map(str.lower, (*session.solvers, *METHODS)):
        raise InputError("", f"{label} is taken; choose another label")
    if not label or "." in label or "[" in label:
        raise InputError("", "a label is made of letters, digits, - and _")
    return {f"solvers.{label}": {"method": method}}


def toggled(session: Session, field: Field) -> Changes:
    if field.kind == "solver":
        return {f"{field.key}.enabled": False if field.value else None}
    if not isinstance(field.default, bool):
        raise InputError(field.key, "is not a switch; Enter edits it")
    return {field.key: None if field.value not in (None, field.default) else not field.default}


def removed(session: Session, field: Field) -> Changes:
    """A setting goes back to its default."""
    if field.kind == "solver" and list(session.solvers) == [field.name]:
        return {f"{field.key}.enabled": False}  # a session with no solver gets the default ones
    if field.key.startswith("parameters."):
        own = [
            label
            for label, each in session.solvers.items()
            if field.name in each.settings.parameters
        ]
        changes: Changes = dict.fromkeys([field.key, *(f"solvers.{x}.{field.key}" for x in own)])
        try:
            session.edit(changes)
        except InputError as error:
            place = "the losses" if error.key == field.key else error.key
            raise InputError(field.key, f"is still used by {place}") from None
        return changes
    if field.kind != "formula":
        return {field.key: None} if session.get(field.key) is not None else {}
    if len(session.problem.spec.formulas) == 1:
        raise InputError(field.key, "the last formula cannot go; edit it instead")
    weight = [f"{_WEIGHTS}.{field.row}"] if session.problem.spec.probabilities else []
    return dict.fromkeys([field.key, *weight])


def probability(session: Session, field: Field, value: Any) -> Changes:
    """One formula's probability. The others keep their proportions, and share the rest."""
    row, now = field.row, probabilities(session)
    if len(now) == 1:
        raise InputError(field.key, "a single formula is always drawn")
    fresh = dict.fromkeys(_new_parameters(session, value), 0.5) if isinstance(value, str) else {}
    try:
        names = {key.partition(".")[2]: start for key, start in fresh.items()}
        chance = to_number(value, {**session.problem.parameters, **names})
    except ValueError as error:
        raise InputError(field.key, str(error)) from None
    if not 0 <= chance <= 1:
        raise InputError(field.key, "a probability is between 0 and 1")
    rest = sum(now[:row] + now[row + 1 :])
    parts = [each / rest if rest else 1 / (len(now) - 1) for each in now]
    weights: list[Any] = [float(f"{(1 - chance) * each:.14g}") for each in parts]
    if _uses_names(value):
        weights = [f"1-({value})" if each == 1 else f"{each:.14g}*(1-({value}))" for each in parts]
    weights[row] = value
    return {_WEIGHTS: weights} | fresh


def moved(session: Session, field: Field, direction: int, pace: Pace, floor: float) -> Changes:
    """A nudge. `floor` is the size below which a value that may change sign moves evenly."""
    if field.kind == "formula":
        if any(map(_uses_names, _listed(session, _WEIGHTS))):
            raise InputError(field.key, "the weights follow a parameter; nudge that")
        now = probabilities(session)
        chance = nudged(now[field.row], direction, pace, 1 / len(now))
        return probability(session, field, min(max(chance, 0.0), 1.0))
    if field.choices:
        now_chosen = field.value or field.default
        place = field.choices.index(now_chosen) + direction if now_chosen else 0
        return {field.key: field.choices[place % len(field.choices)]}
    value = value_of(session, field)
    if field.kind == "setting" and is_whole(field.key):
        return {field.key: nudged_count(round(value), direction, pace)}
    positive = field.name in ("eta", "tolerance", "max_seconds", "temperature")
    return {field.key: nudged(float(value), direction, pace, 0.0 if positive else floor)}


def value_of(session: Session, field: Field) -> float:
    """The number that a nudge starts from."""
    value = field.default if field.value is None else field.value
    with suppress(ValueError):
        real = to_number(value, session.problem.parameters)
        return value if isinstance(value, int) else real
    raise InputError(field.key, "has no number to nudge; Enter types a value")


def _listed(session: Session, key: str) -> list[Any]:
    """A file may give a lone value in place of a list."""
    value = session.get(key)
    return list(value) if isinstance(value, list) else [] if value is None else [value]


def _with_formula(session: Session, row: int, text: str) -> Changes:
    formulas = _listed(session, formulas_key(session))
    formulas[row : row + 1] = [text.strip()]
    return {formulas_key(session): formulas} | _new_parameters(session, text)


def _with_variables(session: Session, names: list[str]) -> Changes:
    """A name that was typed in a loss first has become a parameter, and now stops being one."""
    taken = set(names) & set(session.get("parameters") or {}) - {"eta"}
    own = [
        f"solvers.{label}.parameters.{name}"
        for label, solver in session.solvers.items()
        for name in taken & solver.settings.parameters.keys()
    ]
    return dict.fromkeys([*own, *(f"parameters.{x}" for x in taken)]) | {"problem.variables": names}


def _names(text: str) -> frozenset[str]:
    try:
        return typed_names(text)
    except FormulaError:  # the session's own check words the cause
        return frozenset()


def _uses_names(value: Any) -> bool:
    return isinstance(value, str) and bool(_names(value))


def _new_parameters(session: Session, text: str, given: tuple[str, ...] = ()) -> Changes:
    known = {*(session.get("parameters") or {}), *session.problem.spec.variables, *given}
    return {f"parameters.{name}": 1.0 for name in sorted(_names(text) - known)}
