"""The period of a law whose runs visit several pieces in turn."""

import math

import numpy as np

from sgdtui.arrays import Array
from sgdtui.solvers.particles import fates
from sgdtui.solvers.particles.engine import Engine, Working
from sgdtui.solvers.settings import MAX_COUNT

_RUNS, _PIECES = 256, 128
_LOOKS = (8, 64, 512)  # steps on record. Most laws show at once that they have no period


def period(engine: Engine, settled: float) -> Working[int]:
    """The greatest common divisor of the times in which settled runs come back to a piece."""
    task, runs = engine.task, engine.start(MAX_COUNT, _RUNS)
    yield from engine.run(runs, 2 * settled)
    record: list[Array] = []
    for length in _LOOKS:
        while len(record) < length:
            yield from engine.run(runs, 1)
            record.append(engine.positions(runs))
        counted = fates.alive(task, record[-1]) & ~fates.on_the_way(task, record[0])
        paths = np.stack(record, axis=-1)[:, counted]
        found = (
            math.lcm(*map(_divisor, paths, fates.blurs(task.survey), strict=True))
            if counted.any()
            else 1
        )
        if found == 1:
            break
    return max(found, 1)


def _divisor(paths: Array, blur: float) -> int:
    """For one variable's (runs, steps), cut into pieces at the widest gaps. 0 if none returns."""
    ordered = np.sort(paths, axis=None)
    gaps = np.diff(ordered)
    widest = np.sort(np.argpartition(gaps, -min(_PIECES, len(gaps)))[-_PIECES:])
    pieces = np.searchsorted(ordered[widest[gaps[widest] > blur]], paths)
    times = np.argsort(pieces, axis=1, kind="stable")
    again = np.diff(np.take_along_axis(pieces, times, axis=1)) == 0
    return int(np.gcd.reduce(np.diff(times)[again]))
