"""A session, and the rules that a session file must meet."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from sgdtui.errors import InputError, shortened, suggestion
from sgdtui.problem.dynamics import CLOCKS, SGD, Dynamics
from sgdtui.problem.evaluate import evaluate
from sgdtui.problem.expr import ONE, Expr, apply, walk
from sgdtui.problem.fields import Formula, Table, require_known, to_number
from sgdtui.problem.formula import RESERVED, parse, typed_names
from sgdtui.problem.model import Problem
from sgdtui.problem.spec import ProblemSpec
from sgdtui.session.data_files import with_data
from sgdtui.session.dimensions import require_fitting_problem, require_fitting_settings
from sgdtui.session.fitting import problem_spec, undefined
from sgdtui.session.keys import Document, edited, lookup, normalised
from sgdtui.session.plan import Changes, Plan
from sgdtui.session.study_table import plan_of
from sgdtui.session.wording import at, checked, home_of
from sgdtui.solvers.settings import COMMON, MAX_STEPS, Settings
from sgdtui.solvers.table import METHODS, dynamics_of

FORMAT = 1
MAX_PARAMETERS = 1000
MAX_OBSERVABLES = 100
MAX_SOLVERS = 100

_UNDEFINED = "a part of it is infinite or undefined at these parameters"
_LABEL = re.compile(r"[^\W_][\w+=,-]{0,63}")  # labels become file names and column names


class Outline(Table):
    """The top level of a session file."""

    format: int = Field(FORMAT, description="The version of the file format.")
    title: str = Field("", description="A name for the session.")
    notes: str = Field("", description="Free text, shown in the app.")
    problem: dict[str, Any] = Field(description="The losses, maps or data.")
    parameters: dict[str, Any] = Field(
        {}, max_length=MAX_PARAMETERS, description="eta, and the names used in formulas."
    )
    observables: dict[str, Formula] = Field(
        {}, max_length=MAX_OBSERVABLES, description="Expectations to report."
    )
    solvers: dict[str, dict[str, Any]] = Field(
        max_length=MAX_SOLVERS, description="One table per solver."
    )
    study: dict[str, Any] = Field({}, description="The keys to vary, and their values.")


@dataclass(frozen=True, eq=False)
class Solver:
    """A solver's settings, the problem at its own parameters, and what it stands for."""

    settings: Settings
    problem: Problem
    dynamics: Dynamics = SGD


@dataclass(frozen=True, eq=False)
class Session:
    """A valid session. `document` is what was typed, formulas and all; the rest follows from it.

    Keys are dotted, as in `solvers.ulam.cells` or `problem.losses.0`, or a bare parameter.
    With a study, `problem` and `solvers` are as typed outside it, and `at` gives each point.
    """

    document: Document
    title: str
    notes: str
    problem: Problem
    observables: Mapping[str, str]
    solvers: Mapping[str, Solver]  # disabled ones too
    study: Plan | None = None

    def get(self, key: str) -> Any:
        """The value as typed, or None."""
        return lookup(self.document, key)

    def edit(self, changes: Mapping[str, Any]) -> "Session":
        """The session with all of `changes` made; None removes a key. Raises InputError."""
        return validate(edited(self.document, changes))

    def at(self, point: int | Changes) -> "Session":
        """One point of the study, by number or by values, as a session with no study.

        Raises InputError if the session is invalid there.
        """
        if not isinstance(point, dict):
            assert self.study is not None
            point = self.study.changes(point)
        return _single(edited(_without_study(self.document), point))


def validate(document: Document, folder: Path = Path()) -> Session:
    """A data file that is not yet read is looked for from `folder`."""
    document = normalised(document)
    version = document.get("format", FORMAT)
    if type(version) not in (int, float):
        raise InputError("format", f"must be the number {FORMAT}")
    if version != FORMAT:
        cause = "upgrade sgdtui to open it" if version > FORMAT else "no such format exists"
        raise InputError("format", f"this release reads format {FORMAT}, not {version}; {cause}")
    document = with_data(document, folder)
    if "study" not in document:
        return _single(document)
    outline = checked(Outline, document, "", {})
    plan = plan_of(document, _parameters)
    if plan is None:
        return _single(_without_study(document))
    session = _some_point(_without_study(document), plan, outline.parameters)
    enabled = [label for label, solver in session.solvers.items() if solver.settings.enabled]
    if not enabled:
        raise InputError("solvers", "a study needs at least one enabled solver")
    if plan.reference is not None and plan.reference not in enabled:
        hint = suggestion(plan.reference, enabled) or f"; choose from {', '.join(enabled)}"
        raise InputError("study.reference", f"is not the label of an enabled solver{hint}")
    return replace(session, document=session.document | {"study": outline.study}, study=plan)


def _without_study(document: Document) -> Document:
    return {key: value for key, value in document.items() if key != "study"}


