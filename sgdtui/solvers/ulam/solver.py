"""The outline of Ulam's method.

Each smallest trap gets a grid of its own (`grid`), on which SGD is a Markov chain (`chain`). Each
closed class of the chain has one stationary law (`stationary`). The grid is refined where that law
lies until it stops changing (`refine`, `accuracy`). Then come the chances of reaching each law
(`chances`) and the rate at which runs forget their start (`spectrum`).
"""

import math
from collections.abc import Generator
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from sgdtui.arrays import Array
from sgdtui.law import Law
from sgdtui.problem.steps import MAX_BATCHES
from sgdtui.result import Progress, Solution
from sgdtui.solvers.measure import grid_law
from sgdtui.solvers.task import Solving, Task
from sgdtui.solvers.ulam import accuracy, fixed
from sgdtui.solvers.ulam.chain import assemble
from sgdtui.solvers.ulam.chances import chances, chances_within, pieces_of
from sgdtui.solvers.ulam.evolution import solve_at
from sgdtui.solvers.ulam.grid import Grid, whole
from sgdtui.solvers.ulam.lattice import Lattice, on_lattice, spacing_of
from sgdtui.solvers.ulam.level import Region
from sgdtui.solvers.ulam.refine import (
    Estimate,
    Refining,
    atoms_level,
    exact,
    first_estimates,
    locate,
    refine,
)
from sgdtui.solvers.ulam.spectrum import eigenpairs, relaxation
from sgdtui.theory.survey import Survey
from sgdtui.theory.traps import Trap

T = TypeVar("T")
_KEPT_EIGENPAIRS = 6


def solve(task: Task) -> Solving:
    survey = task.survey
    if not survey.steps.complete:
        message = f"There are more than {MAX_BATCHES:,} distinct batches. Use particles."
        yield Solution("not-applicable", message)
    elif task.moment is not None:
        yield from solve_at(task, task.moment)
    elif survey.obstacle:
        yield Solution("not-applicable", survey.obstacle)
    elif not survey.traps:
        yield from _no_law(task)
    elif all(trap.kind == "plateau" for trap in survey.traps):
        yield Solution("not-applicable", f"{survey.theory.summary} Set steps, or use particles.")
    else:
        yield from _laws(task)


def _working(work: Generator[None, None, T], text: str = "refining") -> Generator[Progress, None, T]:
    while True:
        try:
            next(work)
        except StopIteration as done:
            return done.value  # type: ignore[no-any-return]
        yield Progress(text)


def _laws(task: Task) -> Solving:
    survey, settings = task.survey, task.settings
    tolerance = settings.tolerance or accuracy.DEFAULT_TOLERANCE
    traps = [trap for trap in survey.traps if trap.kind != "plateau"]
    if settings.domain:
        traps = [t for t in traps if t.high >= settings.domain[0] and t.low <= settings.domain[1]]
    if not traps:
        yield Solution("not-applicable", "No trap meets this solver's domain. Widen or remove it.")
        return
    estimates: list[Estimate] = []
    lattice = None
    for trap in traps:
        region = Region(survey, trap)
        found = yield from _working(_lattice(region))
        lattice = found or lattice
        if found:
            estimates.append(exact(found.level))
        else:
            estimates += yield from _working(_begin(task, region, alone=len(traps) == 1))
    while any(_wants_more(estimate, tolerance) for estimate in estimates):
        if all(estimate.change for estimate in estimates):
            yield _solution(task, estimates)
        estimates = yield from _working(_refine_all(task, estimates, tolerance))
    solution = _solution(task, estimates)
    judged = settings.tolerance or not settings.cells
    if judged and any(estimate.shortfall(tolerance) > 1 for estimate in estimates):
        solution = accuracy.unconverged(solution, tolerance)
    elif lattice:
        solution = _on_a_lattice(solution, lattice)
    yield solution
    solution = _with_chances(survey, solution, estimates)
    if len(estimates) == len(survey.traps) == 1 and not lattice:
        yield Progress("finding the gap")
        solution = _with_gap(survey, solution)
    yield replace(solution, kept=_kept(survey, estimates)) if settings.keep else solution


