"""From a density, or from atoms, to a Law on cells."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.polynomial import legendre
from sgdtui_kernels.quadrature import thirds

from sgdtui.arrays import Array
from sgdtui.law import Law, Marginal
from sgdtui.result import Solution
from sgdtui.solvers.density.quadrature import DEPTH, NODES, TO_LEGENDRE, Profile, nodes
from sgdtui.solvers.measure import grid_law
from sgdtui.solvers.task import Task
from sgdtui.theory.survey import Survey

DEFAULT_CELLS = 2048
ACCEPTED_ERROR = 1e-3

_TO_POWERS = np.array([np.pad(legendre.leg2poly(np.eye(16)[k]), (0, 15 - k)) for k in range(16)])
_FAINT = 1e-30  # the grid stops where the tail is this small a share of the outermost well


def profile_law(task: Task, profile: Profile, atoms: Sequence[tuple[float, float]] = ()) -> Law:
    """The Law of a density, with `atoms` (place, mass on the density's scale) at its ends."""
    count = max((task.settings.cells or DEFAULT_CELLS) - len(atoms), 1)
    marks = np.concatenate([task.survey.theory.barriers, profile.interval.marks])
    marginal, slack = on_cells(profile, count, marks)
    mean, variance = profile.moments()
    edges, mass, total = marginal.edges, marginal.mass, 1.0
    for place, size in atoms:
        shift, share = place - mean, size / (total + size)
        variance = (1 - share) * (variance + share * shift**2)
        mean, total = mean + share * shift, total + size
        side = int(place > edges[len(edges) // 2 - 1] and shift > 0)
        edges[-side] = place
        edges = np.insert(edges, side * len(edges), place)
        mass, slack = (
            np.insert(mass, side * len(mass), size),
            np.insert(slack, side * len(slack), 0),
        )
    support = (min(profile.interval.low, edges[0]), max(profile.interval.high, edges[-1]))
    law = grid_law(task, Marginal(edges, mass / total), slack, support, profile.tail_index)
    return with_moments(law, mean, variance)


def with_moments(law: Law, mean: float, variance: float) -> Law:
    return replace(law, mean=np.array([mean]), covariance=np.array([[variance]]))


def atoms_marginal(places: Array, mass: Array) -> Marginal:
    """Atoms in any order, with empty cells between them. Equal places are merged."""
    places, which = np.unique(places, return_inverse=True)
    return Marginal(
        np.repeat(places, 2), np.bincount(2 * which, mass, 2 * len(places) - 1).astype(float)
    )


def point_law(task: Task, place: float) -> Law:
    return grid_law(
        task, atoms_marginal(np.array([place]), np.ones(1)), np.zeros(1), (place, place)
    )


def weighted(survey: Survey, laws: Mapping[int, Law]) -> list[Law]:
    """Laws by the index of their trap, each with the chance that SGD ends in that trap."""
    if len(survey.traps) <= 1:
        return list(laws.values())
    from sgdtui.solvers.ulam.chances import trap_chances  # slow to load, and seldom needed

    chances = trap_chances(survey)
    return [replace(law, weight=float(chances[index])) for index, law in laws.items()]


def solution(laws: Sequence[Law], profiles: Sequence[Profile], message: str = "") -> Solution:
    """The laws as an answer, which is unconverged if the quadrature of some density was."""
    detail = (
        f"{max(len(law.marginals[0].mass) for law in laws)} cells" if profiles else "no density"
    )
    for profile in profiles:
        if not profile.error < ACCEPTED_ERROR:
            message = (
                f"The density could not be resolved {trouble(profile)}, so its CDF may be off by "
                f"{min(profile.error, 1):.1g}. Look there for a singularity or a fast oscillation."
            )
            return Solution("unconverged", message, tuple(laws), detail)
    return Solution("ok", message, tuple(laws), detail)


def trouble(profile: Profile) -> str:
    """Where most of the quadrature's error comes from."""
    if profile.errors.sum() < profile.error / 2:
        side = int(np.argmax([end.mass * end.doubt for end in profile.ends]))
        return f"towards {(profile.interval.low, profile.interval.high)[side]:.6g}"
    return f"near {profile.edges[profile.errors.argmax()]:.6g}"


def on_cells(profile: Profile, count: int, marks: Array) -> tuple[Marginal, Array]:
    """The density on `count` cells, with edges on `marks` where it can, and each cell's slack."""
    first, last = _extent(profile)
    edges = _edges(profile, first, last, count, marks)
    parts = _thirds(profile, first, last, edges)
    mass = parts.sum(axis=1)
    slack = bowing(parts)
    drift = abs(mass.sum() / profile.mass[first:last].sum() - 1)
    outside = (profile.mass[:first].sum(), profile.mass[last:].sum())
    for side, end, cut in zip((0, -1), profile.ends, outside, strict=True):
        mass[side] += cut + end.mass
        slack[side] += min(1.0, (cut + end.mass) * _leverage(profile, side, edges))
    mass /= mass.sum()
    return Marginal(edges, mass), slack + faded(profile.error + drift + 1e-12, mass)


def bowing(parts: Array) -> Array:
    """How far the CDF strays from a straight line in each cell, from the masses of its thirds."""
    mass = parts.sum(axis=1)
    bow = np.maximum(np.abs(parts[:, 0] - mass / 3), np.abs(parts[:, 2] - mass / 3))
    # Between the thirds it can stray further, and the more so the more lopsided the cell.
    return np.asarray(np.minimum(mass, bow * (1.25 + 3 * bow / np.maximum(mass, 1e-300))))


def faded(error: float, mass: Array) -> Array:
    """The slack from an error in a law's proportions, which fades with its tails."""
    tails = np.minimum(np.cumsum(mass), np.cumsum(mass[::-1])[::-1])
    return np.asarray(error * np.minimum(1.0, 100 * tails))


def blend(needs: Sequence[Array], weights: Sequence[float]) -> Array:
    """Shares of the cells, of which each need gets as much as its weight says."""
    stacked = np.stack(needs)
    return np.asarray(weights / np.maximum(stacked.sum(axis=1), 1e-300) @ stacked)


def spread_evenly(x: Array, shares: Array, count: int) -> Array:
    """The edges of `count` cells that each hold as much of `shares`, which lie between the x."""
    total = np.concatenate([[0.0], np.cumsum(shares)])
    edges = np.interp(np.linspace(0, total[-1], count + 1), total, x)
    edges[[0, -1]] = x[[0, -1]]
    return _distinct(edges)


def snapped(edges: Array, marks: Array) -> Array:
    """The edges, with the nearest inner one moved onto each mark."""
    marks = np.sort(marks[(marks > edges[0]) & (marks < edges[-1])])
    after = np.searchsorted(edges, marks)
    nearest = after - (marks - edges[after - 1] < edges[after] - marks)
    inner = (nearest > 0) & (nearest < len(edges) - 1)
    edges = edges.copy()
    edges[nearest[inner]] = marks[inner]
    return edges


def _distinct(edges: Array) -> Array:
    """Edges that rounding has merged would make atoms, so the widest cells are halved instead."""
    distinct = np.unique(edges)
    while 1 < len(distinct) < len(edges):
        widths = np.diff(distinct)
        widest = np.argsort(-widths)[: len(edges) - len(distinct)]
        halved = np.union1d(distinct, distinct[widest] + widths[widest] / 2)
        if len(halved) == len(distinct):
            break
        distinct = halved
    return distinct


def _extent(profile: Profile) -> tuple[int, int]:
    """The panels that the grid covers: every well that holds any mass, and its tails."""
    mass = profile.mass
    wells = np.searchsorted(profile.edges, profile.interval.wells).clip(0, len(mass) - 1)
    wells = np.append(wells[profile.levels[wells].max(axis=1) > -DEPTH], mass.argmax())
    below, above = np.cumsum(mass), np.cumsum(mass[::-1])[::-1]
    first = int(np.argmax(below > _FAINT * below[wells.min()]))
    return first, len(mass) - int(np.argmax(above[::-1] > _FAINT * above[wells.max()]))


def _edges(profile: Profile, first: int, last: int, count: int, marks: Array) -> Array:
    """Cells in three shares: for the moments, for the CDF, and for what has little mass."""
    panels = profile.edges[first : last + 1]
    x = nodes(panels).ravel()
    density = np.exp(profile.levels[first:last]).ravel()
    x, density = np.concatenate([panels[:1], x, panels[-1:]]), np.pad(density, 1, "edge")
    widths, middle = np.diff(x), (density[1:] + density[:-1]) / 2
    low, median, high = np.interp([0.02, 0.5, 0.98], np.cumsum(profile.mass), profile.edges[1:])
    remoteness = np.abs(x[1:] - median) / (2 * (high - low) + widths.min() + 1e-300)
    for_moments = np.cbrt(middle) * widths / (1 + remoteness**2)
    for_cdf = np.sqrt(np.abs(np.diff(density)) * widths) + 1e-3 * middle * widths
    # The many panels that close in on a finite end need cells only if they hold mass.
    sizes = np.diff(panels)
    worth = np.minimum(1.0, np.maximum(sizes / (0.01 * (high - low) + 1e-300), 1e-6))
    for_tails = np.append(np.outer(worth, np.diff(NODES, prepend=NODES[-1] - 2)), 0.0)
    edges = spread_evenly(x, blend((for_moments, for_cdf, for_tails), (0.55, 0.25, 0.2)), count)
    if first == 0 and math.isfinite(profile.interval.low):
        edges[0] = profile.interval.low
    if last == len(profile.mass) and math.isfinite(profile.interval.high):
        edges[-1] = profile.interval.high
    return snapped(edges, marks)


def _thirds(profile: Profile, first: int, last: int, edges: Array) -> Array:
    levels, spans = profile.levels[first:last], np.minimum(profile.spans[first:last], 64.0)
    tops = levels.max(axis=1)
    empty = ~(profile.mass[first:last] > 0)
    tops[empty], spans[empty] = 0.0, -1.0
    powers = np.maximum(levels - tops[:, None], -64.0) @ TO_LEGENDRE @ _TO_POWERS
    powers[:, 0] += tops
    parts = np.zeros((len(edges) - 1, 3))
    thirds(profile.edges[first : last + 1], powers, tops + 1, spans, edges, parts)
    return parts


def _leverage(profile: Profile, side: int, edges: Array) -> float:
    """How many times its own mass a cut power tail must count, for its moments to be covered."""
    end = profile.ends[side]
    if end.steepening or math.isfinite((profile.interval.low, profile.interval.high)[side]):
        return 1.0
    order = math.ceil(end.power - 1e-6) - 1
    width = float(np.diff(edges)[side])
    return 1 + (abs(edges[side] - end.pivot) / width / (end.power - order) if order else 0.0)
