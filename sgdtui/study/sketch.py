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
    first, last = marginal.cumulative.searchsorted([1e-9, marginal.cumulative[-1] - 1e-9]).tolist()
    first, last = max(first - 1, 0), min(last, len(mass))
    shares = mass * (cells / 2) + cells / 4 / len(mass)  # in joined cells
    if edges[last] > edges[first]:
        shares[first:last] += marginal.widths[first:last] / (edges[last] - edges[first]) * cells / 4
    # A cell that takes a whole share keeps both its edges, and so an atom stays an atom.
    steps, starts = np.floor(shares.cumsum()), np.ones(len(edges), bool)
    large = shares >= 1
    starts[1:-1] = (steps[1:] > steps[:-1]) | large[1:] | large[:-1]
    return marginal.joined(np.flatnonzero(starts))
