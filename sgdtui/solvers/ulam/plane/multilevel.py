"""The stationary law of a chain on planar cells, by multilevel aggregation.

Sweeps find the law's shape over the length of a step. Blocks of cells form a smaller chain, whose
law corrects their masses; and so on, down to a chain that is eliminated outright, so that wells get
their masses however rarely they exchange any. Anderson mixing combines the last few such cycles.
"""

import math
from collections import deque
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sgdtui_kernels import lumping, sweeps

from sgdtui.arrays import Array, Indices
from sgdtui.solvers.ulam.chain import Chain
from sgdtui.solvers.ulam.elimination import Flows, factorise, restrict
from sgdtui.solvers.ulam.grid import whole
from sgdtui.solvers.ulam.work import Work

_MOST_CYCLES = 120
_MEMORY = 6  # cycles that are mixed
_PATIENCE = 20  # cycles without a gain, after which no more is expected
_DIRECT = 4e6  # multiply-adds of elimination that cost no more than going a level further
_PROBES = 256
_SWEEPS = 3
_NOTHING = 1e-280  # a mass whose reciprocal is still far from overflow
_EAGER = 1.4  # blocks exchange mass too freely, so their corrections fall short by about this


class Blocks(NamedTuple):
    """The states of one level, gathered into those of the next."""

    groups: NDArray[np.uint32]  # each state's
    members: NDArray[np.uint32]  # the states, group by group
    firsts: Indices

    def totals(self, values: Array) -> Array:
        return np.add.reduceat(values.take(self.members), self.firsts[:-1])


def stationary(
    flows: Flows, places: Indices, guess: Array, tolerance: float, has_wells: bool
) -> Work[tuple[Array, float]]:
    """The leading left eigenvector, and an estimate of how much of its mass is out of place.

    State j is the cell `places[:, j]`. With `has_wells`, cells of little mass must settle too: they
    may be a barrier, or a well that is yet to fill.
    """
    if not flows.leaving.all():  # a cell that nothing leaves is the class
        return (np.arange(flows.size) == flows.leaving.argmin()) * 1.0, 0.0
    mass, direct = _normalised(guess + _NOTHING), _DIRECT * (4 if has_wells else 1)
    if flows.cost() <= direct:
        return _eliminated(flows, mass, tolerance), 0.0
    levels = _levels(places, _step_lengths(flows, places, mass), direct)
    mass = _swept(flows, mass, 2 * _SWEEPS)
    history, sizes = deque[tuple[Array, Array]](maxlen=_MEMORY), list[float]()
    while len(sizes) < _MOST_CYCLES and np.isfinite(mass).all():
        yield
        better = _corrected(flows, levels, mass, sizes[-1] / 100 if sizes else 1e-5)
        better = _swept(flows, better, _SWEEPS)
        history.append((better, better - mass))
        before, mass = mass, _mixed(history)
        size = max(np.abs(mass - before).sum(), np.abs(history[-1][1]).sum())
        sizes.append(float(size) + (_drift(before, better) if has_wells else 0.0))
        # Brisk cycles leave less than they change, but may hide a slow exchange between wells.
        rates = [after / (earlier + _NOTHING) for earlier, after in pairwise(sizes[-4:])]
        rate = min(max(*rates or [1.0], 0.5 if has_wells else 0.01), 0.9)
        if (error := 3 * sizes[-1] * rate / (1 - rate)) <= tolerance:
            return better, error
        if min(sizes[-_PATIENCE:]) > min(sizes[:-_PATIENCE], default=math.inf) / 2:
            break
    if not np.isfinite(mass).all():  # it all ran out: there is no shape to find
        return _normalised(guess + _NOTHING), 1.0
    # Where the cycles have stopped gaining, what they change is a small part of what is wrong.
    return mass, min(100 * max(sizes[-5:]), 1.0)


def _normalised(mass: Array) -> Array:
    with np.errstate(all="ignore"):
        return np.asarray(mass * (1 / mass.sum()))


def _eliminated(flows: Flows, guess: Array, tolerance: float) -> Array:
    return np.exp(factorise(flows).leading(guess + 1e-200, max(tolerance / 10, 1e-13)))


def _swept(flows: Flows, mass: Array, count: int) -> Array:
    mass, inflow = mass.copy(), np.zeros((2, flows.size))
    rate = float(mass @ flows.leaks)
    sweeps.sweep(*flows[:4], flows.leaving, rate, mass, inflow, count, math.inf)
    return _normalised(mass)


