"""Problems in which every loss is quadratic: recognising them, and what needs no step size."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sgdtui.arrays import Array
from sgdtui.problem.fit import MODEL
from sgdtui.problem.linear import Linear
from sgdtui.problem.model import Problem
from sgdtui.problem.polynomial import degree
from sgdtui.theory.space.bowl import Bowl
from sgdtui.theory.space.hessians import Hessians, Modes, modes, modes_of_rows

_MOST_ENTRIES = 2e7  # in the Hessians of all the losses
_WELL_POSED = 1e-8  # a Hessian whose eigenvalues lie this close keeps enough digits of them all
_FAR = 2.0**60  # a difference over this distance loses no digits to the gradient at 0


@dataclass(frozen=True, eq=False)
class Quadratic:
    """g_i(x) = gradients[i] + H_i (x − centre)."""

    problem: Problem
    hessians: Hessians

    @property
    def batch(self) -> int:
        return self.problem.spec.batch

    @cached_property
    def modes(self) -> Modes:
        """Those of F."""
        found, linear = modes(self.hessians.mean), self.problem.linear
        rates, whole = found.rates, len(found.rates) == self.problem.dimension
        if not linear or not len(rates) or (whole and rates[0] > _WELL_POSED * rates[-1]):
            return found
        bends, penalty = _bends(linear) * self.problem.shares, modes(self.hessians.shared)
        if (bends < 0).any() or (penalty.rates < 0).any():
            return found
        rows = linear.design * np.sqrt(bends)[:, None], (penalty.axes * np.sqrt(penalty.rates)).T
        return modes_of_rows(np.vstack(rows))

    @cached_property
    def centre(self) -> Array:
        """Of the points where F is level along its modes, the one nearest to 0."""
        x = np.zeros(self.problem.dimension)
        for _ in range(4):  # the later rounds win back what ill conditioning lost
            x = x - self._newton(x)
        return x + 0.0

    @cached_property
    def centre_error(self) -> float:
        return 10 * float(np.abs(self._newton(self.centre)).max())

    def _newton(self, x: Array) -> Array:
        axes, slope = self.modes.axes, self.problem.mean_partials(x[:, None])[:, 0]
        return np.asarray(axes @ (slope @ axes / self.modes.rates))

    @cached_property
    def gradients(self) -> Array:
        """(n, d). Exactly 0 where one point fits every loss."""
        found = self.problem.partials(self.centre[:, None])[:, :, 0].T
        terms = np.abs(self.hessians.mean) @ np.abs(self.centre)
        return np.asarray(found * (np.abs(found).max(axis=0) > 1e-12 * terms).any())

    @cached_property
    def bowl(self) -> Bowl:
        return Bowl.of(self.problem, self.centre, self.modes, self.gradients)

    @property
    def flat(self) -> int:
        return self.problem.dimension - len(self.modes.rates)

    @cached_property
    def has_minimum(self) -> bool:
        return bool((self.modes.rates > 0).all()) and not self.is_tilted

    @cached_property
    def is_tilted(self) -> bool:
        """Whether F slopes along a direction in which it does not curve."""
        return not _is_slight(self.modes.off(self.hessians.p @ self.gradients), self.gradients)

    @cached_property
    def is_bent_off_the_modes(self) -> bool:
        """Whether some loss curves along a direction in which F is flat."""
        if not self.flat:
            return False
        probe = self.modes.off(np.random.default_rng(0).normal(size=self.problem.dimension))
        rows = np.arange(len(self.hessians.p))[:, None]
        images = self.hessians.times(rows, np.tile(probe, (len(rows), 1)))
        return not _is_slight(images, self.hessians.spectra)

    @cached_property
    def is_pushed_off_the_modes(self) -> bool:
        return not _is_slight(self.modes.off(self.gradients.T), self.gradients)

    @cached_property
    def stirred(self) -> Modes:
        """The modes that noise reaches, directly or through others. The rest come to a stop."""
        own, reached, count = self.modes, self.bowl.noise, -1
        scale = own.axes / np.sqrt(own.rates)
        while len(own.rates):
            found = modes(scale.T @ reached @ scale, balance=False).axes
            if found.shape[1] == len(own.rates):
                return own
            basis = np.linalg.qr(own.axes * np.sqrt(own.rates) @ found)[0]
            if basis.shape[1] <= max(count, 0):
                return own.within(basis)
            count, reached = basis.shape[1], basis @ basis.T
            bent = (
                self.hessians.scatter(reached) + self.hessians.mean @ reached @ self.hessians.mean
            )
            reached = reached + bent / np.trace(bent)
        return own


def quadratic(problem: Problem) -> Quadratic | None:
    """None unless every loss is quadratic as written, and their Hessians fit in memory."""
    d, linear = problem.dimension, problem.linear
    trees = (tree for shape in problem.shapes for tree in shape.gradient)
    if linear:
        fit = linear.fit
        is_affine = degree(fit.link, (MODEL,)) <= 2 and degree(fit.penalty, fit.variables) <= 2
    else:
        is_affine = all(degree(tree, problem.spec.variables) <= 1 for tree in trees)
    if not is_affine:
        return None
    if linear:
        return Quadratic(problem, _of_design(problem, linear))
    if problem.size * d * d > _MOST_ENTRIES:
        return None
    probes = problem.partials(_FAR * np.eye(d, d + 1))
    matrices = (probes[:, :, :d] - probes[:, :, d:]).transpose(1, 0, 2) / _FAR
    return Quadratic(
        problem, Hessians.of_matrices(problem.probabilities, matrices, np.zeros((d, d)))
    )


def _of_design(problem: Problem, linear: Linear) -> Hessians:
    d, p, starts = problem.dimension, problem.probabilities, problem.starts
    probes = linear.penalty_gradient(_FAR * np.eye(d, d + 1))
    shared = (probes[:, :d] - probes[:, d:]) / _FAR
    bends, design = _bends(linear), linear.design
    if starts is not None:
        pairs = zip(np.split(design, starts[1:-1]), np.split(bends, starts[1:-1]), strict=True)
        return Hessians.of_records(p, [(rows, bend / len(bend)) for rows, bend in pairs], shared)
    lengths = np.sqrt(np.einsum("nd,nd->n", design, design))
    axes = np.divide(design, np.where(lengths > 0, lengths, 1.0)[:, None], order="C")
    return Hessians(p, axes[:, None], (bends * lengths**2)[:, None], shared)


def _bends(linear: Linear) -> Array:
    """Each record's second derivative in its model."""
    return linear.link(np.zeros((linear.design.shape[1], 1)), 2)[:, 0]


def _is_slight(values: Array, beside: Array) -> bool:
    return bool(np.abs(values).max() <= 1e-6 * np.abs(beside).max())
