"""A grid in the plane, and the Markov chain on its cells."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from sgdtui_kernels import polygons

from sgdtui.arrays import Array, Indices, Mask
from sgdtui.problem.steps import Steps
from sgdtui.solvers.ulam.chain import Chain
from sgdtui.solvers.ulam.grid import whole
from sgdtui.solvers.ulam.work import Work, side_by_side

_IMAGES = 1 << 15  # of cells, in one strip


@dataclass(frozen=True, eq=False)
class Mesh:
    """The `active` cells are the chain's states, numbered column by column."""

    edges: tuple[Array, Array]
    active: Mask

    @cached_property
    def cells(self) -> Indices:
        """The column and the row of each state."""
        return np.stack(np.nonzero(self.active))

    def on_grid(self, by_state: Array, elsewhere: float) -> Array:
        values = np.full(self.active.shape, elsewhere)
        values[self.active] = by_state
        return values


def assemble(steps: Steps, mesh: Mesh, threads: int) -> Work[Chain]:
    """What leaves the active cells leaks."""
    size = mesh.cells.shape[1]
    states = np.full(mesh.active.shape, -1, np.int32)
    states[mesh.active] = np.arange(size)
    # Each strip sets up a table of the whole grid, so it must have work enough to be worth that.
    each = max(max(_IMAGES, size // 8) // len(steps.weights), 2 * mesh.active.shape[1])
    strips = [slice(first, first + each) for first in range(0, size, each)]
    parts = yield from side_by_side(partial(_strip, steps, mesh, states), strips, threads)
    counts, targets, entries, leaks = (np.concatenate(each) for each in zip(*parts, strict=True))
    line = whole(np.arange(size + 1.0))
    return Chain(line, np.concatenate([[0], np.cumsum(counts)]), targets, entries, leaks)


def _strip(steps: Steps, mesh: Mesh, states: Any, part: slice) -> tuple[Any, ...]:
    """For some states: each row's number of entries, their targets and shares, and the leaks."""
    columns, rows = (each[part] for each in mesh.cells)
    low, high = int(columns.min()), int(columns.max()) + 2
    corners = np.stack(np.meshgrid(mesh.edges[0][low:high], mesh.edges[1], indexing="ij"))
    images = steps.images(corners.reshape(2, -1)).reshape(2, -1, *corners.shape[1:])
    capacity, done, pieces = len(columns) * min(5 * len(steps.weights), 64), 0, []
    while done < len(columns):
        ends, leaks = np.empty(len(columns) - done, np.intp), np.empty(len(columns) - done)
        targets, entries = np.empty(capacity, np.int32), np.empty(capacity)
        count, filled = polygons.assemble(
            *mesh.edges, states, columns[done:], rows[done:], low, images, steps.weights,
            ends, targets, entries, leaks,
        )  # fmt: skip
        pieces.append(
            (np.diff(ends[:count], prepend=0), targets[:filled], entries[:filled], leaks[:count])
        )
        done, capacity = done + count, 2 * capacity
    return pieces[0] if len(pieces) == 1 else tuple(map(np.concatenate, zip(*pieces, strict=True)))
