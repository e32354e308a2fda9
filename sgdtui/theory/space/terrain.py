"""The shape of the losses in several variables: all that depends on no step size or dynamics."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from sgdtui.arrays import Array, blocks
from sgdtui.problem.model import Problem
from sgdtui.problem.spec import ProblemSpec
from sgdtui.theory.space import moments
from sgdtui.theory.space.bowl import Bowl
from sgdtui.theory.space.envelope import Envelope, envelopes
from sgdtui.theory.space.hessians import Modes, modes
from sgdtui.theory.space.minimisers import CLOSE, Surface, Wells, search
from sgdtui.theory.space.quadratic import Quadratic, quadratic

_BUDGET = 1e8  # partial derivatives of single losses that the search may evaluate
_FEWEST_ROUNDS = 40
_FEW_VARIABLES = 6


@dataclass(frozen=True, eq=False)
class Terrain:
    problem: Problem  # with only the parameters that the losses use

    @cached_property
    def quadratic(self) -> Quadratic | None:
        return quadratic(self.problem)

    @cached_property
    def envelope(self) -> Envelope | None:
        return envelopes(self.problem)

    @cached_property
    def largest_eta(self) -> float:
        """Below it SGD has a finite variance. NaN unless losses are quadratic, with a minimum."""
        own = self.quadratic
        if not own or not own.has_minimum:
            return math.nan
        if own.is_bent_off_the_modes or own.is_pushed_off_the_modes:
            return math.nan
        return moments.largest_eta(own.hessians, own.modes, own.batch)

    @cached_property
    def surface(self) -> Surface:
        return Surface(self._mean_loss, self.problem.mean_partials)

    @property
    def cost(self) -> float:
        """Of ∇F at one point, in partial derivatives of single losses. A design is cheaper."""
        problem = self.problem
        each = 2 + problem.dimension / 16 if problem.linear else problem.dimension
        return len(problem.shares) * each

    @property
    def is_searched(self) -> bool:
        return self.quadratic is not None or self.cost * _FEWEST_ROUNDS <= _BUDGET

    @cached_property
    def wells(self) -> Wells:
        d, own = self.problem.dimension, self.quadratic
        nowhere = np.empty((0, d))
        if not self.is_searched or (own and not own.has_minimum):
            return Wells(nowhere, nowhere)
        if own:
            centre = own.centre[None]
            return Wells(nowhere, centre, own.flat) if own.flat else Wells(centre, nowhere)
        count = int(np.clip(min(_BUDGET / self.cost / 600, 2e5 / d**2), 1, 48))
        rounds = int(_BUDGET / self.cost / count)
        found = search(self.surface, *_starts(self.problem.spec, count), rounds, rounds >= 2 * d)
        if (domain := self.problem.spec.domain_by_variable(d)) is None:
            return found
        inside = ((found.points >= domain[:, 0]) & (found.points <= domain[:, 1])).all(axis=1)
        return replace(found, points=found.points[inside])

    @cached_property
    def bottoms(self) -> Array:
        """The minimisers, with one point for a continuum of them."""
        return np.vstack([self.wells.points, self.wells.floor])

    @cached_property
    def bowls(self) -> tuple[Bowl, ...]:
        """One for each of the `bottoms`."""
        if own := self.quadratic:
            return tuple(own.bowl for _ in self.bottoms)
        return tuple(map(self._bowl, self.bottoms))

    def _bowl(self, x: Array) -> Bowl:
        gradients = self.problem.partials(x[:, None])[:, :, 0].T
        near, far = (self._curved(x, k * CLOSE * self.wells.lengths) for k in (1, 30))
        return replace(Bowl.of(self.problem, x, near, gradients), regular=near.is_like(far))

    def felt(self, bowl: Bowl, eta: float, temperature: float) -> Bowl:
        """An irregular bowl, with the curvature over the width of the law that this noise feeds."""
        reach = np.sqrt(eta * np.diag(bowl.noise) + 2 * temperature)
        for _ in range(6 if not bowl.regular and reach.any() and self.cost < 1e5 else 0):
            reach = np.maximum(reach, 0.1 * reach.max())
            bowl = replace(bowl, modes=self._curved(bowl.centre, reach))
            reach = np.sqrt(reach * np.sqrt(np.abs(np.diag(bowl.spread(eta, temperature)))))
        return bowl

    def _curved(self, x: Array, reach: Array | float) -> Modes:
        found = modes(self.surface.hessian(x, reach))
        flat = self.wells.flat if (x == self.wells.floor).all(axis=1).any() else 0
        kept = (found.rates > 0) & (np.arange(-len(found.rates), 0) >= flat - len(x))
        return Modes(found.rates[kept], found.axes[:, kept])

    def _mean_loss(self, x: Array) -> Array:
        problem, total = self.problem, np.zeros(x.shape[1])
        with np.errstate(all="ignore"):
            if linear := problem.linear:
                for part in blocks(len(problem.shares), x.shape[1] // 8):
                    total += problem.shares[part] @ linear.link(x, 0, part)
                return total + linear.penalty(x)
            for part in problem.point_blocks(x.shape[1]):
                total[part] = problem.probabilities @ problem.losses(x[:, part])
        return total


def _starts(spec: ProblemSpec, count: int) -> tuple[Array, Array]:
    """The user's own, then seeded points of several sizes; and a unit for each of their entries."""
    d, random = len(spec.variables), np.random.default_rng(0)
    points = random.normal(size=(count, d)) * np.resize([0.3, 1, 3, 1, 10, 1], (count, 1))
    points[1::8] = np.abs(points[1::8])
    units = np.ones((count, d))
    if (domain := spec.domain_by_variable(d)) is not None:
        points = random.uniform(domain[:, 0], domain[:, 1], (count, d))
        units *= np.ptp(domain, axis=1) / 4
    elif d <= _FEW_VARIABLES:  # a rate on a large column is tiny, and F is level everywhere else
        points[3::4] = units[3::4] = 10 ** random.uniform(-6, 3, (count // 4, d))
    if spec.start:
        boxes = np.resize(spec.start.boxes(d), (-(-count // 4), d, 2))
        typed, sizes = slice(len(boxes)), np.abs(boxes).max(axis=2)
        units[typed] = 1.0
        units[typed][::2] = np.where(sizes > 0, sizes, 1.0)[::2]
        nudges = 1e-3 * units[typed] * random.normal(size=sizes.shape)  # off any saddle
        points[typed] = random.uniform(boxes[..., 0], boxes[..., 1]) + nudges
    return points, units


def terrain(problem: Problem) -> Terrain:
    """The same object for as long as the losses stay the same, so a new step size costs little."""
    cells = (cell for shape in problem.shapes for row in shape.columns for cell in row)
    used = sorted(problem.parameters.keys() & frozenset[str]().union(*(c.names for c in cells)))
    return _terrain(problem.spec, tuple((name, problem.parameters[name]) for name in used))


@lru_cache(maxsize=2)
def _terrain(spec: ProblemSpec, parameters: tuple[tuple[str, float], ...]) -> Terrain:
    return Terrain(Problem(spec, dict(parameters)))
