"""The outline of Ulam's method.

Each smallest trap gets a grid of its own (`grid`), on which SGD is a Markov chain (`chain`). Each
closed class of the chain has one stationary law (`stationary`). The grid is refined where that law
lies until it stops changing (`refine`, `accuracy`). Then come the chances of reaching each law
(`chances`) and the rate at which runs forget their start (`spectrum`).
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from sgdtui.arrays import Array
from sgdtui.law import Law
from sgdtui.problem.steps import MAX_BATCHES
from sgdtui.result import Solution
from sgdtui.solvers.measure import grid_law
from sgdtui.solvers.settings import DEFAULT_TOLERANCE
from sgdtui.solvers.task import Solving, Task
from sgdtui.solvers.ulam import accuracy
from sgdtui.solvers.ulam.chain import assemble
from sgdtui.solvers.ulam.chances import chances, chances_within, stuck
from sgdtui.solvers.ulam.escape import no_law
from sgdtui.solvers.ulam.estimate import Estimate, exact, exact_atoms
from sgdtui.solvers.ulam.evolution import solve_at
from sgdtui.solvers.ulam.fixed import on_chosen_grid
from sgdtui.solvers.ulam.grid import Grid, whole
from sgdtui.solvers.ulam.lattice import Lattice, on_lattice
from sgdtui.solvers.ulam.level import Region
from sgdtui.solvers.ulam.refine import Goal, first_estimates, refine_all
from sgdtui.solvers.ulam.spectrum import eigenpairs, relaxation
from sgdtui.solvers.ulam.work import Work, reported
from sgdtui.theory.survey import Survey
from sgdtui.theory.traps import Trap

_KEPT_EIGENPAIRS = 6
_USELESS = 0.1  # a relative error


def solve(task: Task) -> Solving:
    survey, settings = task.survey, task.settings
    goal = Goal(settings.tolerance or DEFAULT_TOLERANCE, settings.focus)
    low, high = settings.domain or (-math.inf, math.inf)
    traps = [trap for trap in survey.traps if trap.kind != "plateau"]
    if not survey.steps.complete:
        message = f"There are more than {MAX_BATCHES:,} distinct batches. Use particles."
        yield Solution("not-applicable", message)
    elif task.moment is not None:
        yield from solve_at(task, task.moment)
    elif survey.obstacle:
        yield Solution("not-applicable", survey.obstacle)
    elif not survey.traps:
        yield from no_law(task, goal)
    elif not traps:
        yield Solution("not-applicable", f"{survey.theory.summary} Set steps, or use particles.")
    elif wanted := [trap for trap in traps if trap.high >= low and trap.low <= high]:
        yield from _laws(task, wanted, goal)
    else:
        yield Solution("not-applicable", "No trap meets this solver's domain. Widen or remove it.")


def _laws(task: Task, traps: list[Trap], goal: Goal) -> Solving:
    survey, settings = task.survey, task.settings
    estimates: list[Estimate] = []
    lattices = []
    for trap in traps:
        region = Region(survey, trap, threads=task.threads)
        if lattice := on_lattice(region):
            lattices.append(lattice)
            estimates.append(exact(lattice.level))
        else:
            estimates += yield from reported(_begin(task, region, goal, len(traps) == 1), "solving")
    while any(map(goal.wants_more, estimates)):
        if task.interim and all(estimate.change for estimate in estimates):
            yield _solution(task, estimates)
        estimates = yield from reported(refine_all(estimates, goal), "refining")
    solution = _judged(task, _solution(task, estimates), estimates, goal, lattices)
    if task.interim:
        yield solution
    solution = yield from reported(_with_chances(survey, solution, estimates), "finding basins")
    if len(estimates) == len(survey.traps) == 1 and not lattices:
        solution = yield from reported(_with_gap(survey, solution), "finding the gap")
    yield replace(solution, kept=_kept(survey, estimates)) if settings.keep else solution


def _begin(task: Task, region: Region, goal: Goal, alone: bool) -> Work[list[Estimate]]:
    """The first estimates in a trap; on a grid that the user chose, also the last."""
    settings, trap = task.settings, region.trap
    if trap.kind == "point":
        return [exact_atoms(region, np.array([trap.low]), np.ones(1))]
    if not settings.cells and not settings.domain:
        return (yield from first_estimates(region))
    domain = settings.domain or (task.problem.spec.domain if trap.bounded and alone else None)
    if domain and not alone:
        domain = max(domain[0], trap.low), min(domain[1], trap.high)
    return (yield from on_chosen_grid(region, domain, settings.cells, goal))


def _solution(task: Task, estimates: list[Estimate]) -> Solution:
    known = chances_within(task.survey, _targets(estimates))
    weights = np.full(len(estimates), math.nan) if known is None else known
    laws = tuple(_law(task, each, float(w)) for each, w in zip(estimates, weights, strict=True))
    marginals = [law.marginals[0] for law in laws]
    if all(each.mass @ (each.widths > 0) < 1e-9 for each in marginals):
        atoms = sum(int(each.is_atom.sum()) for each in marginals)
        return Solution(laws=laws, detail=f"{atoms} atom{'s' * (atoms > 1)}")
    return Solution(laws=laws, detail=f"{sum(len(each.mass) for each in marginals)} cells")


def _law(task: Task, estimate: Estimate, weight: float) -> Law:
    level = estimate.level
    index = level.region.trap.tail_index
    law = grid_law(task, level.marginal, estimate.slack, level.support, index, estimate.missed)
    if estimate.judge:  # it also knows what the mass off this grid would add to an expectation
        better = _law(task, estimate.judge, weight).expectations
        judged = {
            key: own._replace(
                error=max(own.error, abs(own.value - better[key].value) + better[key].error)
            )
            for key, own in law.expectations.items()
        }
        law = replace(law, expectations=judged)
    return replace(law, weight=weight, period=level.period)


def _judged(
    task: Task, solution: Solution, estimates: list[Estimate], goal: Goal, lattices: list[Lattice]
) -> Solution:
    """With the status and message that its accuracy calls for."""
    asked = task.settings.tolerance is not None
    if domain := task.settings.domain:
        cut = max(each.cut for each in estimates)
        if cut > goal.tolerance:
            message = f"{cut:.2g} of the mass lies outside the domain {list(domain)}. Widen it."
            return replace(solution, status="unconverged", message=message)
    for floor in filter(None, (each.floor_over(goal.tolerance) for each in estimates)):
        message = (
            f"Runs linger nearer to {floor.point:.6g} than cells can resolve, so up to "
            f"{floor.share:.1g} of the mass is out of place. Use the errors given."
        )
        return replace(solution, status="unconverged", message=message)
    if not asked and task.settings.cells:
        if any(each.variance_error > _USELESS for each in estimates):
            message = "The tail is too heavy for this grid to give a variance. Remove cells."
            return replace(solution, status="unconverged", message=message)
        return solution
    if any(estimate.shortfall(goal.tolerance, strict=asked) > 1 for estimate in estimates):
        return accuracy.unconverged(solution, goal.tolerance)
    if lattices:
        message = (
            f"Every step is a multiple of {lattices[0].spacing:.6g}, so each phase of that lattice "
            "has a law of its own. This is their long-run mixture from the start."
        )
        if not any(lattice.on_a_kink for lattice in lattices):
            return replace(solution, message=message)
        message += " The lattice meets a kink, where rounding decides what runs do; move the start."
        return replace(solution, status="unconverged", message=message)
    if (worst := solution.cdf_error) >= 1:
        return accuracy.unconverged(solution, goal.tolerance)
    if worst > goal.tolerance:
        message = (
            "The law is all but atomic: some of its mass crowds closer than floats can resolve. "
            f"At those points the CDF is only within {worst:.1g}."
        )
        return replace(solution, message=message)
    return solution


def _targets(estimates: list[Estimate]) -> list[Array]:
    """Where a run is sure to end in each law: its trap, unless it shares that with another."""
    levels = [estimate.level for estimate in estimates]
    traps = [level.region.trap for level in levels]
    return [
        trap.pieces
        if traps.count(trap) == 1
        else Grid(level.grid.edges, level.logs > -np.inf).pieces
        for trap, level in zip(traps, levels, strict=True)
    ]


def _with_chances(survey: Survey, solution: Solution, estimates: list[Estimate]) -> Work[Solution]:
    laws, unmoved = solution.laws, np.count_nonzero(stuck(survey)) / len(survey.start)
    if unmoved:
        note = f"{unmoved:.3g} of the runs start where every gradient vanishes, and never move."
        solution = solution.noting(note)
    if len(laws) == 1 and not math.isnan(laws[0].weight) and survey.enclosure:
        return solution
    solved = [estimate.level.region.trap for estimate in estimates]
    others = [trap.pieces for trap in survey.traps if trap not in solved]
    weights, basins = yield from chances(survey, _targets(estimates) + others)
    laws = tuple(replace(law, weight=float(w)) for law, w in zip(laws, weights, strict=False))
    lost = 1 - unmoved - float(weights.sum())
    basins = replace(basins, chances=basins.chances[: len(laws)])
    if (elsewhere := float(weights[len(laws) :].sum())) > 1e-9:
        note = f"{elsewhere:.3g} of the runs end elsewhere: on a plateau, or outside the domain."
        solution = solution.noting(note)
    return replace(solution, laws=laws, basins=basins, diverged=lost if lost > 1e-9 else 0.0)


def _with_gap(survey: Survey, solution: Solution) -> Work[Solution]:
    if survey.enclosure is None:
        return solution
    if solution.laws[0].period > 1:
        return replace(solution, gap=0.0, mixing_time=math.inf)
    found = yield from relaxation(survey, survey.enclosure)
    return replace(solution, gap=found.gap, mixing_time=found.steps, passages=found.passages)


def _kept(survey: Survey, estimates: list[Estimate]) -> dict[str, Any]:
    """For each law: its matrix, in compressed rows, and the leading eigenpairs."""
    kept: dict[str, Any] = {}
    for index, estimate in enumerate(estimates):
        level = estimate.level
        chain = assemble(survey, whole(level.grid.edges))
        matrix = chain.matrix().sorted_indices()
        values, vectors = eigenpairs(chain, _KEPT_EIGENPAIRS, 1e-10)
        if len(values):  # iteration can get the wells' masses wrong, and elimination did not
            vectors[0] = level.marginal.mass
        arrays = {"data": matrix.data, "indices": matrix.indices, "indptr": matrix.indptr}
        arrays |= {"edges": level.grid.edges, "eigenvalues": values, "eigenvectors": vectors}
        kept |= {f"{name}_{index}" if index else name: array for name, array in arrays.items()}
    return kept
