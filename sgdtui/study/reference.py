"""The law that a point's distances are measured from, made finer than what is measured."""

import math
from dataclasses import dataclass, replace
from typing import Any

from sgdtui import pipeline
from sgdtui.problem.by_variable import MAX_CELLS
from sgdtui.result import Result
from sgdtui.session import Session, Solver
from sgdtui.solvers.settings import Settings
from sgdtui.solvers.table import METHODS

ADDED = "study"  # the label of a reference that the study brings; no solver may have it

_FINER = 16  # than the finest grid of a cell-count study
_SHARE = 1 / 200  # of the least CDF distance, that the reference's own error may be
_LEAST_TOLERANCE = 1e-8
_ENOUGH_CELLS = 1 << 17


@dataclass(frozen=True)
class Reference:
    label: str
    resolve: bool = False  # whether errors will be read against the study's one key
    varied: str | None = None  # the solver whose cell count is that key
    cells: int = 0  # a count well above any that it takes
    chosen: bool = False  # by the user


def reference_of(session: Session) -> Reference:
    plan = session.study
    assert plan is not None
    label = plan.reference or next(iter(session.enabled))
    if len(plan.moving) != 1:
        return Reference(label)
    match plan.moving[0].split("."):
        case ["solvers", varied, "cells"]:
            most = max(x for x in plan.axes[plan.keys.index(plan.moving[0])] if not math.isnan(x))
            cells = int(min(max(_FINER * most, 1 << 12), MAX_CELLS))
            return Reference(label, True, varied, cells, plan.reference is not None)
    return Reference(label, True)


def run_against(reference: Reference, session: Session, threads: int) -> tuple[Result, str]:
    """A point's result, and the label of its reference, which may have no law."""
    label, solver = reference.label, session.solvers[reference.label]
    if label == reference.varied and not reference.chosen:
        label, solver = _stand_in(session, solver, reference.cells)
    settings = solver.settings
    if reference.varied and label != reference.varied and not (settings.cells or _adapts(settings)):
        solver = _with(solver, cells=reference.cells)
    # The pipeline measures from the first solver.
    solvers = {label: solver} | {k: v for k, v in session.solvers.items() if k != label}
    session = replace(session, solvers=solvers)
    if reference.resolve and _adapts(settings) and not (settings.cells or settings.tolerance):
        return _resolved(session, label, reference.varied, threads), label
    return pipeline.run(session, threads=threads), label


def _adapts(settings: Settings) -> bool:
    return "tolerance" in METHODS[settings.method].settings


def _with(solver: Solver, **changes: Any) -> Solver:
    return replace(solver, settings=solver.settings.model_copy(update=changes))


def _stand_in(session: Session, varied: Solver, cells: int) -> tuple[str, Solver]:
    """What a grid converges to: the exact law where one is known, or else a far finer grid."""
    problem, settings = varied.problem, varied.settings
    stationary = settings.moment(problem.eta) is None
    if stationary and not METHODS[settings.method].approximates:
        exact = replace(varied, settings=Settings.model_validate({"method": "exact"}))
        if pipeline.run(replace(session, solvers={ADDED: exact}), threads=1).solvers[ADDED].laws:
            for label, solver in session.solvers.items() if not settings.parameters else ():
                if (solver.settings, solver.dynamics) == (exact.settings, exact.dynamics):
                    return label, solver
            return ADDED, exact
    return ADDED, _with(varied, cells=cells, tolerance=None, frames=0, keep=False)


def _resolved(session: Session, label: str, varied: str | None, threads: int) -> Result:
    """The result once the reference's error is small beside the distances, or too dear to cut."""
    enabled = session.enabled
    measured = [
        other
        for other, solver in enabled.items()
        if other != label and (other == varied or METHODS[solver.settings.method].approximates)
    ]
    if not measured:
        return pipeline.run(session, threads=threads)
    trial = {each: enabled[each] for each in (label, *measured)}  # without the slow samplers
    result = pipeline.run(replace(session, solvers=trial), threads=threads)
    while (tolerance := _tighter(result, label)) < (trial[label].settings.tolerance or 1):
        tighter = trial | {label: _with(trial[label], tolerance=tolerance)}
        finer = pipeline.run(replace(session, solvers=tighter), threads=threads)
        if finer.solvers[label].status != "ok":
            break
        trial, result = tighter, finer
    if len(trial) == len(enabled):
        return result
    return pipeline.run(replace(session, solvers=enabled | trial), threads=threads)


def _tighter(result: Result, label: str) -> float:
    """The next tolerance to try: a small step, since a rough law gains little from more cells."""
    solution = result.solvers[label]
    if solution.status != "ok" or result.reference != label or not result.distances:
        return math.inf
    error = solution.cdf_error
    wanted = max(_SHARE * min(apart.ks for apart in result.distances.values()), _LEAST_TOLERANCE)
    cells = sum(len(law.marginals[0].mass) for law in solution.laws)
    return error / 2 if error > wanted and cells < _ENOUGH_CELLS else math.inf
