"""From a method to the engine that runs it, and to the theory that its runs obey."""

import math
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property

import numpy as np
from sgdtui_kernels import draws, particles

from sgdtui.arrays import Array
from sgdtui.problem.dynamics import Dynamics
from sgdtui.problem.source import Program, gradient_program, step_program
from sgdtui.result import Progress
from sgdtui.solvers.particles import rules, schedules
from sgdtui.solvers.particles.engine import Engine, Working
from sgdtui.solvers.particles.stepping import Stepping
from sgdtui.solvers.task import Task
from sgdtui.theory.traps import Trap
from sgdtui.theory.variants import Variant


class _Diffusion(Variant):
    """The equation behind `sde`, which knows nothing of SGD's traps or of its blowing up."""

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


def own_task(task: Task) -> Task:
    """The task as the runs see it: `sde` is held against SGD, but has dynamics of its own."""
    if task.settings.method != "sde":
        return schedules.with_horizon(task)
    dynamics = Dynamics("flow")
    survey = _Diffusion(task.problem, task.survey.land, task.survey, dynamics)
    return replace(task, survey=survey, dynamics=dynamics)


def make_engine(task: Task, pool: ThreadPoolExecutor) -> Working[Engine]:
    problem, coefficients = task.problem, rules.safe_expansion(task.survey)
    origin = 0.0 if coefficients is None else task.survey.origin
    if not task.dynamics.continuous:
        drawing, coefficients = rules.drawing(task, coefficients)
        rule = rules.update_rule(task)
        program = step_program(problem, draws.BLOCK, coefficients, rule, drawing)
        yield from _compile(program)
        return Stepping(task, pool, program, origin, batch=drawing.batch)
    if "sgdtui.solvers.particles.flowing" not in sys.modules:
        yield Progress("loading kernels (the first launch compiles them)", compiling=True)
    from sgdtui.solvers.particles.flowing import Flowing

    program = gradient_program(problem, draws.BLOCK, coefficients)
    yield from _compile(program)
    yield Progress("starting")
    engine = Flowing(task, pool, program, origin, jumps=task.dynamics.draws)
    if engine.jumps and coefficients is not None and coefficients.shape[1] == 2:
        engine.lines = coefficients.reshape(1, -1)
    engine.report = lambda _: Progress("choosing the time step")
    yield from engine.choose_time_step()
    return engine


def _compile(program: Program) -> Working[None]:
    if not particles.is_loaded(program.source):
        yield Progress("compiling the step for these formulas", compiling=True)
        particles.load_step(program.source)
        yield Progress("starting")
