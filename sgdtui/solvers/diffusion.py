"""The Fokker–Planck approximations of SGD: ∂ρ/∂t = (Uρ + (η/2)(Mρ)′)′, with t = steps × η.

diffusion           U = F′(1 + ηF″/2)    M = D
diffusion-model     U = F′               M = D
diffusion-markov    U = F′               M = D + F′²
"""

from collections.abc import Iterator, Sequence

import numpy as np

from sgdtui.result import Frame, Progress, Solution
from sgdtui.solvers.density import stationary
from sgdtui.solvers.density.equation import Equation
from sgdtui.solvers.task import Solving, Task, loading
lazy from sgdtui.solvers.density import evolution

_IN_TIME = "sgdtui.solvers.density.evolution"  # its kernel is no part of a first plot


def solve(task: Task) -> Solving:
    if obstacle := _obstacle(task):
        yield Solution("not-applicable", obstacle)
    elif task.moment is None:
        yield stationary.solve(task, _equation(task))
    else:
        yield from loading(_IN_TIME)
        yield from evolution.solve(task, _equation(task), task.moment)


def evolve(task: Task, steps: Sequence[int]) -> Iterator[Frame | Progress]:
    yield from loading(_IN_TIME)
    yield from evolution.frames(task, _equation(task), steps)


def _equation(task: Task) -> Equation:
    method = task.settings.method
    return Equation(task.survey, method == "diffusion", method == "diffusion-markov")


def _obstacle(task: Task) -> str:
    land = task.survey.land
    with np.errstate(invalid="ignore"):
        differ = land.highest - land.lowest > 1e-14 * np.abs(land.highest)
    if not differ.any():
        return "The gradients never differ, so D ≡ 0 and there is no diffusion. Use ulam."
    return task.survey.obstacle
