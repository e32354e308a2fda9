"""Ulam's method for two variables. `solver` has the outline."""

from sgdtui.solvers.ulam.plane.solver import solve

__all__ = ["solve"]
