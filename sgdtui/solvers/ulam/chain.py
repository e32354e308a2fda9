"""The Markov chain that SGD induces on the cells of a grid."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sgdtui_kernels import transitions
lazy from scipy.sparse import csr_array  # slow to import, and the common case does without
lazy from scipy.sparse.csgraph import connected_components, dijkstra

from sgdtui.arrays import Array, Indices, Mask
from sgdtui.problem.steps import Steps
from sgdtui.solvers.ulam.grid import Grid
from sgdtui.solvers.ulam.ranks import Ranks, is_crowded, ranks
from sgdtui.solvers.ulam.work import Work, finished, side_by_side
from sgdtui.theory.survey import Survey

_VALUES_AT_ONCE = 1 << 16
_VALUES_IN_A_STRIP = 1 << 19  # for one thread, between two chances to stop
_FEWEST_CELLS = 16
_LEAST_SEGMENTS = 2048  # so that the parabolas match any smooth map to about 1e-10 of the grid


@dataclass(frozen=True, eq=False)
class Chain:
    """In compressed rows: the share of each cell that goes to each other. `leaks` go nowhere."""

    grid: Grid
    starts: Indices
    targets: NDArray[np.int32]
    entries: Array
    leaks: Array

    def matrix(self) -> Any:
        size = len(self.leaks)
        return csr_array((self.entries, self.targets, self.starts.astype(np.int32)), (size, size))


def snap(survey: Survey) -> float:
    """Points closer than this differ by rounding alone."""
    return 1e-13 * survey.near_scale + 4 * math.ulp(survey.centre)


def assemble(survey: Survey, grid: Grid, closed: bool = True, absorbing: bool = False) -> Chain:
    return finished(assembling(survey, grid, closed, absorbing, 1))


def assembling(
    survey: Survey, grid: Grid, closed: bool, absorbing: bool, threads: int
) -> Work[Chain]:
    """The rows of the active cells. Mass leaves the grid only if it is not `closed`.

    The other cells are gaps, which mass reaches by rounding alone, unless they are `absorbing`.
    """
    steps: Steps | Ranks = survey.steps
    size, parts = len(grid.active), 0
    first, end = int(grid.active.argmax()), size - int(grid.active[::-1].argmax())
    if is_crowded(survey) and grid.edges[end] > grid.edges[first]:
        steps = yield from ranks(survey, grid.edges[first : end + 1], threads)
    elif not survey.steps.affine:
        parts = math.ceil(_LEAST_SEGMENTS / (end - first))
    length = max(_VALUES_IN_A_STRIP // (max(parts, 1) * len(steps.weights)), _FEWEST_CELLS)
    strips = [range(start, min(start + length, end)) for start in range(first, end, length)]
    starts, leaks = np.zeros(size + 1, np.intp), np.zeros(size)
    gaps = ~(grid.active | absorbing)
    fill = partial(_strip, survey, steps, grid, gaps, closed, parts, starts, leaks)
    targets, entries = zip(*(yield from side_by_side(fill, strips, threads)), strict=True)
    for strip in strips[1:]:  # each counted its entries from 0
        starts[strip.start + 1 : strip.stop + 1] += starts[strip.start]
    starts[end:] = starts[end]
    if len(strips) == 1:
        return Chain(grid, starts, targets[0], entries[0], leaks)
    return Chain(grid, starts, np.concatenate(targets), np.concatenate(entries), leaks)


def _strip(
    survey: Survey,
    steps: Steps | Ranks,
    grid: Grid,
    gaps: Mask,
    closed: bool,
    parts: int,
    starts: Indices,
    leaks: Array,
    cells: range,
) -> tuple[NDArray[np.int32], Array]:
    """The targets and entries of some rows. Their `starts` and `leaks` are filled in.

    Each cell is cut into `parts` on which a step is a parabola; with none, steps are straight.
    """
    size, maps, is_curved, parts = len(gaps), len(steps.weights), parts > 0, max(parts, 1)
    slots, cursors = np.full(size, -1, np.int32), np.zeros(maps, np.intp)
    capacity, filled, first = size + len(cells) * min(3 * maps, 256), 0, cells.start
    targets: NDArray[np.int32] = np.empty(capacity, np.int32)
    entries: Array = np.empty(capacity)
    while first < cells.stop:
        stop = min(first + max(_VALUES_AT_ONCE // (parts * maps), _FEWEST_CELLS), cells.stop)
        nodes, segments, shares = _segments(survey, grid, first, stop, parts)
        middles = steps((nodes[1:] + nodes[:-1]) / 2) if is_curved else np.empty((0, 0))
        images = (segments, shares, steps(nodes), middles, steps.weights)
        rows = (starts, targets, entries, leaks, slots, cursors)
        done, filled = transitions.assemble(
            grid.edges, gaps, first, *images, closed, snap(survey), filled, *rows
        )
        first += done
        if first < stop:
            capacity *= 2
            targets, entries = np.resize(targets, capacity), np.resize(entries, capacity)
    return targets[:filled], entries[:filled]


def _segments(
    survey: Survey, grid: Grid, first: int, stop: int, parts: int
) -> tuple[Array, Indices, Array]:
    """Cells cut into `parts`, and at kinks: nodes, each cell's first segment, and shares."""
    edges, active = grid.edges[first : stop + 1], grid.active[first:stop]
    if len(cuts := survey.land.kinks.ravel()):
        cuts = cuts[(cuts > edges[0]) & (cuts < edges[-1])]
    if parts == 1 and not len(cuts):
        return edges, np.arange(len(edges)), active.astype(float)
    widths = grid.widths[first:stop]
    even = edges[:-1, None] + widths[:, None] * (np.arange(1, parts) / parts)
    cuts = np.setdiff1d(np.concatenate([even.ravel(), cuts]), edges)
    nodes = np.sort(np.concatenate([edges, cuts]))
    segments = np.arange(len(edges)) + np.searchsorted(cuts, edges)
    cell = np.repeat(np.arange(len(widths)), np.diff(segments))
    lengths = np.diff(nodes)
    lengths[survey.land.on_a_kink(nodes[:-1] + lengths / 2)] = 0.0  # across a jump
    shares = np.divide(lengths, widths[cell], out=np.ones(len(cell)), where=widths[cell] > 0)
    return nodes, segments, shares * active[cell]


