"""What a grid cannot see of a user's observable: poles, and growth beyond the grid's ends."""

import math

import numpy as np

from sgdtui.arrays import Array, Curve
from sgdtui.law import Marginal
from sgdtui.theory.roots import lowest_points

_E_FOLDS = np.linspace(0, 700, 701)  # of the tail's mass


def unseen(
    function: Curve, law: Marginal, support: tuple[float, float], tail_index: float
) -> float:
    """What these could add to E f. Infinite where it does not exist, or is beyond reach."""
    with np.errstate(all="ignore"):
        total = _at_a_pole(function, law)
        if math.isinf(tail_index):  # growth under a heavy tail is judged by its power
            total += _below(function, law, support[0])
            total += _below(lambda x: function(-x), law.mirrored, -support[1])
    return total


def _below(function: Curve, law: Marginal, end: float) -> float:
    """From the tail left of the grid, if it goes on thinning at least as fast as it did there."""
    held = law.hull
    width = (held[1] - held[0]) / 32
    outer, inner = law.cdf(held[0] + width * np.array([1, 2]))
    if end >= held[0] or not 0 < outer < min(inner / 2, 1e-6):
        return 0.0
    x = np.maximum(held[0] - _E_FOLDS * width / math.log(inner / outer), end)
    terms = np.abs(function(x)) * np.exp(-_E_FOLDS)
    return float(outer * np.nansum(terms))


def _at_a_pole(function: Curve, law: Marginal) -> float:
    """|f| ~ r^−β at distance r has an expectation only if the mass within r falls faster."""
    cells = np.flatnonzero((law.mass > 0) & (law.widths > 0))
    if len(cells) < 16:
        return 0.0

    def depth(x: Array) -> Array:
        return -np.abs(function(x))

    peak = int(np.nan_to_num(depth(law.centres[cells])).argmin())
    cell, width = cells[peak], law.widths[cells[peak]]
    around = law.centres[cell] + width * np.array([-1.0, 0.0, 1.0])
    around = around.clip(law.edges[cells[0]], law.edges[cells[-1] + 1])
    (pole,), _ = lowest_points(depth, around, np.ones(1, np.intp), rounds=8)
    far, near = np.fmax.reduce(-depth(pole + width * np.outer([1e-2, 1e-5], [-1, 1])), axis=1)
    power = math.log10(near / far) / 3 if near > far > 0 else 0.0
    if power < 0.01:
        return 0.0
    close, wide = (law.mass_between(pole + width * np.array([-r, r]))[0] for r in (4, 32))
    falls = math.log(wide / close, 8) if close > 0 else math.inf
    if power > 0.97 * falls:
        return math.inf
    return float(
        close * np.nanmax(-depth(pole + 4 * width * np.array([-1, 1]))) * power / (falls - power)
    )
