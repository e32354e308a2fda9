"""The particle engine: ensembles of runs, stepped on a pool of threads in slices of time."""

import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from sgdtui_kernels import draws, particles

from sgdtui.arrays import Array, Indices, Mask
from sgdtui.problem.source import Program, step_program
from sgdtui.result import Progress
from sgdtui.solvers.particles import rules
from sgdtui.solvers.task import Task

T = TypeVar("T")
U = TypeVar("U")
Working = Generator[Progress, None, T]
"""Work that reports its progress, and then returns a T."""

_SLICE = 0.03  # seconds between chances to be cancelled
_WORTH_A_THREAD = 2e-4  # seconds
_NO_STOPS, _NO_TOTALS = np.empty(0, np.int64), np.empty((0, 0))


@dataclass(eq=False)
class Ensemble:
    """Runs that have all taken `steps` steps. A run's key decides every draw that it makes."""

    state: Array  # (rows, particles): first the variables, less the engine's origin
    keys: NDArray[np.uint64]
    steps: int = 0

    def __len__(self) -> int:
        return len(self.keys)

    def copy(self, chosen: Indices | Mask | slice = slice(None)) -> "Ensemble":
        return Ensemble(self.state[:, chosen].copy(), self.keys[chosen].copy(), self.steps)


@dataclass(eq=False)
class Engine:
    """Steps ensembles of one task. The clock only cuts the work up: it never changes a result."""

    task: Task
    pool: ThreadPoolExecutor
    program: Program
    origin: float
    report: Callable[[float], Progress] = lambda _: Progress("running")  # of a run's share done
    _reported: float = field(default_factory=time.perf_counter)
    _pace: float = 0.0  # seconds per draw of one particle, as last measured

    @property
    def step_cost(self) -> float:
        return self.program.cost * self.task.problem.spec.batch

    def start(self, first: int, count: int) -> Ensemble:
        """Particles first, first + 1, … at their starting points."""
        keys = draws.particle_keys(self.task.settings.seed, first, count)
        boxes = rules.starting_boxes(self.task)
        box = (draws.uniforms(keys, 0) * len(boxes)).astype(np.intp) if len(boxes) > 1 else 0
        state = np.zeros((self.program.rows, count))
        for variable, (low, high) in enumerate(boxes.transpose(1, 2, 0)):
            shares = draws.uniforms(keys, 8 + variable)
            state[variable] = (low - self.origin)[box] + (high - low)[box] * shares
        return Ensemble(state, keys)

    def positions(self, ensemble: Ensemble) -> Array:
        """(variables, particles)."""
        return ensemble.state[: len(self.task.problem.spec.variables)] + self.origin

    def run(
        self,
        ensemble: Ensemble,
        steps: int,
        stops: NDArray[np.int64] = _NO_STOPS,
        totals: Array = _NO_TOTALS,
    ) -> Working[None]:
        """Take `steps` more steps. `stops` and `totals` are those of `particles.advance`."""
        batch, size = self.task.problem.spec.batch, max(len(ensemble), particles.BLOCK)
        step = particles.load_step(self.program.source)
        rule = (step, self.program.table, self.program.scratch, *self._sampler, batch)
        fixed = (*rule, ensemble.state, ensemble.keys, stops, totals)
        first = done = ensemble.steps * batch
        last = first + steps * batch
        while done < last and len(ensemble):
            pace = self._pace or 1e-9 * self.program.cost
            length = max(1, int(_SLICE / (pace * size)))
            end = done + length
            span = done, min(last, end - end % draws.WORD if length > draws.WORD else end)
            work, began = size * (span[1] - done), time.perf_counter()
            self._spread(fixed, len(ensemble), span, pace * work)
            # Short slices are mostly overhead, and may only bring the estimate down.
            seconds = time.perf_counter() - began
            self._pace = seconds / work if seconds > _SLICE / 8 else min(pace, seconds / work)
            done = span[1]
            yield from self.pause((done - first) / (last - first))
        ensemble.steps += steps

    def pause(self, share: float) -> Iterator[Progress]:
        """Report progress, if it is time to."""
        if time.perf_counter() > self._reported + _SLICE / 2:
            yield self.report(share)
            self._reported = time.perf_counter()

    def map(self, function: Callable[[T], U], items: list[T]) -> Iterable[U]:
        """The results in order, whichever thread made them."""
        alone = len(items) == 1 or self.task.threads == 1
        return map(function, items) if alone else self.pool.map(function, items)

    def _spread(
        self, fixed: tuple[object, ...], count: int, span: tuple[int, int], seconds: float
    ) -> None:
        # More parts than threads, so that a core that is busy elsewhere holds up little.
        parts = self.task.threads * int(np.clip(seconds / (16 * _WORTH_A_THREAD), 1, 8))
        parts = 1 if seconds < 2 * _WORTH_A_THREAD else parts
        width = -(-count // (parts * particles.BLOCK)) * particles.BLOCK
        ranges = [(low, min(low + width, count)) for low in range(0, count, width)]
        advance: Callable[..., None] = particles.advance
        list(self.map(lambda part: advance(*fixed, part, span), ranges))

    @cached_property
    def _sampler(self) -> tuple[np.uint64, NDArray[np.uint64]]:
        """The chance of the first loss, in units of 2^−64, or an alias table for three or more."""
        p = self.task.problem.probabilities
        if len(p) > 2:
            return np.uint64(0), draws.alias_table(p)
        chance = min(int((p[0] if len(p) == 2 else 0.5) * 2.0**64), (1 << 64) - 1)
        return np.uint64(chance), np.empty(0, np.uint64)


def make_engine(task: Task, pool: ThreadPoolExecutor) -> Working[Engine]:
    rule = rules.update_rule(task)
    coefficients = rules.safe_expansion(task.survey)
    program = step_program(task.problem, particles.BLOCK, coefficients, rule)
    if not particles.is_loaded(program.source):
        yield Progress("compiling the step for these formulas", compiling=True)
        particles.load_step(program.source)
        yield Progress("starting")
    return Engine(task, pool, program, 0.0 if coefficients is None else task.survey.origin)
