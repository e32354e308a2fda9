"""The laws of affine steps x ← s_k x + c_k that have a closed form.

Each function gives a Form, or None if the steps lack its structure. Positions are measured from
the steps' own centre.
"""

import math
from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np

from sgdtui.arrays import Array
from sgdtui.law import Marginal
from sgdtui.solvers.density import cells
from sgdtui.solvers.settings import DEFAULT_TOLERANCE
from sgdtui.solvers.slack import by_thirds, in_thirds

_CLOSE = 1e-10  # structure that holds to this is taken as exact; the error allows for it
_MOST_UNIFORMS = 8
_MOST_ATOMS = 1 << 15
_SELF_SIMILAR_CELLS = 1 << 14


class Maps(NamedTuple):
    p: Array
    slopes: Array
    shifts: Array


class Form(NamedTuple):
    name: str
    marginal: Marginal
    slack: Array


def distinct(maps: Maps) -> Maps:
    """Equal maps as one."""
    size = np.abs(maps.shifts).max() or 1.0
    keys = np.round(np.stack([maps.slopes, maps.shifts / size], axis=1), 13) + 0.0
    _, firsts, which = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    return Maps(np.bincount(which, maps.p).astype(float), maps.slopes[firsts], maps.shifts[firsts])


def symmetric_form(
    name: str,
    below: Callable[[Array], Array],
    middle: float,
    radius: float,
    shares: Array,
    misfit: float,
) -> Form:
    """A symmetric law on cells with edges at `shares` of the radius, which run from −1 to 1.

    `below(u)` is the mass within u radii of the low end. Each tail is taken from its own end, and
    so keeps its digits.
    """
    thirds = in_thirds(shares)
    lower, upper = below(1 + np.minimum(thirds, 0)), below(1 - np.maximum(thirds, 0))
    parts = np.maximum(np.diff(lower) - np.diff(upper), 0).reshape(-1, 3)
    mass, slack = by_thirds(parts)
    return Form(name, Marginal(middle + radius * shares, mass), slack + misfit)


def sum_of_uniforms(maps: Maps, batch: int, count: int | None) -> Form | None:
    """n equally likely, evenly spaced maps of slope ±n^(−1/k) add k uniform laws, digit by digit.

    A batch averages independent copies of that law.
    """
    p, slopes, shifts = maps
    n, slope = len(p), float(np.abs(slopes).mean())
    if n < 2 or not 0 < slope < 1 or (batch > 1 and np.ptp(slopes) > _CLOSE):
        return None
    k = round(-math.log(n) / math.log(slope))
    middle = float(p @ shifts / (1 - p @ slopes))
    moves = np.sort(slopes * middle + shifts - middle)
    gap = float(np.ptp(moves)) / (n - 1)
    if not gap > 0 or not 1 <= k * batch <= _MOST_UNIFORMS:
        return None
    misfits = [np.abs(slopes) ** k * n - 1, p * n - 1, np.diff(moves) / gap - 1]
    misfit = float(np.abs(np.concatenate(misfits)).max())
    if misfit > _CLOSE:
        return None
    widths = np.tile(n * gap * slope ** np.arange(k), batch) / batch
    radius, order = float(widths.sum()) / 2, len(widths)
    subsets = np.array(list(product((0, 1), repeat=order)))
    corners, signs = subsets @ widths / radius, (-1.0) ** subsets.sum(axis=1)
    volume = math.factorial(order) * np.prod(widths / radius)

    def below(u: Array) -> Array:
        terms = zip(corners[corners < 1], signs[corners < 1], strict=True)
        return np.asarray(sum(sign * np.maximum(u - at, 0) ** order for at, sign in terms) / volume)

    names = {1: "uniform", 2: "triangle" if k == 1 else "trapezoid"}
    shares = cells.snapped(np.linspace(-1, 1, (count or 2 * cells.DEFAULT_CELLS) + 1), corners - 1)
    name = names.get(order, f"sum of {order} uniforms")
    return symmetric_form(name, below, middle, radius, shares, 8 * misfit + 1e-13)


def self_similar(maps: Maps, low: float, high: float, count: int | None) -> Form | None:
    """Images of the trap that do not overlap each hold a small copy of the whole law."""
    p, slopes, shifts = maps
    width = high - low
    if not 0 < width < math.inf or len(p) < 2 or not slopes.all():
        return None
    starts = (slopes * low + shifts - low) / width  # the maps, on the trap scaled to [0, 1]
    images = np.sort([starts, starts + slopes], axis=0)
    images = images[:, np.argsort(images[0])]
    gaps = images[0, 1:] - images[1, :-1]
    if gaps.min() < -_CLOSE:
        return None
    overlap = max(-float(gaps.min()), 0.0)
    misfit = float(np.abs(p - np.abs(slopes)).sum()) + overlap
    if misfit <= _CLOSE:
        shares = np.linspace(-1, 1, (count or cells.DEFAULT_CELLS) + 1)
        return symmetric_form(
            "uniform", lambda u: u / 2, low + width / 2, width / 2, shares, 8 * misfit
        )
    finest = 4096 * math.ulp(max(abs(low), abs(high))) / width
    origin, length, mass = _copies(
        Maps(p, slopes, starts), count or _SELF_SIMILAR_CELLS // 2, finest
    )
    ends = np.sort([origin, origin + length], axis=0)
    order = np.argsort(ends[0])
    tiled = gaps.max() <= _CLOSE
    edges = np.append(ends[0, order], 1.0) if tiled else ends[:, order].T.ravel()
    mass = mass[order] if tiled else np.stack([mass[order], 0 * mass], axis=1).ravel()[:-1]
    marginal = Marginal(low + width * np.maximum.accumulate(edges), mass)
    slack = mass
    if count:
        marginal, slack = _recut(marginal, count)
    return Form("self-similar" if tiled else "Cantor", marginal, slack + 8 * overlap)


