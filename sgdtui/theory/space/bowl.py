"""F and the gradient noise, to second order about a minimiser."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sgdtui.arrays import Array
from sgdtui.problem.model import Problem
from sgdtui.theory.space.hessians import Modes


@dataclass(frozen=True, eq=False)
class Bowl:
    centre: Array
    modes: Modes
    root: Array  # (n, d), with D = rootᵀ root
    regular: bool = True  # False on a kink, or where F is flatter than a parabola

    @classmethod
    def of(cls, problem: Problem, centre: Array, modes: Modes, gradients: Array) -> Bowl:
        """From each loss's gradient at the centre, as rows."""
        p = problem.probabilities
        root = (gradients - p @ gradients) * np.sqrt(p / problem.spec.batch)[:, None]
        return cls(centre, modes, root)

    @cached_property
    def noise(self) -> Array:
        """D, the covariance of one batch's gradient."""
        return self.root.T @ self.root

    @cached_property
    def noise_along(self) -> Array:
        """D in the modes' coordinates. Turning `noise` would lose the slowest in rounding."""
        root = self.root @ self.modes.axes
        return root.T @ root

    def spread(self, eta: float, temperature: float = 0.0) -> Array:
        """The `covariance` for the source ηD + 2T."""
        return self._fed(eta * self.noise_along + 2 * temperature * np.eye(len(self.modes.rates)))

    def covariance(self, source: Array) -> Array:
        """C with HC + CH = source, along the modes."""
        return self._fed(self.modes.axes.T @ source @ self.modes.axes)

    def _fed(self, source: Array) -> Array:
        axes, rates = self.modes.axes, self.modes.rates
        found = axes @ (source / np.add.outer(rates, rates)) @ axes.T
        return np.asarray((found + found.T) / 2)
