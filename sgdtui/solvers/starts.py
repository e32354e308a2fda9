"""The start as a law, and on cells.

It is an array of [low, high]: equally likely intervals, each filled evenly. A point has no length.
"""

import numpy as np

from sgdtui.arrays import Array, Indices
from sgdtui.law import Marginal, mix


def start_marginal(start: Array) -> Marginal:
    parts = [Marginal(np.array(ends), np.ones(1)) for ends in start]
    return mix(parts, np.full(len(parts), 1 / len(parts)))


def shares_within(start: Array, low: float, high: float) -> Array:
    """How much of each interval or point lies in [low, high]."""
    first, last = start.T
    inside = ((first >= low) & (first <= high)).astype(float)
    overlap = (np.minimum(last, high) - np.maximum(first, low)).clip(0)
    return np.asarray(np.divide(overlap, last - first, out=inside, where=last > first))


def spread_on(edges: Array, start: Array) -> Array:
    """The mass in each cell, if each interval holds 1. The points are left out."""
    mass = np.zeros(len(edges) - 1)
    for low, high in start[start[:, 0] < start[:, 1]]:
        mass += np.diff(edges.clip(low, high)) / (high - low)
    return mass


def between_centres(centres: Array, points: Array) -> tuple[Indices, Array]:
    """For each point a cell, and the share that the next cell must take to keep the mean."""
    places = np.interp(points, centres, np.arange(len(centres)))
    before = np.minimum(places.astype(np.intp), len(centres) - 2)
    return before, places - before
