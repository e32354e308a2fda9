"""The engine for dynamics that take steps: a generated update rule after each batch of draws."""

import math
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sgdtui_kernels import draws, generated, particles

from sgdtui.arrays import Array
from sgdtui.solvers.particles.engine import Engine, Ensemble, Working

_ORDERS = {
    "independent": particles.INDEPENDENT,
    "reshuffle": particles.RESHUFFLE,
    "cyclic": particles.CYCLIC,
}
_NO_STOPS, _NO_TOTALS = np.empty(0, np.int64), np.empty((0, 0))


@dataclass(eq=False)
class Stepping(Engine):
    batch: int = 1  # draws in a step
    _scheduled: Array = field(default_factory=lambda: np.empty(0))

    def __post_init__(self) -> None:
        if self.task.dynamics.sampling != "independent":
            self.period = self.task.problem.size // math.gcd(self.task.problem.size, self.batch)

    @property
    def step_cost(self) -> float:
        shuffle = 6 if self.task.problem.size <= particles.LARGEST_DECK else 100
        return self.batch * (
            self.program.cost + shuffle * (self.task.dynamics.sampling == "reshuffle")
        )

    def launch(self, x: Array, keys: NDArray[np.uint64]) -> Ensemble:
        return Ensemble(np.vstack([x, np.zeros((self.program.rows - len(x), len(keys)))]), keys)

    def run(
        self,
        ensemble: Ensemble,
        steps: float,
        stops: NDArray[np.int64] = _NO_STOPS,
        totals: Array = _NO_TOTALS,
    ) -> Working[None]:
        """Take `steps` more steps. `stops` and `totals` are those of `particles.advance`."""
        first = done = int(ensemble.steps) * self.batch
        last = first + int(steps) * self.batch
        arrays = ensemble.state, ensemble.keys, stops, totals
        step = generated.load_step(self.program.source)
        while done < last and len(ensemble):
            length = self._moves_in_a_slice(len(ensemble), self.program.cost)
            end = done + length
            span = done, min(last, end - end % draws.WORD if length > draws.WORD else end)
            rule = step, self._table(span), self.program.scratch, self.program.packed
            arguments: Any = (*rule, *self._sampler, *arrays, span)
            work = partial(particles.advance, *arguments)
            self._spread(work, range(len(ensemble)), span[1] - done)
            done = span[1]
            yield from self.pause((done - first) / (last - first))
        ensemble.steps += int(steps)

    def _table(self, span: tuple[int, int]) -> Array:
        """A schedule's step sizes are data, so that no schedule needs compiling."""
        if not self.task.dynamics.schedule:
            return self.program.table
        k = np.arange(span[0] // self.batch, span[1] // self.batch + 1, dtype=float)
        sizes = self.task.dynamics.step_sizes(self.task.problem, k)
        end = len(self.program.table)
        if len(self._scheduled) <= end + len(k):  # the data may be large, so it is seldom copied
            self._scheduled = np.concatenate([self.program.table, np.empty(2 * len(k))])
        self._scheduled[end : end + len(k) + 1] = np.append(k[0], sizes)
        return self._scheduled

    @cached_property
    def _sampler(self) -> tuple[np.uint64, NDArray[np.uint64], tuple[int, int, int, int]]:
        """The chance of the first loss, in units of 2^−64, or else an alias table."""
        p, dynamics = self.task.problem.probabilities, self.task.dynamics
        order = _ORDERS[dynamics.sampling if dynamics.draws else "cyclic"]
        sampling = order, len(p), self.batch, 0 if np.ptp(p) else draws.even_digits(len(p))
        if not self.program.coins:
            return np.uint64(0), draws.alias_table(p), sampling
        chance = min(int((p[0] if len(p) == 2 else 0.5) * 2.0**64), (1 << 64) - 1)
        return np.uint64(chance), np.empty(0, np.uint64), sampling
