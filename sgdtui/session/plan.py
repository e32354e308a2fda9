"""The points of a study: which keys vary, and their values at each point."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sgdtui.arrays import Array, Indices
from sgdtui.session.keys import is_whole

Changes = dict[str, int | float]


@dataclass(frozen=True, eq=False)
class Plan:
    """Points are numbered from 0. On a grid the last key changes fastest, as in a NumPy array."""

    keys: tuple[str, ...]  # a bare parameter ("eta") or a dotted key ("solvers.ulam.cells")
    axes: tuple[Array, ...]  # each key's values: along its axis of a grid, or at each listed point
    is_grid: bool
    log: tuple[bool, ...]  # whether a key's values are spread by ratio, so suit a log axis
    reference: str | None  # the solver that the user chose to measure distances from

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis of a grid; for listed points, their number."""
        return tuple(map(len, self.axes if self.is_grid else self.axes[:1]))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def moving(self) -> tuple[str, ...]:
        """The keys that take more than one value. With just one, this is a one-key study."""
        pairs = zip(self.keys, self.axes, strict=True)
        return tuple(key for key, axis in pairs if len(np.unique(axis)) > 1)

    def values(self, key: str, points: Indices | None = None) -> Array:
        """A key's value at some points, or at all. NaN where a listed point leaves it alone."""
        place = self.keys.index(key)
        points = np.arange(self.size) if points is None else points
        along = np.unravel_index(points, self.shape)[place] if self.is_grid else points
        return self.axes[place][along]

    def changes(self, point: int) -> Changes:
        """What a point sets."""
        along = [point] * len(self.keys)
        if self.is_grid:
            along = list(map(int, np.unravel_index(point, self.shape)))
        return {
            key: int(value) if is_whole(key) and value.is_integer() else value
            for key, axis, place in zip(self.keys, self.axes, along, strict=True)
            if not math.isnan(value := float(axis[place]))
        }
