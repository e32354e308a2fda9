"""What a solver's laws say of several variables together: masses in a plane, and draws."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from sgdtui.arrays import Array
from sgdtui.figures.pixels import rebinned
from sgdtui.law import Law, mixing_weights, mixture

Pair = tuple[int, int]


def is_joint(law: Law) -> bool:
    return len(law.marginals) == 1 or law.planar is not None or law.sample is not None


def mass_on(laws: Sequence[Law], pair: Pair, x: Array, y: Array) -> Array:
    """The mass of the mixed laws in each rectangle between the edges, with rows along y."""
    total = np.zeros((len(y) - 1, len(x) - 1))
    for law, weight in zip(laws, mixing_weights(laws), strict=True):
        if law.planar is not None:
            mass = rebinned(law.planar.mass, law.planar.edges, (y, x) if pair[0] else (x, y))
            total += weight * (mass if pair[0] else mass.T)
        elif law.sample is not None:
            counts = np.histogram2d(law.sample[pair[1]], law.sample[pair[0]], (y, x))[0]
            total += weight * counts / law.sample.shape[1]
    return total


def medians(laws: Sequence[Law]) -> Array:
    """Of each variable."""
    count = len(laws[0].marginals)
    return np.array([mixture(laws, each).quantile(np.array(0.5)) for each in range(count)])


def draws(laws: Sequence[Law], count: int) -> Array:
    """About `count` equally likely points of the mixed laws, as (d, points). Always the same."""
    counts = np.round(mixing_weights(laws) * count).astype(int).tolist()
    return np.hstack([_draws(law, own) for law, own in zip(laws, counts, strict=True)])


@lru_cache(maxsize=8)
def _draws(law: Law, count: int) -> Array:
    if law.sample is not None:
        return law.sample[:, np.arange(count) * law.sample.shape[1] // max(count, 1)]
    if law.planar is None:
        return law.marginals[0].quantile((np.arange(count) + 0.5) / count)[None]
    random, below = np.random.default_rng(0), np.cumsum(law.planar.mass)
    shares = (np.arange(count) + random.random(count)) / count
    cells = np.unravel_index(np.searchsorted(below, shares * below[-1]), law.planar.mass.shape)
    return np.stack(
        [
            edges[cell] + np.diff(edges)[cell] * random.random(count)
            for edges, cell in zip(law.planar.edges, cells, strict=True)
        ]
    )
