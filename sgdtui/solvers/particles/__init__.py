"""Ensembles of independent runs from the start: of SGD, of its variants, and in continuous time."""

from sgdtui.solvers.particles.frames import evolve
from sgdtui.solvers.particles.sampling import solve

__all__ = ["evolve", "solve"]
