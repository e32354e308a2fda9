"""From a method to the engine that runs it, and to the theory that its runs obey."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from sgdtui_kernels import draws, generated

from sgdtui.problem.source import Program, gradient_program, step_program
from sgdtui.result import Progress
from sgdtui.solvers.particles import rules, schedules
from sgdtui.solvers.particles.affine import closed_form
from sgdtui.solvers.particles.diffusions import FLOW, diffusion_survey
from sgdtui.solvers.particles.engine import Engine, Working
from sgdtui.solvers.particles.roughness import Roughness
from sgdtui.solvers.particles.stepping import Stepping
from sgdtui.solvers.task import AnyTask, loading
from sgdtui.theory.survey import Survey
lazy from sgdtui.solvers.particles.flowing import Flowing

_MOST_PARTIALS = 1000  # of single losses, in one time step of sde


def own_task(task: AnyTask) -> AnyTask:
    """The task as the runs see it: `sde` is held against SGD, but has dynamics of its own."""
    if task.settings.method != "sde":
        return schedules.with_horizon(task)
    return replace(task, survey=diffusion_survey(task.survey), dynamics=FLOW)


def obstacle(task: AnyTask) -> str:
    """Why the runs cannot be made, if that is known before there is an engine."""
    problem = task.problem
    many = len(problem.records) * problem.dimension > _MOST_PARTIALS
    if task.settings.method == "sde" and many and "count" not in task.settings.model_fields_set:
        return (
            f"sde works out all {problem.size:,} losses at every time step, which takes minutes or "
            "more. Use particles, or set count to run it all the same."
        )
    return schedules.obstacle(task)


def make_engine(task: AnyTask, pool: ThreadPoolExecutor) -> Working[Engine]:
    problem, coefficients, origin = task.problem, None, 0.0
    if isinstance(task.survey, Survey):
        coefficients = rules.safe_expansion(task.survey)
        origin = 0.0 if coefficients is None else task.survey.origin
    if not task.dynamics.continuous:
        drawing, coefficients = rules.drawing(task, coefficients)
        rule = rules.update_rule(task)
        program = step_program(problem, draws.BLOCK, coefficients, rule, drawing)
        yield from _compile(program)
        return Stepping(task, pool, program, origin, batch=drawing.batch)
    yield from loading("sgdtui.solvers.particles.flowing")
    program = gradient_program(problem, draws.BLOCK, coefficients)
    yield from _compile(program)
    yield Progress("starting")
    affine, roughness = closed_form(task, coefficients), Roughness(task, program, origin)
    if not task.dynamics.draws and not len(affine.features):
        program = gradient_program(problem, draws.BLOCK, coefficients, together=True)
        yield from _compile(program)
    return Flowing(task, pool, program, origin, affine=affine, roughness=roughness)


def _compile(program: Program) -> Working[None]:
    if not generated.is_loaded(program.source):
        yield Progress("compiling the step for these formulas", compiling=True)
        generated.load_step(program.source)
        yield Progress("starting")