def _some_point(document: Document, plan: Plan, typed: Document) -> Session:
    """The session as typed, with what only the study gives taken from a valid point.

    Single points may be invalid. If all that are tried are, the fault lies with the study.
    """
    faults = []
    for point in np.unique(np.linspace(0, plan.size - 1, 64).astype(int)).tolist():
        changes = plan.changes(point)
        try:
            _single(edited(document, changes))
        except InputError as error:
            faults.append(error)
        else:
            break
    else:
        raise faults[0]
    missing = {key: changes[key] for key in plan.keys if "." not in key and key not in typed}
    session = _single(edited(document, missing))
    for name in sorted(missing.keys() - {"eta"}):
        try:
            session.edit({name: None})
        except InputError:
            continue
        where = f"study.{'vary' if plan.is_grid else 'points'}.{name}"
        raise InputError(where, f"no such parameter{nearest_key(name, session)}")
    return session


def nearest_key(name: str, session: Session) -> str:
    """The end of a message about a name that is no parameter."""
    for label, solver in session.solvers.items():
        if name in METHODS[solver.settings.method].settings:
            return f"; did you mean 'solvers.{label}.{name}'?"
    if name in ProblemSpec.model_fields:
        return f"; did you mean 'problem.{name}'?"
    others = sorted(session.problem.parameters.keys() - {name})
    return suggestion(name, others) or f"; this session has {', '.join(others[:12])}"


def _single(document: Document) -> Session:
    outline = checked(Outline, document, "", {})
    problem = _problem(outline, {}, "parameters")
    for label, text in outline.observables.items():
        with at(f"observables.{label}"):
            _require_label(label)
            _require_curve(text, problem)
    solvers = {label: _solver(outline, label, problem) for label in outline.solvers}
    settings = [solver.settings for solver in solvers.values()]
    for label, solver in solvers.items():
        solvers[label] = replace(solver, dynamics=dynamics_of(solver.settings, settings))
    if len({label.casefold() for label in solvers}) < len(solvers):
        raise InputError("solvers", "two labels differ only in letter case, so their files clash")
    return Session(document, outline.title, outline.notes, problem, outline.observables, solvers)


def _require_curve(text: str, problem: Problem) -> None:
    """Raise unless `text` is a formula in the unknown, all of whose constants are finite."""
    require_known(text, frozenset([*problem.parameters, *problem.spec.variables]))
    for constant in _constants(parse(text), problem.spec.variables):
        if not np.isfinite(evaluate(constant, problem.parameters)):
            raise ValueError(_UNDEFINED)


@lru_cache(maxsize=256)
def _constants(tree: Expr, variables: tuple[str, ...]) -> list[Expr]:
    """The largest parts of `tree` without the unknown. A divisor counts as its reciprocal.

    A bare name is left out: parameters and columns are found finite where they are worked out.
    """
    is_constant = frozenset(variables).isdisjoint
    found = [tree] if is_constant(tree.names) else []
    for node in walk([tree]):
        for place, arg in enumerate(node.args):
            if is_constant(arg.names) and not is_constant(node.names):
                found += [arg, apply("div", ONE, arg)] if (node.op, place) == ("div", 1) else [arg]
    return [each for each in found if each.args or not (each.name or np.isfinite(each.value))]


def _require_label(label: str) -> None:
    if not _LABEL.fullmatch(label):
        raise ValueError("a label is a letter or digit, then up to 63 more or any of _ - + = ,")


@lru_cache(maxsize=1024)
def _require_name(name: str) -> None:
    if name in RESERVED:
        raise ValueError(f"{name!r} is built in; choose another name")
    if not name.isidentifier() or parse(name).name != name:
        raise ValueError("cannot be used in a formula; use letters, digits and _")


def _parameters(typed: Document, keys: Mapping[str, str]) -> dict[str, float]:
    """The parameters' values, each worked out after those that its formula uses."""
    uses = {}
    for name, value in typed.items():
        with at(keys[name]):
            _require_name(name)
            if isinstance(value, list | dict):
                home = "" if name == "eta" else home_of(name)
                raise ValueError(f"must be one number or formula{home}")
            uses[name] = parse(value).names & typed.keys() if isinstance(value, str) else set()
    try:
        order = list(TopologicalSorter(uses).static_order() if any(uses.values()) else uses)
    except CycleError as error:
        cycle = error.args[1][::-1]
        raise InputError(keys[cycle[0]], f"is defined in a circle: {' → '.join(cycle)}") from None
    values = dict.fromkeys(typed, np.nan)
    for name in order:
        with at(keys[name]):
            values[name] = to_number(typed[name], values)
    if "eta" in values and values["eta"] <= 0:
        raise InputError(keys["eta"], f"the step size must be above 0, not {values['eta']:g}")
    return values


