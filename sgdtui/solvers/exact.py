"""The stationary law in closed form, recognised from the structure of the steps."""

import math
from collections.abc import Generator
from dataclasses import replace

import numpy as np
from numpy.polynomial import chebyshev

from sgdtui.law import Law, Marginal
from sgdtui.problem.dynamics import SGD, Dynamics
from sgdtui.problem.polynomial import gradient_coefficients
from sgdtui.result import Progress, Solution
from sgdtui.solvers import gibbs
from sgdtui.solvers.density import affine_laws, answers, cells
from sgdtui.solvers.density.affine_laws import Form, Maps
from sgdtui.solvers.measure import grid_law
from sgdtui.solvers.starts import start_marginal
from sgdtui.solvers.task import Solving, Task, loading
from sgdtui.theory import affine
from sgdtui.theory.survey import Survey
lazy from sgdtui.solvers.process_grid import beta

_KNOWN = (
    "No closed form is known for these steps. Those known are: attracting common fixed points; "
    "affine steps that give atoms, a uniform law, a sum of uniform laws, or a self-similar law "
    "whose copies do not overlap; and Chebyshev maps such as 4x(1−x). Use ulam."
)
_KNOWN_ELSE = (
    "No closed form is known for these dynamics. Those known are: the process with two quadratic "
    'losses, and gibbs or ula with a quadratic F. For SGD, set dynamics = "sgd".'
)


def solve(task: Task) -> Solving:
    dynamics, found = task.dynamics, None
    if dynamics == SGD:
        found = (yield from _fixed_points(task)) or _affine(task) or _arcsine(task)
    elif dynamics == Dynamics("process"):
        yield from loading("sgdtui.solvers.process_grid.beta")
        found = beta.solve(task)
    elif dynamics.temperature and not dynamics.draws:
        found = gibbs.closed_form(task)
    known = _KNOWN if dynamics == SGD else _KNOWN_ELSE
    yield found or Solution("not-applicable", task.survey.obstacle or known)


def _fixed_points(task: Task) -> Generator[Progress, None, Solution | None]:
    survey = task.survey
    if survey.obstacle or {trap.kind for trap in survey.traps} != {"point"}:
        return None
    laws = {index: answers.point_law(task, trap.low) for index, trap in enumerate(survey.traps)}
    return Solution(laws=(yield from answers.weighted(survey, laws)), detail="fixed point")


def _affine(task: Task) -> Solution | None:
    survey, steps, single = task.survey, task.survey.steps, task.survey.images.steps
    if steps.affine is None or single.affine is None or not steps.complete:
        return None
    if not survey.traps and survey.lyapunov >= 0:
        message = (
            f"The Lyapunov exponent E log|slope| is {survey.lyapunov:.3g}. It is not negative, so "
            "runs do not settle and there is no law. Try a smaller eta."
        )
        return Solution("no-law", message)
    if len(survey.traps) != 1 or not survey.lyapunov < 0:
        return None
    trap, origin, count = survey.traps[0], survey.origin, task.settings.cells
    maps = affine_laws.distinct(Maps(steps.weights, *steps.affine))
    singles = affine_laws.distinct(Maps(single.weights, *single.affine))
    form = (
        affine_laws.respawning(maps)
        or affine_laws.sum_of_uniforms(singles, steps.batch, count)
        or affine_laws.self_similar(
            maps, *_hull(maps, trap.low - origin, trap.high - origin), count
        )
    )
    if form is None:
        return None
    mean = affine.moments(*maps, 1)[1]
    centred = maps._replace(shifts=maps.shifts + (maps.slopes - 1) * mean)
    variance = affine.moments(*centred, 2)[2]
    law = _law(task, form, origin, (trap.low, trap.high), trap.tail_index)
    return Solution(laws=(answers.with_moments(law, origin + mean, variance),), detail=form.name)


def _hull(maps: Maps, low: float, high: float) -> tuple[float, float]:
    """The trap to the last digit: each end is the image of an end under the outermost map."""
    if not math.isfinite(high - low) or np.abs(maps.slopes).max() >= 1:
        return low, high
    images = np.outer(maps.slopes, [low, high]) + maps.shifts[:, None]
    rows, ends = np.unravel_index([images.argmin(), images.argmax()], images.shape)
    system = np.eye(2)
    system[[0, 1], ends] -= maps.slopes[rows]
    low, high = np.linalg.solve(system, maps.shifts[rows])
    return low, high


def _arcsine(task: Task) -> Solution | None:
    """Each map ±T_n sends cos θ to ±cos nθ, and so keeps θ uniform."""
    found = _chebyshev_interval(task.survey)
    if found is None:
        return None
    middle, radius = found
    shares = -np.cos(np.linspace(0, math.pi, (task.settings.cells or 2 * cells.DEFAULT_CELLS) + 1))
    form = affine_laws.symmetric_form(
        "arcsine", lambda u: 2 / math.pi * np.arcsin(np.sqrt(u / 2)), middle, radius, shares, 1e-12
    )
    support = (middle - radius, middle + radius)
    law = answers.with_moments(_law(task, form, 0.0, support, math.inf), middle, radius**2 / 2)
    ends = middle + (1 + 1e-12) * radius * np.array([-1, 1])
    weight = float(np.diff(start_marginal(task.survey.start).cdf(ends))[0])
    return Solution(laws=(replace(law, weight=weight),), detail=form.name)


def _chebyshev_interval(survey: Survey) -> tuple[float, float] | None:
    """The middle and radius of the interval on which every map is ±T_n with n ≥ 2, if any is."""
    problem = survey.problem
    terms = gradient_coefficients(problem, survey.origin)
    if terms is None or not terms[0, 2:].any() or (problem.spec.batch > 1 and problem.size > 1):
        return None
    leading = np.trim_zeros(terms[0], "b")
    degree = len(leading) - 1
    radius = 2 * abs(problem.eta * float(leading[-1])) ** (-1 / (degree - 1))
    # The map's own x has a part in its second-highest coefficient only at degree 2.
    second = float(leading[-2] - (degree == 2) / problem.eta)
    middle = survey.origin - second / (degree * leading[-1])
    about_middle = gradient_coefficients(problem, middle)
    assert about_middle is not None
    scaled = -problem.eta * about_middle * radius ** np.arange(-1.0, terms.shape[1] - 1)
    scaled[:, 1] += 1
    tolerance = 1e-12 + 64 * math.ulp(middle) / radius
    for row in scaled:
        sizes = np.abs(chebyshev.poly2cheb(row))
        misfit = abs(sizes.max() - 1) + sizes.sum() - sizes.max()
        if sizes.argmax() < 2 or misfit > tolerance * np.abs(row).max():
            return None
    return float(middle), radius


def _law(
    task: Task, form: Form, origin: float, support: tuple[float, float], tail_index: float
) -> Law:
    marginal = Marginal(form.marginal.edges + origin, form.marginal.mass)
    return grid_law(task, marginal, form.slack, support, tail_index)
