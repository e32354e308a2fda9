"""The distinct step maps of a problem: one per loss, or one per distinct minibatch."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, combinations_with_replacement

import numpy as np

from sgdtui.arrays import Array
from sgdtui.problem.model import Problem
from sgdtui.problem.polynomial import gradient_coefficients

MAX_BATCHES = 5_000
_FLAT = 1e-14  # 1 − η·a misses 0 or ±1 by rounding alone when η is typed as 1/a or 2/a


@dataclass(frozen=True, eq=False)
class Steps:
    """The maps φ_k, taken with probabilities `weights`. Calling it gives a row for each map.

    Past MAX_BATCHES it holds a seeded sample of the batches, and is not `complete`.
    """

    problem: Problem
    centre: float  # affine maps are expanded about this point
    batch: int

    @cached_property
    def count(self) -> int:
        return math.comb(self.problem.size + self.batch - 1, self.batch)

    @property
    def complete(self) -> bool:
        return self.batch == 1 or self.count <= MAX_BATCHES

    @property
    def weights(self) -> Array:
        return self.problem.probabilities if self.batch == 1 else self._batches[1]

    @cached_property
    def affine(self) -> tuple[Array, Array] | None:
        """s and c with φ_k(x) − centre = s_k (x − centre) + c_k, if every map is of that form."""
        coefficients = gradient_coefficients(self.problem, self.centre)
        if coefficients is None or coefficients[:, 2:].any():
            return None
        shifts, rates = self._mixed(coefficients[:, :2]).T * self.problem.eta
        return _snapped(1 - rates), -shifts

    def __call__(self, x: Array) -> Array:
        with np.errstate(all="ignore"):
            if self.affine is None:
                return x - self.problem.eta * self.gradients(x)
            slopes, shifts = self.affine
            return np.outer(slopes, x - self.centre) + (shifts + self.centre)[:, None]

    def images(self, x: Array) -> Array:
        """The steps from points of shape (d, m), in any dimension: an array (d, maps, m)."""
        with np.errstate(all="ignore"):
            return x[:, None] - self.problem.eta * self._mixed(self.problem.partials(x))

    def gradients(self, x: Array) -> Array:
        return self._mixed(self.problem.gradients(x))

    def slopes(self, x: Array) -> Array:
        with np.errstate(all="ignore"):
            return _snapped(1 - self.problem.eta * self._mixed(self.problem.curvatures(x)))

    def _mixed(self, by_loss: Array) -> Array:
        with np.errstate(all="ignore"):
            return by_loss if self.batch == 1 else self._batches[0] @ by_loss

    @cached_property
    def _batches(self) -> tuple[Array, Array]:
        """Each loss's share in each batch, and each batch's probability."""
        size, p = self.problem.size, self.problem.probabilities
        if not self.complete:
            draws = min(MAX_BATCHES, (1 << 22) // size)
            counts = np.random.default_rng(0).multinomial(self.batch, p, draws)
            return counts / self.batch, np.full(draws, 1 / draws)
        if size > self.batch:
            members = combinations_with_replacement(range(size), self.batch)
            counts = np.array([np.bincount(each, minlength=size) for each in members])
        else:  # the same multisets, by the places of the bars between them, which are fewer
            slots = self.batch + size - 1
            bars = np.array(list(combinations(range(slots), size - 1)), dtype=np.int64)
            counts = np.diff(bars, prepend=-1, append=slots) - 1
        log_factorial = np.array([math.lgamma(k + 1) for k in range(self.batch + 1)])
        weights = np.exp(log_factorial[-1] - log_factorial[counts].sum(axis=1) + counts @ np.log(p))
        return counts[weights > 0] / self.batch, weights[weights > 0] / weights.sum()


def _snapped(slopes: Array) -> Array:
    nearest = np.clip(np.round(slopes), -1, 0)
    return np.where(np.abs(slopes - nearest) < _FLAT, nearest, slopes)
