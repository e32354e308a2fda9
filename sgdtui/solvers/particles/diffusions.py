"""The theory of the equation behind `sde`, which knows nothing of SGD's traps or blowing up."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sgdtui.arrays import Array
from sgdtui.problem.dynamics import Dynamics
from sgdtui.theory.common import AnySurvey
from sgdtui.theory.space.fate import Fate
from sgdtui.theory.space.survey import Space
from sgdtui.theory.survey import Survey
from sgdtui.theory.traps import Trap
from sgdtui.theory.variants import Variant

FLOW = Dynamics("flow")


def diffusion_survey(sgd: AnySurvey) -> AnySurvey:
    if isinstance(sgd, Survey):
        return _OnALine(sgd.problem, sgd.land, sgd, FLOW)
    assert isinstance(sgd, Space)
    return _InSpace(sgd.problem, FLOW, sgd)


class _OnALine(Variant):
    @cached_property
    def traps(self) -> tuple[Trap, ...]:
        sides = np.flatnonzero(self.land.open_ends).tolist()
        return self._whole_line(min(map(self._tail_index, sides), default=math.inf))

    @cached_property
    def start(self) -> Array:
        return self.sgd.start

    def _tail_index(self, side: int) -> float:
        """The density is exp(−(2/η) ∫ F′/D)/D, so it falls as the power 2xF′/ηD + xD′/D."""
        problem = self.problem
        distance = (self.land.x[-side] - self.centre) * np.outer(
            [1 / 16, 1], np.linspace(0.5, 1, 64)
        )
        with np.errstate(all="ignore"):
            drift = (distance * problem.mean_gradient(self.centre + distance)).mean(axis=1)
            noise = problem.noise(self.centre + distance).mean(axis=1)
            near, far = 2 * drift / (problem.eta * noise)
            if not np.isfinite(far) or far > max(1.1 * near, 1):
                return 0.0 if drift[1] < 0 else math.inf
            index = far + math.log(noise[1] / noise[0], 16) - 1
        return float(f"{index:.6g}") if index > 1e-6 else 0.0


@dataclass(frozen=True, eq=False)
class _InSpace(Space):
    sgd: Space | None = None

    @cached_property
    def parts(self) -> tuple[Survey, ...]:
        return ()

    @cached_property
    def start(self) -> Array:
        assert self.sgd
        return self.sgd.start

    @cached_property
    def fate(self) -> Fate:
        assert self.sgd
        own, theirs = self.terrain.quadratic, self.sgd.fate
        if not own or own.is_bent_off_the_modes:
            return Fate()
        if not own.has_minimum or own.is_pushed_off_the_modes:
            return replace(theirs, mean=None, covariance=None) if own.hessians.are_alike else Fate()
        if own.hessians.are_alike or not own.gradients.any():
            return Fate(own.hessians.are_alike or None, tail_index=math.inf)
        # On a line the index is 1 + 1/feedback. In space that is exact at 2, and low above it.
        index = 1 + 1 / self._feedback
        if index > 2 and math.isfinite(theirs.tail_index):
            index = max(index, theirs.tail_index)
        return Fate(True if index > 2 else None, tail_index=index)

    @property
    def _feedback(self) -> float:
        """The variance that a law's own spread adds to it through the noise, as a share."""
        own, (bowl,) = self.terrain.quadratic, self.terrain.bowls
        assert own
        spread, gain = np.eye(self.problem.dimension), 0.0
        for _ in range(24):
            spread = bowl.covariance(own.hessians.scatter(spread))
            gain = float(np.trace(spread)) + 1e-300
            spread /= gain
        return gain * self.problem.eta / own.batch + 1e-300

    @property
    def _keeps_traps(self) -> bool:
        return False

    @cached_property
    def _pulled_box(self) -> Array | None:
        return None
