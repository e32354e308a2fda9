"""The highest of many lines."""

from typing import NamedTuple

import numpy as np

from sgdtui.arrays import Array, Indices


class Envelope(NamedTuple):
    lines: Indices  # those that are highest somewhere, from left to right
    breaks: Array  # where each gives way to the next

    def highest(self, x: Array) -> Indices:
        return self.lines[np.searchsorted(self.breaks, x)]


def envelope(heights: Array, slopes: Array) -> Envelope:
    """They are the upper hull of the points (slope, height). This is quickhull, on all its edges
    at once: each round adds the point farthest above each edge, and drops those below.
    """
    order = np.argsort(slopes)
    a, b = slopes[order], heights[order]
    firsts = np.flatnonzero(np.append(True, a[1:] > a[:-1]))
    tops = np.repeat(np.maximum.reduceat(b, firsts), np.diff(firsts, append=len(a)))
    order = order[b == tops]
    order = order[np.diff(slopes[order], append=np.inf) > 0]  # the highest of each slope
    a, b = slopes[order], heights[order]
    hull, rest = np.unique([0, len(a) - 1]), np.arange(1, len(a) - 1)
    with np.errstate(all="ignore"):
        while len(rest):
            edge = np.searchsorted(hull, rest)
            left, right = hull[edge - 1], hull[edge]
            share = (a[rest] - a[left]) / (a[right] - a[left])
            below, beyond = (1 - share) * b[left], share * b[right]
            excess = b[rest] - (below + beyond)
            above = excess > 1e-15 * (np.abs(below) + np.abs(beyond))
            rest, edge, excess = rest[above], edge[above], excess[above]
            most = np.zeros(len(hull))
            np.maximum.at(most, edge, excess)
            farthest = excess == most[edge]
            hull, rest = np.union1d(hull, rest[farthest]), rest[~farthest]
        breaks = np.maximum.accumulate(-np.diff(b[hull]) / np.diff(a[hull]))
    return Envelope(order[hull], breaks)
