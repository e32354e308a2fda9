"""The particle engine: ensembles of runs, stepped on a pool of threads in slices of time."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from sgdtui_kernels import draws

from sgdtui.arrays import Array, Indices, Mask
from sgdtui.problem.source import Program
from sgdtui.result import Progress
from sgdtui.solvers.particles import rules
from sgdtui.solvers.task import AnyTask

type Working[T] = Generator[Progress, None, T]
"""Work that reports its progress, and then returns a T."""

_SLICE = 0.03  # seconds between chances to be cancelled
_WORTH_A_THREAD = 2e-4  # seconds


@dataclass(eq=False)
class Ensemble:
    """Runs that have all taken `steps` steps. A run's key decides every draw that it makes."""

    state: Array  # (rows, particles): first the variables, less the engine's origin
    keys: NDArray[np.uint64]
    steps: float = 0  # in continuous time, the time divided by eta

    def __len__(self) -> int:
        return len(self.keys)

    def copy(self, chosen: Indices | Mask | slice = slice(None)) -> Ensemble:
        return Ensemble(self.state[:, chosen].copy(), self.keys[chosen].copy(), self.steps)


@dataclass(eq=False)
class Engine(ABC):
    """Moves ensembles of one task. The clock only cuts the work up: it never changes a result."""

    task: AnyTask
    pool: ThreadPoolExecutor
    program: Program
    origin: float
    report: Callable[[float], Progress] = lambda _: Progress("running")  # of a run's share done
    period: int = 1  # a stationary law is taken after a multiple of this many steps
    bias: float = 0.0  # of a time step, as a share of the law's spread
    chore: Callable[[], bool] = lambda: False  # does a little other work, if there is any
    _reported: float = field(default_factory=time.perf_counter)
    _pace: float = 0.0  # seconds that a thread takes to move one particle, as last measured

    @property
    @abstractmethod
    def step_cost(self) -> float:
        """Roughly the work of one step, as a multiple of a short polynomial's."""

    @abstractmethod
    def launch(self, x: Array, keys: NDArray[np.uint64]) -> Ensemble:
        """Runs that begin at the positions (variables, particles), less the origin."""

    @abstractmethod
    def run(self, ensemble: Ensemble, steps: float) -> Working[None]:
        """Take `steps` more steps."""

    def choose_time_step(self) -> Working[None]:
        """Before any run. Only a diffusion has one to choose."""
        yield from ()

    def start(self, first: int, count: int, boxes: Array | None = None) -> Ensemble:
        """Particles first, first + 1, … at their starting points, or spread over `boxes`."""
        keys = draws.particle_keys(self.task.settings.seed, first, count)
        boxes = rules.starting_boxes(self.task) if boxes is None else boxes
        box = (draws.uniforms(keys, 0) * len(boxes)).astype(np.intp) if len(boxes) > 1 else 0
        x = np.empty((boxes.shape[1], count))
        for variable, (low, high) in enumerate(boxes.transpose(1, 2, 0)):
            shares = draws.uniforms(keys, 8 + variable) if (low != high).any() else 0.0
            x[variable] = (low - self.origin)[box] + (high - low)[box] * shares
        return self.launch(x, keys)

    def positions(self, ensemble: Ensemble) -> Array:
        """(variables, particles)."""
        return ensemble.state[: len(self.task.problem.spec.variables)] + self.origin

    def whole(self, steps: float) -> int:
        """The next step count at which a stationary law may be taken."""
        return math.ceil(steps / self.period) * self.period

    def pause(self, share: float) -> Iterator[Progress]:
        """Report progress, if it is time to."""
        if time.perf_counter() > self._reported + _SLICE / 2:
            yield self.report(share)
            self._reported = time.perf_counter()

    def map[T, U](self, function: Callable[[T], U], items: list[T]) -> Iterable[U]:
        """The results in order, whichever thread made them."""
        alone = len(items) == 1 or self.task.threads == 1
        return map(function, items) if alone else self.pool.map(function, items)

    def _moves_in_a_slice(self, count: int, cost: float) -> int:
        """Threads are set going one at a time, so with very many a slice must be longer."""
        self._pace = self._pace or 1e-9 * cost
        threads = min(self.task.threads, -(-count // draws.BLOCK))
        seconds = max(_SLICE, 8 * _WORTH_A_THREAD * threads)
        return max(1, int(seconds * threads / (self._pace * max(count, draws.BLOCK))))

    def _spread(self, work: Callable[[Indices], int], particles: range, moves: int) -> None:
        """Each thread calls `work` once. It claims blocks from a queue until none is left, makes
        up to `moves` moves of each, and says how many it made.
        """
        queue = np.array([particles.start, particles.stop])

        def timed() -> tuple[int, float]:
            began = time.perf_counter()
            return work(queue), time.perf_counter() - began

        worth = math.ceil(self._pace * len(particles) * moves / (2 * _WORTH_A_THREAD))
        threads = max(1, min(self.task.threads, len(particles[:: draws.BLOCK]), worth))
        others = [self.pool.submit(timed) for _ in range(threads - 1)]
        # Python's own work would only hold up more of its kind, but no kernel.
        while others and queue[0] < particles.stop - len(particles) // 4 and self.chore():
            pass
        made, seconds = map(sum, zip(timed(), *(each.result() for each in others), strict=True))
        pace = seconds / (max(made, 1) * draws.BLOCK)
        # Short slices are mostly overhead, and may only bring the estimate down.
        self._pace = pace if seconds > _SLICE / 8 else min(self._pace, pace)
