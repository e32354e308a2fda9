"""How products of the random matrices I − ηH_i grow: the Lyapunov exponent and the tail index.

Neither has a closed form, so both are measured, with a fixed seed, on a population of directions.
"""

import math
from dataclasses import dataclass

import numpy as np

from sgdtui.arrays import Array, Indices
from sgdtui.law import Estimate
from sgdtui.theory.space.hessians import Hessians, Modes

HIGHEST = 8  # beyond this order, no figure that is reported depends on the tail
_STEPS = 192
_WORK = 1 << 14  # numbers that one step may touch
_FEW = 8  # with this many losses, each direction takes every step instead of a drawn one


@dataclass(frozen=True, eq=False)
class Products:
    hessians: Hessians
    modes: Modes  # of a subspace that every H_i keeps
    eta: float
    momentum: float
    batch: int

    @classmethod
    def of(
        cls, hessians: Hessians, modes: Modes, eta: float, momentum: float, batch: int
    ) -> "Products":
        """A large batch is cheaper as one matrix, so a sample of those stands for all."""
        if batch * hessians.sizes.shape[1] > max(hessians.dimension, 32) and not hessians.are_alike:
            count = int(np.clip((1 << 19) // hessians.dimension**2, 16, 2048))
            hessians, batch = hessians.sampled_batches(batch, count), 1
        return cls(hessians, modes, eta, momentum, batch)

    def lyapunov(self) -> Estimate:
        """The top exponent. A slow mode is easily missed from a random start, so both are tried."""
        if not len(self.modes.rates):
            return Estimate(-math.inf, 0.0)
        if self.hessians.are_alike:
            turn = 1 + self.momentum - self.eta * self.modes.rates + 0j
            roots = np.abs(turn + np.outer([1, -1], np.sqrt(turn**2 - 4 * self.momentum))) / 2
            return Estimate(math.log(roots.max()) if roots.max() else -math.inf, 0.0)
        random = np.random.default_rng(0)
        state = self._start(random)
        logs = np.zeros(len(state))
        for step in range(3 * _STEPS):
            state, lengths = self._step(state, self._draw(random, len(state)))
            if not lengths.all():
                return Estimate(-math.inf, 0.0)
            logs += np.log(lengths) * (step >= _STEPS) / (2 * _STEPS)
        best = max(logs[::2], logs[1::2], key=lambda half: half.mean())
        return Estimate(float(best.mean()), 5 * float(best.std()) / math.sqrt(len(best)))

    def tail_index(self, has_variance: bool) -> float:
        """The root of the growth rate of E|A⋯A v|^order, on the side of 2 that is known."""
        low, high = (2.0, float(HIGHEST)) if has_variance else (0.02, 2.0)
        # Divided by the order, the rate rises nearly in a straight line.
        above = self._growth(high) / high
        if above <= 0:
            return math.inf if has_variance else 2.0
        below, order = self._growth(low) / low, low
        for round_ in range(6 if below < 0 else 0):
            if round_:
                value = self._growth(order) / order
                # The end that stays is scaled down, or it would stay for ever.
                if value < 0:
                    low, below, above = order, value, above * max(1 - value / below, 0.5)
                else:
                    high, above, below = order, value, below * max(1 - value / above, 0.5)
            order = low + (high - low) * below / (below - above)
        return max(float(f"{order:.3g}"), 2.01 * has_variance)

    def _growth(self, order: float) -> float:
        """Directions multiply in proportion to their gain, and the mean gain is the growth."""
        random = np.random.default_rng(0)
        state, total = self._start(random), 0.0
        count, p = len(state), self.hessians.p
        every = self.batch == 1 and len(p) <= _FEW
        for step in range(_STEPS):
            if every:
                rows = np.repeat(np.arange(len(p)), count)[:, None]
                state, lengths = self._step(np.tile(state, (len(p), 1)), rows)
                gains = np.cumsum(p[rows[:, 0]] * lengths**order) / count
            else:
                state, lengths = self._step(state, self._draw(random, count))
                gains = np.cumsum(lengths**order) / count
            if not gains[-1] > 0:
                return -1e3
            total += math.log(gains[-1]) * (step >= _STEPS // 3)
            marks = (np.arange(count) + random.random()) / count * gains[-1]
            state = state[np.searchsorted(gains, marks).clip(max=len(state) - 1)]
        return total / (_STEPS - _STEPS // 3)

    def _start(self, random: np.random.Generator) -> Array:
        """Rows of x and then, with momentum, of the last move. Every second is the slowest mode."""
        count = int(np.clip(_WORK // (self.hessians.axes[0].size * self.batch), 32, 512))
        x = random.normal(size=(count, len(self.modes.rates))) @ self.modes.axes.T
        x[::2] = self.modes.axes[:, 0]
        x /= np.linalg.norm(x, axis=1, keepdims=True)
        return np.hstack([x, 0 * x]) if self.momentum else x

    def _draw(self, random: np.random.Generator, count: int) -> Indices:
        return self.hessians.draw(random, (count, self.batch))

    def _step(self, state: Array, rows: Indices) -> tuple[Array, Array]:
        """The new directions, and how much longer each has become."""
        x = state[:, : self.hessians.dimension]
        # Rounding would seed the directions that are left out, and those never shrink.
        if len(self.modes.rates) < x.shape[1]:
            x = x @ self.modes.axes @ self.modes.axes.T
        move = -self.eta * self.hessians.times(rows, x)
        if self.momentum:
            move += self.momentum * state[:, x.shape[1] :]
        state = np.hstack([x + move, move]) if self.momentum else x + move
        lengths = np.sqrt(np.einsum("md,md->m", state, state))
        return state / np.where(lengths > 0, lengths, 1.0)[:, None], lengths