def _lattice(region: Region) -> Generator[None, None, Lattice | None]:
    trap = region.trap
    if trap.kind != "interval" or spacing_of(region, trap) is None:
        return None
    if trap.bounded:
        return on_lattice(region, (trap.low, trap.high))
    level = (yield from locate(region))[0]
    held = Grid(level.grid.edges, level.held(resolved=False)).pieces
    return on_lattice(region, (float(held[0, 0]), float(held[-1, 1])))


def _begin(task: Task, region: Region, alone: bool) -> Refining:
    """The first estimates in a trap; on a grid that the user chose, also the last."""
    settings, trap = task.settings, region.trap
    if trap.kind == "point":
        return [exact(atoms_level(region, np.array([trap.low]), np.ones(1), 1))]
    if not settings.cells and not settings.domain:
        return (yield from first_estimates(region, settings.focus))
    domain = settings.domain or (task.problem.spec.domain if trap.bounded and alone else None)
    if domain and not alone:
        domain = max(domain[0], trap.low), min(domain[1], trap.high)
    if domain:
        estimates = yield from _on_domain(task, region, domain)
    else:
        estimates = yield from fixed.on_window(region, settings.cells or 0)
    if all(map(fixed.is_trustworthy, estimates)):
        return estimates
    references = yield from _to_tolerance(task, region)
    return [fixed.judged_by(each, _nearest(each, references)) for each in estimates]


def _on_domain(task: Task, region: Region, domain: tuple[float, float]) -> Refining:
    tolerance = task.settings.tolerance or accuracy.DEFAULT_TOLERANCE
    for cells in [task.settings.cells] if task.settings.cells else [1 << 12, 1 << 16, 1 << 20]:
        estimates = yield from fixed.on_even_grid(region, domain, cells)
        if all(estimate.shortfall(tolerance) <= 1 for estimate in estimates):
            break
    return estimates


def _nearest(estimate: Estimate, references: list[Estimate]) -> Estimate:
    def median(each: Estimate) -> float:
        return float(each.level.marginal.quantile(np.array(0.5)))

    return min(references, key=lambda each: abs(median(each) - median(estimate)))


def _wants_more(estimate: Estimate, tolerance: float) -> bool:
    # The order of convergence takes two changes to measure, so one is never believed.
    early = estimate.resolution < 64
    return not estimate.settled and (early or estimate.shortfall(tolerance) > 1)


def _refine_all(task: Task, estimates: list[Estimate], tolerance: float) -> Refining:
    refined = []
    for estimate in estimates:
        more = _wants_more(estimate, tolerance)
        refined += (yield from refine(estimate, task.settings.focus)) if more else [estimate]
    return sorted(refined, key=lambda estimate: estimate.level.support)


def _to_tolerance(task: Task, region: Region) -> Refining:
    tolerance = task.settings.tolerance or accuracy.DEFAULT_TOLERANCE
    estimates = yield from first_estimates(region, task.settings.focus)
    while any(_wants_more(estimate, tolerance) for estimate in estimates):
        estimates = yield from _refine_all(task, estimates, tolerance)
    return estimates


def _solution(task: Task, estimates: list[Estimate]) -> Solution:
    known = chances_within(task.survey, _targets(estimates))
    weights = np.full(len(estimates), math.nan) if known is None else known
    laws = tuple(_law(task, each, float(w)) for each, w in zip(estimates, weights, strict=True))
    cells = sum(len(law.marginals[0].mass) for law in laws)
    atoms = sum(int(law.marginals[0].is_atom.sum()) for law in laws)
    atomic = all(law.marginals[0].mass @ (law.marginals[0].widths > 0) < 1e-9 for law in laws)
    detail = f"{atoms} atom{'s' * (atoms > 1)}" if atomic else f"{cells} cells"
    return Solution(laws=laws, detail=detail)


def _law(task: Task, estimate: Estimate, weight: float) -> Law:
    level = estimate.level
    index = level.region.trap.tail_index
    law = grid_law(task, level.marginal, estimate.slack, level.support, index, estimate.missed)
    return replace(law, weight=weight, period=level.period)


