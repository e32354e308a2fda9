"""SGD linearised at each minimiser: a normal law of variance ηD/(2F″)."""

import math
from collections.abc import Generator
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise

import numpy as np

from sgdtui.arrays import Array
from sgdtui.law import Law, Marginal
from sgdtui.result import Progress, Solution
from sgdtui.solvers.density import answers, cells
from sgdtui.solvers.density.quadrature import WEIGHTS, nodes
from sgdtui.solvers.measure import grid_law
from sgdtui.solvers.slack import by_thirds, in_thirds
from sgdtui.solvers.task import Solving, Task
from sgdtui.theory.survey import Survey

_SIGMAS = 11.0
_erfc = np.vectorize(math.erfc, otypes=[float])


def solve(task: Task) -> Solving:
    survey, problem = task.survey, task.problem
    low, high = survey.land.domain
    wells = survey.land.minimisers
    wells = wells[(wells >= low) & (wells <= high)]
    near, far = (
        problem.mean_curvature(wells[:, None] + survey.scale * away * np.array([-1, 1]))
        for away in (1e-9, 1e-7)
    )
    jumps = np.diff(problem.mean_gradient(wells[:, None] + survey.scale * np.array([-1e-7, 1e-7])))
    shapes = np.hstack([near, far, jumps / (2e-7 * survey.scale)])
    smooth = shapes.min(axis=1) > 0.9 * shapes.max(axis=1).clip(0)
    if survey.obstacle or not len(wells) or not smooth.all():
        cause = (
            f"F is not a parabola at {wells[~smooth][0]:.6g}"
            if not smooth.all()
            else "F has no minimiser"
        )
        yield Solution("not-applicable", survey.obstacle or f"{cause}. Use ulam or diffusion.")
        return
    weights = yield from _weights(survey, wells)
    noise, curvature = _noise_and_curvature(survey, wells)
    variances = problem.eta * noise / (2 * curvature)
    laws = (
        replace(normal_law(task, float(mean), float(variance)), weight=float(weight))
        for mean, variance, weight in zip(wells, variances, weights, strict=True)
    )
    yield Solution(laws=tuple(laws), detail="normal")


def normal_law(task: Task, mean: float, variance: float) -> Law:
    deviation = math.sqrt(variance)
    if deviation < max(1e-12 * abs(mean), 1e-14 * task.survey.scale):
        return answers.point_law(task, mean)
    unit, slack = standard_normal(task.settings.cells or 2 * cells.DEFAULT_CELLS)
    marginal = Marginal(mean + deviation * unit.edges, unit.mass)
    law = grid_law(task, marginal, slack, (-math.inf, math.inf))
    return answers.with_moments(law, mean, variance)


@lru_cache(maxsize=4)
def standard_normal(count: int) -> tuple[Marginal, Array]:
    """The law on `count` cells, and each cell's slack."""
    z = _SIGMAS * np.sinh(np.linspace(-2, 2, count + 1)) / math.sinh(2)
    thirds = in_thirds(z)
    beyond = _erfc(np.abs(thirds) / math.sqrt(2)) / 2  # each tail from its own end
    parts = np.diff(np.where(thirds < 0, beyond, 0.5)) - np.diff(np.where(thirds > 0, beyond, 0.5))
    mass, slack = by_thirds(parts.reshape(-1, 3))
    return Marginal(z, mass), slack + beyond[0]


def _noise_and_curvature(survey: Survey, wells: Array) -> tuple[Array, Array]:
    """D and F″. On a kink a formula may give a value that neither side has, so there beside it."""
    sides, on_kink, x = survey.land.kinks.ravel(), survey.land.on_a_kink(wells), wells.copy()
    x[on_kink] = sides[np.searchsorted(sides, wells[on_kink])]
    return survey.problem.noise(x), survey.problem.mean_curvature(x)


def _weights(survey: Survey, wells: Array) -> Generator[Progress, None, Array]:
    """SGD's chance of each trap, shared among its wells as the diffusion does for a small step."""
    if len(wells) == 1:
        return np.ones(1)
    groups = [(wells >= trap.low) & (wells <= trap.high) for trap in survey.traps]
    chances = yield from answers.trap_weights(survey)
    if not np.any(groups):
        groups, chances = [np.ones(len(wells), bool)], np.ones(1)
    weights = np.zeros(len(wells))
    for inside, chance in zip(groups, chances, strict=True):
        if inside.any():
            weights[inside] += chance * _shares(survey, wells[inside])
    return weights


def _shares(survey: Survey, wells: Array) -> Array:
    """Laplace's method on exp(−(2/η) ∫ F′/D) / D."""
    problem, heights = survey.problem, [0.0]
    for low, high in pairwise(wells):
        x = nodes(np.linspace(low, high, 65))
        slope = problem.mean_gradient(x) / np.maximum(problem.noise(x), 1e-100)
        heights.append(heights[-1] + float(np.mean(slope @ WEIGHTS)) * (high - low) / problem.eta)
    noise, curvature = _noise_and_curvature(survey, wells)
    sharpness = np.maximum(noise, 1e-100) * curvature
    logs = -np.array(heights) - np.log(sharpness) / 2
    shares = np.exp(logs - logs.max())
    return np.asarray(shares / shares.sum())
