"""Laying cells over a density, and how far its CDF strays within each."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.polynomial import legendre
from sgdtui_kernels.quadrature import thirds

from sgdtui.arrays import Array
from sgdtui.law import Marginal
from sgdtui.solvers.density.quadrature import DEPTH, NODES, TO_LEGENDRE, Profile, nodes
from sgdtui.solvers.slack import by_thirds, faded

DEFAULT_CELLS = 2048

_TO_POWERS = np.array([np.pad(legendre.leg2poly(np.eye(16)[k]), (0, 15 - k)) for k in range(16)])
_GAPS = np.diff(NODES, prepend=NODES[-1] - 2)
_HEAVY_END = 1e-8
_MOST_HALVINGS = 150  # further out, the squares of distances could overflow
_FAINT = 1e-30  # the grid stops where the tail is this small a share of the outermost well


def on_cells(profile: Profile, count: int, marks: Array) -> tuple[Marginal, Array]:
    """The density on `count` cells, with edges on `marks` where it can, and each cell's slack."""
    profile = _continued(_continued(profile, 0), 1)
    first, last = _extent(profile)
    edges = _edges(profile, first, last, count, marks)
    mass, slack = by_thirds(_thirds(profile, first, last, edges))
    drift = abs(mass.sum() / profile.mass[first:last].sum() - 1)
    outside = (profile.mass[:first].sum(), profile.mass[last:].sum())
    for side, end, cut in zip((0, -1), profile.ends, outside, strict=True):
        mass[side] += cut + end.mass
        slack[side] += min(1.0, (cut + end.mass) * _leverage(profile, side, edges))
    marginal = Marginal(edges, mass / mass.sum())
    return marginal, slack + faded(profile.error + drift + 1e-12, marginal)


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
    distinct = edges if (edges[1:] > edges[:-1]).all() else np.unique(edges)
    while 1 < len(distinct) < len(edges):
        widths = np.diff(distinct)
        widest = np.argsort(-widths)[: len(edges) - len(distinct)]
        halved = np.union1d(distinct, distinct[widest] + widths[widest] / 2)
        if len(halved) == len(distinct):
            break
        distinct = halved
    return distinct


def _continued(profile: Profile, side: int) -> Profile:
    """With more panels along an end's power law, if that holds too much mass for one cell."""
    end, edge = profile.ends[side], float(profile.edges[-side])
    if not end.mass > _HEAVY_END:
        return profile
    start, way = abs(edge - end.pivot), math.copysign(1, edge - end.pivot)
    outward = 1 if math.isinf(profile.interval.limits[side]) else -1
    room = (
        _MOST_HALVINGS if outward > 0 else math.log2(start) - math.log2(4096 * math.ulp(end.pivot))
    )
    count = int(min(math.log2(end.mass / _HEAVY_END) / end.power + 1, room, _MOST_HALVINGS))
    if count < 1:
        return profile
    ratios = np.exp2(outward * np.arange(count + 1, dtype=np.float64))
    beyond = end.mass * ratios ** (-outward * end.power)
    mass = -np.diff(beyond)
    levels = math.log(end.mass * end.power / start) - (outward * end.power + 1) * np.log(
        nodes(ratios)
    )

    def joined(old: Array, new: Array) -> Array:
        return np.concatenate([old, new] if side else [np.flip(new), old])

    shorter = end._replace(mass=float(beyond[-1]))
    return replace(
        profile,
        ends=(profile.ends[0], shorter) if side else (shorter, profile.ends[1]),
        edges=joined(profile.edges, end.pivot + way * start * ratios[1:]),
        levels=joined(profile.levels, levels),
        mass=joined(profile.mass, mass),
        spans=joined(profile.spans, np.ptp(levels, axis=1)),
        errors=joined(profile.errors, mass * end.doubt),
    )


def _extent(profile: Profile) -> tuple[int, int]:
    """The panels that the grid covers: every well that holds any mass, and its tails."""
    mass = profile.mass
    wells = np.searchsorted(profile.edges, profile.interval.wells).clip(0, len(mass) - 1)
    wells = np.append(wells[profile.levels[wells].max(axis=1) > -DEPTH], mass.argmax())
    below, above = np.cumsum(mass), np.cumsum(mass[::-1])[::-1]
    first = int(np.argmax(below > _FAINT * below[wells.min()]))
    return first, len(mass) - int(np.argmax(above[::-1] > _FAINT * above[wells.max()]))


def _edges(profile: Profile, first: int, last: int, count: int, marks: Array) -> Array:
    """Cells in shares: for the moments, the CDF, the density's flanks, and what has little mass."""
    panels = profile.edges[first : last + 1]
    x = nodes(panels).ravel()
    density = np.exp(profile.levels[first:last]).ravel()
    x = np.concatenate([panels[:1], x, panels[-1:]])
    density = np.concatenate([density[:1], density, density[-1:]])
    widths, middle = np.diff(x), (density[1:] + density[:-1]) / 2
    low, median, high = np.interp([0.02, 0.5, 0.98], np.cumsum(profile.mass), profile.edges[1:])
    remoteness = np.abs(x[1:] - median) / (2 * (high - low) + widths.min() + 1e-300)
    near = widths / (1 + remoteness**2)
    for_moments, for_flanks = np.cbrt(middle) * near, middle ** (1 / 16) * near
    for_cdf = np.sqrt(np.abs(np.diff(density)) * widths) + 1e-3 * middle * widths
    # The many panels that close in on a finite end need cells only if they hold mass.
    sizes = np.diff(panels)
    worth = np.minimum(1.0, np.maximum(sizes / (0.01 * (high - low) + 1e-300), 1e-6))
    for_tails = np.append(np.outer(worth, _GAPS), 0.0)
    shares = blend((for_moments, for_cdf, for_flanks, for_tails), (0.35, 0.2, 0.35, 0.1))
    edges = spread_evenly(x, shares, count)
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
    if end.steepening or math.isfinite(profile.interval.limits[side]):
        return 1.0
    order = math.ceil(end.power - 1e-6) - 1
    width = float(np.diff(edges)[side])
    return 1 + (abs(edges[side] - end.pivot) / width / (end.power - order) if order else 0.0)
