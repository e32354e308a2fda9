"""The laws that a result has to show, and the stretch of x that shows them best."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from sgdtui.figures.axes import hull, padded
from sgdtui.figures.figure import Axis, Mark, NothingToDraw, Span, Viewport
from sgdtui.law import Marginal
from sgdtui.problem.dynamics import SGD
from sgdtui.result import Regime, Result, Solution, Theory
from sgdtui.solvers.table import METHODS

HEAVY = 8  # a tail index below this makes a law's far quantiles useless for an axis


@dataclass(frozen=True, eq=False)
class Shown:
    """One law, or a shape that stands in for one."""

    solver: str
    label: str
    style: int
    marginal: Marginal
    approximate: bool = False
    heavy: bool = False  # its far quantiles say little of where its mass is
    samples: float = math.inf  # about how many draws it was made from
    regime: Regime = "unknown"  # of the stationary law that it is a sample of


def style(result: Result, port: Viewport, solver: str) -> int:
    return port.styles.get(solver, list(result.solvers).index(solver))


def samples(solution: Solution) -> float:
    """The size of a sample: its cells' masses differ by whole multiples of one over that."""
    if not METHODS[solution.method].sampled or not solution.laws:
        return math.inf
    steps = np.diff(np.sort(solution.laws[0].marginals[0].mass), prepend=0.0)
    return 1 / float(steps[steps > 1e-14].min(initial=1.0))


def shown_laws(result: Result, port: Viewport) -> list[Shown]:
    shown = []
    for solver, solution in result.solvers.items():
        look, approximate = style(result, port, solver), METHODS[solution.method].approximates
        label, size = label_of(solver, solution), samples(solution)
        settled = math.isfinite(size) and solution.moment is None
        regime = solution.theory.regime if solution.theory and settled else "unknown"
        regime = regime if result.theory.problem.dimension == 1 else "unknown"  # not a marginal's
        for law in solution.laws:
            marginal, heavy = law.marginals[port.variable], law.tail_index < HEAVY
            shown.append(Shown(solver, label, look, marginal, approximate, heavy, size, regime))
        if not (solution.laws or port.variable) and solution.quasi_stationary is not None:
            label = f"{solver} (quasi-stationary)"
            shown.append(Shown(solver, label, look, solution.quasi_stationary, approximate, True))
    return shown


def required_laws(result: Result, port: Viewport) -> list[Shown]:
    if not result.solvers:
        raise NothingToDraw("No solver is on.")
    if shown := shown_laws(result, port):
        return shown
    summary = theory_of(result).summary
    reasons = {
        label: x.message.removeprefix(summary).strip() for label, x in result.solvers.items()
    }
    raise NothingToDraw("\n".join([summary, *(f"{x}: {why}" for x, why in reasons.items() if why)]))


def x_axis(theory: Theory, span: Span, variable: int = 0) -> Axis:
    return Axis(theory.problem.spec.variables[variable], *span)


def mass_span(result: Result, shown: list[Shown], port: Viewport) -> Span:
    """Where the mass is, with the traps and minimisers if they are not far off."""
    low, high = result.theory.windows[port.variable].tolist()
    return span_around(shown, landmarks(result, port.variable), (low, high), port.log)


def span_around(shown: list[Shown], marks: tuple[Mark, ...], window: Span, log: bool) -> Span:
    """`window` stands in where the laws have no width."""
    true = [each for each in shown if not each.approximate] or shown
    if not true:
        return padded(*window)
    low, high = hull([bulk(each, 1e-9 if log else 5e-4) for each in true])
    width = high - low
    if width <= 1e-12 * max(abs(low), abs(high)):
        return padded(*hull([(low, high), window]), 0.1)
    near = hull([(low, high), *(bulk(each, 5e-3) for each in shown)])
    low, high = max(near[0], low - width / 2), min(near[1], high + width / 2)
    for kind, reach in (("minimiser", math.inf if log else 6.0), ("trap", 2.0)):
        wider = hull([(low, high), *((mark.x, mark.x) for mark in marks if mark.kind == kind)])
        if wider[1] - wider[0] <= reach * width:
            low, high = wider
    return padded(low, high)