def _problem(outline: Outline, overrides: Document, overrides_key: str) -> Problem:
    typed = outline.parameters | overrides
    keys = {
        name: f"{overrides_key if name in overrides else 'parameters'}.{name}" for name in typed
    }
    parameters = _parameters(typed, keys)
    spec = problem_spec(outline.problem, parameters)
    if not spec.maps and "eta" not in parameters:
        nearest = get_close_matches("eta", parameters, n=1)
        hint = f" (is {nearest[0]!r} meant to be it?)" if nearest else ""
        raise InputError("parameters.eta", f"is missing; it is the step size{hint}")
    require_fitting_problem(spec)
    for variable in spec.variables:
        with at("problem.variables"):
            _require_name(variable)
        if variable in {*parameters, "eta"}:
            raise InputError(f"parameters.{variable}", "is also the name of the unknown")
    kind = "maps" if spec.maps else "losses"
    if spec.probabilities is not None:
        with at("problem.probabilities"):
            if len(spec.probabilities) != spec.count:
                raise ValueError(f"{len(spec.probabilities)} given for {spec.count} {kind}")
            if not any(spec.probabilities):
                raise ValueError("at least one must be above 0")
    known = frozenset([*parameters, *spec.variables])
    for row, text in enumerate(spec.formulas):
        if not typed_names(text) <= known:
            with at(f"problem.{kind}.{row}"):
                require_known(text, known)
    problem = Problem(spec, {"eta": 1.0} | parameters)
    for index, shape in enumerate(problem.shapes):
        sound = np.isfinite(problem.tables[index]).all(axis=1)
        for constant in _constants(shape.loss or shape.gradient[0], spec.variables):
            with_rows = problem.on_shape(
                index, constant, np.zeros((len(spec.variables), 1)), slice(None)
            )
            sound &= np.isfinite(with_rows).ravel()
        for member in () if sound.all() else np.flatnonzero(~sound).tolist():
            if spec.fit:
                raise undefined(problem, member)
            raise InputError(f"problem.{kind}.{problem.drawn[shape.rows[member]]}", _UNDEFINED)
    return problem


def _solver(outline: Outline, label: str, problem: Problem) -> Solver:
    key, table = f"solvers.{label}", {"method": label} | outline.solvers[label]
    with at(key):
        _require_label(label)
        if label.lower() == "study":
            raise ValueError("this label is reserved")
        for rest, entry in outline.solvers[label].items():
            if isinstance(entry, dict) and "method" in entry and rest != "parameters":
                raise ValueError(f"a label cannot hold a dot; write [{key}_{rest}]")
    method = METHODS.get(str(table["method"]))
    if method is None:
        hint = suggestion(str(table["method"]), METHODS) or f"; choose from {', '.join(METHODS)}"
        where = f"{key}.method" if "method" in outline.solvers[label] else key
        raise InputError(where, f"unknown method {shortened(repr(table['method']))}{hint}")
    allowed = (*method.settings, *COMMON)
    for setting in sorted(table.keys() - allowed):
        hint = suggestion(setting, allowed) or f"; it takes {', '.join(allowed)}"
        if setting in problem.parameters:
            hint = f"; write parameters = {{ {setting} = ... }}"
        raise InputError(f"{key}.{setting}", f"{method.name} has no such setting{hint}")
    if isinstance(overrides := table.get("parameters"), dict) and overrides:
        for name in sorted(overrides.keys() - problem.parameters.keys()):
            hint = suggestion(name, problem.parameters)
            raise InputError(f"{key}.parameters.{name}", f"no such parameter{hint}")
        try:
            problem = _problem(outline, overrides, f"{key}.parameters")
        except InputError as error:
            if error.key.startswith(key):
                raise
            raise InputError(f"{key}.parameters", f"with these, {error}") from None
    settings = checked(Settings, table, key, problem.parameters)
    require_fitting_settings(settings, key, problem.dimension, problem.dimension == 2)
    if settings.time is not None and settings.steps is not None:
        raise InputError(f"{key}.time", "give steps or time, not both")
    if settings.time is not None and settings.time / problem.eta > MAX_STEPS:
        raise InputError(f"{key}.time", f"that is more than {MAX_STEPS:.0e} steps")
    if settings.density is not None:
        with at(f"{key}.density"):
            _require_curve(settings.density, problem)
    if settings.sampling != "independent" and np.ptp(problem.probabilities) > 1e-12:
        cause = "an epoch takes each loss once, so their probabilities must be equal"
        raise InputError(f"{key}.sampling", cause)
    if settings.schedule is not None:
        with at(f"{key}.schedule"):
            _require_schedule(settings.schedule, problem, settings.moment(problem.eta))
    return Solver(settings, problem)


def _require_schedule(text: str, problem: Problem, steps: int | None) -> None:
    require_known(text, frozenset([*problem.parameters, *CLOCKS]))
    for clock in sorted(parse(text).names.intersection(CLOCKS, problem.parameters)):
        raise ValueError(f"{clock} is the schedule's own clock; rename the parameter {clock}")
    end = MAX_STEPS if steps is None else max(steps, 1)
    k = np.union1d(np.arange(min(end, 256)), np.geomspace(1, end, 256).round() - 1)
    sizes = Dynamics(schedule=text).step_sizes(problem, k)
    sound = np.isfinite(sizes) & np.where(k > 0, sizes >= 0, sizes > 0)
    for first in np.flatnonzero(~sound):
        hint = "k and t count from 0" if first == 0 else "change it, or set steps to stop sooner"
        raise ValueError(f"gives the step size {sizes[first]:g} at k = {k[first]:.0f}; {hint}")
