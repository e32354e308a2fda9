"""Very many steps, stood in for by few that have the same law at every x.

Where a run goes from x depends on how the gradients are distributed there, and not on which loss
has which. So the k-th stand-in takes the mean of those within one band of ranks. It is worked out
at some of a grid's edges and is straight between them. A finer grid has more bands and more such
edges, so what this changes is part of the error that refinement measures.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from sgdtui.arrays import Array
from sgdtui.problem.steps import Steps
from sgdtui.solvers.ulam.work import Work, side_by_side
from sgdtui.theory.survey import Survey

MOST_MAPS = 5000  # up to here, every step is taken as it is
MOST_BANDS = 1024
_FEWEST_BANDS = 64
_RAREST = 1e-10
_POINTS_AT_ONCE = 4


@dataclass(frozen=True, eq=False)
class Ranks:
    """Calling it gives a row of images for each band."""

    weights: Array
    anchors: Array
    moves: Array  # (bands, anchors)

    def __call__(self, x: Array) -> Array:
        before = self.anchors[1:-1].searchsorted(x, "right")
        left, right = self.anchors[before], self.anchors[before + 1]
        share = (x - left) / (right - left)
        with np.errstate(all="ignore"):
            at_left, at_right = (self.moves.take(at, axis=1) for at in (before, before + 1))
            return np.asarray(x + at_left + (at_right - at_left) * share)


def is_crowded(survey: Survey) -> bool:
    return len(survey.steps.weights) > MOST_MAPS


def ranks(survey: Survey, edges: Array, threads: int) -> Work[Ranks]:
    steps, cells = survey.steps, len(edges) - 1
    anchors = _anchors(edges)
    jumps = survey.sharpest_kinks(edges[0], edges[-1], len(anchors)).ravel()
    anchors = np.union1d(anchors[~survey.land.on_a_kink(anchors)], jumps)
    # Bands are narrow at both ends, since rare long steps decide the tails and the barriers.
    bands = min(max(cells // 4, _FEWEST_BANDS), MOST_BANDS)
    half = np.sin(np.linspace(0, math.pi / 4, bands // 2 + 1)) ** 2
    rare = np.geomspace(min(max(steps.weights.min(), _RAREST), half[1]), half[1], 6)[:-1]
    half = np.union1d(half[:-1], rare[rare < 0.9 * half[1]])
    levels = np.concatenate([half, [0.5], 1 - half[::-1]])
    if not np.ptp(steps.weights):  # a band that took part of an outlier would blunt it
        levels = np.unique(np.round(levels * len(steps.weights))) / len(steps.weights)
    groups = np.array_split(anchors, math.ceil(len(anchors) / _POINTS_AT_ONCE))
    means = yield from side_by_side(partial(_band_means, steps, levels), groups, threads)
    return Ranks(np.diff(levels), anchors, -survey.problem.eta * np.vstack(means).T.copy())


def _anchors(edges: Array) -> Array:
    """Every so many edges, and one more each time the distance from the finest cells doubles."""
    stride, widths = math.sqrt(len(edges)) / 2, np.diff(edges)
    finest = np.where(widths > 0, widths, np.inf).argmin()
    doublings = np.arcsinh((edges - edges[finest]) / widths[finest]) / math.log(2)
    counts = np.floor(np.arange(len(edges)) / stride + doublings)
    return np.append(edges[np.diff(counts, prepend=-np.inf) > 0], edges[-1])


def _band_means(steps: Steps, levels: Array, x: Array) -> Array:
    """For each x, the mean gradient between each two levels of its distribution."""
    p, means = steps.weights, []
    are_equal = p.min() == p.max()
    below = np.arange(len(p) + 1) / len(p)
    for g in np.ascontiguousarray(steps.gradients(x).T):
        if are_equal:  # sorting values is several times quicker than sorting places
            g.sort()
            masses = p
        else:
            order = g.argsort()
            g, masses = g[order], p[order]
            below[1:] = masses.cumsum()
        middle = g[len(g) // 2]  # sums about it keep their digits where the gradients all but agree
        with np.errstate(all="ignore"):
            totals = np.interp(levels, below, np.append(0, (masses * (g - middle)).cumsum()))
            means.append(middle + np.diff(totals) / np.diff(levels))
    return np.array(means)
