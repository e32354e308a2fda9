"""The [solvers] table, and the solvers that it stands for."""

from dataclasses import dataclass, replace

import numpy as np

from sgdtui.errors import InputError, shortened, suggestion
from sgdtui.problem.dynamics import CLOCKS, SGD, Dynamics
from sgdtui.problem.fields import require_known
from sgdtui.problem.formula import parse
from sgdtui.problem.model import Problem
from sgdtui.session.dimensions import require_settings_dimensions
from sgdtui.session.formulas import require_curve
from sgdtui.session.keys import Document
from sgdtui.session.problem_table import problem_of
from sgdtui.session.schema import Outline, require_label
from sgdtui.session.wording import at, checked
from sgdtui.solvers.settings import COMMON, MAX_STEPS, Settings
from sgdtui.solvers.table import METHODS, dynamics_of


@dataclass(frozen=True, eq=False)
class Solver:
    """A solver's settings, the problem at its own parameters, and what it stands for."""

    settings: Settings
    problem: Problem
    dynamics: Dynamics = SGD

    def on(self, problem: Problem, label: str) -> Solver:
        """The same solver at other parameters. Raises InputError."""
        _require_workable(self.settings, f"solvers.{label}", problem)
        return Solver(self.settings, problem, self.dynamics)


def solvers_of(outline: Outline, problem: Problem) -> dict[str, Solver]:
    solvers = {label: _solver(outline, label, problem) for label in outline.solvers}
    if len({label.casefold() for label in solvers}) < len(solvers):
        raise InputError("solvers", "two labels differ only in letter case, so their files clash")
    settings = [solver.settings for solver in solvers.values()]
    return {
        label: replace(solver, dynamics=dynamics_of(solver.settings, settings))
        for label, solver in solvers.items()
    }


def _solver(outline: Outline, label: str, problem: Problem) -> Solver:
    key, table = f"solvers.{label}", {"method": label} | outline.solvers[label]
    _require_known_keys(label, outline.solvers[label], problem)
    if isinstance(own := table.get("parameters"), dict) and own:
        problem = _own_problem(outline, own, key, problem)
    settings = checked(Settings, table, key, problem.parameters)
    require_settings_dimensions(settings, key, problem.dimension)
    _require_workable(settings, key, problem)
    return Solver(settings, problem)


def _require_known_keys(label: str, table: Document, problem: Problem) -> None:
    key, name = f"solvers.{label}", table.get("method", label)
    with at(key):
        require_label(label)
        if label.lower() == "study":
            raise ValueError("this label is reserved")
        for rest, entry in table.items():
            if isinstance(entry, dict) and "method" in entry and rest != "parameters":
                raise ValueError(f"a label cannot hold a dot; write [{key}_{rest}]")
    method = METHODS.get(str(name))
    if method is None:
        hint = suggestion(str(name), METHODS) or f"; choose from {', '.join(METHODS)}"
        where = f"{key}.method" if "method" in table else key
        raise InputError(where, f"unknown method {shortened(repr(name))}{hint}")
    allowed = (*method.settings, *COMMON)
    for setting in sorted(table.keys() - allowed):
        hint = suggestion(setting, allowed) or f"; it takes {', '.join(allowed)}"
        if setting in problem.parameters:
            hint = f"; write parameters = {{ {setting} = ... }}"
        raise InputError(f"{key}.{setting}", f"{method.name} has no such setting{hint}")


def _own_problem(outline: Outline, own: Document, key: str, problem: Problem) -> Problem:
    for name in sorted(own.keys() - problem.parameters.keys()):
        hint = suggestion(name, problem.parameters)
        raise InputError(f"{key}.parameters.{name}", f"no such parameter{hint}")
    try:
        return problem_of(outline, own, f"{key}.parameters")
    except InputError as error:
        if error.key.startswith(key):
            raise
        raise InputError(f"{key}.parameters", f"with these, {error}") from None


def _require_workable(settings: Settings, key: str, problem: Problem) -> None:
    """The rules that tie a setting to another, or to the problem."""
    if settings.time is not None and settings.steps is not None:
        raise InputError(f"{key}.time", "give steps or time, not both")
    if settings.time is not None and settings.time / problem.eta > MAX_STEPS:
        raise InputError(f"{key}.time", f"that is more than {MAX_STEPS:.0e} steps")
    if settings.density is not None:
        with at(f"{key}.density"):
            require_curve(settings.density, problem)
    if settings.sampling != "independent" and np.ptp(problem.probabilities) > 1e-12:
        cause = "an epoch takes each loss once, so their probabilities must be equal"
        raise InputError(f"{key}.sampling", cause)
    if settings.schedule is not None:
        with at(f"{key}.schedule"):
            _require_schedule(settings.schedule, problem, settings.moment(problem.eta))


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
