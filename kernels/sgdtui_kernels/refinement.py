"""Between a law on a grid and the same law on a finer one. A cell of no width is an atom."""

import math
from typing import Any

import numpy as np

from sgdtui_kernels.jit import helper, kernel

_NEIGHBOURS = 4


@kernel("f8[::1](f8[::1], f8[::1], f8[::1])")
def prolong(edges: Any, logs: Any, fine_edges: Any) -> Any:
    """A guess at the logarithm of each fine cell's mass: never −∞, so that no cell is ruled out."""
    guess = np.empty(len(fine_edges) - 1)
    cell, last, level, width = 0, len(logs) - 1, -math.inf, -1.0
    for each in logs:
        level = max(level, each - 60.0)
    log_width = log_density = 0.0
    fresh = True
    for fine in range(len(guess)):
        left, right = fine_edges[fine], fine_edges[fine + 1]
        middle = 0.5 * (left + right)
        while cell < last and edges[cell + 1] <= middle:
            if left == right == edges[cell]:
                break
            cell, fresh = cell + 1, True
        if fresh:
            level = logs[cell] if logs[cell] > -math.inf else level
            span = edges[cell + 1] - edges[cell]
            log_density = level - (math.log(span) if span > 0.0 else 0.0)
            log_density, fresh = log_density - (0.0 if logs[cell] > -math.inf else 30.0), False
        if abs(right - left - width) > 1e-3 * width:  # logarithms are slow, and this is a guess
            width = right - left
            log_width = math.log(width) if width > 0.0 else 0.0
        guess[fine] = log_density + log_width
    return guess


@helper
def _changes_from_one_end(
    edges: Any, mass: Any, coarse_edges: Any, coarse_mass: Any, way: float, change: Any
) -> int:
    """Fill `change` up to the median, and return how many cells that took."""
    cell, ours, theirs, before = 0, 0.0, 0.0, 0.0
    for fine in range(-1, len(mass)):
        x = way * edges[fine + 1]
        # The coarse atom at this point is passed together with the fine one, if there is one.
        atom_next = fine + 2 < len(edges) and way * edges[fine + 2] == x
        while cell < len(coarse_mass) and way * coarse_edges[cell + 1] <= x:
            if atom_next and way * coarse_edges[cell] == x:
                break
            theirs, cell = theirs + coarse_mass[cell], cell + 1
        part = 0.0
        if cell < len(coarse_mass) and x > way * coarse_edges[cell]:
            span = way * (coarse_edges[cell + 1] - coarse_edges[cell])
            part = coarse_mass[cell] * (x - way * coarse_edges[cell]) / span
        ours += mass[fine] if fine >= 0 else 0.0
        after = abs(ours - theirs - part)
        if fine >= 0:
            change[fine] = max(before, after)
            if ours >= 0.5:
                return fine + 1
        before = after
    return len(mass)


@kernel("f8[::1](f8[::1], f8[::1], f8[::1], f8[::1])")
def cdf_change(edges: Any, mass: Any, coarse_edges: Any, coarse_mass: Any) -> Any:
    """The larger difference between the two CDFs at the ends of each fine cell.

    Each half is summed from its own end, so that both tails keep their digits.
    """
    change = np.zeros(len(mass))
    for way in (1, -1):
        _changes_from_one_end(
            edges[::way], mass[::way], coarse_edges[::way], coarse_mass[::way], way, change[::way]
        )
    return change


@kernel("f8[::1](f8[::1], f8[::1], f8[::1], f8[::1], f8)")
def slack(edges: Any, mass: Any, coarse_edges: Any, change: Any, factor: float) -> Any:
    """The CDF's error in each fine cell, if that is `factor` times the `change`."""
    size, cell = len(mass), 0
    result, padded = np.empty(size), np.zeros(size + 2 * _NEIGHBOURS)
    for fine in range(size):  # assigning to a slice takes numba two seconds to compile
        padded[_NEIGHBOURS + fine] = change[fine]
    for fine in range(size):
        # The change may pass through zero where the error does not, so neighbours have a say.
        nearby = 0.0
        for offset in range(2 * _NEIGHBOURS + 1):
            nearby = max(nearby, padded[np.uint64(fine + offset)])
        result[fine] = min(factor * nearby, factor * change[fine] + mass[fine])
    for fine in range(size):
        width = edges[fine + 1] - edges[fine]
        # Beside a jump in the density, as at a spike, the mass may be as uneven within a cell.
        if fine + 1 < size:
            next_width = edges[fine + 2] - edges[fine + 1]
            here, there = mass[fine] * next_width, mass[fine + 1] * width
            jump = abs(here - there) / (here + there + 1e-300) if width * next_width > 0.0 else 1.0
            jump *= min(4.0 * jump, 1.0)
            result[fine] = max(result[fine], jump * mass[fine] * (width > 0.0))
            result[fine + 1] = max(result[fine + 1], jump * mass[fine + 1] * (next_width > 0.0))
        # A cell that was not refined shows no change, and its mass could be anywhere within it.
        while cell + 2 < len(coarse_edges) and coarse_edges[cell + 1] < edges[fine + 1]:
            cell += 1
        unrefined = coarse_edges[cell] == edges[fine] and coarse_edges[cell + 1] == edges[fine + 1]
        result[fine] = min(result[fine] + mass[fine] * (unrefined and width > 0.0), 1.0)
    return result
