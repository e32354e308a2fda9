"""The rows of the problem and solver panels. They come from the schema and the method table."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple, get_args, get_origin

from sgdtui.figures.axes import number
from sgdtui.problem.spec import DATA_KEYS, ProblemSpec
from sgdtui.session import Session
from sgdtui.solvers.settings import COMMON, Settings
from sgdtui.solvers.table import METHODS

Kind = Literal["formula", "parameter", "setting", "observable", "solver", "notes"]

_PROBLEM = {"probabilities": "equal", "start": "auto", "batch": 1, "domain": "auto"}
_FIT = {"loss": "(model - target)^2", "penalty": "none", "decimal": "auto"}
_MOST_NAMES = 4  # variables that are listed in advice
_NOT_IN_FORMS = ("method", "enabled", "parameters")


class Field(NamedTuple):
    key: str  # dotted, as `Session.edit` takes it
    kind: Kind
    name: str
    value: Any  # as typed; None where it is left to its default
    help: str
    default: Any = None  # for a parameter, its value as a number
    choices: tuple[str, ...] = ()  # of a setting that is one of a few words

    @property
    def row(self) -> int:
        """A formula's place in its list."""
        return int(self.key.rpartition(".")[2])


def as_typed(value: Any, quoted: bool = False) -> str:
    """The text that `parse_value` reads back as the value."""
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{key} = {as_typed(x, True)}' for key, x in value.items())} }}"
    if isinstance(value, list):
        return f"[{', '.join(as_typed(entry, True) for entry in value)}]"
    if isinstance(value, str) and not quoted:
        return " ".join(value.split())
    if isinstance(value, float):
        return number(value, 15) if float(number(value, 15)) == value else repr(value)
    return "" if value is None else json.dumps(value, ensure_ascii=False)


def formulas_key(session: Session) -> str:
    return "problem.maps" if session.problem.spec.maps else "problem.losses"


def probabilities(session: Session) -> list[float]:
    """Of every formula, those never drawn included."""
    spec = session.problem.spec
    weights = spec.probabilities or (1.0,) * len(spec.formulas)
    total = sum(weights)
    return [weight / total for weight in weights]


def problem_fields(session: Session) -> list[Field]:
    return list(_problem(session))


def eta_first(names: Iterable[str]) -> list[str]:
    return sorted(names, key=lambda name: name != "eta")


def variable_names(session: Session) -> str:
    names = session.problem.spec.variables
    return ", ".join(names) if len(names) <= _MOST_NAMES else f"{names[0]}, …, {names[-1]}"


def methods_on(session: Session) -> list[str]:
    return [each.settings.method for each in session.enabled.values()]


def solver_fields(session: Session, opened: str, first: Sequence[str] = ()) -> list[Field]:
    """Every method has a row, on or off, with some put `first`; labelled solvers lie beside it."""
    fields = []
    for name in dict.fromkeys([*first, *METHODS]):
        method = METHODS[name]
        own = [label for label, each in session.solvers.items() if each.settings.method == name]
        for label in own if name in session.solvers else [*own, name]:
            on = label in session.solvers and session.solvers[label].settings.enabled
            fields.append(Field(f"solvers.{label}", "solver", label, on, method.help))
            fields += _settings(session, label, name) if label == opened else []
    return fields


def _problem(session: Session) -> Iterator[Field]:
    key, spec = formulas_key(session), session.problem.spec
    what = "The next point" if spec.maps else "A loss"
    advice = f"{what}, as a formula in {variable_names(session)}. A new name becomes a parameter."
    for row, text in enumerate(spec.formulas):
        yield Field(
            f"{key}.{row}", "formula", f"{'φ' if spec.maps else 'f'}{row + 1}", text, advice
        )
    for name in DATA_KEYS if spec.fit else ():
        key, advice = f"problem.{name}", ProblemSpec.model_fields[name].description or ""
        value = session.get(key)
        # Inline data stays in its file, and has no decimal sign to choose.
        if name == "decimal" and value is None and isinstance(session.get("problem.data"), dict):
            continue
        if not isinstance(value, dict) and (value is not None or name in _FIT):
            yield Field(key, "setting", name, value, advice, _FIT.get(name))
    typed = session.get("parameters") or {}
    for name in eta_first(typed):
        what = "The step size: a" if name == "eta" else "A"
        advice = f"{what} number, or a formula in the other parameters."
        value = session.problem.parameters[name]
        yield Field(f"parameters.{name}", "parameter", name, typed[name], advice, value)
    for name, default in _PROBLEM.items():
        key, advice = f"problem.{name}", ProblemSpec.model_fields[name].description or ""
        shown = "weights" if name == "probabilities" else name
        yield Field(key, "setting", shown, session.get(key), advice, default)
    key, advice = "problem.variables", "The names of the unknowns, as in x, y."
    names = session.get(key) and ", ".join(spec.variables)
    yield Field(key, "setting", "variables", names, advice, variable_names(session))
    for name, text in session.observables.items():
        advice = "A formula whose expectation every law reports, in the checks panel."
        yield Field(f"observables.{name}", "observable", f"E {name}", text, advice)
    if session.notes.strip():
        yield Field("notes", "notes", "Notes", session.notes.strip(), "")


def _settings(session: Session, label: str, method: str) -> Iterator[Field]:
    for name in (*METHODS[method].settings, *COMMON):
        if name not in _NOT_IN_FORMS:
            key, about = f"solvers.{label}.{name}", Settings.model_fields[name]
            kinds = about.annotation, *get_args(about.annotation)
            words = tuple(
                x for kind in kinds if get_origin(kind) is Literal for x in get_args(kind)
            )
            advice = about.description or ""
            yield Field(key, "setting", name, session.get(key), advice, about.default, words)
    for name in session.get("parameters") or {}:
        key, advice = f"solvers.{label}.parameters.{name}", f"This solver's own {name}."
        yield Field(
            key, "parameter", name, session.get(key), advice, session.problem.parameters[name]
        )
