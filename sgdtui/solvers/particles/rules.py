"""The update that the engine is given, and the form in which it is worked out."""

import math
from dataclasses import replace

import numpy as np

from sgdtui.arrays import Array
from sgdtui.problem.evaluate import program
from sgdtui.problem.polynomial import gradient_coefficients
from sgdtui.problem.source import DESCENT, Draws, Rule
from sgdtui.solvers.particles.fates import resolution
from sgdtui.solvers.task import AnyTask
from sgdtui.theory.survey import Survey
from sgdtui.theory.traps import Ends

_BLUR = 2.0**-38
_PARTIAL = ("provided", "log", "sqrt", "pow")  # the operations that are undefined somewhere


def update_rule(task: AnyTask) -> Rule:
    dynamics, rule = task.dynamics, DESCENT
    if dynamics.temperature:
        kick = math.sqrt(2 * task.problem.eta * dynamics.temperature)
        rule = Rule("{x} - eta * {g} + kick * {normal}", {"kick": kick})
    elif dynamics.momentum:
        rule = Rule("{x} - eta * {v}", {"momentum": dynamics.momentum}, "momentum * {v} + {g}")
    return _fenced(task, _blurred(task, replace(rule, scheduled=bool(dynamics.schedule))))


def drawing(task: AnyTask, coefficients: Array | None) -> tuple[Draws, Array | None]:
    """How a step comes by its gradient. That of F is a batch of every loss, or one polynomial."""
    problem, dynamics = task.problem, task.dynamics
    if dynamics.draws:
        return Draws(problem.spec.batch, dynamics.sampling != "independent"), coefficients
    if coefficients is None:
        return Draws(problem.size, numbered=True, weighted=True), None
    return Draws(1, numbered=True), np.tile(problem.probabilities @ coefficients, (problem.size, 1))


def is_random(task: AnyTask) -> bool:
    dynamics = task.dynamics
    return bool(dynamics.temperature) or (task.problem.size > 1 and dynamics.sampling != "cyclic")


def fence(task: AnyTask) -> Ends | None:
    """A run ends where any loss is undefined, even if it goes on to draw only the others."""
    if not isinstance(task.survey, Survey):
        return None
    problem, land = task.problem, task.survey.land
    nodes = (node for shape in problem.shapes for node, _ in program(shape.gradient[0]))
    if problem.size == 1 or not any(node.op in _PARTIAL for node in nodes):
        return None
    defined = np.flatnonzero(~np.isnan(land.lowest))
    ends = np.concatenate([[-np.inf], land.x, [np.inf]])
    low, high = ends[[defined[0], defined[-1] + 2]] if len(defined) else ends[[0, -1]]
    return float(low), float(high)


def _fenced(task: AnyTask, rule: Rule) -> Rule:
    if (ends := fence(task)) is None:
        return rule
    text = f"select((lowest < {{x}}) & ({{x}} < highest), {rule.text}, math.nan)"
    return replace(
        rule, text=text, constants={**rule.constants, "lowest": ends[0], "highest": ends[1]}
    )


def _blurred(task: AnyTask, rule: Rule) -> Rule:
    """Keep chaos in straight pieces alive.

    The tent map only shifts binary digits, so in floating point every run would be at 0 after 53
    steps. Scrambling the last digits stands in for the ones that a real number would bring up.
    """
    problem, survey = task.problem, task.survey
    if not isinstance(survey, Survey):
        return rule
    if not (problem.spec.maps or not is_random(task)) or not any(s.kinks for s in problem.shapes):
        return rule
    low, high = problem.spec.domain or survey.theory.window
    with np.errstate(all="ignore"):
        slopes = survey.images.steps.slopes(np.linspace(low, high, 257))
        chaotic = np.mean(problem.probabilities @ np.log(np.abs(slopes)) > 1e-9) > 0.5
    exact = task.moment is not None and not np.ptp(survey.start, axis=1).any()
    constants = {"middle": (low + high) / 2, "amount": _BLUR if chaotic and not exact else 0.0}
    text = f"inline.blur({rule.text}, middle, amount)"
    return replace(rule, text=text, constants={**rule.constants, **constants})


def starting_boxes(task: AnyTask) -> Array:
    """The start, (boxes, variables, 2). With no chance and no moment, a point has rounding's width.

    Otherwise every particle would follow the same orbit, and under chaos count as a single sample.
    """
    survey, boxes = task.survey, task.survey.theory.start.copy()
    if task.moment is None and not is_random(task):
        low, high = boxes.T
        moving = (low == high) & task.problem.partials(low).any(axis=(0, 1))
        widths = [[resolution(survey, variable) / 4] for variable in range(len(low))]
        high += moving * np.copysign(widths, survey.centres[:, None] - high)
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
