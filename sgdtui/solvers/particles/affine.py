"""Recognising the gradient flows that have a closed form."""

from typing import NamedTuple

import numpy as np

from sgdtui.arrays import Array
from sgdtui.problem.linear import Linear
from sgdtui.solvers.task import AnyTask
from sgdtui.theory.space.survey import Space

_FAR = 2.0**80  # a difference over this distance loses no digits to the gradient at 0
_NONE = np.empty((0, 0))


class Affine(NamedTuple):
    """What `flows.advance` needs. With `axes`, runs are held as axesᵀx."""

    lines: Array = _NONE
    features: Array = _NONE
    ridge: float = 0.0
    axes: Array = _NONE

    @property
    def is_known(self) -> bool:
        return len(self.lines) + len(self.features) > 0


def closed_form(task: AnyTask, coefficients: Array | None) -> Affine:
    """For the loss that a run follows: the one that it drew, or under `sde` F."""
    problem, survey, jumps = task.problem, task.survey, task.dynamics.draws
    if len(lines := _lines(task, coefficients)):
        return Affine(lines if jumps else problem.probabilities @ lines.reshape(len(lines), -1, 2))
    own = survey.terrain.quadratic if isinstance(survey, Space) else None
    if not (own and problem.linear) or problem.starts is not None:
        return Affine()
    if jumps:
        return _single_rows(task, problem.linear, own.hessians.shared)
    return _all_rows(task, problem.linear, own.hessians.mean)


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


def _single_rows(task: AnyTask, linear: Linear, penalty: Array) -> Affine:
    """Least squares, one row at a time, if the `penalty`'s Hessian is that of a ridge about 0."""
    zero, ridge = np.zeros((len(penalty), 1)), float(penalty[0, 0])
    if task.problem.spec.batch > 1 or task.dynamics.temperature:
        return Affine()
    if linear.penalty_gradient(zero).any() or (penalty != ridge * np.eye(len(penalty))).any():
        return Affine()
    squares = np.einsum("ij,ij->i", linear.design, linear.design)[:, None]
    inverse = np.divide(1.0, squares, out=np.zeros_like(squares), where=squares > 1e-300)
    offset, rate = squares * linear.link(zero, 1), squares * linear.link(zero, 2) + ridge
    features = np.ascontiguousarray(np.hstack([linear.design, inverse, offset, rate]))
    return Affine(features=features, ridge=ridge)


def _all_rows(task: AnyTask, linear: Linear, hessian: Array) -> Affine:
    """Least squares under `sde`. Along the axes of F's Hessian, each variable flows alone."""
    (rates, axes), zero = np.linalg.eigh(hessian), np.zeros((len(hessian), 1))
    lines = np.column_stack([axes.T @ task.problem.mean_partials(zero), rates])
    features = np.hstack([linear.design @ axes, linear.link(zero, 1), linear.link(zero, 2)])
    return Affine(lines, np.ascontiguousarray(features), axes=axes)
