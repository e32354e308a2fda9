"""The survey of a problem under any dynamics. Each replaces what does not carry over from SGD."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sgdtui.arrays import Array
from sgdtui.problem.dynamics import SGD, Dynamics
from sgdtui.problem.steps import Steps
from sgdtui.result import Regime, Theory
from sgdtui.theory import momentum, switching
from sgdtui.theory.survey import Survey
from sgdtui.theory.tails import far_slopes, moment_limit
from sgdtui.theory.traps import Ends, Trap

_NEVER = 25.0  # a climb of this many temperatures is beyond any run
_LINE = (-math.inf, math.inf)


def survey_under(sgd: Survey, dynamics: Dynamics) -> Survey:
    if dynamics == SGD:
        return sgd
    kind: type[Variant] = _Epochs
    if dynamics.temperature:
        kind = _Langevin
    elif not dynamics.draws:
        kind = _Descent
    elif dynamics.schedule:
        kind = _Scheduled
    elif dynamics.continuous:
        kind = _Process
    elif dynamics.momentum:
        kind = _Momentum
    return kind(sgd.problem, sgd.land, sgd, dynamics)


class _MeanStep(Steps):
    """The one map x − ηF′(x)."""

    @property
    def weights(self) -> Array:
        return np.ones(1)

    def gradient_moments(self, x: Array) -> tuple[Array, Array]:
        return self.problem.gradient_moments(x)

    def _mixed(self, by_loss: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(self.problem.probabilities[None] @ by_loss)


@dataclass(frozen=True, eq=False)
class Variant(Survey):
    """Where a law exists but nothing bounds its support, the one trap is the whole line."""

    sgd: Survey
    dynamics: Dynamics

    @cached_property
    def steps(self) -> Steps:
        if not self.dynamics.draws:
            return _MeanStep(self.problem, self.origin, 1)
        if self.problem.spec.fit and self.dynamics.continuous:  # equal rows have a law each
            return Steps(self.problem, self.origin, self.sgd.steps.batch)
        return self.sgd.steps

    @cached_property
    def lyapunov(self) -> float:
        return math.nan if self.dynamics.continuous else super().lyapunov

    @cached_property
    def runaway(self) -> Ends:
        return _LINE

    @cached_property
    def settling_steps(self) -> int:
        problem = self.problem
        if not self.dynamics.continuous:
            return super().settling_steps
        points = np.append(self.land.minimisers, self.land.barriers)
        rates = np.abs(problem.mean_curvature(points)) * problem.eta
        rates = rates[rates > 1e-12]
        slowest = float(rates.min()) if len(rates) else problem.eta
        least = 6 if self.dynamics.draws else 1
        return math.ceil(min(max(8 / slowest, least), 1e9))

    @cached_property
    def theory(self) -> Theory:
        kind, summary = self.regime()
        traps = np.array([(trap.low, trap.high) for trap in self.traps]).reshape(-1, 1, 2)
        return replace(
            self.sgd.theory,
            traps=traps,
            start=self.start[:, None],
            lyapunov=self.lyapunov,
            tail_index=min((trap.tail_index for trap in self.traps), default=math.nan),
            regime="unknown" if self.obstacle else kind,
            summary=self.obstacle or summary,
        )

    def regime(self) -> tuple[Regime, str]:
        if not self.traps:
            return "none", "No stationary law: runs leave for good, or leave the losses' domain."
        if len(self.traps) > 1:
            return "many", f"{len(self.traps)} traps, each with its own law."
        (trap,) = self.traps
        if trap.kind == "point":
            return "atoms", f"An atom at {trap.low:.6g}."
        if math.isfinite(trap.tail_index):
            return "heavy-tail", f"Heavy tail of index {trap.tail_index:.3g}."
        return "unknown", "One trap." if trap.bounded else "No bound on the support is known."

    def _whole_line(self, tail_index: float) -> tuple[Trap, ...]:
        return (Trap(*_LINE, tail_index=tail_index),) if tail_index > 0 else ()


class _Process(Variant):
    @cached_property
    def traps(self) -> tuple[Trap, ...]:
        return switching.traps(self.steps, self.land)


class _Scheduled(Variant):
    """A changing step size keeps no law, and no trap but the whole line."""

    @cached_property
    def traps(self) -> tuple[Trap, ...]:
        return self._whole_line(math.inf)

    @cached_property
    def lyapunov(self) -> float:
        return math.nan

    @cached_property
    def start(self) -> Array:
        """That of the constant step, so that the two can be compared."""
        return survey_under(self.sgd, replace(self.dynamics, schedule=None)).start

    def regime(self) -> tuple[Regime, str]:
        return "unknown", "No stationary law under a schedule: as the step falls, runs close in."


class _Epochs(Variant):
    """Every loss comes once an epoch, so no long streak empties a well or feeds a tail."""

    @cached_property
    def traps(self) -> tuple[Trap, ...]:
        around = self.sgd.enclosure
        if around is None:
            return self._whole_line(math.inf if _is_stable(self, 0.0) else 0.0)
        return (replace(around, tail_index=math.inf),)

    @cached_property
    def start(self) -> Array:
        return self.sgd.start


class _Momentum(Variant):
    @cached_property
    def traps(self) -> tuple[Trap, ...]:
        steps, mu = self.steps, self.dynamics.momentum
        if steps.affine is None or self.dynamics.sampling != "independent":
            return self._whole_line(math.inf if _is_stable(self, mu) else 0.0)
        return self._whole_line(momentum.tail_index(steps.weights, steps.affine[0], mu))

    @cached_property
    def lyapunov(self) -> float:
        return math.nan

    @cached_property
    def settling_steps(self) -> int:
        """The velocity's memory adds to the time that a longer stride saves."""
        mu = self.dynamics.momentum
        return int(min(self.sgd.settling_steps * (1 - mu) + 16 / (1 - mu), 1e9))


