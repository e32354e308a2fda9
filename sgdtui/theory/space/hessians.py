"""The Hessians of quadratic losses, in a form that costs a data row no more than its features."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sgdtui.arrays import Array, Indices

NULL = 1e-13  # an eigenvalue of a well-scaled matrix this far below the largest is rounding
_NULL_ROOT = 1e-11  # the same for a singular value


@dataclass(frozen=True, eq=False)
class Hessians:
    """H_i = shared + Σ_r sizes[i, r] a aᵀ, with a = axes[i, r], has probability p[i]."""

    p: Array  # (n,)
    axes: Array  # (n, r, d): orthonormal for each loss, or zero
    sizes: Array  # (n, r)
    shared: Array  # (d, d)

    @classmethod
    def of_matrices(cls, p: Array, matrices: Array, shared: Array) -> Hessians:
        sizes, axes = np.linalg.eigh(matrices)
        sizes[np.abs(sizes) <= 1e-15 * np.abs(sizes).max(axis=1, keepdims=True)] = 0.0
        rank = max(int(np.count_nonzero(sizes, axis=1).max()), 1)
        kept = np.argsort(-np.abs(sizes), axis=1)[:, :rank]
        axes = np.take_along_axis(axes.transpose(0, 2, 1), kept[:, :, None], axis=1)
        return cls(p, axes, np.take_along_axis(sizes, kept, axis=1), shared)

    @classmethod
    def of_records(cls, p: Array, groups: list[tuple[Array, Array]], shared: Array) -> Hessians:
        """Each loss adds up s·a aᵀ over its own rows a and weights s."""
        rank = min(max(len(rows) for rows, _ in groups), len(shared))
        axes, sizes = np.zeros((len(p), rank, len(shared))), np.zeros((len(p), rank))
        for index, (rows, weights) in enumerate(groups):
            basis, within = np.linalg.qr(rows.T)
            values, turn = np.linalg.eigh(within * weights @ within.T)
            axes[index, : len(values)], sizes[index, : len(values)] = (basis @ turn).T, values
        return cls(p, axes, sizes, shared)

    def averaged(self) -> Hessians:
        """Those of gradient descent: the one Hessian of F."""
        return Hessians(np.ones(1), np.zeros((1, 1, self.dimension)), np.zeros((1, 1)), self.mean)

    def along(self, modes: Modes) -> Hessians:
        """In the modes' own coordinates, where rounding in the others spares a slow one."""
        if self.are_alike:
            rank = len(modes.rates)
            return Hessians(
                np.ones(1), np.zeros((1, 1, rank)), np.zeros((1, 1)), np.diag(modes.rates)
            )
        axes = (self.axes.reshape(-1, self.dimension) @ modes.axes).reshape(*self.sizes.shape, -1)
        return Hessians(self.p, axes, self.sizes, modes.axes.T @ self.shared @ modes.axes)

    def sampled_batches(self, batch: int, count: int) -> Hessians:
        """The Hessians of some seeded batches, shifted to have the right mean."""
        matrices = np.empty((count, self.dimension, self.dimension))
        for index, rows in enumerate(draw(np.random.default_rng(0), self.p, (count, batch))):
            rows, times = np.unique(rows, return_counts=True)
            flat = self.axes[rows].reshape(-1, self.dimension)
            matrices[index] = flat.T * (self.sizes[rows] * times[:, None] / batch).ravel() @ flat
        matrices += self._own_mean - matrices.mean(axis=0)
        return Hessians.of_matrices(np.full(count, 1 / count), matrices, self.shared)

    @property
    def dimension(self) -> int:
        return len(self.shared)

    @cached_property
    def mean(self) -> Array:
        """H, the Hessian of F."""
        return self.shared + self._own_mean

    @cached_property
    def spectra(self) -> Array:
        """(n, 2): bounds on each H_i's eigenvalues, which are met unless there is a shared part."""
        sizes = self.sizes
        if sizes.shape[1] < self.dimension:
            sizes = np.pad(sizes, ((0, 0), (0, 1)))
        ends = np.stack([sizes.min(axis=1), sizes.max(axis=1)], axis=1)
        return np.asarray(ends + np.linalg.eigvalsh(self.shared)[[0, -1]])

    @cached_property
    def are_alike(self) -> bool:
        """Whether every loss has the Hessian of F, so that the noise does not depend on x."""
        squares = float(self.p @ (self.sizes**2).sum(axis=1))
        if squares > (1 + 1e-9) * np.sum(self._own_mean**2):
            return False
        apart = np.abs(self.matrices() - self.mean).max()
        return bool(apart <= 1e-14 * np.abs(self.mean).max())

    def matrices(self) -> Array:
        scaled = self.axes * self.sizes[:, :, None]
        return np.asarray(self.shared + scaled.transpose(0, 2, 1) @ self.axes)

    def times(self, rows: Indices, v: Array) -> Array:
        """Each batch's Hessian times v, for v of shape (m, d) and batches `rows` of (m, k)."""
        axes = self.axes[rows].reshape(len(v), -1, self.dimension)
        along = np.einsum("mrd,md->mr", axes, v) * self.sizes[rows].reshape(len(v), -1)
        own = np.einsum("mr,mrd->md", along / rows.shape[1], axes)
        return np.asarray(own + v @ self.shared if self.shared.any() else own)

    def scatter(self, c: Array) -> Array:
        """E[(H_i − H) C (H_i − H)]: the gradient noise that a spread C about the minimiser adds."""
        if self.are_alike:
            return np.zeros_like(c)
        flat = self.axes.reshape(-1, self.dimension)
        inner = np.einsum("nrd,nsd->nrs", (flat @ c).reshape(self.axes.shape), self.axes)
        inner *= self.p[:, None, None] * self.sizes[:, :, None] * self.sizes[:, None, :]
        total = flat.T @ np.einsum("nrs,nsd->nrd", inner, self.axes).reshape(flat.shape)
        total -= self._own_mean @ c @ self._own_mean
        return np.asarray((total + total.T) / 2)

    @cached_property
    def _own_mean(self) -> Array:
        flat = self.axes.reshape(-1, self.dimension)
        return np.asarray(flat.T @ (flat * (self.p[:, None] * self.sizes).reshape(-1, 1)))


