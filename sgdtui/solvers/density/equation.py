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
    stretches: list[Stretch]  # one without noise is "rest", whatever its drift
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
        x, (stretches, reach) = self.survey.land.x, self._scan()
        found = []
        for low, high, kind in stretches:
            if kind == "rest":
                found += self._flows(
                    low, high, x[(x > max(low, reach[0])) & (x < min(high, reach[1]))]
                )
            else:
                found.append(Stretch(low, high, kind))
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
        return np.asarray(points[np.diff(points, prepend=-np.inf) > least])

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
        deviation, loudness = self._deviation(land.x), self._loudness(land.x)
        tame = np.flatnonzero(~(np.maximum(-land.lowest, land.highest) > 1e100))
        first, last = tame[[0, -1]]
        heard = tame[loudness[tame] > 0]
        # Noise that ends at a kink has really ended. Noise that fades out is lost, not absent.
        if len(heard) and not (land.kinks < land.x[heard[0]] + self._near).any():
            first = heard[0]
        if len(heard) and not (land.kinks > land.x[heard[-1]] - self._near).any():
            last = heard[-1]
        x, deviation, loudness = (each[first : last + 1] for each in (land.x, deviation, loudness))
        borders = np.flatnonzero(np.diff(np.isnan(loudness)))
        found = [
            land.fixed_points,
            land.x[[0, -1]] if land.endless else np.empty(0),
            (x[borders] + x[borders + 1]) / 2,
            self._poles(),
            self._ends_of_silence(x, loudness),
            touch_points(self._deviation, x, np.where(loudness > 0, deviation, np.nan), land.scale),
        ]
        cuts = self._merged(np.concatenate(found))
        # Of several findings of one point, the landscape's own is the most exact.
        for exact in filter(len, (land.kinks.mean(axis=1), land.fixed_points)):
            nearest = exact[np.abs(cuts[:, None] - exact).argmin(axis=1)]
            cuts = np.where(np.abs(nearest - cuts) < 1e-7 * land.scale, nearest, cuts)
        ends = [-math.inf, *np.unique(cuts).tolist(), math.inf]
        stretches = [self._stretch(low, high, x, loudness) for low, high in pairwise(ends)]
        return _Scan(stretches, (float(x[0]), float(x[-1])))

    def _stretch(self, low: float, high: float, x: Array, loudness: Array) -> Stretch:
        if high <= x[0] or low >= x[-1]:
            return Stretch(low, high, "undefined")
        inside = loudness[np.searchsorted(x, low, "right") : np.searchsorted(x, high)]
        if len(inside) < 5:
            inside = self._loudness(np.linspace(max(low, x[0]), min(high, x[-1]), 7)[1:-1])
        inside = inside[1:-1]  # the outer two may lie within rounding of an end
        if np.isnan(inside).all():
            return Stretch(low, high, "undefined")
        return Stretch(low, high, "noisy" if (inside > 0).any() else "rest")

    def _poles(self) -> Array:
        """The kinks at which the gradients blow up."""
        kinks = self.survey.land.kinks
        at, beside = self.survey.problem.mean_square_gradient(
            np.stack([kinks, kinks + self._near * np.array([-1, 1])])
        ).max(axis=2, initial=0.0)
        return np.asarray(kinks[at * 1e-14 > beside].mean(axis=1))

    def _ends_of_silence(self, x: Array, loudness: Array) -> Array:
        """Where M stops and starts. Only at a kink can it really stop.

        Elsewhere rounding hides it: beside a pole, or beside a root of high order.
        """
        kinks, cuts = self.survey.land.kinks.mean(axis=1), []
        for first, last in np.flatnonzero(np.diff(loudness <= 0, prepend=0, append=0)).reshape(
            -1, 2
        ):
            around = x[max(first - 1, 0) : last + 1]
            sides = crossings(lambda at: -self._loudness(at), around)
            low, high = np.sort(np.append(sides, x[[first, last - 1]]))[[0, -1]]
            within = kinks[(kinks >= low - self._near) & (kinks <= high + self._near)]
            if not len(within):
                cuts += [(low + high) / 2] if high - low < self._near else [low, high]
                continue
            strictly = within[
                (within >= low - self.nudge(low)) & (within <= high + self.nudge(high))
            ]
            within = strictly if len(strictly) else within
            cuts += [within[0]] * int(first > 0) + [within[-1]] * int(last < len(x))
        return np.array(cuts)

    @property
    def _near(self) -> float:
        return 1e-3 * self.survey.scale


def interval_of(survey: Survey, low: float, high: float, reach: tuple[float, float]) -> Interval:
    """An interval of a problem, with the features that the landscape found in it."""
    land = survey.land
    marks, wells = (x[(x > low) & (x < high)] for x in (land.kinks.mean(axis=1), land.minimisers))
    return Interval(low, high, land.centre, land.scale, reach, marks, wells)
