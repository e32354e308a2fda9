"""Probability laws as cells and atoms, and the distances between them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from sgdtui.arrays import Array, Indices, Mask

Side = Literal["left", "right"]
_SAME_POINT = 1e-9  # atoms this close, relative to the laws' extent, differ only by rounding


@dataclass(frozen=True, eq=False)
class Marginal:
    """The law of one variable: `mass[j]` lies evenly between `edges[j]` and `edges[j + 1]`.

    Edges are finite and never decrease. A cell of no width is an atom.
    """

    edges: Array
    mass: Array

    def __reduce__(self) -> tuple[type[Marginal], tuple[Array, Array]]:
        """What is cached does not cross between processes: it would treble the bytes."""
        return Marginal, (self.edges, self.mass)

    @classmethod
    def of_atoms(cls, points: Array, mass: Array | None = None) -> Marginal:
        """Atoms, equally likely by default, with empty cells between them. Equal ones merge."""
        mass = np.full(len(points), 1 / len(points)) if mass is None else mass
        points, which = np.unique(points, return_inverse=True)
        mass = np.bincount(which, mass).astype(float)
        return cls(np.repeat(points, 2), np.stack([mass, 0 * mass], axis=1).ravel()[:-1])

    @property
    def left(self) -> Array:
        return self.edges[:-1]

    @property
    def right(self) -> Array:
        return self.edges[1:]

    @cached_property
    def widths(self) -> Array:
        return self.edges[1:] - self.edges[:-1]

    @property
    def centres(self) -> Array:
        return self.left + self.widths / 2

    @property
    def is_atom(self) -> Mask:
        return np.asarray((self.widths == 0) & (self.mass > 0))

    @property
    def density(self) -> Array:
        """Mass per unit length: infinite at an atom."""
        at_atoms = np.where(self.is_atom, np.inf, 0.0)
        return np.divide(self.mass, self.widths, out=at_atoms, where=self.widths > 0)

    @cached_property
    def cumulative(self) -> Array:
        """The mass to the left of each edge."""
        totals = np.zeros(len(self.edges))
        self.mass.cumsum(out=totals[1:])
        return totals

    @cached_property
    def mirrored(self) -> Marginal:
        """The law of −X. Its sums run from the right, so the upper tail keeps its digits."""
        return Marginal(-self.edges[::-1], self.mass[::-1])

    @property
    def hull(self) -> tuple[float, float]:
        """The ends of the cells that hold mass."""
        held = np.flatnonzero(self.mass)
        return float(self.edges[held[0]]), float(self.edges[held[-1] + 1])

    @property
    def tails(self) -> Array:
        """For each cell, the smaller of the masses up to it and from it on, itself included."""
        return np.minimum(self.cumulative[1:], self.mirrored.cumulative[:0:-1])

    def cdf(self, x: Array, side: Side = "right") -> Array:
        """P(X ≤ x), or with side="left" P(X < x)."""
        if side == "left":
            return np.asarray(np.interp(-x, -self.edges[::-1], self.cumulative[::-1]))
        return np.asarray(np.interp(x, self.edges, self.cumulative))

    def survival(self, x: Array) -> Array:
        """P(X > x)."""
        return self.mirrored.cdf(-x, "left")

    def quantile(self, share: Array) -> Array:
        return np.asarray(np.interp(share * self.cumulative[-1], self.cumulative, self.edges))

    def joined(self, kept: Indices) -> Marginal:
        """The law on fewer cells. `kept` counts the edges that remain, the first and last too."""
        return Marginal(self.edges[kept], np.add.reduceat(self.mass, kept[:-1]))

    def mass_between(self, edges: Array) -> Array:
        """The mass in each (edges[j], edges[j + 1]], to full relative accuracy however small."""
        points = np.union1d(self.edges, edges)
        cell = np.searchsorted(self.edges, points[:-1], "right") - 1
        inside = (cell >= 0) & (cell < len(self.mass))
        cell, atoms = cell[inside], self.is_atom
        pieces = self.mass[cell] * (np.diff(points)[inside] / self.widths[cell])
        place = np.searchsorted(edges, np.concatenate([points[1:][inside], self.left[atoms]]))
        totals = np.bincount(place, np.concatenate([pieces, self.mass[atoms]]), len(edges) + 1)
        return totals[1:-1].astype(float)


@dataclass(frozen=True, eq=False)
class Planar:
    """The law of two variables: `mass[i, j]` lies evenly on a rectangle between the `edges`."""

    edges: tuple[Array, Array]
    mass: Array

    def marginal(self, variable: int) -> Marginal:
        return Marginal(self.edges[variable], self.mass.sum(axis=1 - variable))


class Estimate(NamedTuple):
    """A figure and an upper estimate of its error: five standard errors, for a sample.

    The value is NaN where the figure does not exist, and the error where it has no bound.
    """

    value: float
    error: float


class Statistic(Enum):
    """The expectations that the checks need of every law. `checks.statistics` defines them."""

    GRADIENT = auto()
    BALANCE = auto()
    DISTANCE = auto()
    OUTSIDE = auto()
    SECOND = auto()
    THIRD = auto()
    FOURTH = auto()


@dataclass(frozen=True, eq=False)
class Law:
    """One law of a solver. A figure that does not exist is NaN, and an unbounded end infinite."""

    marginals: tuple[Marginal, ...]
    mean: Array  # (d,)
    covariance: Array  # (d, d)
    support: Array  # (d, 2)
    error: float  # upper estimate of the Wasserstein-1 distance from the method's true law
    cdf_error: float  # the same for the largest difference between CDFs
    expectations: Mapping[str | Statistic, Estimate] = field(default_factory=dict)
    weight: float = 1.0  # the chance of ending in this law, from the start
    tail_index: float = math.inf  # moments below this order exist
    period: int = 1
    wells: tuple[float, ...] = ()  # the mass of each of the theory's wells, left to right
    by_loss: Array | None = None  # (losses, cells): the first marginal's mass, by active loss
    planar: Planar | None = None  # the joint law, where there are two variables and a grid
    sample: Array | None = None  # (d, some thousands) draws, where there are several and no grid
    mean_error: Array | None = None  # standard errors, where the law is sampled
    covariance_error: Array | None = None

    @property
    def observables(self) -> dict[str, Estimate]:
        return {key: value for key, value in self.expectations.items() if isinstance(key, str)}


class Distances(NamedTuple):
    """`l1` and `linf` compare densities (NaN with atoms); `ks` and `w1` compare CDFs."""

    l1: float
    linf: float
    ks: float
    w1: float


def highest_moment(tail_index: float) -> int:
    """The highest order, up to the checks' 4, that a heavy tail leaves; 0 if it is not heavy."""
    return 0 if math.isinf(tail_index) else min(math.ceil(tail_index) - 1, 4)


