"""The outline of Ulam's method in the plane.

Coarse grids find each law and a window that fits it (`window`). The cells are then halved until the
marginals and the covariance stop changing (`estimate`). The chain (`mesh`) is solved as in 1-D.
"""

import math
from dataclasses import replace

import numpy as np

from sgdtui.problem.steps import Steps
from sgdtui.result import Solution
from sgdtui.solvers.planar import moments
from sgdtui.solvers.task import Solving, Task
from sgdtui.solvers.ulam import accuracy
from sgdtui.solvers.ulam.plane.chances import chances
from sgdtui.solvers.ulam.plane.estimate import Estimate, tail_index
from sgdtui.solvers.ulam.plane.level import Solver, solve_on
from sgdtui.solvers.ulam.plane.window import (
    Span,
    edges_on,
    first_window,
    fitted,
    locate,
    widened,
    window_of,
)
from sgdtui.solvers.ulam.work import Work, reported
from sgdtui.theory.space.hessians import modes
from sgdtui.theory.space.survey import Space
from sgdtui.theory.spacing import common_length

DEFAULT_TOLERANCE = 1e-2
_MOST_CELLS = 1024  # each way, unless the user asks for more
_MOST_IMAGES = 2e8  # cells times maps
_MOST_MAPS = 5_000
_SLOWEST = 1e-5  # of the way back to the minimiser, in a step
_COARSE = 32  # lattice spacings to the shortest step; a finer one is within the tolerance
_ROUNDING = 1e-24
_USELESS = 0.1  # a relative error

Size = tuple[int, int]


def solve(task: Task[Space]) -> Solving:
    problem, survey = task.problem, task.survey
    steps = Steps(problem, 0.0, problem.spec.batch, merged=True)
    if task.moment is not None:
        yield Solution("not-applicable", "In the plane, ulam gives stationary laws. Use particles.")
    elif not steps.complete or len(steps.weights) > _MOST_MAPS:
        message = f"There are more than {_MOST_MAPS:,} distinct steps. Use particles."
        yield Solution("not-applicable", message)
    elif survey.has_law is False and _is_affine(task):
        advice = " Try a smaller eta." * math.isfinite(survey.terrain.largest_eta)
        yield Solution("no-law", survey.theory.summary + advice)
    elif survey.obstacle or _keeps_its_start(survey):
        yield Solution("not-applicable", f"{survey.theory.summary} Use particles.")
    elif lattice := _lattice(survey, steps):
        message = (
            f"Every step in {lattice[0]} is a multiple of {lattice[1]:.6g}, so the law depends on "
            "the start in a way that cells would smear. Use particles."
        )
        yield Solution("not-applicable", message)
    elif _is_too_slow(task):
        message = "Steps this short are lost within the cells of any planar grid. Use gaussian."
        yield Solution("not-applicable", message)
    else:
        has_wells = not _is_affine(task) and len(survey.theory.minimisers) != 1
        exacting = has_wells or task.settings.cells_by_variable(2)
        precision = 1e-8 if exacting else 1e-4 * (task.settings.tolerance or DEFAULT_TOLERANCE)
        yield from _laws(task, Solver(steps, _is_affine(task), has_wells, task.threads, precision))


def _is_affine(task: Task[Space]) -> bool:
    return task.survey.terrain.quadratic is not None


def _keeps_its_start(space: Space) -> bool:
    """Whether there may be a continuum of laws: F is flat, and the noise misses some direction."""
    if not space.theory.flat:
        return False
    return bool(space.terrain.quadratic) or len(modes(space.terrain.bowls[-1].noise).rates) < 2


def _lattice(space: Space, steps: Steps) -> tuple[str, float] | None:
    """A variable that keeps to a coarse lattice, as |x − c| can make it, and the spacing."""
    if not any(shape.kinks for shape in space.problem.shapes):
        return None
    random = np.random.default_rng(0)
    spread = random.normal(size=(2, 64)) * np.geomspace(0.01, 10, 64)
    x = space.centres[:, None] + space.scales[:, None] * spread
    for name, moves in zip(space.problem.spec.variables, steps.images(x) - x[:, None], strict=True):
        if spacing := common_length(moves, _COARSE):
            return name, spacing
    return None


def _is_too_slow(task: Task[Space]) -> bool:
    """Smearing would then make up most of the variance on the finest grid."""
    bowls = task.survey.terrain.bowls
    if task.settings.cells_by_variable(2) or len(bowls) != 1 or task.survey.theory.flat:
        return False
    stirred = bowls[0].regular and bowls[0].noise_along[0, 0] > _ROUNDING * bowls[0].noise.max()
    return bool(stirred and task.problem.eta * bowls[0].modes.rates[0] < _SLOWEST)


