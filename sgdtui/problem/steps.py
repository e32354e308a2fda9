"""The distinct step maps of a problem: one per loss, or one per distinct minibatch."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, combinations_with_replacement
from typing import Any

import numpy as np

from sgdtui.arrays import Array, Indices
from sgdtui.problem.model import Problem
from sgdtui.problem.polynomial import gradient_coefficients

MAX_BATCHES = 5_000
_FLAT = 1e-14  # 1 − η·a misses 0 or ±1 by rounding alone when η is typed as 1/a or 2/a


@dataclass(frozen=True, eq=False)
class Steps:
    """The maps φ_k, taken with probabilities `weights`. Calling it gives a row for each map.

    Past MAX_BATCHES it holds a seeded sample of the batches, and is not `complete`. If `merged`,
    equal rows of data are one map.
    """

    problem: Problem
    centre: float  # affine maps are expanded about this point
    batch: int
    merged: bool = False

    @cached_property
    def count(self) -> int:
        return math.comb(len(self._losses[1]) + self.batch - 1, self.batch)

    @property
    def complete(self) -> bool:
        return self.batch == 1 or self.count <= MAX_BATCHES

    @property
    def weights(self) -> Array:
        return self._losses[1] if self.batch == 1 else self._batches[1]

    @cached_property
    def lines(self) -> tuple[Array, Array] | None:
        """a and b with g_k(x) = a_k (x − centre) + b_k, if every gradient is of that form."""
        coefficients = gradient_coefficients(self.problem, self.centre)
        if coefficients is None or (coefficients.shape[1] > 2 and coefficients[:, 2:].any()):
            return None
        rows = slice(None) if self._losses[0] is None else self._losses[0]
        offsets, curvatures = self._mixed(coefficients[rows, :2]).T
        return curvatures, offsets

    @cached_property
    def affine(self) -> tuple[Array, Array] | None:
        """s and c with φ_k(x) − centre = s_k (x − centre) + c_k, if every map is of that form."""
        lines, eta = self.lines, self.problem.eta
        return lines and (_snapped(1 - eta * lines[0]), -eta * lines[1])

    def __call__(self, x: Array) -> Array:
        with np.errstate(all="ignore"):
            if self.affine is None:
                return x - self.problem.eta * self.gradients(x)
            slopes, shifts = self.affine
            images = slopes[:, None] * (x - self.centre if self.centre else x).ravel()
            images += (shifts + self.centre)[:, None]
            return images

    def gradient_moments(self, x: Array) -> tuple[Array, Array]:
        """`Problem.gradient_moments`. For lines, it costs the same however many there are."""
        if self._parabola is None:
            return self.problem.gradient_moments(x)
        slope, offset, opening, vertex, least = self._parabola
        with np.errstate(all="ignore"):
            away = x - self.centre
            return slope * away + offset, opening * (away - vertex) ** 2 + least

    @cached_property
    def _parabola(self) -> tuple[float, ...] | None:
        """The mean line, and the mean square in a form that keeps its digits near a zero."""
        if self.lines is None or not self.complete or self.batch != self.problem.spec.batch:
            return None
        (a, b), p = self.lines, self.weights
        with np.errstate(all="ignore"):
            opening = p @ (a * a)
            vertex = -(p @ (a * b)) / opening if opening else 0.0
            return tuple(map(float, (p @ a, p @ b, opening, vertex, p @ (a * vertex + b) ** 2)))

    def images(self, x: Array) -> Array:
        """The steps from points of shape (d, m), in any dimension: an array (d, maps, m)."""
        with np.errstate(all="ignore"):
            partials = self.problem.partials(x, self._losses[0])
            return x[:, None] - self.problem.eta * self._mixed(partials)

    def gradients(self, x: Array) -> Array:
        return self._mixed(self.problem.gradients(x, self._losses[0]))

    def slopes(self, x: Array) -> Array:
        if self.affine is not None:
            return self.affine[0][:, None].repeat(x.shape[-1], axis=1)
        with np.errstate(all="ignore"):
            curvatures = self.problem.curvatures(x, self._losses[0])
            return _snapped(1 - self.problem.eta * self._mixed(curvatures))

    def _mixed(self, by_loss: Array) -> Array:
        with np.errstate(all="ignore"):
            if self.batch == 1 or (mixing := self._batches[0]).dtype == float:
                return by_loss if self.batch == 1 else mixing @ by_loss
            return np.asarray(sum(by_loss[..., members, :] for members in mixing) / self.batch)

    @cached_property
    def _losses(self) -> tuple[Indices | None, Array]:
        """Those that count, unless all do, and their probabilities."""
        if self.merged and len(self.problem.distinct[0]) < self.problem.size:
            return self.problem.distinct
        return None, self.problem.probabilities

    @cached_property
    def _batches(self) -> tuple[Any, Array]:
        """Each loss's share in each batch, and each batch's probability.

        Where a sampled batch has few of the losses, it is a column of its members instead.
        """
        size, p = len(self._losses[1]), self._losses[1]
        if not self.complete and size > 16 * self.batch:
            draws = min(MAX_BATCHES, (1 << 22) // (16 * self.batch))
            members = np.random.default_rng(0).choice(size, (self.batch, draws), p=p)
            return members, np.full(draws, 1 / draws)
        if not self.complete:
            draws = min(MAX_BATCHES, (1 << 22) // size)
            counts = np.random.default_rng(0).multinomial(self.batch, p, draws)
            return counts / self.batch, np.full(draws, 1 / draws)
        if size > self.batch:
            multisets = combinations_with_replacement(range(size), self.batch)
            counts = np.array([np.bincount(each, minlength=size) for each in multisets])
        else:  # the same multisets, by the places of the bars between them, which are fewer
            slots = self.batch + size - 1
            bars = np.array(list(combinations(range(slots), size - 1)), dtype=np.int64)
            counts = np.diff(bars, prepend=-1, append=slots) - 1
        log_factorial = np.array([math.lgamma(k + 1) for k in range(self.batch + 1)])
        weights = np.exp(log_factorial[-1] - log_factorial[counts].sum(axis=1) + counts @ np.log(p))
        return counts[weights > 0] / self.batch, weights[weights > 0] / weights.sum()


def _snapped(slopes: Array) -> Array:
    nearest = np.where(slopes < -0.5, -1.0, 0.0)
    return np.where(np.abs(slopes - nearest) < _FLAT, nearest, slopes)
