"""The outline of Ulam's method in the plane.

Coarse grids find each law and a window that fits it (`window`). The cells are then halved until the
marginals and the covariance stop changing. The chain (`mesh`) is solved as on the line.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from sgdtui.arrays import Array
from sgdtui.law import Law, Planar
from sgdtui.problem.steps import Steps
from sgdtui.result import Solution
from sgdtui.solvers.planar import moments, planar_law
from sgdtui.solvers.task import Solving, Task
from sgdtui.solvers.ulam import accuracy
from sgdtui.solvers.ulam.plane.chances import chances
from sgdtui.solvers.ulam.plane.level import Level, Solver, solve_on
from sgdtui.solvers.ulam.plane.window import Span, collapsed, edges_on, first_window, fitted, locate
from sgdtui.solvers.ulam.work import Work, reported
from sgdtui.theory.space.survey import Space

DEFAULT_TOLERANCE = 1e-2
_MOST_CELLS = 1024  # each way, unless the user asks for more
_MOST_IMAGES = 2e8  # cells times maps
_MOST_MAPS = 5_000
_NO_LEAK = 1e-9  # of the mass in a step


@dataclass(frozen=True, eq=False)
class _Estimate:
    level: Level
    coarser: Level | None = None
    changes: tuple[accuracy.Change, ...] = ()  # in each marginal

    @property
    def cells(self) -> int:
        return max(self.level.logs.shape)

    @property
    def escapes(self) -> bool:
        """Whether the leak is the problem's own: one that is the grid's falls as it is refined."""
        leak = self.level.leak
        return leak > _NO_LEAK and (self.coarser is None or leak > 0.5 * self.coarser.leak)


def solve(task: Task[Space]) -> Solving:
    problem, theory = task.problem, task.survey.theory
    steps = Steps(problem, 0.0, problem.spec.batch)
    if task.moment is not None:
        yield Solution("not-applicable", "In the plane, ulam gives stationary laws. Use particles.")
    elif not steps.complete or len(steps.weights) > _MOST_MAPS:
        message = f"There are more than {_MOST_MAPS:,} distinct steps. Use particles."
        yield Solution("not-applicable", message)
    elif task.survey.has_law is False:
        yield Solution("no-law", f"{theory.summary} Try a smaller eta.")
    elif theory.regime == "many" and _is_affine(task):
        yield Solution("not-applicable", f"{theory.summary} Use particles.")
    else:
        yield from _laws(task, Solver(steps, _is_affine(task), task.threads, 1e-8))


def _is_affine(task: Task[Space]) -> bool:
    """Whether every gradient is affine, judged at points in no special position."""
    problem, theory = task.problem, task.survey.theory
    if any(shape.kinks for shape in problem.shapes):
        return False
    ends = np.random.default_rng(0).normal(size=(2, 2, 8)) * np.logspace(-2, 3, 8)
    a, b = ends + theory.start[0, :, :1]
    with np.errstate(all="ignore"):
        at_a, at_b, between = (problem.partials(x) for x in (a, b, (a + b) / 2))
        bend, size = np.abs(at_a + at_b - 2 * between), np.abs(at_a) + np.abs(at_b)
    return bool((bend <= 1e-12 * size.max(axis=(0, 1))).all())


def _laws(task: Task[Space], solver: Solver) -> Solving:
    settings, theory = task.settings, task.survey.theory
    tolerance, chosen = settings.tolerance or DEFAULT_TOLERANCE, settings.cells_by_variable(2)
    most = min(_MOST_CELLS, math.isqrt(int(_MOST_IMAGES / len(solver.steps.weights))))
    sizes = [(64 << k, 64 << k) for k in range(6) if 64 << k <= max(most, 128)]
    if chosen:
        count = max(max(chosen).bit_length() - 6, 2)
        sizes = [(max(chosen[0] >> k, 1), max(chosen[1] >> k, 1)) for k in range(count)][::-1]
    estimates = yield from reported(_first(task, solver, sizes[0]), "finding the window")
    for size in sizes[1:]:
        unfinished = [bool(chosen) or _shortfall(task, each, tolerance) > 1 for each in estimates]
        if not any(unfinished):
            break
        if task.interim and all(each.changes and not each.escapes for each in estimates):
            yield _solution(task, estimates)
        refined = []
        for estimate, goes_on in zip(estimates, unfinished, strict=True):
            work = reported(_refine(task, solver, estimate, size), f"{size[0]} × {size[1]} cells")
            refined += (yield from work) if goes_on else [estimate]
        estimates = sorted(refined, key=lambda each: tuple(moments(each.level.planar)[0]))
    laws = [each for each in estimates if not each.escapes]
    if not laws and _domain(task) is None and not task.survey.has_law:
        rate = min(each.level.leak for each in estimates)
        message = (
            f"No stationary law: {rate:.2g} of the runs escape in each step. Try a smaller eta."
        )
        yield Solution("no-law", message, escape_rate=rate)
        return
    solution = _solution(task, laws or estimates)
    judged = settings.tolerance or not chosen
    if not laws:
        message = (
            f"{solution.escape_rate:.2g} of the mass leaves the window in each step. Widen it."
        )
        solution = replace(solution, status="unconverged", message=message)
    elif judged and any(_shortfall(task, each, tolerance) > 1 for each in laws):
        solution = accuracy.unconverged(solution, tolerance)
    yield solution
    if not solver.simple:
        work = chances(solver, [each.level for each in laws or estimates], theory.start)
        weights = yield from reported(work, "finding the chances")
        weighted = (
            replace(law, weight=float(w)) for law, w in zip(solution.laws, weights, strict=True)
        )
        lost = 1 - float(weights.sum())
        yield replace(solution, laws=tuple(weighted), diverged=lost if lost > 1e-3 else 0.0)


def _domain(task: Task[Space]) -> Array | None:
    return task.settings.domain_by_variable(2)


def _tail_index(task: Task[Space]) -> float:
    index = task.survey.theory.tail_index
    return math.inf if math.isnan(index) else index


def _first(task: Task[Space], solver: Solver, size: tuple[int, int]) -> Work[list[_Estimate]]:
    theory, domain = task.survey.theory, _domain(task)
    if domain is not None:
        window = Span(*domain[0]), Span(*domain[1])
        return list(map(_Estimate, (yield from solve_on(solver, edges_on(window, size), None))))
    rough = replace(solver, precision=1e-6)
    start = first_window(task.problem, theory)
    estimates = []
    for level in (yield from locate(rough, start, theory.minimisers, _tail_index(task))):
        estimates += [
            _Estimate(each.level)
            for each in (yield from _refine(task, solver, _Estimate(level), size))
        ]
    return estimates


def _refine(
    task: Task[Space], solver: Solver, estimate: _Estimate, size: tuple[int, int]
) -> Work[list[_Estimate]]:
    parent = estimate.level
    x, y = (Span(float(edges[0]), float(edges[-1])) for edges in parent.edges)
    if _domain(task) is None and not collapsed((x, y)).any():
        x, y = fitted(parent, task.survey.theory.minimisers, _tail_index(task))
    before = estimate.changes or (None, None)
    return [
        _Estimate(
            level,
            parent,
            tuple(
                accuracy.refinement(
                    level.planar.marginal(v), parent.planar.marginal(v), 2, before[v]
                )
                for v in (0, 1)
            ),
        )
        for level in (yield from solve_on(solver, edges_on((x, y), size), parent))
    ]


def _single_values(level: Level) -> Array:
    x, y = (Span(float(edges[0]), float(edges[-1]), float(edges[0])) for edges in level.edges)
    return collapsed((x, y))


def _slack(task: Task[Space], estimate: _Estimate) -> list[Array]:
    """Mass that leaks would have gone on to add up, for as long as a run remembers."""
    level, slack = estimate.level, []
    missing = level.residual + level.leak * task.survey.settling_steps
    for variable, single in enumerate(_single_values(level)):
        law = level.planar.marginal(variable)
        middle = float(law.quantile(np.array(0.5)))
        beyond = accuracy.beyond_reach(law, missing, _tail_index(task), middle)
        slack.append(
            np.zeros(1) if single else np.minimum(estimate.changes[variable].slack + beyond, 1)
        )
    return slack


def _shortfall(task: Task[Space], estimate: _Estimate, tolerance: float) -> float:
    """The worst of the errors, each as a multiple of what it may be."""
    level, coarser, index = estimate.level, estimate.coarser, _tail_index(task)
    if coarser is None:
        return math.inf
    if estimate.escapes:
        return abs(1 - coarser.leak / level.leak) / 0.05
    spread = ~_single_values(level)
    slack = _slack(task, estimate)
    errors = [
        accuracy.shortfall(level.planar.marginal(v), slack[v], tolerance, index > 1)
        for v in np.flatnonzero(spread)
    ]
    if index > 2 and spread.any():
        ours, theirs = (
            moments(each.planar)[1][np.ix_(spread, spread)] for each in (level, coarser)
        )
        sizes = np.maximum(np.abs(ours), 0.1 * np.sqrt(np.outer(np.diag(ours), np.diag(ours))))
        # Smearing within cells is second order, so a third of the last change is left.
        errors.append(float((np.abs(ours - theirs) / sizes).max()) / (1.5 * tolerance))
    return max(errors, default=0.0)


def _solution(task: Task[Space], estimates: list[_Estimate]) -> Solution:
    columns, rows = max(each.level.logs.shape for each in estimates)
    laws = tuple(_law(task, each, 1.0 if len(estimates) == 1 else math.nan) for each in estimates)
    leak = max(each.level.leak for each in estimates)
    return Solution(laws=laws, detail=f"{columns} × {rows} cells", escape_rate=leak)


def _law(task: Task[Space], estimate: _Estimate, weight: float) -> Law:
    level, coarser = estimate.level, estimate.coarser
    planar = level.planar
    for variable in np.flatnonzero(_single_values(level)):
        edges = list(planar.edges)
        edges[variable] = np.full(2, moments(planar)[0][variable])
        planar = Planar((edges[0], edges[1]), planar.mass.sum(axis=variable, keepdims=True))
    support = np.tile([-math.inf, math.inf], (2, 1))
    for variable in (0, 1) if level.leak == 0 else ():  # the cells then hold their own images
        held = np.flatnonzero(planar.marginal(variable).mass)
        support[variable] = planar.edges[variable][[held[0], held[-1] + 1]]
    slack, index = _slack(task, estimate), _tail_index(task)
    law = planar_law(task, planar, slack, support, index, coarser and coarser.planar)
    return replace(law, weight=weight, period=level.period)
