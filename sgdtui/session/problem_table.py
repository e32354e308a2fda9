"""The [problem] table, and the problem that it stands for at some parameters."""

from difflib import get_close_matches

import numpy as np

from sgdtui.errors import InputError
from sgdtui.problem.fields import require_known
from sgdtui.problem.formula import typed_names
from sgdtui.problem.model import Problem
from sgdtui.problem.spec import ProblemSpec
from sgdtui.session.dimensions import require_problem_dimensions
from sgdtui.session.fitting import problem_spec, undefined
from sgdtui.session.formulas import UNDEFINED, constants
from sgdtui.session.keys import Document
from sgdtui.session.parameters import parameter_values, require_name
from sgdtui.session.schema import Outline
from sgdtui.session.wording import at


def problem_of(outline: Outline, own: Document | None = None, own_key: str = "") -> Problem:
    """`own` holds a solver's own parameters, which were typed at `own_key`."""
    parameters = parameter_values(outline.parameters, own, own_key)
    spec = problem_spec(outline.problem, parameters)
    if not spec.maps and "eta" not in parameters:
        nearest = get_close_matches("eta", parameters, n=1)
        hint = f" (is {nearest[0]!r} meant to be it?)" if nearest else ""
        raise InputError("parameters.eta", f"is missing; it is the step size{hint}")
    require_problem_dimensions(spec)
    for variable in spec.variables:
        with at("problem.variables"):
            require_name(variable)
        if variable in {*parameters, "eta"}:
            raise InputError(f"parameters.{variable}", "is also the name of the unknown")
    _require_probabilities(spec)
    known = frozenset([*parameters, *spec.variables])
    for row, text in enumerate(spec.formulas):
        if not typed_names(text) <= known:
            with at(f"problem.{_kind(spec)}.{row}"):
                require_known(text, known)
    return with_parameters(spec, parameters)


def with_parameters(spec: ProblemSpec, parameters: dict[str, float]) -> Problem:
    problem = Problem(spec, {"eta": 1.0} | parameters)
    _require_finite_constants(problem)
    return problem


def _kind(spec: ProblemSpec) -> str:
    return "maps" if spec.maps else "losses"


def _require_probabilities(spec: ProblemSpec) -> None:
    if spec.probabilities is None:
        return
    if len(spec.probabilities) != spec.count:
        cause = f"{len(spec.probabilities)} given for {spec.count} {_kind(spec)}"
        raise InputError("problem.probabilities", cause)
    if not any(spec.probabilities):
        raise InputError("problem.probabilities", "at least one must be above 0")


def _require_finite_constants(problem: Problem) -> None:
    spec = problem.spec
    for index, shape in enumerate(problem.shapes):
        sound = np.isfinite(problem.tables[index]).all(axis=1)
        for constant in constants(shape.loss or shape.gradient[0], spec.variables):
            anywhere = np.zeros((len(spec.variables), 1))
            sound &= np.isfinite(problem.on_shape(index, constant, anywhere, slice(None))).ravel()
        if not sound.all():
            member = int(sound.argmin())
            if spec.fit:
                raise undefined(problem, member)
            row = problem.drawn[shape.rows[member]]
            raise InputError(f"problem.{_kind(spec)}.{row}", UNDEFINED)
