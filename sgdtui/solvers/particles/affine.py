"""Recognising the gradient flows that have a closed form."""

from typing import NamedTuple

import numpy as np

from sgdtui.arrays import Array
from sgdtui.problem.fit import MODEL
from sgdtui.problem.polynomial import degree
from sgdtui.solvers.task import AnyTask
from sgdtui.theory.space.survey import Space

_FAR = 2.0**80  # a difference over this distance loses no digits to the gradient at 0
_NONE = np.empty((0, 0))


class Affine(NamedTuple):
    """What `flows.advance` needs. With `axes`, runs are held as x = centre + axes · state."""

    lines: Array = _NONE
    features: Array = _NONE
    ridge: float = 0.0
    axes: Array = _NONE
    centre: Array = _NONE

    @property
    def is_known(self) -> bool:
        return len(self.lines) + len(self.features) > 0


def closed_form(task: AnyTask, coefficients: Array | None) -> Affine:
    lines = _lines(task, coefficients)
    if task.dynamics.draws:
        return Affine(lines) if len(lines) else _least_squares(task)
    if len(lines):
        return Affine(task.problem.probabilities @ lines.reshape(len(lines), -1, 2))
    return _mean_squares(task)


def _lines(task: AnyTask, coefficients: Array | None) -> Array:
    """Where g = offset + rate·x in each variable alone, a row for each with every loss's pair."""
    problem, survey = task.problem, task.survey
    if not isinstance(survey, Space):
        return (
            _NONE
            if coefficients is None or coefficients.shape[1] > 2
            else coefficients.reshape(1, -1).copy()
        )
    if not (survey.parts and survey.terrain.quadratic):
        return _NONE
    found = problem.partials(np.tile([0.0, _FAR], (problem.dimension, 1)))
    found[..., 1] = (found[..., 1] - found[..., 0]) / _FAR
    return np.ascontiguousarray(found).reshape(problem.dimension, -1)


def _least_squares(task: AnyTask) -> Affine:
    """A linear model that follows one row at a time, under a penalty alike in every direction."""
    problem, linear, d = task.problem, task.problem.linear, task.problem.dimension
    if not linear or problem.starts is not None or problem.spec.batch > 1:
        return Affine()
    fit, zero = linear.fit, np.zeros((d, 1))
    if max(degree(fit.link, (MODEL,)), degree(fit.penalty, fit.variables)) > 2:
        return Affine()
    pulls = linear.penalty_gradient(np.eye(d, d + 1))
    ridge = float(pulls[0, 0])
    if task.dynamics.temperature or (pulls != ridge * np.eye(d, d + 1)).any():
        return Affine()
    squares = np.einsum("ij,ij->i", linear.design, linear.design)[:, None]
    inverse = np.divide(1.0, squares, out=np.zeros_like(squares), where=squares > 1e-300)
    offset, rate = squares * linear.link(zero, 1), squares * linear.link(zero, 2) + ridge
    features = np.ascontiguousarray(np.hstack([linear.design, inverse, offset, rate]))
    return Affine(features=features, ridge=ridge)


def _mean_squares(task: AnyTask) -> Affine:
    """Least squares under `sde`. Along the axes of F's Hessian, each variable flows alone."""
    problem, linear = task.problem, task.problem.linear
    own = task.survey.terrain.quadratic if isinstance(task.survey, Space) else None
    if not (own and linear) or problem.starts is not None:
        return Affine()
    (rates, axes), centre = np.linalg.eigh(own.hessians.mean), own.centre[:, None]
    lines = np.column_stack([axes.T @ problem.mean_partials(centre), rates])
    features = np.hstack([linear.design @ axes, linear.link(centre, 1), linear.link(centre, 2)])
    return Affine(lines, np.ascontiguousarray(features), axes=axes, centre=centre)
