"""An ensemble of independent SGD runs, x ← x − η g_i(x), from the start."""

from sgdtui.solvers.particles.sampling import solve

__all__ = ["solve"]