def _copies(maps: Maps, count: int, finest: float) -> tuple[Array, Array, Array]:
    """The heaviest copies are replaced by their own copies, until there are `count`."""
    origin, length, mass = np.zeros(1), np.ones(1), np.ones(1)
    for _ in range(2000):
        wide = np.abs(length) > finest
        if len(mass) >= count or not wide.any():
            break
        split = np.flatnonzero(wide & (mass > 0.6 * mass[wide].max()))
        split = split[: math.ceil((count - len(mass)) / (len(maps.p) - 1))]
        parts = (
            origin[split, None] + np.outer(length[split], maps.shifts),
            np.outer(length[split], maps.slopes),
            np.outer(mass[split], maps.p),
        )
        origin, length, mass = (
            np.append(np.delete(old, split), new)
            for old, new in zip((origin, length, mass), parts, strict=True)
        )
    return origin, length, mass


def _recut(marginal: Marginal, count: int) -> tuple[Marginal, Array]:
    """The law on exactly `count` cells, and the slack of each: the mass of the copies it meets."""
    have = len(marginal.mass)
    places = np.linspace(0, have, count + 1)
    places = np.round(places) if have >= count else places
    edges, cumulative, under, over = (
        np.interp(at, np.arange(have + 1), values)
        for at, values in (
            (places, marginal.edges),
            (places, marginal.cumulative),
            (np.floor(places[:-1]), marginal.cumulative),
            (np.ceil(places[1:]), marginal.cumulative),
        )
    )
    return Marginal(edges, np.diff(cumulative)), over - under


def respawning(maps: Maps) -> Form | None:
    """A map of slope 0 restarts every run, so the law is the restart's images under the others."""
    p, slopes, shifts = maps
    flat = slopes == 0
    if not flat.any():
        return None
    others = Maps(p[~flat], slopes[~flat], shifts[~flat])
    follow = _orbit if len(others.p) == 1 else _tree
    places, mass, rest = follow(others, shifts[flat], p[flat])
    if rest > DEFAULT_TOLERANCE:
        return None
    marginal = Marginal.of_atoms(places, mass / mass.sum())
    # What is left out lies further off than any atom, if the other maps stretch.
    growth = [others.p @ np.abs(others.slopes) ** order for order in range(5)]
    slack = np.full(len(marginal.mass), 4 * rest / (1 - max(each for each in growth if each < 1)))
    return Form(f"{len(marginal.mass) // 2 + 1} atoms", marginal, slack)


def _orbit(other: Maps, places: Array, mass: Array) -> tuple[Array, Array, float]:
    """Atoms of geometric masses along the orbits of one map, and the mass that is left out."""
    p, slope, shift = (float(each[0]) for each in other)
    stretching = abs(slope) > 1
    wanted = math.log(1e-60 if stretching else 1e-17) / math.log(p)
    limit = 130 / math.log(abs(slope)) if stretching else math.inf  # x⁴ must not overflow
    k = np.arange(math.ceil(min(wanted, limit, max(2, _MOST_ATOMS / len(places)))))[:, None]
    if slope == 1:
        orbit = places + k * shift
    else:
        fixed = shift / (1 - slope)
        orbit = np.where(k > 0, fixed + slope**k * (places - fixed), places)
    return orbit.ravel(), (mass * p**k).ravel(), p ** len(k)


def _tree(others: Maps, places: Array, mass: Array) -> tuple[Array, Array, float]:
    """The same for any number of maps, generation by generation."""
    found, weights = [places], [mass]
    rest = float(others.p.sum())
    while rest > 1e-17 and sum(map(len, found)) + len(places) * len(others.p) <= _MOST_ATOMS:
        images = np.outer(others.slopes, places) + others.shifts[:, None]
        if np.abs(images).max() > 1e60:
            break
        places, which = np.unique(images.ravel(), return_inverse=True)
        mass = np.bincount(which, np.outer(others.p, mass).ravel()).astype(float)
        found.append(places)
        weights.append(mass)
        rest *= float(others.p.sum())
    return np.concatenate(found), np.concatenate(weights), rest
