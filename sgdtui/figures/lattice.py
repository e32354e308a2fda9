"""A study's points, set out in rising order along the keys that move."""

from dataclasses import dataclass

import numpy as np

from sgdtui.arrays import Array, Indices
from sgdtui.figures.figure import Axis
from sgdtui.session import Plan
from sgdtui.study import Study


@dataclass(frozen=True, eq=False)
class Side:
    key: str
    values: Array  # rising
    log: bool

    @property
    def edges(self) -> Array:
        """Of the cells around the values."""
        at = np.log(self.values) if self.log else self.values
        middles = (at[:-1] + at[1:]) / 2
        edges = np.concatenate([[2 * at[0] - middles[0]], middles, [2 * at[-1] - middles[-1]]])
        return np.exp(edges) if self.log else edges

    @property
    def axis(self) -> Axis:
        low, high = self.edges[[0, -1]].tolist()
        return Axis(name_of(self.key), low, high, self.log)

    def spread(self, count: int) -> Array:
        low, high = self.values[[0, -1]].tolist()
        return np.asarray((np.geomspace if self.log else np.linspace)(low, high, count))


@dataclass(frozen=True, eq=False)
class Lattice:
    """`numbers[row, column]` is a point, or −1. Columns follow the first side, and rows the other.

    Without one or two moving keys there are no sides, and the points lie in one row.
    """

    sides: tuple[Side, ...]
    numbers: Indices

    @classmethod
    def of(cls, plan: Plan) -> Lattice:
        # The step size goes across, as in every other plot against it.
        keys = sorted(plan.moving, key=lambda key: key != "eta")
        values = np.array([plan.values(key) for key in keys]).reshape(-1, plan.size)
        points = np.flatnonzero(~np.isnan(values).any(axis=0))
        found = [np.unique(each[points], return_inverse=True) for each in values]
        sizes = [len(unique) for unique, _ in found]
        if len(keys) not in (1, 2) or min(sizes) < 2 or np.prod(sizes) > max(plan.size, 1 << 16):
            return cls((), np.arange(plan.size)[None])
        numbers = np.full(sizes[::-1], -1)
        numbers[tuple(places for _, places in reversed(found))] = points
        sides = (
            Side(key, unique, plan.log[plan.keys.index(key)])
            for key, (unique, _) in zip(keys, found, strict=True)
        )
        return cls(tuple(sides), np.atleast_2d(numbers))

    def place(self, point: int) -> tuple[int, int]:
        row, column = np.argwhere(self.numbers == point)[0].tolist()
        return row, column

    def at(self, point: int) -> list[float]:
        """The value on each side."""
        places = self.place(point)[::-1]
        return [float(side.values[n]) for side, n in zip(self.sides, places, strict=False)]

    def moved(self, point: int, up: int, right: int) -> int:
        """The point that many rows up and columns right; of scattered points, the nearest."""
        row, column = self.place(point)
        rows, columns = np.nonzero(self.numbers >= 0)
        ahead = (rows - row) * up + (columns - column) * right > 0
        if not ahead.any():
            return point
        rows, columns = rows[ahead], columns[ahead]
        best = np.argmin(np.hypot(rows - row - up, columns - column - right))
        return int(self.numbers[rows[best], columns[best]])

    def nearest(self, up: float, right: float) -> int:
        """The point nearest to these shares of the way along the sides."""
        rows, columns = np.nonzero(self.numbers >= 0)
        best = np.argmin(np.hypot(rows - up * rows.max(), columns - right * columns.max()))
        return int(self.numbers[rows[best], columns[best]])

    def filled(self, study: Study) -> Indices:
        """`numbers`, with a finished point of a coarser level standing in for each that is not."""
        plan = study.plan
        done = np.zeros(plan.size, bool)
        done[list(study.points)] = True
        sources = np.where(done, np.arange(plan.size), -1).reshape(plan.shape)
        known = sources
        for level in range(1, max(plan.shape).bit_length() + 1) if plan.is_grid else ():
            coarse = np.ix_(*(np.arange(count) >> level << level for count in plan.shape))
            sources = np.where(sources < 0, known[coarse], sources)
        return np.where(self.numbers < 0, -1, sources.ravel()[self.numbers])


def name_of(key: str) -> str:
    return key.removeprefix("solvers.").removeprefix("problem.").replace(".parameters.", ".")