def mixture(laws: Sequence[Law], variable: int = 0) -> Marginal:
    """The laws mixed by weight: where a run from the start ends, if it does not diverge."""
    return mix([law.marginals[variable] for law in laws], mixing_weights(laws))


def mixing_weights(laws: Sequence[Law]) -> Array:
    """They sum to 1, and are equal where the laws' own are not known."""
    weights = np.array([law.weight for law in laws])
    if not weights.sum() > 0:
        weights = np.ones(len(laws))
    return np.asarray(weights / weights.sum())


def mix(marginals: Sequence[Marginal], weights: Array) -> Marginal:
    if len(marginals) == 1:
        return marginals[0]
    atoms = np.unique(np.concatenate([each.left[each.is_atom] for each in marginals]))
    points = np.unique(np.concatenate([each.edges for each in marginals]))
    edges = np.sort(np.concatenate([points, atoms]))
    mass = np.zeros(len(edges) - 1)
    for each, weight in zip(marginals, weights, strict=True):
        spread = Marginal(each.edges, np.where(each.is_atom, 0.0, each.mass))
        mass[np.diff(edges) > 0] += weight * spread.mass_between(points)
        places = np.searchsorted(edges, each.left[each.is_atom])
        np.add.at(mass, places, weight * each.mass[each.is_atom])
    return Marginal(edges, mass)


