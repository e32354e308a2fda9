"""Adaptive quadrature of a density ρ = exp(A + ∫B), in logarithms throughout.

The interval is cut into panels of Gauss nodes, which are split until A, B and ρ are resolved.
Panels halve towards each end, and what lies past the last is continued as a power law.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre
from sgdtui_kernels.quadrature import judge, sum_outward, summarise

from sgdtui.arrays import Array, Indices

Terms = Callable[[Array], tuple[Array, Array]]
"""A and B at the points of a flat, increasing array. A is −∞ where the density is 0."""

NODES, WEIGHTS = legendre.leggauss(16)
TO_LEGENDRE = np.linalg.inv(legendre.legvander(NODES, 15)).T
DEPTH = 690.0  # masses below exp(−DEPTH) are beyond floating point

_SHARES = (NODES + 1) / 2
_FROM_LEFT = TO_LEGENDRE @ legendre.legval(NODES, legendre.legint(np.eye(16), lbnd=-1))
_FROM_RIGHT = _FROM_LEFT[::-1, ::-1].copy()
_LAST_TERMS = np.ascontiguousarray(TO_LEGENDRE[:, -2:])
_BOTH = np.ones(2)
_TOLERANCE = 1e-11
MOST_PANELS = 6000
_MOST_ROUNDS = 40
_LEAST_INDEX = 1e-4  # an index this small cannot be told from 0


@dataclass(frozen=True, eq=False)
class Interval:
    """Where a density lives, and what is known of it beforehand."""

    low: float
    high: float
    centre: float
    scale: float
    reach: tuple[float, float]  # how far towards an infinite end the terms can be trusted
    marks: Array = field(default_factory=lambda: np.empty(0))  # kinks, jumps and narrow features
    wells: Array = field(default_factory=lambda: np.empty(0))  # peaks that matter however light
    panels: int = MOST_PANELS  # that can be afforded

    @property
    def limits(self) -> tuple[float, float]:
        return self.low, self.high


class End(NamedTuple):
    """The mass past the last panel, which falls like (distance from `pivot`)^∓power."""

    power: float  # the index: 0 where the density is not integrable
    doubt: float  # the relative error of the index
    steepening: bool  # the density falls faster than any power
    pivot: float
    level: bool  # ∫B has a finite limit
    mass: float = 0.0
    factor: float = 0.0  # exp ∫B at the last panel's edge, on the scale of the normalised density


@dataclass(frozen=True, eq=False)
class Profile:
    """A normalised density. If it is not `integrable`, only the indices of its ends hold."""

    interval: Interval
    ends: tuple[End, End]
    edges: Array
    levels: Array  # log ρ at each panel's nodes
    mass: Array
    spans: Array  # the range of log ρ on each panel
    errors: Array  # each panel's part of the CDF's error

    @property
    def integrable(self) -> bool:
        return all(end.power > 0 for end in self.ends)

    @property
    def error(self) -> float:
        return float(self.errors.sum()) + sum(end.mass * end.doubt for end in self.ends)

    @property
    def tail_index(self) -> float:
        return min(
            float(f"{end.power:.7g}") if math.isinf(limit) and not end.steepening else math.inf
            for end, limit in zip(self.ends, self.interval.limits, strict=True)
        )

    def moments(self) -> tuple[float, float]:
        """The mean and the variance; NaN where they do not exist."""
        origin = float(self.edges[self.mass.argmax()])
        x = nodes(self.edges - origin)
        mass = np.exp(self.levels) * WEIGHTS * (np.diff(self.edges)[:, None] / 2)
        mean = self._moment(1, origin, x, mass)
        return origin + mean, self._moment(2, origin + mean, x - mean, mass)

    def _moment(self, order: int, about: float, x: Array, mass: Array) -> float:
        if self.tail_index <= order:
            return math.nan
        total = float(np.vdot(mass, x**order))
        edges = self.edges[[0, -1]]
        for end, limit, edge in zip(self.ends, self.interval.limits, edges, strict=True):
            heavy = math.isinf(limit) and order < end.power < math.inf
            stretch = end.power / (end.power - order) if heavy else 1.0
            total += end.mass * float(edge - about) ** order * stretch
        return total


class _Panels(NamedTuple):
    levels: Array
    heights: Array  # ∫B at the edges
    log_mass: Array
    spans: Array
    peaks: Array


def nodes(edges: Array) -> Array:
    return edges[:-1, None] + (edges[1:] - edges[:-1])[:, None] * _SHARES


def integrate(terms: Terms, interval: Interval) -> Profile:
    with np.errstate(all="ignore"):
        edges, ladders = _first_edges(interval)
        a, b = _sample(terms, nodes(edges))
        anchor = float(interval.wells[0] if len(interval.wells) else interval.centre)
        panels = _assemble(edges, a, b, anchor)
        ends = [_end(interval, side, ladders[side], edges, panels) for side in (0, 1)]
        errors = np.zeros(len(a))
        for rounds_left in range(_MOST_ROUNDS if min(end.power for end in ends) > 0 else 0, 0, -1):
            errors, pieces = _judge(interval, edges, a, b, panels)
            if pieces.max() == 1 or rounds_left == 1:
                break
            anchor = float(edges[panels.log_mass.argmax()])
            edges, a, b = _split(terms, edges, a, b, pieces)
            panels = _assemble(edges, a, b, anchor)
        return _normalised(interval, ends, ladders, edges, panels, errors)


def _first_edges(interval: Interval) -> tuple[Array, list[Array]]:
    """The first panels, and for each end the edges that halve towards it, outermost first."""
    low, high, scale = interval.low, interval.high, interval.scale
    extent = min(
        high - low, max(scale, min(abs(low - interval.centre), abs(high - interval.centre)))
    )
    centre = min(max(interval.centre, low), high)
    ladders = []
    for sign, end, reach in zip((-1, 1), (low, high), interval.reach, strict=True):
        if math.isinf(end):
            far = max(sign * (reach - centre), scale / 8)
            rungs = max(8, math.ceil(math.log2(far / scale)) + 2)
            ladders.append(centre + sign * far * 0.5 ** np.arange(rungs))
        else:
            # Nearer than this, rounding costs more than the power law does.
            near = min(max(math.ulp(end), 1e-21 * extent) ** 0.6 * extent**0.4, extent / 256)
            rungs = max(6, math.floor(math.log2(min(high - low, 2 * extent) / near)))
            ladders.append(end - sign * 2.0 ** (math.floor(math.log2(near)) + np.arange(rungs)))
    first, last = ladders[0][0], ladders[1][0]
    even = centre + scale * np.arange(-12, 13) / 8
    bridge = scale * 2.0 ** np.arange(math.log2(max(last - first, scale) / scale))
    across = [centre + way * bridge for way, end in ((-1, low), (1, high)) if math.isfinite(end)]
    edges = np.unique(np.concatenate([*ladders, *across, even, interval.marks, interval.wells]))
    return edges[(edges >= first) & (edges <= last)], ladders


def _sample(terms: Terms, x: Array) -> tuple[Array, Array]:
    a, b = terms(x.ravel())
    return a.reshape(x.shape), b.reshape(x.shape)


def _assemble(edges: Array, a: Array, b: Array, anchor: float) -> _Panels:
    half = (edges[1:] - edges[:-1]) / 2
    scaled = np.clip(b * half[:, None], -1e250, 1e250)
    rises, heights = scaled @ WEIGHTS, np.empty(len(edges))
    at = min(int(np.searchsorted(edges, anchor)), len(half))
    sum_outward(rises, at, heights)
    # Each panel is integrated from its side nearer the anchor.
    climbs = np.concatenate([-scaled[:at] @ _FROM_RIGHT, scaled[at:] @ _FROM_LEFT])
    levels = np.empty_like(a)
    summary = np.empty((3, len(half)))
    summarise(a, scaled, climbs, heights, at, WEIGHTS, levels, summary)
    sizes = np.log(half)
    return _Panels(levels, heights, summary[0] + sizes, summary[1], summary[2] + sizes)


def _rung(ladder: Array, rung: int, edges: Array, panels: _Panels) -> float:
    """The log of the mass between two neighbouring edges of a ladder."""
    first, last = sorted(edges.searchsorted(ladder[rung : rung + 2]).tolist())
    return float(np.logaddexp.reduce(panels.log_mass[first:last]))


def _end(interval: Interval, side: int, ladder: Array, edges: Array, panels: _Panels) -> End:
    """The index of an end, from how the mass falls from one halving to the next."""
    limit = interval.limits[side]
    infinite = math.isinf(limit)
    pivot = min(max(interval.centre, interval.low), interval.high) if infinite else limit
    gap, back = (max(1, len(ladder) // 6), len(ladder) // 2) if infinite else (2, 2)
    outer, inner = (
        (_rung(ladder, k + gap, edges, panels) - _rung(ladder, k, edges, panels))
        / (gap * math.log(2))
        for k in (0, back)
    )
    outermost, next_in = panels.heights[edges.searchsorted(ladder[:2])].tolist()
    level = not infinite and abs(next_in - outermost) < 1e-3
    if math.isnan(outer) or outer > 1e4:
        return End(math.inf, 0.0, True, pivot, level)
    if outer < _LEAST_INDEX:
        return End(0.0, 0.0, False, pivot, level)
    doubt = min(1.0, 2 * abs(outer - inner) / outer)
    return End(outer, doubt, outer > 1.4 * inner and outer > 3, pivot, level)


def _judge(
    interval: Interval, edges: Array, a: Array, b: Array, panels: _Panels
) -> tuple[Array, Indices]:
    """Each panel's part of the CDF's error, and the number of pieces to cut it into."""
    total, facts = np.logaddexp.reduce(panels.log_mass), np.empty((5, len(a)))
    share, depth = np.exp(panels.log_mass - total), total - panels.peaks
    facts[0], facts[1], facts[2] = share, np.where(depth < DEPTH, depth, np.inf), panels.spans
    facts[3], facts[4] = (np.abs(each @ _LAST_TERMS) @ _BOTH for each in (a, b))
    found = np.minimum(edges.searchsorted(interval.wells), len(a) - 1)
    wells = [*found[depth[found] < DEPTH].tolist(), int(share.argmax())]
    verdict = np.empty((3, len(a)))
    judge(facts, edges, panels.heights, min(wells), max(wells), _TOLERANCE, verdict)
    pieces, room = verdict[1].astype(np.intp), (interval.panels - len(a)) // 2
    if pieces.sum() - len(a) > room:
        order = np.argsort(-verdict[2], kind="stable")
        pieces[order[np.cumsum(pieces[order] - 1) > room]] = 1
    return verdict[0], pieces


def _split(
    terms: Terms, edges: Array, a: Array, b: Array, pieces: Indices
) -> tuple[Array, Array, Array]:
    parent = np.repeat(np.arange(len(pieces)), pieces)
    place = np.arange(len(parent)) - (np.cumsum(pieces) - pieces)[parent]
    edges = np.append(edges[parent] + (np.diff(edges) / pieces)[parent] * place, edges[-1])
    a, b, new = a[parent], b[parent], pieces[parent] > 1
    a[new], b[new] = _sample(terms, nodes(edges)[new])
    return edges, a, b


def _normalised(
    interval: Interval,
    ends: list[End],
    ladders: list[Array],
    edges: Array,
    panels: _Panels,
    errors: Array,
) -> Profile:
    beyond = [
        _rung(ladder, 0, edges, panels) - np.log(np.expm1(end.power * math.log(2)))
        if end.power > 0
        else -math.inf
        for end, ladder in zip(ends, ladders, strict=True)
    ]
    total = np.logaddexp.reduce(np.append(panels.log_mass, beyond))
    low, high = (
        end._replace(mass=float(np.exp(mass - total)), factor=float(np.exp(height - total)))
        for end, mass, height in zip(ends, beyond, panels.heights[[0, -1]], strict=True)
    )
    mass = np.exp(panels.log_mass - total)
    return Profile(interval, (low, high), edges, panels.levels - total, mass, panels.spans, errors)