def closed_classes(chain: Chain) -> list[Indices]:
    """The sets of active cells that mass circulates in and never leaves, left to right.

    Every image of a cell is in the chain, so each closed class holds a true law.
    """
    active = chain.grid.active
    count, labels = connected_components(chain.matrix(), connection="strong")
    sources = np.repeat(labels, np.diff(chain.starts))
    is_closed = np.ones(count, bool)
    is_closed[sources[(sources != labels[chain.targets]) & active[chain.targets]]] = False
    is_closed[labels[~active]] = False
    cells = np.flatnonzero(is_closed[labels])
    cells = cells[np.argsort(labels[cells], kind="stable")]
    classes = np.split(cells, np.flatnonzero(np.diff(labels[cells])) + 1)
    return sorted(classes, key=lambda members: int(members[0]))


def has_cycle(chain: Chain) -> bool:
    """Whether any mass can stay on the grid for ever."""
    matrix = chain.matrix()
    count, _ = connected_components(matrix, connection="strong")
    return bool(count < len(chain.leaks) or matrix.diagonal().any())


def period(chain: Chain, *classes: Indices) -> int:
    """The greatest common divisor of the lengths of the cycles in some closed classes."""
    members, firsts = np.concatenate(classes), [each[0] for each in classes]
    sources = np.repeat(np.arange(len(chain.leaks)), np.diff(chain.starts))
    if np.isin(sources[sources == chain.targets], members).any():
        return 1
    depths = dijkstra(chain.matrix(), indices=firsts, unweighted=True, min_only=True)
    within = np.isin(sources, members) & np.isin(chain.targets, members)
    detours = depths[sources[within]] + 1 - depths[chain.targets[within]]
    return max(1, int(np.gcd.reduce(detours.astype(np.int64))))
