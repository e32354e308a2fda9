"""A law on fewer cells, so that a study can keep one for every point."""

import numpy as np

from sgdtui.law import Marginal

_ALL_CELLS = 1 << 21  # shared among the points
_FEWEST, _MOST = 64, 4096


def cells_for(points: int) -> int:
    return min(max(1 << (_ALL_CELLS // points).bit_length() >> 1, _FEWEST), _MOST)


def sketch(marginal: Marginal, cells: int) -> Marginal:
    """The law with neighbouring cells joined. Its CDF is unchanged at the edges that remain.

    Half of the edges go by mass, so that no joined cell holds more than 2/cells. The rest keep the
    tails, the gaps and the valleys between wells.
    """
    edges, mass = marginal.edges, marginal.mass
    if len(mass) <= cells:
        return Marginal(edges, mass)  # without what it has cached
    first, last = np.searchsorted(marginal.cumulative, [1e-9, marginal.cumulative[-1] - 1e-9])
    lengths = np.diff(np.clip(edges, edges[max(first - 1, 0)], edges[min(last, len(mass))]))
    shares = mass / 2 + 0.25 / len(mass) + lengths / max(4 * lengths.sum(), 1e-300)
    # A cell that takes a whole share keeps both its edges, and so an atom stays an atom.
    steps = np.floor(np.cumsum(shares) * cells)
    starts = np.concatenate([[True], steps[1:] > steps[:-1]]) | (large := shares * cells >= 1)
    starts[1:] |= large[:-1]
    kept = np.flatnonzero(starts)
    return Marginal(np.append(edges[kept], edges[-1]), np.add.reduceat(mass, kept))
