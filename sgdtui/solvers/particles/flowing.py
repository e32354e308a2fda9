"""The engine for continuous time: the stochastic gradient process, and the diffusions."""

import math
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sgdtui_kernels import clocks, draws, flows, generated, runge_kutta

from sgdtui.arrays import Array, Indices
from sgdtui.problem.dynamics import redraw_rate
from sgdtui.result import Progress
from sgdtui.solvers.particles import fates, rules, schedules
from sgdtui.solvers.particles.affine import Affine
from sgdtui.solvers.particles.engine import Engine, Ensemble, Working
from sgdtui.solvers.particles.roughness import Roughness
from sgdtui.solvers.settings import MAX_COUNT
from sgdtui.theory.survey import Survey

_PILOT = 1024
_WAVE = 16 * draws.BLOCK  # runs for each thread at a time. Few, so that they are seldom copied
_BIAS = 3e-3  # to aim for at the default count, where it is a standard error of the mean
_TOLERANCE = 1e-4  # of the integrator, at the default count
_MOST_SPANS = 1000  # in the time that a run takes to settle
_SLIDING = 1e-4  # the time by which a move may err, as a share of the briefest that matters
_FIRST_LOSS = 4  # a stream of uniform numbers


@dataclass(eq=False)
class Flowing(Engine):
    """A step is the time eta. Without `jumps`, runs follow F under the noise of SGD."""

    affine: Affine = field(kw_only=True)
    roughness: Roughness = field(kw_only=True)
    longest: float = math.inf  # the time step of a diffusion
    _kick: float = 0.0  # the typical noise of one such step

    @property
    def jumps(self) -> bool:
        return self.task.dynamics.draws

    @property
    def step_cost(self) -> float:
        problem = self.task.problem
        moves = problem.eta * (self._rate + 1 / self.longest)
        if self.affine.is_known:
            return self._move_cost * max(moves, 1)
        moves += 0.1 / _SLIDING * self.roughness.slides
        return self._move_cost * (
            moves + min(3 * problem.eta * self.roughness.curvature, 100) + 1e-6
        )

    def launch(self, x: Array, keys: NDArray[np.uint64]) -> Ensemble:
        own = np.zeros((clocks.CLOCKS, len(keys)))
        own[clocks.STRIDE], own[clocks.WAIT] = math.inf, 0 if self._rate else math.inf
        if self.task.problem.size == 2:  # the first jump, at time 0, goes to the other loss
            first = draws.uniforms(keys, _FIRST_LOSS) < self.task.problem.probabilities[0]
            own[clocks.ROW] = first
        return Ensemble(np.vstack([_turned(self.affine.axes.T, x), own]), keys)

    def run(self, ensemble: Ensemble, steps: float) -> Working[None]:
        own, time = ensemble.state[-clocks.CLOCKS :], steps * self.task.problem.eta
        own[clocks.LEFT] = time
        own[clocks.OWED] = math.ulp(0.0)  # so that even a run of no length makes its first jump
        fixed = (*self._fixed(), ensemble.state, ensemble.keys)
        everyone, wave = range(len(ensemble)), _WAVE * self.task.threads
        for some in (everyone[low : low + wave] for low in everyone[::wave]):
            timers = own[:, some.start : some.stop]
            while any(timers[row].max() for row in (clocks.LEFT, clocks.SPAN, clocks.OWED)):
                moves = self._moves_in_a_slice(len(some), self._move_cost)
                arguments: Any = (*fixed, moves)
                self._spread(partial(flows.advance, *arguments), some, moves)
                left = float(timers[clocks.LEFT].sum()) / time if time else 0.0
                yield from self.pause((some.stop - left) / len(ensemble))
        ensemble.steps += steps

    def positions(self, ensemble: Ensemble) -> Array:
        """A flow comes to rest on a kink in finite time, and the integrator just beside it."""
        x, survey = self._offsets(ensemble) + self.origin, self.task.survey
        if isinstance(survey, Survey) and len(survey.land.kinks) and self.longest == math.inf:
            kinks = survey.land.kinks.mean(axis=1)
            nearest = kinks[np.searchsorted((kinks[1:] + kinks[:-1]) / 2, x)]
            return np.where(np.abs(x - nearest) <= fates.nearness(survey), nearest, x)
        return x

    def active(self, ensemble: Ensemble) -> Indices | None:
        """The place in the user's list of the loss that each run follows, if it follows one."""
        if not self.jumps or self.task.problem.spec.batch > 1:
            return None
        rows = ensemble.state[clocks.ROW - clocks.CLOCKS].astype(np.intp)
        return np.asarray(self.task.problem.drawn[rows])

    def choose_time_step(self) -> Working[None]:
        """Shorten a diffusion's time step until its bias is small wherever a pilot's runs go."""
        task, eta = self.task, self.task.problem.eta
        if self.affine.is_known and self.jumps:
            return
        if not rules.is_random(task) or (self.jumps and not task.dynamics.temperature):
            self.bias = (
                self._tolerances[0] + 30 * _SLIDING * self._strictness * self.roughness.slides
            )
            return
        self.report = lambda _: Progress("choosing the time step")
        aim, shortest = _BIAS * self._strictness, self._horizon / _MOST_SPANS
        self.longest = max(
            shortest, min(self._horizon / 8, aim**0.5 / (self.roughness.curvature + 1e-300))
        )
        while True:
            pilot, self.bias = self.start(MAX_COUNT, _PILOT), 0.0
            for _ in range(4):
                yield from self.run(pilot, self._horizon / eta / 4)
                x = self._offsets(pilot)
                bias, self._kick = self.roughness.splitting(x, self.longest, self._sgd_noise)
                self.bias = max(self.bias, bias)
            if self.bias <= aim or self.longest <= shortest:
                return
            self.longest = max(
                shortest, self.longest * np.clip(0.9 * (aim / self.bias) ** 0.7, 0.1, 0.8)
            )

    def _offsets(self, runs: Ensemble) -> Array:
        """The positions less the origin."""
        return _turned(self.affine.axes, runs.state[: -clocks.CLOCKS])

    def _fixed(self) -> tuple[Any, ...]:
        task, program, p = self.task, self.program, self.task.problem.probabilities
        heat, (hazard, times) = task.dynamics.temperature, self._jump_times
        low, high = rules.fence(task) or (-math.inf, math.inf)
        ends = low - self.origin, high - self.origin
        noise = float(heat), self._sgd_noise, float(self.longest)
        batch = task.problem.spec.batch
        motion = clocks.Motion(
            self._rate, batch, *noise, *self._tolerances, *ends, hazard, self.affine.ridge
        )
        step = generated.load_step(program.source)
        rule = step, program.table, program.scratch, motion
        return (
            *rule,
            p,
            self._aliases,
            times,
            self.affine.lines,
            self.affine.features,
            self._tableau,
            self.roughness.kinks,
        )

    @property
    def _tolerances(self) -> tuple[float, float, float]:
        """See `runge_kutta.judge`. They are far below the sampling error, if there is any."""
        task = self.task
        relative = _TOLERANCE * self._strictness if rules.is_random(task) else 1e-11
        absolute = max(fates.resolution(task.survey) / 1024, relative * self._kick)
        brief = min(
            task.problem.eta, self.longest, 1 / (self.roughness.curvature + 1e-300), self._horizon
        )
        if task.problem.dimension == 1:
            return relative, absolute, relative * brief / 10
        return (
            relative,
            absolute,
            _SLIDING * self._strictness * brief if self.roughness.slides else 0.0,
        )

    @property
    def _strictness(self) -> float:
        return min(1.0, math.sqrt(100_000 / self.task.settings.count))

    @property
    def _horizon(self) -> float:
        """The time in which runs settle, or the moment if that is sooner."""
        task = self.task
        return min(task.survey.settling_steps, task.exact_moment or math.inf) * task.problem.eta

    @property
    def _tableau(self) -> Array:
        """Where spans are short, one move of the cheaper pair covers each."""
        span = min(self.longest / 3, self.task.problem.eta if self.jumps else math.inf)
        short = span * self.roughness.curvature < 0.03
        return runge_kutta.BOGACKI_SHAMPINE if short else runge_kutta.DORMAND_PRINCE

    @property
    def _move_cost(self) -> float:
        problem, variables = self.task.problem, len(self.task.problem.spec.variables)
        losses = problem.spec.batch if self.jumps else problem.size
        if len(self.affine.features):
            return 24 + 1.5 * variables if self.jumps else 6 * variables + losses * (12 + variables)
        if len(self.affine.lines):
            return 8 + variables * (6 * losses + 16 * bool(self.task.dynamics.temperature))
        stages = len(self._tableau) - 1
        return 30 + stages * (3 * variables + losses * (self.program.cost + 1))

    @property
    def _rate(self) -> float:
        problem = self.task.problem
        return redraw_rate(problem) if self.jumps and problem.size > 1 else 0.0

    @property
    def _sgd_noise(self) -> float:
        return 0.0 if self.jumps else self.task.problem.eta / self.task.problem.spec.batch

    @cached_property
    def _aliases(self) -> NDArray[np.uint64]:
        return draws.alias_table(self.task.problem.probabilities)

    @cached_property
    def _jump_times(self) -> tuple[float, Array]:
        return (
            schedules.jump_times(self.task) if self.task.dynamics.schedule else (0.0, np.empty(0))
        )


def _turned(axes: Array, x: Array) -> Array:
    with np.errstate(all="ignore"):
        return axes @ x if len(axes) else x