def theory_of(result: Result, solver: str | None = None) -> Theory:
    """Under a solver's own dynamics. By default the session's, unless no solver stands for SGD."""
    if solver is None and all(each.dynamics != SGD for each in result.solvers.values()):
        solver = next(iter(result.solvers), None)
    return (result.solvers[solver].theory if solver else None) or result.theory


def landmarks(result: Result, variable: int = 0) -> tuple[Mark, ...]:
    """Those of the dynamics that are shown."""
    theories = [theory_of(result, solver) for solver in result.solvers]
    return marks_of(theories or [result.theory], variable)


def marks_of(theories: Sequence[Theory], variable: int = 0) -> tuple[Mark, ...]:
    ends = np.unique(np.concatenate([each.traps[:, variable].ravel() for each in theories]))
    wells = np.unique(np.concatenate([each.minimisers[:, variable] for each in theories]))
    return (
        *(Mark("trap", x) for x in ends[np.isfinite(ends)].tolist()),
        *(Mark("minimiser", x) for x in wells.tolist()),
    )


def followed(result: Result, port: Viewport, variables: Collection[int]) -> tuple[int, str]:
    """Of the variables that frames or paths are of, the one to show; and a note if not as asked."""
    if port.variable in variables:
        return port.variable, ""
    return min(variables), f"following {result.theory.problem.spec.variables[min(variables)]}"


def clock(result: Result, solvers: Collection[str]) -> tuple[str, dict[str, float]]:
    """The unit that solvers share, and each one's step in it: time, unless their steps agree."""
    etas = {solver: theory_of(result, solver).problem.eta for solver in solvers}
    if len({*etas.values()}) > 1 or any(result.solvers[x].dynamics.continuous for x in solvers):
        return "t", etas
    return "step", dict.fromkeys(solvers, 1.0)


def missing(result: Result, setting: str, what: str) -> str:
    """Why no solver gave the data that a setting asks for."""
    dimension = result.theory.problem.dimension
    able = [
        name
        for name, method in METHODS.items()
        if setting in method.settings and method.module_for(dimension)
    ]
    reasons = [
        f"{label}: {solution.message}"
        for label, solution in result.solvers.items()
        if solution.method in able and solution.message
    ]
    advice = f" Turn on {' or '.join(', '.join(able).rsplit(', ', 1))}." * bool(able)
    return "\n".join(reasons) or f"No solver gives {what}.{advice}"


def zoom_centre(result: Result, span: Span, variable: int = 0) -> float:
    """The middle of the span or, if that is empty as a Cantor law's is, where its mass lies."""
    points = np.linspace(*span, 7)
    for each in shown_laws(result, Viewport(variable=variable))[:1]:
        below = each.marginal.cdf(points)
        if below[4] - below[2] < 1e-3 * (below[-1] - below[0]):
            share = below[0] + 0.45 * (below[-1] - below[0])  # the median may lie in a gap
            return float(each.marginal.quantile(np.array(share)))
    return float(points[3])


def label_of(solver: str, solution: Solution) -> str:
    facts = [f"{len(solution.laws)} laws"] if len(solution.laws) > 1 else []
    facts += sorted({f"period {law.period}" for law in solution.laws if law.period > 1})
    facts += [] if solution.moment is None else [f"step {solution.moment:,}"]
    facts += ["unconverged"] if solution.final and solution.status == "unconverged" else []
    return f"{solver} ({', '.join(facts)})" if facts else solver


def bulk(shown: Shown, tail: float) -> Span:
    tail = min(max(tail, 20 / shown.samples), 0.01)
    levels = np.array([tail, 0.1, 0.9, 1 - tail])
    low, lower, upper, high = shown.marginal.quantile(levels).tolist()
    if shown.heavy and upper > lower:
        reach = 1.5 * (upper - lower)
        return max(low, lower - reach), min(high, upper + reach)
    return low, high
