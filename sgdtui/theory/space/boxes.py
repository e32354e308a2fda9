"""Trapping boxes that are grown around the minimisers, with the steps tried on a grid."""

import numpy as np

from sgdtui.arrays import Array
from sgdtui.problem.model import Problem

_POINTS = {2: (17, 257), 3: (7, 41)}  # along each variable: while growing, and to confirm
_MOST_LOSSES = 64
_MOST_WELLS = 16
_ROUNDS = 100
_GROWTH = 0.1


def grown_traps(problem: Problem, wells: Array) -> Array | None:
    """Disjoint boxes (k, d, 2) that hold every well between them, if such traps are found."""
    if problem.dimension not in _POINTS or problem.size > _MOST_LOSSES:
        return None
    if not 0 < len(wells) <= _MOST_WELLS:
        return None
    boxes: list[Array] = []
    for well in wells:
        if any(_meet(box, well[:, None]) for box in boxes):
            continue
        reach = 1e-6 * (1 + np.abs(well))
        box = _grown(problem, np.stack([well - reach, well + reach], axis=1))
        while box is not None and (met := [other for other in boxes if _meet(box, other)]):
            boxes = [other for other in boxes if not _meet(box, other)]
            ends = np.hstack([box, *met])
            box = _grown(problem, np.stack([ends.min(axis=1), ends.max(axis=1)], axis=1))
        if box is None:
            return None
        boxes.append(box)
    return np.array(boxes)


def _meet(a: Array, b: Array) -> bool:
    return bool(((a[:, 0] <= b[:, -1]) & (b[:, 0] <= a[:, -1])).all())


def _grown(problem: Problem, box: Array) -> Array | None:
    coarse, fine = _POINTS[problem.dimension]
    confirmations = 3
    for _ in range(_ROUNDS):
        beyond = _overshoot(problem, box, coarse)
        if (beyond < 0).all():
            beyond, confirmations = _overshoot(problem, box, fine), confirmations - 1
            if (beyond < 0).all():
                return box
        if not (beyond < 1e12).all() or not confirmations:
            break
        box = box + np.where(beyond >= 0, beyond + _GROWTH * np.diff(box), 0.0) * [-1, 1]
    return None


def _overshoot(problem: Problem, box: Array, count: int) -> Array:
    """How far steps from the box land past each face. They must fall short by a clear margin."""
    x = np.stack(np.meshgrid(*np.linspace(box[:, 0], box[:, 1], count).T)).reshape(len(box), -1)
    with np.errstate(all="ignore"):
        moves = -problem.eta * problem.partials(x)
        low, high = (x + moves.min(axis=1)).min(axis=1), (x + moves.max(axis=1)).max(axis=1)
        margin = 1e-3 * np.abs(moves).max(axis=(1, 2))  # for what lies between the grid's points
        return np.stack([box[:, 0] - low + margin, high - box[:, 1] + margin], axis=1)
