"""The shape of F in several variables, which every dynamics shares."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sgdtui.arrays import Array
from sgdtui.problem.model import Problem


@dataclass(frozen=True, eq=False)
class Terrain:
    problem: Problem

    @cached_property
    def minimisers(self) -> Array:
        from scipy.optimize import root

        start = np.full(self.problem.dimension, 0.5)
        return np.array([root(lambda x: self.problem.mean_partials(x[:, None])[:, 0], start).x])