def _corrected(flows: Flows, levels: list[Blocks], mass: Array, tolerance: float) -> Array:
    """The same shape within each block, with the blocks' masses from their own chain."""
    blocks, mass = levels[0], mass + _NOTHING
    totals = blocks.totals(mass)
    shares = mass / totals.take(blocks.groups)
    coarse = _lumped(flows, blocks, shares)
    if len(levels) == 1 or not coarse.leaving.min() > _NOTHING:
        return np.asarray(shares * _eliminated(coarse, totals, tolerance).take(blocks.groups))
    found = _swept(coarse, totals, 1)
    for _ in range(2 if len(levels) > 2 else 1):
        if np.isfinite(found).all():
            found = _swept(coarse, _corrected(coarse, levels[1:], found, tolerance), 1)
    found *= np.clip(found / totals, 0.5, 2) ** (_EAGER - 1)
    return np.asarray(shares * _normalised(found).take(blocks.groups))


def _lumped(flows: Flows, blocks: Blocks, shares: Array) -> Flows:
    size, room = len(blocks.firsts) - 1, int(flows.starts[-1])
    rows, columns, entries = np.empty(size + 1, np.intp), np.empty(room, np.int32), np.empty(room)
    filled = lumping.lump(
        flows.starts, flows.targets, flows.chances, shares, *blocks, rows, columns, entries
    )
    leaks = blocks.totals(shares * flows.leaks)
    chain = Chain(whole(np.arange(size + 1.0)), rows, columns[:filled], entries[:filled], leaks)
    return restrict(chain, np.arange(size))


def _mixed(history: deque[tuple[Array, Array]]) -> Array:
    """The combination of the cycles' results whose changes come nearest to cancelling."""
    results, changes = zip(*history, strict=True)
    if len(results) == 1 or not np.isfinite(results[-1]).all():
        return np.asarray(results[-1])
    products = np.array([[one @ other for other in changes] for one in changes])
    sizes = np.sqrt(np.diag(products)) + 1e-100
    balanced = products / np.outer(sizes, sizes) + 1e-10 * np.eye(len(sizes))
    weights = np.linalg.solve(balanced, 1 / sizes) / sizes
    mixed = weights / weights.sum() @ np.array(results)
    return _normalised(np.clip(mixed, results[-1] / 4, results[-1] * 4))


def _drift(before: Array, after: Array) -> float:
    held = after > 1e10 * _NOTHING
    return 1e-4 * float(np.mean(np.abs(after - before)[held] / (after + before)[held]))


def _step_lengths(flows: Flows, places: Indices, mass: Array) -> tuple[Array, float]:
    """In cells: a typical step along each variable, and in the direction where it is shortest."""
    marks = (np.arange(_PROBES) + 0.5) / _PROBES
    states = np.searchsorted(np.cumsum(mass), marks).clip(max=flows.size - 1)
    firsts, ends = flows.starts[states].astype(np.intp), flows.starts[states + 1].astype(np.intp)
    counts = ends - firsts
    entries = np.arange(counts.sum()) + np.repeat(ends - np.cumsum(counts), counts)
    moves = places[:, flows.targets[entries]] - np.repeat(places[:, states], counts, axis=1)
    chances = flows.chances[entries] / _PROBES
    least = np.linalg.eigvalsh(moves * chances @ moves.T)[0]
    return np.abs(moves) @ chances + 1e-300, math.sqrt(max(least, 0.0))


def _levels(places: Indices, steps: tuple[Array, float], direct: float) -> list[Blocks]:
    """Blocks are long in the direction of the longer steps, which sweeps leave smooth."""
    (lengths, least), levels = steps, list[Blocks]()
    sides = np.full(2, max(int(least), 1))
    while True:
        extents = np.ptp(places, axis=1) + 1
        while sides.prod() < 4:
            sides[np.argmax(lengths / sides * (extents > sides))] *= 2
        columns, rows = (each // int(side) for each, side in zip(places, sides, strict=True))
        height = int(rows.max()) + 1
        keys = columns * height + rows
        counts = np.bincount(keys)
        held = np.flatnonzero(counts)
        groups = (np.cumsum(counts > 0) - 1).astype(np.uint32).take(keys)
        members = np.argsort(groups.astype(np.min_scalar_type(len(held))), kind="stable").astype(
            np.uint32
        )
        levels.append(Blocks(groups, members, np.append(0, np.cumsum(counts[held]))))
        places, lengths, sides = np.stack(np.divmod(held, height)), lengths / sides, np.ones(2, int)
        band = len(held) / (np.ptp(places[0]) + 1) * (1 + 3 * lengths[0])
        if len(held) * min(band, len(held) / 2) ** 2 <= direct:
            return levels