def draw(random: np.random.Generator, p: Array, shape: tuple[int, ...]) -> Indices:
    """Losses, by their probabilities. Equal ones are drawn ten times as fast without them."""
    return random.choice(len(p), shape, p=p if np.ptp(p) else None)


@dataclass(frozen=True, eq=False)
class Modes:
    """The eigenvalues of a symmetric matrix that are not 0, rising, and their axes as columns."""

    rates: Array
    axes: Array

    def inverse(self) -> Array:
        return (self.axes / self.rates) @ self.axes.T

    def is_like(self, other: Modes) -> bool:
        same = len(self.rates) == len(other.rates) > 0
        return same and np.allclose(self.rates, other.rates, 0.05, 0)

    def off(self, x: Array) -> Array:
        """The part of each column of x that lies along no axis."""
        if len(self.rates) == len(x):
            return np.zeros_like(x)
        return np.asarray(x - self.axes @ (self.axes.T @ x))

    def within(self, basis: Array) -> Modes:
        """The modes of a subspace that the matrix keeps, given by orthonormal columns."""
        rates, turn = np.linalg.eigh(basis.T @ (self.axes * self.rates) @ self.axes.T @ basis)
        return Modes(rates, basis @ turn)


def modes(matrix: Array, balance: bool = True) -> Modes:
    """With `balance`, variables on very different scales make no eigenvalue look like 0."""
    scale = np.sqrt(np.abs(np.diag(matrix))) if balance else np.ones(len(matrix))
    scale[scale == 0] = scale.max() or 1.0
    values, vectors = np.linalg.eigh(matrix / np.outer(scale, scale))
    kept = np.abs(values) > NULL * np.abs(values).max()
    if (values[kept] < 0).any() or not kept.any():
        values, vectors = np.linalg.eigh(matrix)
        kept = np.abs(values) > NULL * np.abs(values).max()
        return Modes(values[kept], vectors[:, kept])
    return _of_factor(scale[:, None] * vectors[:, kept] * np.sqrt(values[kept]))


def modes_of_rows(rows: Array) -> Modes:
    """Those of rowsᵀ rows, to twice as many digits as that product holds."""
    triangle = np.linalg.qr(rows, mode="r")
    scale = np.linalg.norm(triangle, axis=0)
    _, roots, vectors = np.linalg.svd(triangle / np.where(scale > 0, scale, 1), full_matrices=False)
    kept = roots > _NULL_ROOT * roots.max()
    return _of_factor(scale[:, None] * vectors[kept].T * roots[kept])


def _of_factor(factor: Array) -> Modes:
    axes, roots, _ = np.linalg.svd(factor, full_matrices=False)
    return Modes(roots[::-1] ** 2, axes[:, ::-1])
