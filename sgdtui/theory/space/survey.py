"""Everything that theory knows of a problem in several variables, under one dynamics."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sgdtui.arrays import Array
from sgdtui.problem.dynamics import SGD, Dynamics
from sgdtui.problem.model import Problem
from sgdtui.result import Theory
from sgdtui.theory.space.terrain import Terrain


@dataclass(frozen=True, eq=False)
class Space:
    terrain: Terrain
    dynamics: Dynamics = SGD
    obstacle: str = ""
    has_law: bool | None = None

    @property
    def problem(self) -> Problem:
        return self.terrain.problem

    @property
    def centres(self) -> Array:
        return np.asarray(self.terrain.minimisers.mean(axis=0))

    @property
    def scales(self) -> Array:
        return np.ones(self.problem.dimension)

    @property
    def settling_steps(self) -> int:
        return int(np.clip(8 / self.problem.eta, 16, 1e9))

    @cached_property
    def theory(self) -> Theory:
        wells, typed, d = self.terrain.minimisers, self.problem.spec.start, self.problem.dimension
        return Theory(
            problem=self.problem,
            minimisers=wells,
            barriers=np.empty(0),
            traps=np.tile([-math.inf, math.inf], (1, d, 1)),
            start=typed.boxes(d) if typed else np.stack([wells, wells], axis=2),
            windows=self.centres[:, None] + np.outer(self.scales, [-1, 1]),
            lyapunov=math.nan,
            tail_index=math.inf,
            regime="unknown",
            summary="No bound on the support is known.",
        )
