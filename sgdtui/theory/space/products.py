"""The random matrices by which steps on quadratic losses change the gap between two runs.

They act on states, which are columns: the gap and then, with momentum, its last move.
"""

from dataclasses import dataclass

import numpy as np

from sgdtui.arrays import Array, Indices
from sgdtui.theory.space.hessians import Hessians, Modes

_SMALL = 4  # up to this side, whole matrices are quicker than their parts
_MOST_ENTRIES = 1 << 22
_MOST_WORDS = 1 << 13
_LONGEST_WORD = 8
_WORK = 1 << 14  # numbers that one step may touch


@dataclass(frozen=True, eq=False)
class Whole:
    """Small matrices, written out along the modes. Each stands for `span` steps."""

    p: Array
    table: Array  # (side, side, n)
    batch: int
    rank: int  # the number of modes
    span: int = 1

    @property
    def gains(self) -> Array:
        """About the most by which each loss can lengthen a state, and at least 1."""
        return np.asarray(np.maximum(np.abs(self.table).max(axis=(0, 1)) / self.batch, 1))

    def times(self, rows: Indices, state: Array) -> Array:
        drawn = self.table.take(rows[0] if self.batch == 1 else rows, axis=2)
        mean = drawn if self.batch == 1 else drawn.mean(axis=2)
        return np.asarray(np.einsum("ijm,jm->im", mean, state))

    def start(self, random: np.random.Generator) -> Array:
        count = int(np.clip(_WORK // (self.rank * self.batch), 32, 512))
        return _directions(random, np.eye(self.rank), count, len(self.table))

    def in_words(self) -> Whole:
        """Every product of a few of them, where those can be listed, to take as one step."""
        fits = len(self.p) ** 2 <= _MOST_WORDS and np.abs(self.table).max() < 1e30
        if self.batch > 1 or self.span >= _LONGEST_WORD or not fits:
            return self
        table = np.einsum("ijm,jkn->ikmn", self.table, self.table, order="C")
        p = np.outer(self.p, self.p).ravel()
        return Whole(p, table.reshape(*table.shape[:2], -1), 1, self.rank, 2 * self.span).in_words()


@dataclass(frozen=True, eq=False)
class InParts:
    """Matrices that are applied from the Hessians' own axes, and never formed."""

    hessians: Hessians
    modes: Modes
    eta: float
    momentum: float
    batch: int
    span = 1

    @property
    def p(self) -> Array:
        return self.hessians.p

    @property
    def gains(self) -> Array:
        steepest = np.abs(1 - self.eta / self.batch * self.hessians.spectra).max(axis=1)
        return np.asarray(np.maximum(steepest, 1))

    def times(self, rows: Indices, state: Array) -> Array:
        d = self.hessians.dimension
        # Rounding would seed the directions that are left out, and those never shrink.
        x = state[:d] - self.modes.off(state[:d]) if len(self.modes.rates) < d else state[:d]
        move = -self.eta * self.hessians.times(rows.T, x.T).T
        if not self.momentum:
            return x + move
        move += self.momentum * state[d:]
        return np.vstack([x + move, move])

    def start(self, random: np.random.Generator) -> Array:
        count = int(np.clip(_WORK // (self.hessians.axes[0].size * self.batch), 32, 512))
        side = self.hessians.dimension * (2 if self.momentum else 1)
        return _directions(random, self.modes.axes, count, side)

    def in_words(self) -> InParts:
        return self


Products = Whole | InParts


def products(hessians: Hessians, modes: Modes, eta: float, momentum: float, batch: int) -> Products:
    """Those within `modes`, a subspace that every H_i keeps."""
    if batch * hessians.sizes.shape[1] > max(hessians.dimension, 32):
        # A large batch is cheaper as one matrix, so a sample of those stands for all.
        count = int(np.clip((1 << 19) // hessians.dimension**2, 16, 2048))
        hessians, batch = hessians.sampled_batches(batch, count), 1
    rank = len(modes.rates)
    side = rank * (2 if momentum else 1)
    if side > _SMALL or len(hessians.p) * max(side, hessians.dimension) ** 2 > _MOST_ENTRIES:
        return InParts(hessians, modes, eta, momentum, batch)
    moves = -eta * modes.axes.T @ hessians.matrices() @ modes.axes
    table = np.eye(rank) + moves
    if momentum:
        kept = np.broadcast_to(momentum * np.eye(rank), moves.shape)
        table = np.block([[table, kept], [moves, kept]])
    return Whole(hessians.p, np.ascontiguousarray(table.transpose(1, 2, 0)), batch, rank)


def _directions(random: np.random.Generator, axes: Array, count: int, side: int) -> Array:
    """Unit states at rest. A slow mode is easily missed, so every second one is the slowest."""
    x = axes @ random.normal(size=(axes.shape[1], count))
    x[:, ::2] = axes[:, :1]
    return np.pad(x / np.linalg.norm(x, axis=0), ((0, side - len(x)), (0, 0)))
