"""Ulam's method: SGD as a Markov chain on cells. `solver` has the outline."""

from sgdtui.solvers.ulam.evolution import evolve
from sgdtui.solvers.ulam.solver import solve

__all__ = ["evolve", "solve"]
