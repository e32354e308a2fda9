"""Everything that theory knows of a problem in several variables, under one dynamics."""

import itertools
import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sgdtui.arrays import Array
from sgdtui.problem.dynamics import SGD, Dynamics
from sgdtui.problem.model import Problem
from sgdtui.result import Ball, Theory
from sgdtui.theory.space import envelope
from sgdtui.theory.space.bowl import Bowl
from sgdtui.theory.space.boxes import grown_traps
from sgdtui.theory.space.fate import Fate, fate
from sgdtui.theory.space.regime import regime
from sgdtui.theory.space.separate import separate_surveys
from sgdtui.theory.space.terrain import Terrain, terrain
from sgdtui.theory.survey import Survey

_MOST_BOXES = 256


@dataclass(frozen=True, eq=False)
class Space:
    """A trap here is a box that holds at least one law. It need not be the smallest."""

    problem: Problem
    dynamics: Dynamics = SGD

    @cached_property
    def terrain(self) -> Terrain:
        return terrain(self.problem)

    @cached_property
    def theory(self) -> Theory:
        kind, summary = regime(self)
        mean, covariance = self._moments
        return Theory(
            problem=self.problem,
            minimisers=self.terrain.wells.points,
            barriers=np.empty(0),
            traps=self.traps,
            start=self.start,
            windows=self.windows,
            lyapunov=self.fate.lyapunov,
            tail_index=self.fate.tail_index,
            regime=kind,
            summary=summary,
            flat=self.terrain.wells.flat,
            ball=self.ball,
            mean=mean,
            covariance=covariance,
            largest_eta=self.terrain.largest_eta if self.dynamics == SGD else math.nan,
        )

    @property
    def has_law(self) -> bool | None:
        return self.fate.has_law

    @cached_property
    def obstacle(self) -> str:
        return next((part.obstacle for part in self.parts if part.obstacle), "")

    @cached_property
    def parts(self) -> tuple[Survey, ...]:
        """A survey of each variable, if each moves without regard to the others."""
        own = self.terrain.quadratic  # the line has no theory of a variable that never moves
        return () if own and own.flat else separate_surveys(self.problem, self.dynamics)

    @cached_property
    def fate(self) -> Fate:
        own, found = self.terrain.quadratic, Fate()
        if own:
            found = fate(own, self.problem, self.dynamics, self.terrain.largest_eta)
        if self.parts and not self.obstacle:
            return self._of_parts(found)
        if found.has_law is None and (self._bounds is not None or self._is_pulled_in):
            return replace(found, has_law=True, tail_index=math.inf)
        return replace(found, tail_index=math.inf) if self.dynamics.schedule else found

    @cached_property
    def traps(self) -> Array:
        """(k, d, 2). The whole space where no bound is known, and none only if there is no law."""
        whole = np.tile([-math.inf, math.inf], (1, self.problem.dimension, 1))
        if self.has_law is False:
            return whole[:0]
        if self.parts and not self.obstacle:
            return _product([part.theory.traps[:, 0] for part in self.parts])
        return whole if self._bounds is None else self._bounds

    @property
    def traps_hold_every_law(self) -> bool:
        """Boxes that were grown around the minimisers say nothing of runs that start elsewhere."""
        return bool(self.parts or self.ball or self._pulled_box is not None)

    @cached_property
    def ball(self) -> Ball | None:
        """A ball about the minimiser that is a trap, where every step is a contraction."""
        own = self.terrain.quadratic
        if not own or not self._keeps_traps or self.parts or own.hessians.spectra.min() <= 0:
            return None
        spectra, eta = own.hessians.spectra, self._eta
        pulls = np.minimum(spectra[:, 0], 2 / eta - spectra[:, 1]) if eta else spectra[:, 0]
        if pulls.min() <= 0:
            return None
        return Ball(own.centre, float((np.linalg.norm(own.gradients, axis=1) / pulls).max()))

    @cached_property
    def start(self) -> Array:
        """(k, d, 2): equally likely boxes, each filled evenly."""
        d, points = self.problem.dimension, self.terrain.bottoms
        if typed := self.problem.spec.start:
            return typed.boxes(d)
        if self.parts:
            return _product([part.start for part in self.parts])
        if not len(points):
            domain = self.problem.spec.domain_by_variable(d)
            return np.tile([-0.5, 0.5], (1, d, 1)) if domain is None else domain[None]
        # A run would stay for ever where every gradient vanishes, however strongly that repels.
        stuck = np.array([np.abs(bowl.noise).max() < 1e-16 for bowl in self.terrain.bowls])
        reach = 1e-3 * np.outer(stuck & (not self.has_law), np.maximum(np.abs(points).max(0), 1))
        return np.stack([points - reach, points + reach], axis=2)

    @cached_property
    def windows(self) -> Array:
        if self.parts:
            return np.array([part.theory.window for part in self.parts])
        ends = []
        for bowl in self._felt:
            exact = self.fate.covariance
            spread = bowl.spread(*self._noises) if exact is None else exact
            reach = 4 * np.sqrt(np.abs(np.diag(spread)))
            ends += [bowl.centre - reach, bowl.centre + reach]
        points = np.array(ends) if ends else np.vstack([self.start[..., 0], self.start[..., 1]])
        low, high = points.min(axis=0), points.max(axis=0)
        size = np.maximum(np.abs(low), np.abs(high))
        margin = np.where(high - low > 1e-9 * size, 0.0, (size.max() or 1.0) / 2)
        return np.stack([low - margin, high + margin], axis=1)

    @property
    def centres(self) -> Array:
        return np.asarray(self.windows.mean(axis=1))

    @cached_property
    def scales(self) -> Array:
        ends = np.hstack([self.windows, *self.start[:_MOST_BOXES]])
        return np.asarray(np.abs(ends - self.centres[:, None]).max(axis=1))

    @cached_property
    def settling_steps(self) -> int:
        if self.parts:
            return max(part.settling_steps for part in self.parts)
        eta, momentum = self.problem.eta, self.dynamics.momentum
        rates = eta * np.concatenate([[], *(bowl.modes.rates for bowl in self._felt)])
        if not self.dynamics.continuous:
            rates = np.abs(np.log(np.maximum(np.abs(1 - rates), 0.1))) / (1 - momentum)
            rates = np.append(rates, abs(self.fate.lyapunov))
        rates = rates[rates > 1e-14]
        steps = 8 / (rates.min() if len(rates) else min(eta, 1 / 8))
        least = 6 if self.dynamics.continuous else 16 / (1 - momentum)
        return math.ceil(float(np.clip(steps, least, 1e9)))

    def _of_parts(self, found: Fate) -> Fate:
        """Theory on the line is exact, where that of `found` was measured."""
        theories = [part.theory for part in self.parts]
        exponent = float(np.max([theory.lyapunov for theory in theories]))
        exponent = found.lyapunov if math.isnan(exponent) or self.terrain.wells.flat else exponent
        for name, part in zip(self.problem.spec.variables, self.parts, strict=True):
            if not part.has_law:
                why = part.theory.summary.partition(": ")[2].rstrip(".")
                return Fate(False, f"in {name}, {why}", lyapunov=exponent)
        if found.has_law is False:
            return found
        index = float(np.min([theory.tail_index for theory in theories]))
        own = self.terrain.quadratic
        mean = own.centre if own and found.has_law and not self.dynamics.continuous else found.mean
        mean = mean if index > 1 and self.dynamics.sampling == "independent" else None
        return Fate(
            None if self.dynamics.schedule else True, "", index, exponent, mean, found.covariance
        )

    @property
    def _noises(self) -> tuple[float, float]:
        """The step size of the gradient noise, which sets the scale if nothing else does, and T."""
        temperature = self.dynamics.temperature
        return self.problem.eta * (self.dynamics.draws or not temperature), temperature

    @cached_property
    def _felt(self) -> list[Bowl]:
        return [self.terrain.felt(bowl, *self._noises) for bowl in self.terrain.bowls]

    @property
    def _eta(self) -> float:
        return 0.0 if self.dynamics.continuous else self.problem.eta

    @property
    def _keeps_traps(self) -> bool:
        """Whether a set that every single step keeps, or every flow, also holds these dynamics."""
        return not (self.dynamics.temperature or self.dynamics.momentum or self.dynamics.schedule)

    @cached_property
    def _pulled_box(self) -> Array | None:
        found = None if self.terrain.quadratic else self.terrain.envelope
        return found and envelope.trap(found, self._eta)

    @property
    def _is_pulled_in(self) -> bool:
        return bool(self.dynamics.temperature) and self._pulled_box is not None

    @cached_property
    def _bounds(self) -> Array | None:
        if not self._keeps_traps:
            return None
        if self.ball:
            return np.add.outer(self.ball.centre, [-self.ball.radius, self.ball.radius])[None]
        if self._pulled_box is not None:
            return self._pulled_box[None]
        if self.terrain.quadratic or self.dynamics.continuous or self.terrain.wells.flat:
            return None
        return grown_traps(self.problem, self.terrain.wells.points)

    @property
    def _moments(self) -> tuple[Array | None, Array | None]:
        """The exact ones, with what runs keep of their start where F is flat."""
        own, mean, covariance = self.terrain.quadratic, self.fate.mean, self.fate.covariance
        if not own or not own.flat or mean is None:
            return mean, covariance
        middles, widths = self.start.mean(axis=2), np.ptp(self.start, axis=2)
        about = middles - middles.mean(axis=0)
        spread = about.T @ about / len(about) + np.diag((widths**2).mean(axis=0) / 12)
        kept = own.modes.off(own.modes.off(spread).T)
        mean = mean + own.modes.off(middles.mean(axis=0))
        return mean, None if covariance is None else covariance + kept


def _product(intervals: list[Array]) -> Array:
    """Every box with one of each variable's intervals, or their hull if those are too many."""
    if math.prod(map(len, intervals)) > _MOST_BOXES:
        return np.array([[(each.min(), each.max()) for each in intervals]])
    return np.array(list(itertools.product(*intervals)))