def cdf_gap(a: Marginal, b: Marginal) -> tuple[Array, Array, Array]:
    """The two grids merged, and a's CDF less b's at the left and right end of each merged cell."""
    points = np.union1d(a.edges, b.edges)
    # In the upper tail both CDFs round to 1, and far out that rounding would add up.
    middle = points.searchsorted(a.quantile(np.array(0.5)), "right")
    lower, upper = points[:middle], -points[middle:][::-1]

    def gap(side: Side, flipped: Side) -> Array:
        above = b.mirrored.cdf(upper, flipped) - a.mirrored.cdf(upper, flipped)
        return np.concatenate([a.cdf(lower, side) - b.cdf(lower, side), above[::-1]])

    after = gap("right", "left")
    before = after if a.widths.all() and b.widths.all() else gap("left", "right")
    return points, after[:-1], before[1:]


def furthest(a: Sequence[Law], b: Sequence[Law]) -> Distances:
    """Each distance between two solvers' mixed laws, at its largest over the variables.

    Where both put a variable on one point, to rounding beside the others, they do not differ.
    """
    pairs = [(mixture(a, v), mixture(b, v)) for v in range(len(a[0].marginals))]
    found = np.array([distances(*pair) for pair in pairs])
    if len(pairs) > 1:
        bulk = max(np.abs(ours.quantile(np.array([0.01, 0.99]))).max() for ours, _ in pairs)
        found[found[:, 3] <= _SAME_POINT * bulk, :3] = 0.0
    if min(law.tail_index for law in (*a, *b)) <= 1:  # it would only tell where the grids end
        found[:, 3] = math.nan
    return Distances(*found.max(axis=0).tolist())


def distances(a: Marginal, b: Marginal) -> Distances:
    points, start, end = cdf_gap(a, b)
    widths, size = np.diff(points), np.abs(start) + np.abs(end)
    # The gap is linear on each cell, so its area is a trapezium or two triangles.
    crossing = np.divide(start**2 + end**2, size, out=size.copy(), where=start * end < 0)
    w1 = float(np.sum(widths * crossing) / 2)
    gap = np.maximum(np.abs(start), np.abs(end))
    if a.is_atom.any() or b.is_atom.any():
        bulk = np.abs(a.quantile(np.array([0.01, 0.99]))).max()
        seen = widths > _SAME_POINT * max(bulk, 1e-3 * np.ptp(b.centres))
        return Distances(math.nan, math.nan, float(gap[seen].max(initial=0.0)), w1)
    return Distances(*_of_densities(a, b, points), float(gap.max(initial=0.0)), w1)


def _of_densities(a: Marginal, b: Marginal, points: Array) -> tuple[float, float]:
    """L¹ and L∞ on the coarser grid, and beyond it on the other. `points` are all their edges."""
    coarser = max(a, b, key=lambda each: each.mass @ np.log(np.maximum(each.widths, 1e-300)))
    is_edge = (points < coarser.edges[0]) | (points > coarser.edges[-1])
    is_edge[points.searchsorted(coarser.edges)] = True
    (kept,) = is_edge.nonzero()
    difference = np.abs(np.add.reduceat(_cut_at(a, points) - _cut_at(b, points), kept[:-1]))
    with np.errstate(over="ignore"):
        return float(difference.sum()), float((difference / np.diff(points[kept])).max())


def _cut_at(marginal: Marginal, points: Array) -> Array:
    """The mass between rising points that include all the edges of a law without atoms."""
    places = points.searchsorted(marginal.edges)
    parts, first, last = places[1:] - places[:-1], places[0], places[-1]
    mass = np.zeros(len(points) - 1)
    shares = (points[first + 1 : last + 1] - points[first:last]) / marginal.widths.repeat(parts)
    mass[first:last] = marginal.mass.repeat(parts) * shares
    return mass
