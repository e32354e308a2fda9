"""The coefficients of ∂ρ/∂t = (Uρ + (η/2)(Mρ)′)′, and the stretches that M cuts the line into."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from sgdtui.arrays import Array
from sgdtui.solvers.density.quadrature import Interval
from sgdtui.theory.landscape import Landscape
from sgdtui.theory.roots import crossings, touch_points
from sgdtui.theory.survey import Survey

_ROUNDING = 1e-14  # gradients that agree to this share of their size are equal


class Stretch(NamedTuple):
    """M > 0 on a "noisy" stretch. Elsewhere M = 0, and runs move "left" or "right", or "rest"."""

    low: float
    high: float
    kind: Literal["noisy", "left", "right", "rest", "undefined"]


class _Scan(NamedTuple):
    cuts: Array  # the roots of M, and the ends of the stretches where it is 0 or undefined
    reach: tuple[float, float]


_scans: WeakKeyDictionary[Landscape, dict[bool, _Scan]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Equation:
    survey: Survey
    corrected: bool  # U = F′(1 + ηF″/2), and not F′
    markov: bool  # M = D + F′², and not D

    @property
    def eta(self) -> float:
        return self.survey.problem.eta

    @property
    def reach(self) -> tuple[float, float]:
        """Past these points M or U/M is lost to cancellation or overflow."""
        return self._scan().reach

    def coefficients(self, x: Array) -> tuple[Array, Array]:
        """U and M."""
        problem = self.survey.problem
        with np.errstate(all="ignore"):
            slope, noise = problem.mean_gradient(x), problem.noise(x)
            factor = 1 + self.eta / 2 * problem.mean_curvature(x) if self.corrected else 1.0
            return slope * factor, noise + slope**2 if self.markov else noise

    def drift(self, x: Array) -> Array:
        return self.coefficients(x)[0]

    def terms(self, x: Array) -> tuple[Array, Array]:
        """The stationary density exp(−(2/η) ∫ U/M) / M, as the quadrature takes it."""
        drift, noise = self.coefficients(x)
        noise = np.fmax(noise, np.fmax((1e-18 * drift) ** 2, 1e-300))
        slope = -2 / self.eta * drift / noise
        return -np.log(noise), np.where(np.isnan(slope), 0.0, slope)

    def interval(self, stretch: Stretch) -> Interval:
        return interval_of(self.survey, stretch.low, stretch.high, self.reach)

    def nudge(self, x: float) -> float:
        """A distance from x that is beyond rounding, and short beside every feature."""
        return max(1e-8 * self.survey.scale, 1024 * math.ulp(x))

    def stretches(self) -> list[Stretch]:
        """The whole line, left to right."""
        land, (cuts, reach) = self.survey.land, self._scan()
        x = land.x[(land.x >= reach[0]) & (land.x <= reach[1])]
        ends = np.concatenate([[-math.inf], cuts, [math.inf]])
        firsts, lasts = np.searchsorted(x, ends[:-1], "right"), np.searchsorted(x, ends[1:])
        near = np.clip(ends, x[0], x[-1])
        probes = np.where(
            lasts - firsts > 2,
            x[((firsts + lasts) // 2).clip(max=len(x) - 1)],
            near[:-1] / 2 + near[1:] / 2,
        )
        audible = self._loudness(probes)
        found = []
        for k, (low, high) in enumerate(pairwise(ends.tolist())):
            if np.isnan(audible[k]) or high <= x[0] or low >= x[-1]:
                found.append(Stretch(low, high, "undefined"))
            elif audible[k] > 0:
                found.append(Stretch(low, high, "noisy"))
            else:
                found += self._flows(low, high, x[firsts[k] : lasts[k]])
        return found

    def _flows(self, low: float, high: float, x: Array) -> list[Stretch]:
        """A stretch without noise, cut where the drift stops or turns."""
        stops = [crossings(self.drift, x), crossings(lambda at: -self.drift(at), x)]
        cuts = self._merged(np.concatenate([*stops, self.survey.land.fixed_points]))
        inner = [
            cut for cut in cuts.tolist() if low + self.nudge(cut) < cut < high - self.nudge(cut)
        ]
        flows = []
        for first, last in pairwise([low, *inner, high]):
            inside = x[(x > first) & (x < last)]
            probe = (
                inside[len(inside) // 2] if len(inside) > 2 else np.nan_to_num(first / 2 + last / 2)
            )
            drift = self.drift(np.array([probe]))[0]
            flows.append(
                Stretch(first, last, "left" if drift > 0 else "right" if drift else "rest")
            )
        return flows

    def _merged(self, points: Array) -> Array:
        points = np.sort(points)
        least = np.maximum(1e-9 * self.survey.scale, 256 * np.spacing(np.abs(points)))
        return points[np.diff(points, prepend=-np.inf) > least]

    def _deviation(self, x: Array) -> Array:
        problem = self.survey.problem
        return np.sqrt(problem.mean_square_gradient(x) if self.markov else problem.noise(x))

    def _loudness(self, x: Array) -> Array:
        """√M less what rounding alone could make of it."""
        size = np.abs(self.survey.problem.mean_gradient(x)) * (1 + np.abs(x) / self.survey.scale)
        with np.errstate(invalid="ignore"):
            return self._deviation(x) - np.minimum(_ROUNDING * size, 1e300)

    def _scan(self) -> _Scan:
        """Kept with the landscape, since the step size has no part in it."""
        known = _scans.setdefault(self.survey.land, {})
        if self.markov not in known:
            known[self.markov] = self._scanned()
        return known[self.markov]

    def _scanned(self) -> _Scan:
        land = self.survey.land
        x, loudness = land.x, self._loudness(land.x)
        tame = ~(np.maximum(-land.lowest, land.highest) > 1e100)
        heard = np.flatnonzero((loudness > 0) & tame)
        first, last = np.flatnonzero(tame)[[0, -1]]
        # Noise that ends at a kink has really ended. Noise that fades out is lost, not absent.
        if len(heard) and not (land.kinks < x[heard[0]]).any():
            first = heard[0]
        if len(heard) and not (land.kinks > x[heard[-1]]).any():
            last = heard[-1]
        x, loudness = x[first : last + 1], loudness[first : last + 1]
        undefined = np.isnan(loudness)
        borders = np.flatnonzero(undefined[1:] != undefined[:-1])
        cuts = [
            land.fixed_points,
            (x[borders] + x[borders + 1]) / 2,
            land.x[[0, -1]] if land.endless else np.empty(0),
        ]
        if (loudness <= 0).any():
            cuts.append(crossings(lambda at: -self._loudness(at), x))
        deviation = np.where(loudness > 0, self._deviation(x), np.nan)
        cuts.append(touch_points(self._deviation, x, deviation, land.scale))
        # Of several findings of one point, the landscape's own is the most exact.
        points = self._merged(np.concatenate(cuts))
        for exact in (land.kinks.mean(axis=1), land.fixed_points):
            if len(exact) and len(points):
                nearest = exact[np.abs(points[:, None] - exact).argmin(axis=1)]
                points = np.where(np.abs(nearest - points) < 1e-7 * land.scale, nearest, points)
        return _Scan(np.unique(points), (float(x[0]), float(x[-1])))


def interval_of(survey: Survey, low: float, high: float, reach: tuple[float, float]) -> Interval:
    """An interval of a problem, with the features that the landscape found in it."""
    land = survey.land
    marks, wells = (x[(x > low) & (x < high)] for x in (land.kinks.mean(axis=1), land.minimisers))
    return Interval(low, high, land.centre, land.scale, reach, marks, wells)
