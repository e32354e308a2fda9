"""How fast the gradients change, which sets the cost and the bias of a run in continuous time."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sgdtui_kernels import draws, generated, particles

from sgdtui.arrays import Array, Indices
from sgdtui.problem.expr import walk
from sgdtui.problem.source import Program
from sgdtui.solvers.particles import fates
from sgdtui.solvers.task import AnyTask
from sgdtui.theory.survey import Survey

_JUMPING = ("sign", "positive", "step")
_MOST_KINKS = 32  # for a move to stop at. Each run stops at those of every loss


@dataclass(frozen=True, eq=False)
class Roughness:
    """`program` gives each particle's gradient under its own loss, at x less `origin`."""

    task: AnyTask
    program: Program
    origin: float

    @cached_property
    def curvature(self) -> float:
        """A typical curvature of the losses in the wells. It only guides the cost."""
        theory = self.task.survey.theory
        points = theory.minimisers if len(theory.minimisers) else theory.start[:, :, 0]
        random, nudge = np.random.default_rng(0), 1e-3 * float(self.task.survey.scales.min())
        x = points[random.integers(len(points), size=draws.BLOCK)].T - self.origin
        x = x + nudge * random.normal(size=x.shape)
        rows = random.integers(self.task.problem.size, size=draws.BLOCK)
        with np.errstate(all="ignore"):
            change = self._gradients(x + 1e-3 * nudge, rows) - self._gradients(x, rows)
            return float(
                np.quantile(np.nan_to_num(np.abs(change).max(axis=0)), 0.9) / (1e-3 * nudge)
            )

    @cached_property
    def kinks(self) -> Array:
        """On a line, those at which a gradient jumps between finite values, if they are few."""
        survey = self.task.survey
        if not isinstance(survey, Survey) or not 0 < len(survey.land.kinks) <= _MOST_KINKS:
            return np.empty((0, 2))
        kinks = survey.land.kinks
        with np.errstate(all="ignore"):
            beside, further = (
                survey.problem.gradients(x.ravel()).reshape(-1, *kinks.shape)
                for x in (kinks, kinks + np.diff(kinks) * [-8, 8])
            )
            jumps = np.abs(np.diff(beside)).max(axis=(0, 2))
            return np.asarray(kinks[np.abs(further - beside).max(axis=(0, 2)) < 1e-6 * jumps])

    @cached_property
    def slides(self) -> bool:
        """In space a flow can slide along a kink, which it then crosses at every move."""
        problem = self.task.problem
        trees = (tree for shape in problem.shapes for tree in shape.gradient)
        return problem.dimension > 1 and any(node.op in _JUMPING for node in walk(list(trees)))

    def splitting(self, x: Array, h: float, sgd_noise: float) -> tuple[float, float]:
        """The bias of the time step h for runs at x, and the typical noise of one such step.

        Splitting errs by (λh)²/3, where λ is how fast gradients change over a kick of noise. Unlike
        a curvature, that sees kinks. A kick of SGD's noise also errs by ηh Var λ.
        """
        problem, survey, x = self.task.problem, self.task.survey, x[:, np.isfinite(x).all(axis=0)]
        if not x.size:
            return 0.0, 0.0
        random = np.random.default_rng(0)
        pair = random.choice(problem.size, (2, x.shape[1]), p=problem.probabilities)
        with np.errstate(all="ignore"):
            here = np.array([self._gradients(x, rows) for rows in pair])
            noise = sgd_noise * np.mean((here[0] - here[1]) ** 2) / 2
            size = math.sqrt(h * (2 * self.task.dynamics.temperature + noise))
            kick = max(size, fates.nearness(survey)) * random.normal(size=x.shape)
            first, second = np.array([self._gradients(x + kick, rows) for rows in pair]) - here
            rate, spread = (np.nansum(g**2) / np.sum(kick**2) for g in (first, first - second))
            bias = rate * h**2 / 3 + sgd_noise * h * spread / 2
        typical = min(size, survey.scales.max()) if math.isfinite(size) else 0.0
        return float(bias) if bias < 1 else 1.0, typical

    def _gradients(self, x: Array, rows: Indices) -> Array:
        return particles.gradients(
            generated.load_step(self.program.source),
            self.program.table,
            self.program.scratch,
            np.ascontiguousarray(x),
            rows.astype(np.uint64),
        )
