"""The chance of ending in each planar law.

Near the border between two basins, the smearing on any affordable planar grid would decide it. So
seeded runs are followed from the start until they enter a law's cells, which they cannot leave.
"""

import numpy as np

from sgdtui.arrays import Array
from sgdtui.problem.steps import Steps
from sgdtui.solvers.ulam.plane.level import Level
from sgdtui.solvers.ulam.work import Work

_MOST_RUNS = 1 << 16
_IMAGES_PER_STEP = 1 << 19
_MOST_STEPS = 1 << 15
_STEPS_AT_ONCE = 8
_UNDECIDED = 1e-4


def chances(steps: Steps, levels: list[Level], start: Array) -> Work[Array]:
    """NaN where runs take too long to decide."""
    random = np.random.default_rng(0)
    count = int(np.clip(_IMAGES_PER_STEP // len(steps.weights), 1024, _MOST_RUNS))
    boxes = start[np.arange(count) % len(start)].transpose(2, 1, 0)
    x: Array = random.uniform(boxes[0], boxes[1], boxes[0].shape)
    arrived = np.zeros(len(levels))
    for _ in range(_MOST_STEPS // _STEPS_AT_ONCE):
        for index, level in enumerate(levels):
            inside = level.holds(x)
            arrived[index] += inside.sum()
            x = x[:, ~inside]
        x = x[:, np.isfinite(x).all(axis=0)]
        if x.shape[1] <= _UNDECIDED * count:
            return np.asarray(arrived / (count - x.shape[1]))
        for drawn in random.choice(
            len(steps.weights), (_STEPS_AT_ONCE, x.shape[1]), p=steps.weights
        ):
            x = steps.images(x)[:, drawn, np.arange(len(drawn))]
        yield
    return np.full(len(levels), np.nan)
