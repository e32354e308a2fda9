"""The update that the engine is given, and the form in which it is worked out."""

import numpy as np

from sgdtui.arrays import Array
from sgdtui.problem.evaluate import program
from sgdtui.problem.polynomial import gradient_coefficients
from sgdtui.problem.source import DESCENT, Rule
from sgdtui.solvers.particles.fates import resolution
from sgdtui.solvers.task import Task
from sgdtui.theory.survey import Survey

_BLUR = 2.0**-38
_PARTIAL = ("provided", "log", "sqrt", "pow")  # the operations that are undefined somewhere


def update_rule(task: Task) -> Rule:
    return _fenced(task, _blurred(task, DESCENT))


def _fenced(task: Task, rule: Rule) -> Rule:
    """A run ends where any loss is undefined, even if it goes on to draw only the others."""
    problem, land = task.problem, task.survey.land
    nodes = (node for shape in problem.shapes for node, _ in program(shape.gradient[0]))
    if problem.size == 1 or not any(node.op in _PARTIAL for node in nodes):
        return rule
    defined = np.flatnonzero(~np.isnan(land.lowest))
    ends = np.concatenate([[-np.inf], land.x, [np.inf]])
    low, high = ends[[defined[0], defined[-1] + 2]] if len(defined) else ends[[0, -1]]
    text = f"select((lowest < {{x}}) & ({{x}} < highest), {rule.text}, math.nan)"
    return Rule(text, {**rule.constants, "lowest": low, "highest": high})


def _blurred(task: Task, rule: Rule) -> Rule:
    """Keep chaos in straight pieces alive.

    The tent map only shifts binary digits, so in floating point every run would be at 0 after 53
    steps. Scrambling the last digits stands in for the ones that a real number would bring up.
    """
    problem, survey = task.problem, task.survey
    if not (problem.spec.maps or problem.size == 1) or not any(s.kinks for s in problem.shapes):
        return rule
    low, high = problem.spec.domain or survey.theory.window
    with np.errstate(all="ignore"):
        slopes = survey.images.steps.slopes(np.linspace(low, high, 257))
        chaotic = np.mean(problem.probabilities @ np.log(np.abs(slopes)) > 1e-9) > 0.5
    exact = task.moment is not None and not np.ptp(survey.start, axis=1).any()
    constants = {"middle": (low + high) / 2, "amount": _BLUR if chaotic and not exact else 0.0}
    return Rule(f"inline.blur({rule.text}, middle, amount)", {**rule.constants, **constants})


def starting_boxes(task: Task) -> Array:
    """The start, (boxes, variables, 2). With one map and no moment, a point has rounding's width.

    Otherwise every particle would follow the same orbit, and under chaos count as a single sample.
    """
    survey, boxes = task.survey, task.survey.theory.start.copy()
    if task.moment is None and task.problem.size == 1:
        low, high = boxes[:, 0].T
        moving = (low == high) & (task.problem.mean_gradient(low) != 0)
        high[moving] += np.copysign(resolution(survey) / 4, survey.centre - high[moving])
    return boxes


def safe_expansion(survey: Survey) -> Array | None:
    """The gradients' coefficients, if they are polynomials that keep their digits when expanded.

    Near each well, rounding in the sum must be lost in the noise, or be like that of x itself.
    """
    problem = survey.problem
    coefficients = gradient_coefficients(problem, survey.origin)
    if coefficients is None or not np.isfinite(coefficients).all():
        return None
    x = np.concatenate([survey.land.minimisers, survey.land.fixed_points])
    with np.errstate(all="ignore"):
        terms = np.polyval(np.abs(coefficients).max(axis=0)[::-1], np.abs(x - survey.origin))
        noise = np.abs(problem.gradients(x)).max(axis=0)
        slope = np.abs(problem.curvatures(x)).max(axis=0)
        kept = terms <= 1e6 * noise + 1e3 * slope * np.maximum(np.abs(x), abs(survey.origin))
    return coefficients if kept.all() or coefficients.shape[1] == 2 else None
