"""The tail of SGD with momentum on quadratic losses, where (x, ηv) takes random linear steps."""

import math

import numpy as np

from sgdtui.arrays import Array

_DIRECTIONS = 1024
_ROUNDS = 300
_HIGHEST = 8  # beyond this order, no figure that is reported depends on the tail


def tail_index(p: Array, slopes: Array, momentum: float) -> float:
    """The order below which moments exist, to three digits; 0 if there is no law."""
    slopes, which = np.unique(slopes, return_inverse=True)
    p = np.bincount(which, p).astype(float)
    if _even_growth(p, slopes, momentum, _HIGHEST) < 1 - 1e-12:
        return math.inf
    if len(p) == 1:
        return 0.0
    has_variance = _even_growth(p, slopes, momentum, 2) < 1
    low, high = (2.0, float(_HIGHEST)) if has_variance else (0.01, 2.0)
    if not has_variance and _log_growth(p, slopes, momentum, low) >= 0:
        return 0.0
    for _ in range(11):
        order = (low + high) / 2
        low, high = (order, high) if _log_growth(p, slopes, momentum, order) < 0 else (low, order)
    return float(f"{(low + high) / 2:.3g}")


def _even_growth(p: Array, slopes: Array, momentum: float, order: int) -> float:
    """The spectral radius of the mean step on polynomials of one degree, from enough directions."""
    angles = np.pi * np.arange(order + 1) / (order + 1)
    x, v = np.cos(angles), np.sin(angles)
    powers = np.arange(order + 1)
    moved = momentum * v + np.outer(1 - slopes, x)
    before = x[:, None] ** powers * v[:, None] ** powers[::-1]
    after = np.tensordot(p, (x - moved)[..., None] ** powers * moved[..., None] ** powers[::-1], 1)
    return float(np.abs(np.linalg.eigvals(np.linalg.solve(before, after))).max())


def _log_growth(p: Array, slopes: Array, momentum: float, order: float) -> float:
    """The rate at which E|(x, ηv)|^order grows, by iterating on a grid of directions."""
    angles = np.linspace(0, np.pi, max(64, _DIRECTIONS * 2 // len(p)), endpoint=False)
    moved = momentum * np.sin(angles) + np.outer(1 - slopes, np.cos(angles))
    x = np.cos(angles) - moved
    gain, turned = np.hypot(x, moved) ** order, np.arctan2(moved, x) % np.pi
    closed = np.append(angles, np.pi)
    worth, total = np.ones(len(angles)), 0.0
    for count in range(_ROUNDS):
        worth = p @ (gain * np.interp(turned, closed, np.append(worth, worth[0])))
        total += math.log(worth.mean()) * (count >= _ROUNDS // 2)
        worth /= worth.mean()
    return total / (_ROUNDS // 2)
