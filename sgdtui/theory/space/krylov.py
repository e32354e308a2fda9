"""Symmetric linear operators on matrices, known only by what they do."""

from collections.abc import Iterator

import numpy as np

from sgdtui.arrays import Array, Curve

_MOST_STEPS = 300


def largest_eigenvalue(operator: Curve, start: Array) -> float:
    """`start` must have a part along the eigenvector."""
    value = 0.0
    for _, tridiagonal, rest in _lanczos(operator, start):
        values, vectors = np.linalg.eigh(tridiagonal)
        value = float(values[-1])
        # The eigenvalue's error is about the square of this residual.
        if rest * abs(vectors[-1, -1]) <= 1e-7 * abs(value):
            break
    return value


def solve(operator: Curve, right: Array) -> Array:
    """X with operator(X) = right, for a positive definite operator; NaN if it is not found."""
    size = float(np.linalg.norm(right))
    if not size:
        return right
    for basis, tridiagonal, rest in _lanczos(operator, right):
        shares = np.linalg.solve(tridiagonal, np.eye(len(basis))[0])
        if rest * abs(shares[-1]) <= 1e-13:
            return np.asarray(size * (shares @ basis).reshape(right.shape))
    return np.full_like(right, np.nan)


def _lanczos(operator: Curve, start: Array) -> Iterator[tuple[Array, Array, float]]:
    """Ever more orthonormal rows, the operator between them, and the size of what they miss."""
    basis = start.reshape(1, -1) / np.linalg.norm(start)
    projected = np.zeros((_MOST_STEPS, _MOST_STEPS))
    for step in range(_MOST_STEPS):
        image = operator(basis[-1].reshape(start.shape)).ravel()
        projected[step, : step + 1] = projected[: step + 1, step] = basis @ image
        for _ in range(2):  # once leaves enough rounding to spoil the basis
            image = image - (basis @ image) @ basis
        rest = float(np.linalg.norm(image))
        yield basis, projected[: step + 1, : step + 1], rest
        if not rest > 0:
            return
        basis = np.vstack([basis, image / rest])
