"""A grid in the plane, and the Markov chain on its cells."""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np
from sgdtui_kernels import polygons

from sgdtui.arrays import Array, Indices, Mask
from sgdtui.problem.steps import Steps
from sgdtui.solvers.ulam.chain import Chain
from sgdtui.solvers.ulam.grid import whole
from sgdtui.solvers.ulam.work import Work, side_by_side

_TILES = 32  # along the longer side, at most


@dataclass(frozen=True, eq=False)
class Mesh:
    """The `active` cells are the chain's states. They are numbered tile by tile, and by quarters
    within a tile, so that every run of 4^k states is a square: what `stationary` gathers together.
    """

    edges: tuple[Array, Array]
    active: Mask

    @property
    def tile(self) -> int:
        return 1 << ((int(max(self.active.shape)) - 1) // _TILES).bit_length()

    @cached_property
    def cells(self) -> tuple[Indices, Indices]:
        """The column and the row of each state."""
        within = np.zeros((2, 1), np.intp)
        for bit in range(self.tile.bit_length() - 1):
            quarters = np.array([[0, 0, 1, 1], [0, 1, 0, 1]]) << bit
            within = (quarters[:, :, None] + within[:, None]).reshape(2, -1)
        padded = np.pad(self.active, [(0, -size % self.tile) for size in self.active.shape])
        tiles = padded.reshape(-1, self.tile, padded.shape[1] // self.tile, self.tile).any(
            axis=(1, 3)
        )
        columns, rows = (
            np.add.outer(self.tile * at, inner).ravel()
            for at, inner in zip(np.nonzero(tiles), within, strict=True)
        )
        kept = padded[columns, rows]
        return columns[kept], rows[kept]

    def on_grid(self, by_state: Array, elsewhere: float) -> Array:
        values = np.full(self.active.shape, elsewhere)
        values[self.cells] = by_state
        return values


def assemble(steps: Steps, mesh: Mesh, threads: int) -> Work[Chain]:
    """What leaves the active cells leaks."""
    columns, _ = mesh.cells
    states = np.full(mesh.active.shape, -1, np.int32)
    states[mesh.cells] = np.arange(len(columns))
    bounds = np.searchsorted(
        columns // mesh.tile, np.arange(0, _TILES + 1, 1 if len(columns) > 1 << 14 else _TILES)
    )
    strips = [slice(*pair) for pair in pairwise(bounds.tolist()) if pair[1] > pair[0]]
    parts = yield from side_by_side(partial(_strip, steps, mesh, states), strips, threads)
    counts, targets, entries, leaks = (np.concatenate(each) for each in zip(*parts, strict=True))
    line = whole(np.arange(len(columns) + 1.0))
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
