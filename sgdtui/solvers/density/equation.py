"""The coefficients of ∂ρ/∂t = (Uρ + (η/2)(Mρ)′)′, and the stretches that M cuts the line into."""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np

from sgdtui.arrays import Array
from sgdtui.problem.model import GradientsKey
from sgdtui.solvers.density.noise import Motion, Stretch, merged, noise_scan, tame_points
from sgdtui.solvers.density.quadrature import MOST_PANELS, Interval
from sgdtui.theory.roots import crossings
from sgdtui.theory.survey import Survey

_FEW = 4096  # points
_MOST_WORK, _FEWEST_PANELS = 3 * 10**7, 500  # panels times losses; and panels, whatever the cost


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
        x = noise_scan(self.survey, self.markov).x
        return float(x[0]), float(x[-1])

    def coefficients(self, x: Array) -> tuple[Array, Array]:
        """U and M."""
        key, x = self.survey.problem.gradients_key, np.asarray(x, float)
        find = _remembered if x.size <= _FEW else _statistics
        slope, noise, curvature = find(key, x.tobytes(), self.corrected)
        with np.errstate(all="ignore"):
            drift = slope * (1 + self.eta / 2 * curvature)
            noise = noise + slope**2 if self.markov else noise.copy()
        return drift.reshape(x.shape), noise.reshape(x.shape)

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
        stretches, x = noise_scan(self.survey, self.markov)
        found = []
        for stretch in stretches:
            found += self._flows(stretch, x) if stretch.kind == "rest" else [stretch]
        return found

    def _flows(self, silent: Stretch, x: Array) -> list[Stretch]:
        """A stretch without noise, cut where the drift stops or turns."""
        low, high, _ = silent
        x = x[(x > low) & (x < high)]
        stops = [crossings(self.drift, x), crossings(lambda at: -self.drift(at), x)]
        cuts = merged(np.concatenate([*stops, self.survey.land.fixed_points]), self.survey.scale)
        inner = [cut for cut in cuts.tolist() if min(cut - low, high - cut) > self.nudge(cut)]
        flows = []
        for first, last in pairwise([low, *inner, high]):
            inside = x[(x > first) & (x < last)]
            probe = inside[len(inside) // 2] if len(inside) > 2 else first / 2 + last / 2
            drift = self.drift(np.nan_to_num(np.array([probe])))[0]
            heading: Motion = "left" if drift > 0 else "right" if drift else "rest"
            flows.append(Stretch(first, last, heading))
        return flows


def _statistics(key: GradientsKey, points: bytes, curved: bool) -> tuple[Array, Array, Array | int]:
    """F′, D and, if wanted, F″."""
    problem, x = key.problem, np.frombuffer(points)
    return problem.mean_gradient(x), problem.noise(x), problem.mean_curvature(x) if curved else 0


# The ends of the stretches and the first panels stay where they are when the step size changes.
_remembered = lru_cache(maxsize=32)(_statistics)


def interval_of(
    survey: Survey, low: float, high: float, reach: tuple[float, float] | None = None
) -> Interval:
    """An interval of a problem, with the features that the landscape found in it.

    By default it reaches as far as the gradients can be squared.
    """
    if reach is None:
        x = tame_points(survey)
        reach = float(x[0]), float(x[-1])
    land, panels = survey.land, max(_MOST_WORK // survey.problem.work, _FEWEST_PANELS)
    kinks = survey.sharpest_kinks(low, high, panels // 2).mean(axis=1)
    marks, wells = (x[(x > low) & (x < high)] for x in (kinks, land.minimisers))
    panels = min(panels, MOST_PANELS)
    return Interval(low, high, land.centre, land.scale, reach, marks, wells, panels)
