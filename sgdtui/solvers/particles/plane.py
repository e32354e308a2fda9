"""The joint law of two variables, on cells that the first particles lay out for the rest."""

from dataclasses import dataclass

import numpy as np

from sgdtui.arrays import Array, Indices
from sgdtui.law import Planar

_CELLS = 128
_TAIL = np.concatenate([1.5 ** np.arange(1, 24), 10.0 ** np.arange(5, 100, 10)])
_LARGEST = np.finfo(float).max


@dataclass(frozen=True, eq=False)
class Plane:
    edges: tuple[Array, Array]
    counts: Indices

    @classmethod
    def of(cls, x: Array) -> Plane:
        edges = _edges(x[0]), _edges(x[1])
        plane = cls(edges, np.zeros([len(each) - 1 for each in edges], np.intp))
        plane.add(x)
        return plane

    def add(self, x: Array) -> None:
        """A value at which two edges meet goes to the cell of no width between them."""
        cells = [
            (np.searchsorted(edges[1:-1], row) + np.searchsorted(edges[1:-1], row, "right") + 1)
            // 2
            for edges, row in zip(self.edges, x, strict=True)
        ]
        np.add.at(self.counts.reshape(-1), cells[0] * self.counts.shape[1] + cells[1], 1)

    def law(self, seen: Array) -> Planar:
        """For particles whose extremes are `seen`."""
        (a, b), (c, d) = (np.flatnonzero(self.counts.any(axis=k))[[0, -1]] for k in (1, 0))
        edges = self.edges[0][a : b + 2].clip(*seen[0]), self.edges[1][c : d + 2].clip(*seen[1])
        return Planar(edges, self.counts[a : b + 1, c : d + 1] / self.counts.sum())


def _edges(values: Array) -> Array:
    """A cell of no width for each of a few values; or even cells, which grow in the tails."""
    inner = np.repeat(np.unique(values), 2)
    if len(inner) > _CELLS:
        with np.errstate(all="ignore"):
            lower, upper = np.quantile(values, [0.1, 0.9])
            reach = 3 * (upper - lower) or np.inf
            low, high = max(inner[0], lower - reach), min(inner[-1], upper + reach)
            growing = 2 * (high - low) / _CELLS * (_TAIL - 1)
            inner = np.concatenate(
                [np.linspace(low, high, _CELLS + 1), low - growing, high + growing]
            )
        inner = np.unique(inner[np.isfinite(inner)])
    return np.concatenate([[-_LARGEST], inner, [_LARGEST]])
