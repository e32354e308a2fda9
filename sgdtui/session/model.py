"""A session: what was typed, found valid, with the problem and the solvers that it stands for."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from sgdtui.errors import InputError, suggestion
from sgdtui.problem.model import Problem
from sgdtui.problem.spec import ProblemSpec
from sgdtui.session.data_files import with_data
from sgdtui.session.formulas import require_curve
from sgdtui.session.keys import Document, edited, lookup, normalised
from sgdtui.session.parameters import parameter_values
from sgdtui.session.plan import Changes, Plan
from sgdtui.session.problem_table import problem_of, with_parameters
from sgdtui.session.schema import Outline, require_format, require_label
from sgdtui.session.solver_table import Solver, solvers_of
from sgdtui.session.study_table import plan_of
from sgdtui.session.wording import at, checked
from sgdtui.solvers.settings import Settings
from sgdtui.solvers.table import METHODS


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

    @property
    def enabled(self) -> dict[str, Solver]:
        """The solvers that are on, in order."""
        return {label: each for label, each in self.solvers.items() if each.settings.enabled}

    def get(self, key: str) -> Any:
        """The value as typed, or None."""
        return lookup(self.document, key)

    def edit(self, changes: Mapping[str, Any]) -> Session:
        """The session with all of `changes` made; None removes a key. Raises InputError."""
        return validate(edited(self.document, changes))

    def at(self, point: int | Changes) -> Session:
        """One point of the study, by number or by values, as a session with no study.

        Raises InputError if the session is invalid there.
        """
        if not isinstance(point, dict):
            assert self.study is not None
            point = self.study.changes(point)
        document = edited(_without_study(self.document), point)
        typed = self.document.get("parameters", {})
        if not (point and point.keys() <= typed.keys() and self._has_plain_tables):
            return _single(document)
        problem = with_parameters(self.problem.spec, parameter_values(document["parameters"]))
        _require_observables(self.observables, problem)
        solvers = {label: each.on(problem, label) for label, each in self.solvers.items()}
        return Session(document, self.title, self.notes, problem, self.observables, solvers)

    @cached_property
    def _has_plain_tables(self) -> bool:
        """Whether the parameters appear only in formulas of x, so that no table need be reread."""
        tables = [{"method": label} | each for label, each in self.document["solvers"].items()]
        try:
            checked(ProblemSpec, self.document["problem"], "", {})
            settings = [checked(Settings, table, "", {}) for table in tables]
        except InputError:
            return False
        return not (self.problem.spec.fit or any(each.parameters for each in settings))


def validate(document: Document, folder: Path = Path()) -> Session:
    """A data file that is not yet read is looked for from `folder`."""
    document = normalised(document)
    require_format(document)
    document = with_data(document, folder)
    if "study" not in document:
        return _single(document)
    outline = checked(Outline, document, "", {})
    plan = plan_of(document)
    if plan is None:
        return _single(_without_study(document))
    session = _some_point(_without_study(document), plan, outline.parameters)
    enabled = session.enabled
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
    problem = problem_of(outline)
    _require_observables(outline.observables, problem)
    solvers = solvers_of(outline, problem)
    return Session(document, outline.title, outline.notes, problem, outline.observables, solvers)


def _require_observables(observables: Mapping[str, str], problem: Problem) -> None:
    for label, text in observables.items():
        with at(f"observables.{label}"):
            require_label(label)
            require_curve(text, problem)
