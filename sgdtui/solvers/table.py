"""The table of methods: plain data, so that the app can read it without loading a solver."""

from dataclasses import dataclass
from typing import Literal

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
    dynamics: Literal["sgd"] = "sgd"  # what it stands for
    approximates: bool = False  # whether departing from those dynamics is a finding, not a fault
    sampled: bool = False  # one law from random runs; slow, so it waits for the others


METHODS = {
    method.name: method
    for method in (
        Method(
            "ulam",
            "sgdtui.solvers.ulam",
            "Every stationary law of SGD itself, from the Markov chain on a grid of cells.",
            ("cells", "domain", "tolerance", "focus", *_IN_TIME, "keep"),
        ),
        Method(
            "particles",
            "sgdtui.solvers.particles",
            "An ensemble of independent SGD runs from the start.",
            ("count", "seed", "steps", "time", "paths", "keep"),
            sampled=True,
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
            ("cells",),
        ),
        Method(
            "formula",
            "sgdtui.solvers.formula",
            "Your own conjecture for the density, normalised, to hold against the others.",
            ("density", "domain", "cells"),
            approximates=True,
        ),
    )
}

DEFAULT_SOLVERS = ("ulam", "particles", "diffusion")
