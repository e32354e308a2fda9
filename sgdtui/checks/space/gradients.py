"""∇F and the mean square of a batch's gradient at many points, at a cost that ignores the rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sgdtui.arrays import Array, Indices, blocks
from sgdtui.problem.model import Problem
from sgdtui.theory.space.survey import Space

_EXACT = 2e7  # partial derivatives of single losses that are worth evaluating


@dataclass(frozen=True, eq=False)
class Gradients:
    """Exact if that is cheap for `count` points; otherwise unbiased, and independent by point."""

    space: Space
    anchor: Array  # a point in the middle of the law
    count: int

    def __call__(self, x: Array) -> tuple[Array, Array]:
        """∇F as (d, m), and |∇F|² + tr D as (m,)."""
        problem = self.space.problem
        work = len(problem.shares) * problem.dimension * self.count
        if not self.space.dynamics.draws and self.count <= 64:
            slope = problem.mean_partials(x)
            return slope, (slope**2).sum(axis=0)
        slope, square, single = self._exact(x) if work <= _EXACT else self._drawn(x)
        share = self.space.dynamics.draws / problem.spec.batch
        return slope, square + share * (single - square)

    def _exact(self, x: Array) -> tuple[Array, Array, Array]:
        problem = self.space.problem
        slope, single = np.empty_like(x), np.empty(x.shape[1])
        for part in blocks(x.shape[1], problem.size // 4):
            each = problem.partials(x[:, part])
            slope[:, part] = problem.probabilities @ each
            single[part] = problem.probabilities @ np.einsum("dnm,dnm->nm", each, each)
        return slope, (slope**2).sum(axis=0), single

    def _drawn(self, x: Array) -> tuple[Array, Array, Array]:
        """Each point takes two losses. Their gradients at the anchor cancel most of the noise."""
        problem, random = self.space.problem, np.random.default_rng(0)
        rows = random.choice(problem.size, (2, x.shape[1]), p=problem.probabilities)
        if (starts := problem.starts) is not None:
            rows = np.stack(
                [random.integers(starts[row], starts[row + 1]) for row in rows[[0, 1, 0]]]
            )
        own = [_paired(problem, x, row) for row in rows]
        fixed = np.broadcast_to(self.anchor[:, None], x.shape)
        one, two = (own[k] - _paired(problem, fixed, rows[k]) + self._at_anchor for k in (0, 1))
        twin = own[2] if starts is not None else own[0]  # another record of the same loss
        return (one + two) / 2, (one * two).sum(axis=0), (own[0] * twin).sum(axis=0)

    @cached_property
    def _at_anchor(self) -> Array:
        return self.space.problem.mean_partials(self.anchor[:, None])


def _paired(problem: Problem, x: Array, records: Indices) -> Array:
    """The gradient of records[j] at the point x[:, j]. Without data, a record is a loss."""
    if linear := problem.linear:
        design = linear.design[records]
        models = np.einsum("md,dm->m", design, x) + linear.offset[records]
        columns = {name: values[records] for name, values in linear.columns.items()}
        fixed = replace(linear, design=design, offset=models, columns=columns)
        return design.T * fixed.link(np.zeros((len(x), 1)), 1).T + linear.penalty_gradient(x)
    found = np.empty(x.shape)
    for index, shape in enumerate(problem.shapes):
        rows = np.arange(len(problem.tables[0])) if problem.spec.fit else np.array(shape.rows)
        own = np.isin(records, rows)
        members = np.searchsorted(rows, records[own])
        for place, tree in enumerate(shape.gradient):
            found[place, own] = np.ravel(problem.on_shape(index, tree, x[:, own, None], members))
    return found
