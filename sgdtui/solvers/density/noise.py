"""Where the noise M of a diffusion vanishes, told apart from where rounding only hides it."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from sgdtui.arrays import Array
from sgdtui.theory.landscape import Landscape
from sgdtui.theory.roots import crossings, spans, touch_points
from sgdtui.theory.survey import Survey

Motion = Literal["noisy", "left", "right", "rest", "undefined"]

_ROUNDING = 1e-14  # gradients that agree to this share of their size are equal
_NEAR = 1e-3  # in scales: how far rounding can hide M beside a root or a pole
_FARTHEST_ROOT = 1e7  # in scales: past this the scan is too sparse to find every root
_LARGEST_GRADIENT = 1e100


class Stretch(NamedTuple):
    """M > 0 on a "noisy" stretch. Elsewhere M = 0, and runs move "left" or "right", or "rest"."""

    low: float
    high: float
    kind: Motion

    @property
    def ends(self) -> tuple[float, float]:
        return self.low, self.high


class NoiseScan(NamedTuple):
    stretches: list[Stretch]  # the whole line; one without noise is "rest", whatever its drift
    x: Array  # past either end, M is lost to cancellation or overflow


_scans: WeakKeyDictionary[Landscape, dict[bool, NoiseScan]] = WeakKeyDictionary()


def noise_scan(survey: Survey, markov: bool) -> NoiseScan:
    """Kept with the landscape, since the step size has no part in it."""
    known = _scans.setdefault(survey.land, {})
    if markov not in known:
        known[markov] = _scanned(_Noise(survey, markov))
    return known[markov]


def tame_points(survey: Survey) -> Array:
    """The landscape's scan, run on to 1e12 scales, as far as the gradients can be squared."""
    land = survey.land
    far = land.centre + land.scale * np.outer([-1, 1], np.logspace(0, 12, 73))
    beyond = np.stack([far[0] < land.x[0], far[1] > land.x[-1]]) & np.array(land.open_ends)[:, None]
    if beyond.any():
        tame = survey.problem.mean_square_gradient(far) < _LARGEST_GRADIENT**2
        beyond &= np.logical_and.accumulate(tame | ~beyond, axis=1)
    return np.union1d(
        land.x[~(np.maximum(-land.lowest, land.highest) > _LARGEST_GRADIENT)], far[beyond]
    )


def merged(points: Array, scale: float) -> Array:
    """The points in order, without those that differ by rounding alone."""
    points = np.sort(points)
    least = np.maximum(1e-9 * scale, 256 * np.spacing(np.abs(points)))
    return np.asarray(points[np.diff(points, prepend=-np.inf) > least])


@dataclass(frozen=True, eq=False)
class _Noise:
    survey: Survey
    markov: bool

    def deviation(self, x: Array) -> Array:
        problem = self.survey.problem
        return np.sqrt(problem.mean_square_gradient(x) if self.markov else problem.noise(x))

    def loudness(self, x: Array) -> Array:
        """√M less what rounding alone could make of it."""
        size = np.abs(self.survey.problem.mean_gradient(x)) * (1 + np.abs(x) / self.survey.scale)
        with np.errstate(invalid="ignore"):
            return self.deviation(x) - np.minimum(_ROUNDING * size, 1e300)


def _scanned(noise: _Noise) -> NoiseScan:
    land, x = noise.survey.land, tame_points(noise.survey)
    loudness = noise.loudness(x)
    heard, near = np.flatnonzero(loudness > 0), _NEAR * land.scale
    # Noise that ends at a kink has really ended. Noise that fades out is lost, not absent.
    first = heard[0] if len(heard) and not (land.kinks < x[heard[0]] + near).any() else 0
    last = heard[-1] if len(heard) and not (land.kinks > x[heard[-1]] - near).any() else len(x)
    x, loudness = x[first : last + 1], loudness[first : last + 1]
    borders = np.flatnonzero(np.diff(np.isnan(loudness)))
    searched = (loudness > 0) & (np.abs(x - land.centre) < _FARTHEST_ROOT * land.scale)
    found = [
        land.fixed_points,
        land.x[[0, -1]] if land.endless else np.empty(0),
        (x[borders] + x[borders + 1]) / 2,
        _poles(noise.survey),
        _ends_of_silence(noise, x, loudness),
        touch_points(
            noise.deviation, x, np.where(searched, noise.deviation(x), np.nan), land.scale
        ),
    ]
    cuts = merged(np.concatenate(found), land.scale)
    # Of several findings of one point, the landscape's own is the most exact.
    for exact in filter(len, (land.kinks.mean(axis=1), land.fixed_points)):
        nearest = exact[np.abs(cuts[:, None] - exact).argmin(axis=1)]
        cuts = np.where(np.abs(nearest - cuts) < 1e-7 * land.scale, nearest, cuts)
    ends = [-math.inf, *np.unique(cuts).tolist(), math.inf]
    return NoiseScan([_stretch(noise, low, high, x, loudness) for low, high in pairwise(ends)], x)


def _stretch(noise: _Noise, low: float, high: float, x: Array, loudness: Array) -> Stretch:
    if high <= x[0] or low >= x[-1]:
        return Stretch(low, high, "undefined")
    inside = loudness[np.searchsorted(x, low, "right") : np.searchsorted(x, high)]
    if len(inside) < 5:
        shares = np.sqrt(np.arange(1, 6) / 7)  # uneven, so as not to fall in step with a ripple
        inside = noise.loudness(np.interp(shares, [0, 1], [max(low, x[0]), min(high, x[-1])]))
    inside = inside[1:-1]  # the outer two may lie within rounding of an end
    if np.isnan(inside).all():
        return Stretch(low, high, "undefined")
    return Stretch(low, high, "noisy" if (inside > 0).any() else "rest")


def _poles(survey: Survey) -> Array:
    """The kinks at which the gradients blow up."""
    kinks = survey.land.kinks
    points = np.stack([kinks, kinks + _NEAR * survey.scale * np.array([-1, 1])])
    at, beside = survey.problem.mean_square_gradient(points).max(axis=2, initial=0.0)
    return np.asarray(kinks[at * 1e-14 > beside].mean(axis=1))


def _ends_of_silence(noise: _Noise, x: Array, loudness: Array) -> Array:
    """Where M stops and starts. Only at a kink can it really stop.

    Elsewhere rounding hides it: beside a pole, or beside a root of high order.
    """
    land, cuts = noise.survey.land, []
    centre, scale, kinks = land.centre, land.scale, land.kinks.mean(axis=1)
    for first, last in spans(loudness <= 0):
        sides = crossings(lambda at: -noise.loudness(at), x[max(first - 1, 0) : last + 1])
        low, high = np.sort(np.append(sides, x[[first, last - 1]]))[[0, -1]]
        away = np.maximum(low - kinks, kinks - high) / scale
        within = kinks[away <= (1e-8 if (away <= 1e-8).any() else _NEAR)]
        if len(within):
            cuts += [within[0]] * int(first > 0) + [within[-1]] * int(last < len(x))
        elif min(abs(low - centre), abs(high - centre)) < _FARTHEST_ROOT * scale:
            cuts += [(low + high) / 2] if high - low < _NEAR * scale else [low, high]
    return np.array(cuts)