def _on_a_lattice(solution: Solution, lattice: Lattice) -> Solution:
    message = (
        f"Every step is a multiple of {lattice.spacing:.6g}, so each phase of that lattice has a law "
        "of its own. This is their long-run mixture from the start."
    )
    if not lattice.on_a_kink:
        return replace(solution, message=message)
    message += " The lattice meets a kink, where rounding decides what real runs do; move the start."
    return replace(solution, status="unconverged", message=message)


def _targets(estimates: list[Estimate]) -> list[Array]:
    """Where a run is sure to end in each law: its trap, unless it shares that with another."""
    traps = [estimate.level.region.trap for estimate in estimates]
    return [
        pieces_of(trap) if traps.count(trap) == 1 else Grid(each.level.grid.edges, each.level.logs > -np.inf).pieces
        for trap, each in zip(traps, estimates, strict=True)
    ]


def _with_chances(survey: Survey, solution: Solution, estimates: list[Estimate]) -> Solution:
    if len(estimates) == 1 and not math.isnan(solution.laws[0].weight):
        if survey.steps.affine is not None or survey.range_from(survey.features)[1]:
            return solution
    others = [pieces_of(t) for t in survey.traps if all(t is not e.level.region.trap for e in estimates)]
    weights, basins = chances(survey, _targets(estimates) + others)
    laws = tuple(replace(law, weight=float(w)) for law, w in zip(solution.laws, weights, strict=False))
    lost = 1 - float(weights.sum())
    basins = replace(basins, chances=basins.chances[: len(laws)])
    return replace(solution, laws=laws, basins=basins, diverged=lost if lost > 1e-9 else 0.0)


def _with_gap(survey: Survey, solution: Solution) -> Solution:
    enclosure = survey.enclosure
    if enclosure is None:
        return solution
    if solution.laws[0].period > 1:
        return replace(solution, gap=0.0, mixing_time=math.inf)
    found = relaxation(survey, enclosure)
    return replace(solution, gap=found.gap, mixing_time=found.steps, passages=found.passages)


def _kept(survey: Survey, estimates: list[Estimate]) -> dict[str, Any]:
    """For each law: the matrix on its whole grid, in compressed rows, and its leading eigenpairs."""
    kept: dict[str, Any] = {}
    for index, estimate in enumerate(estimates):
        level = estimate.level
        chain = assemble(survey, whole(level.grid.edges), closed=not level.region.leaky)
        matrix = chain.matrix()
        matrix.sort_indices()
        values, vectors = eigenpairs(chain, _KEPT_EIGENPAIRS)
        if len(values):  # iteration can get the wells' masses wrong, and elimination did not
            vectors[0] = level.marginal.mass
        arrays = {"data": matrix.data, "indices": matrix.indices, "indptr": matrix.indptr}
        arrays |= {"edges": level.grid.edges, "eigenvalues": values, "eigenvectors": vectors}
        kept |= {f"{name}_{index}" if index else name: array for name, array in arrays.items()}
    return kept


def _no_law(task: Task) -> Solving:
    """The shape of the runs that are left, and the rate at which they go."""
    survey, settings = task.survey, task.settings
    ends, natural = survey.escape_window(settings.domain or task.problem.spec.domain)
    region = Region(survey, Trap(*ends), leaky=True)
    tolerance = settings.tolerance or accuracy.DEFAULT_TOLERANCE
    solution = Solution("no-law", f"{survey.theory.summary} Try a smaller eta.")
    yield solution
    if settings.cells:
        estimates = yield from _working(fixed.on_window(region, settings.cells))
    else:
        estimates = yield from _working(first_estimates(region, None))
    while True:
        (estimate,) = estimates
        level = estimate.level
        more = _wants_more(estimate, tolerance) and (natural or estimate.resolution < 64)
        message = solution.message
        if natural and not more and estimate.shortfall(tolerance) > 1:
            message += " The escape rate may be off by more than 1%."
        yield replace(
            solution,
            message=message,
            detail=f"{len(level.logs)} cells",
            escape_rate=level.escape_rate if natural else math.nan,
            quasi_stationary=level.marginal,
        )
        if not more:
            return
        estimates = yield from _working(refine(estimate, settings.focus))
