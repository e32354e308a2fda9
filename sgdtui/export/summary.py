"""The content of summary.json."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from sgdtui.law import Law
from sgdtui.result import Result, Solution, Theory
from sgdtui.session import Session
from sgdtui.study.findings import Findings
from sgdtui.study.tally import SolverTally, Tally
from sgdtui.version import __version__

FORMAT = 1


def summary(session: Session, result: Result) -> dict[str, Any]:
    """Plain data for strict JSON: an unbounded end, or a figure that does not exist, is None."""
    solvers = {
        label: _solver(solution) | {"distances": result.distances.get(label)}
        for label, solution in result.solvers.items()
    }
    content = {
        "format": FORMAT,
        "version": __version__,
        "title": session.title,
        "parameters": session.problem.parameters,
        "variables": session.problem.spec.variables,
        "theory": _theory(result.theory),
        "reference": result.reference,
        "solvers": solvers,
        "checks": result.checks,
    }
    return {key: _plain(value) for key, value in content.items()}


def study_summary(session: Session, tally: Tally, findings: Findings) -> dict[str, Any]:
    """The same for a study, whose laws and checks are in study.csv."""
    plan = session.study
    assert plan is not None
    solvers = {
        label: {"method": session.solvers[label].settings.method, **_counts(each)}
        for label, each in tally.solvers.items()
    }
    content = {
        "format": FORMAT,
        "version": __version__,
        "title": session.title,
        "study": {
            "keys": plan.keys,
            "shape": plan.shape,
            "points": plan.size,
            "regimes": tally.regimes,
            "solvers": solvers,
            "thresholds": findings[0],
            "slopes": findings[1],
        },
    }
    return {key: _plain(value) for key, value in content.items()}


def _counts(tally: SolverTally) -> dict[str, Any]:
    checks: dict[str, dict[str, int]] = {}
    for (name, verdict), count in tally.verdicts.items():
        checks.setdefault(name, {})[verdict] = count
    return {"statuses": tally.statuses, "checks": checks, "seconds": tally.seconds}


def _theory(theory: Theory) -> dict[str, Any]:
    return {
        **_fields(theory, "regime summary minimisers barriers traps start lyapunov tail_index"),
        **_fields(theory, "flat ball mean covariance largest_eta"),
    }


def _solver(solution: Solution) -> dict[str, Any]:
    theory = solution.theory
    return {
        **_fields(solution, "method status message detail seconds moment steps diverged"),
        **_fields(solution, "gap mixing_time passages escape_rate rate"),
        "dynamics": asdict(solution.dynamics),
        "parameters": theory and theory.problem.parameters,
        "theory": theory and _theory(theory),
        "laws": [_law(law) | {"diverged": solution.diverged} for law in solution.laws],
        "frames": [_fields(frame, "steps distance free_energy") for frame in solution.frames],
    }


def _law(law: Law) -> dict[str, Any]:
    return {
        **_fields(law, "mean covariance mean_error covariance_error support weight"),
        **_fields(law, "error cdf_error tail_index period wells observables"),
    }


def _fields(source: object, names: str) -> dict[str, Any]:
    return {name: getattr(source, name) for name in names.split()}


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping):
        return {key: _plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(entry) for entry in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