def _is_stable(survey: Survey, mu: float) -> bool:
    """Whether full-gradient steps with momentum mu would stay in some well."""
    rates = survey.problem.eta * survey.problem.mean_curvature(survey.land.minimisers)
    return bool((np.nan_to_num(rates) < 2 * (1 + mu)).any())


class _Descent(Variant):
    """While no step overshoots, runs end where F′ = 0. Larger steps may cycle anywhere."""

    @cached_property
    def traps(self) -> tuple[Trap, ...]:
        land, problem = self.land, self.problem
        if not self.dynamics.continuous:
            if self.steps.affine is not None and not -1 <= self.steps.affine[0][0] <= 1:
                return ()
            x = np.linspace(*self._reach, 1025)
            rates = problem.eta * problem.mean_curvature(x)
            if len(land.kinks) or not (rates < 1).all():
                return self._whole_line(math.inf)
        points = land.minimisers.tolist()
        return tuple(Trap(point, point, "point") for point in points)

    @cached_property
    def start(self) -> Array:
        """That of the dynamics which it is the limit of, so that their paths begin together."""
        kind = Dynamics("process") if self.dynamics.continuous else SGD
        return survey_under(self.sgd, kind).start

    @property
    def _reach(self) -> Ends:
        points = np.append(self.start, self.land.minimisers)
        return float(points.min()), float(points.max())


class _Langevin(Variant):
    """Normal noise reaches everywhere, so only the far gradients decide."""

    @cached_property
    def traps(self) -> tuple[Trap, ...]:
        steps, land = self.steps, self.land
        heat, memory = self.dynamics.temperature, self.problem.eta / 2
        slopes, index = np.zeros((2, len(steps.weights))), math.inf
        for side in np.flatnonzero(land.open_ends).tolist():
            far = far_slopes(steps, land, land.x[-side])
            if self.dynamics.continuous:
                index = min(index, switching.far_index(steps, land, side, heat))
            elif (far == 1).all():
                index = min(index, switching.walk_index(steps, land, side, heat, memory))
            else:
                slopes[side] = far
        if np.isinf(slopes).any():
            return self._whole_line(index if self._is_safe else 0.0)
        limit = moment_limit(steps.weights, slopes) if slopes.any() else math.inf
        return self._whole_line(min(index, limit))

    def regime(self) -> tuple[Regime, str]:
        kind, summary = super().regime()
        if kind == "unknown" and not self.dynamics.continuous and self._is_explosive:
            return "density", "A density, though steps blow up far out where no run will ever go."
        return (
            ("density", "A density with no support bound.")
            if kind == "unknown"
            else (kind, summary)
        )

    @property
    def _is_explosive(self) -> bool:
        return any(
            np.isinf(far_slopes(self.steps, self.land, x)).any() for x in self.land.x[[0, -1]]
        )

    @property
    def _is_safe(self) -> bool:
        """Whether the nearest points from which steps blow up lie too high for a run to reach."""
        land, problem, wells = self.land, self.problem, self.land.minimisers
        if not len(wells):
            return False
        climbs = []
        for way, well in zip((-1, 1), wells[[0, -1]], strict=True):
            x = well + way * land.scale * np.append(0.0, np.logspace(-4, 8, 769))
            with np.errstate(all="ignore"):
                slope = problem.mean_gradient(x)
                tame = ~(problem.eta * np.abs(slope) > 2 * np.abs(x - well) + np.ptp(wells))
                tame[0] = True
                heat = self.dynamics.temperature + problem.eta / 2 * (
                    problem.noise(x) * self.dynamics.draws
                )
                within = np.logical_and.accumulate(tame & np.isfinite(slope))
                climbs.append(np.trapezoid((slope / heat)[within], x[within]))
        return bool(min(climbs) > _NEVER)