def _sizes(task: Task[Space], maps: int) -> list[Size]:
    if chosen := task.settings.cells_by_variable(2):
        halvings = range(max(max(chosen).bit_length() - 6, 2))
        return [(max(chosen[0] >> k, 1), max(chosen[1] >> k, 1)) for k in reversed(halvings)]
    most = max(min(_MOST_CELLS, math.isqrt(int(_MOST_IMAGES / maps))), 128)
    return [(64 << k, 64 << k) for k in range((most // 64).bit_length())]


def _laws(task: Task[Space], solver: Solver) -> Solving:
    tolerance = task.settings.tolerance or DEFAULT_TOLERANCE
    sizes, chosen = _sizes(task, len(solver.steps.weights)), task.settings.cells_by_variable(2)
    estimates = yield from reported(_first(task, solver, sizes[0]), "finding the window")
    for size in sizes[1:]:
        unfinished = [bool(chosen) or each.shortfall(tolerance) > 1 for each in estimates]
        if not any(unfinished) or (not chosen and size[0] > 128 and _drifts(task, estimates)):
            break
        if task.interim and all(each.changes and not each.leaks for each in estimates):
            yield _solution(estimates)
        refined = []
        for estimate, goes_on in zip(estimates, unfinished, strict=True):
            work = reported(_refine(solver, estimate, size), f"{size[0]} × {size[1]} cells")
            refined += (yield from work) if goes_on else [estimate]
        estimates = sorted(refined, key=lambda each: tuple(moments(each.level.planar)[0]))
    laws = []
    for estimate in estimates:
        if not (yield from reported(_escapes(solver, estimate), "looking further out")):
            laws.append(estimate)
    if not laws or task.survey.has_law is False:
        rate = min(each.level.leak for each in estimates)
        message = f"No stationary law: {rate:.2g} of the runs escape in each step."
        yield Solution("no-law", f"{message} Try a smaller eta.", escape_rate=rate)
        return
    solution = _judged(task, _solution(laws), laws, tolerance)
    yield solution
    if not solver.simple and (len(task.survey.terrain.bottoms) or solution.status == "ok"):
        runs = chances(solver.steps, [each.level for each in laws], task.survey.theory.start)
        weights = yield from reported(runs, "finding the chances")
        weighted = zip(solution.laws, weights.tolist(), strict=True)
        lost = 1 - float(weights.sum())
        solution = replace(solution, laws=tuple(replace(law, weight=w) for law, w in weighted))
        yield replace(solution, diverged=0.0 if lost < 1e-3 else lost)


def _drifts(task: Task[Space], estimates: list[Estimate]) -> bool:
    """With no minimiser to hold them, runs leave the window however fine its cells are."""
    return not len(task.survey.terrain.bottoms) and all(each.leaks for each in estimates)


def _first(task: Task[Space], solver: Solver, size: Size) -> Work[list[Estimate]]:
    theory, domain = task.survey.theory, task.settings.domain_by_variable(2)
    if domain is not None:
        edges = edges_on((Span(*domain[0]), Span(*domain[1])), size)
        return [Estimate(task, level) for level in (yield from solve_on(solver, edges, None))]
    rough, window = replace(solver, precision=1e-6), first_window(task.survey)
    estimates = []
    for level in (yield from locate(rough, window, theory.minimisers, tail_index(task))):
        refined = yield from _refine(solver, Estimate(task, level), size)
        estimates += [Estimate(task, each.level) for each in refined]
    return estimates


def _refine(solver: Solver, estimate: Estimate, size: Size) -> Work[list[Estimate]]:
    task, parent = estimate.task, estimate.level
    window = window_of(parent)
    if task.settings.domain_by_variable(2) is None:
        fit = fitted(parent, task.survey.theory.minimisers, tail_index(task))
        x, y = (
            old if single else new
            for old, new, single in zip(window, fit, estimate.single, strict=True)
        )
        window = x, y
    if size[0] < (task.settings.cells_by_variable(2) or size)[0]:  # only a step on the way
        solver = replace(
            solver, precision=max(solver.precision, 1e-8 if solver.has_wells else 1e-6)
        )
    levels = yield from solve_on(solver, edges_on(window, size), parent)
    return [Estimate(task, level, parent, estimate.changes) for level in levels]


def _escapes(solver: Solver, estimate: Estimate) -> Work[bool]:
    """Whether what leaks is gone for good: a far wider window loses as much."""
    level = estimate.level
    if not estimate.leaks or solver.simple:
        return False
    cells = min(2 * max(level.logs.shape), 512)
    levels = yield from solve_on(solver, edges_on(widened(level), (cells, cells)), None)
    same = [wider for wider in levels if wider.overlaps(level)] or levels
    return min(wider.leak for wider in same) > 0.5 * level.leak


def _solution(estimates: list[Estimate]) -> Solution:
    columns, rows = max(each.level.logs.shape for each in estimates)
    laws = tuple(each.law(1.0 if len(estimates) == 1 else math.nan) for each in estimates)
    leak = max(each.level.leak for each in estimates)
    return Solution(laws=laws, detail=f"{columns} × {rows} cells", escape_rate=leak)


def _is_too_narrow(task: Task[Space], estimate: Estimate) -> bool:
    """Whether a variable that is known to spread has come out as a single value."""
    if (exact := task.survey.theory.covariance) is None:
        return False
    return bool((estimate.single & (np.diag(exact) > _ROUNDING * exact.max())).any())


def _judged(
    task: Task[Space], solution: Solution, estimates: list[Estimate], tolerance: float
) -> Solution:
    """No planar grid has a fractal's CDF to 1%, so by default only the covariance must be met."""
    asked = task.settings.tolerance is not None
    if solution.escape_rate * task.survey.settling_steps > tolerance:
        message = f"{solution.escape_rate:.2g} of the mass leaves the window in each step."
        advice = (
            "F has no minimiser in sight." if _drifts(task, estimates) else "Set a wider domain."
        )
        return replace(solution, status="unconverged", message=f"{message} {advice}")
    if _is_too_narrow(task, estimates[0]):
        message = "The law is too narrow for a grid at its place. Shift or rescale the variables."
        return replace(solution, status="unconverged", message=message)
    heavy = 2 < tail_index(task) < math.inf
    if heavy and any(each.shortfall(_USELESS, with_cdf=False) > 1 for each in estimates):
        message = "The tail is too heavy for this grid to give a covariance. Use more cells."
        return replace(solution, status="unconverged", message=message)
    judged = asked or not task.settings.cells_by_variable(2)
    if judged and any(each.shortfall(tolerance, asked) > 1 for each in estimates):
        return accuracy.unconverged(solution, tolerance)
    return solution
