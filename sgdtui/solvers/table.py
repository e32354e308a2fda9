"""The table of methods: plain data, so that the app can read it without loading a solver."""

from collections.abc import Iterable
from dataclasses import dataclass

from sgdtui.problem.dynamics import LANGEVIN, Dynamics, Kind
from sgdtui.solvers.settings import Settings

_IN_TIME = ("steps", "time", "frames")


@dataclass(frozen=True)
class Method:
    """A row of the table.

    Its module has `solve(task)`, a generator of ever better Solutions and of Progress. If it takes
    `frames`, the module also has `evolve(task, steps)`, a generator of Frames and of Progress.
    """

    name: str
    module: str
    help: str
    settings: tuple[str, ...]
    dynamics: Kind | None = "sgd"  # what it stands for; None if that is a setting
    approximates: bool = False  # whether departing from those dynamics is a finding, not a fault
    sampled: bool = False  # one law from random runs; slow, so it waits for the others
    space: str | None = None  # the module for several variables, in place of `module`
    plane: str | None = None  # the module for exactly two, in place of both

    def module_for(self, dimension: int) -> str | None:
        """None where the method does not serve that many variables."""
        return {1: self.module, 2: self.plane or self.space}.get(dimension, self.space)

    def refusal(self, dimension: int) -> str:
        served = "one or two variables" if self.plane else "one variable"
        others = ", ".join(default_solvers(dimension))
        return f"{self.name} works with {served}, and this problem has {dimension}. Try {others}."


def _by_particles(
    name: str, help: str, *settings: str, dynamics: Kind = "sgd", approximates: bool = False
) -> Method:
    """A method that the one particle engine runs, in any dimension."""
    module = "sgdtui.solvers.particles"
    settings = ("count", "seed", *_IN_TIME, "paths", "follow", "keep", *settings)
    return Method(name, module, help, settings, dynamics, approximates, sampled=True, space=module)


METHODS = {
    method.name: method
    for method in (
        Method(
            "ulam",
            "sgdtui.solvers.ulam",
            "Every stationary law of SGD itself, from the Markov chain on a grid of cells.",
            ("cells", "domain", "tolerance", "focus", *_IN_TIME, "keep"),
            plane="sgdtui.solvers.ulam.plane",
        ),
        _by_particles(
            "particles",
            "An ensemble of independent SGD runs from the start.",
            "momentum",
            "sampling",
            "schedule",
        ),
        Method(
            "diffusion",
            "sgdtui.solvers.diffusion",
            "The Fokker–Planck approximation with drift F′(1 + ηF″/2) and noise D.",
            ("cells", *_IN_TIME),
            approximates=True,
        ),
        Method(
            "diffusion-model",
            "sgdtui.solvers.diffusion",
            "The Fokker–Planck approximation with drift F′ and noise D.",
            ("cells", *_IN_TIME),
            approximates=True,
        ),
        Method(
            "diffusion-markov",
            "sgdtui.solvers.diffusion",
            "The Fokker–Planck approximation with drift F′ and noise D + F′².",
            ("cells",),
            approximates=True,
        ),
        Method(
            "wkb",
            "sgdtui.solvers.wkb",
            "The small-step expansion of the true law: one order better than a diffusion.",
            ("cells",),
            approximates=True,
        ),
        Method(
            "exact",
            "sgdtui.solvers.exact",
            "The law in closed form, where the problem's structure has one.",
            ("dynamics", "temperature", "cells"),
            dynamics=None,
        ),
        Method(
            "formula",
            "sgdtui.solvers.formula",
            "Your own conjecture for the density, normalised, to hold against the others.",
            ("density", "domain", "cells"),
            approximates=True,
        ),
        Method(
            "gaussian",
            "sgdtui.solvers.gaussian",
            "The normal law of SGD linearised at each minimiser.",
            ("cells",),
            space="sgdtui.solvers.space.gaussian",
            approximates=True,
        ),
        _by_particles(
            "sde",
            "Runs of the stochastic differential equation behind diffusion-model.",
            approximates=True,
        ),
        _by_particles(
            "process",
            "Runs of the stochastic gradient process: each follows one loss until a random jump.",
            "schedule",
            dynamics="process",
        ),
        Method(
            "process-grid",
            "sgdtui.solvers.process_grid",
            "Every stationary law of the stochastic gradient process, on a grid of cells.",
            ("cells", "tolerance", *_IN_TIME),
            dynamics="process",
        ),
        _by_particles(
            "sgld",
            "Runs of stochastic gradient Langevin dynamics: SGD plus normal noise.",
            "temperature",
            dynamics="sgld",
        ),
        _by_particles(
            "ula",
            "Runs of the unadjusted Langevin algorithm: gradient descent plus normal noise.",
            "temperature",
            dynamics="ula",
        ),
        _by_particles(
            "sgld-process",
            "Runs of the stochastic gradient process plus Brownian noise.",
            "temperature",
            dynamics="sgld-process",
        ),
        Method(
            "gibbs",
            "sgdtui.solvers.gibbs",
            "The density exp(−F/temperature), which the Langevin methods aim at.",
            ("temperature", "cells"),
            dynamics="gibbs",
            space="sgdtui.solvers.space.gibbs",
        ),
        Method(
            "gd",
            "sgdtui.solvers.descent",
            "Gradient descent on F: the points or cycles that it reaches from the start.",
            ("steps", "time", "paths", "follow"),
            dynamics="gd",
            space="sgdtui.solvers.space.descent",
        ),
        Method(
            "flow",
            "sgdtui.solvers.descent",
            "The gradient flow of F: the points that it reaches from the start.",
            ("steps", "time", "paths", "follow"),
            dynamics="flow",
            space="sgdtui.solvers.space.descent",
        ),
    )
}


def default_solvers(dimension: int) -> tuple[str, ...]:
    if dimension == 1:
        return "ulam", "particles", "diffusion"
    return ("ulam", "particles", "gaussian") if dimension == 2 else ("particles", "gaussian")


def dynamics_of(settings: Settings, others: Iterable[Settings]) -> Dynamics:
    """What a solver stands for. One that may choose follows the first that could judge it."""
    kind = METHODS[settings.method].dynamics or settings.dynamics
    if kind is not None:
        temperature = settings.temperature if kind in LANGEVIN else 0.0
        return Dynamics(kind, temperature, settings.momentum, settings.sampling, settings.schedule)
    for other in others:
        method = METHODS[other.method]
        if other.enabled and not method.approximates and (method.dynamics or other.dynamics):
            typed = settings.model_dump(include={"temperature"}, exclude_unset=True)
            return dynamics_of(other.model_copy(update=typed), ())
    return Dynamics()
