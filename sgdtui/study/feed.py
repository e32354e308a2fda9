"""The order of a study's points, and handing them out."""

import math
import time

import numpy as np

from sgdtui.arrays import Indices
from sgdtui.session import Plan
from sgdtui.study.point import Job

_SECONDS = 0.25  # of work in a batch
_MOST_JOBS = 256


def order(plan: Plan, watched: bool = True) -> Indices:
    """Coarse to fine: every 2^k-th point along each axis, for ever smaller k.

    Within a level the step size and the solvers' settings change fastest. They leave the losses
    as they are, so a worker can reuse what theory found out about those. Unless the study
    is `watched`, the three finest levels are therefore one.
    """
    coarseness = np.full(plan.shape, 64, np.int8)
    for along in np.ix_(*map(np.arange, plan.shape)):
        trailing_zeros = np.bitwise_count((along ^ (along - 1)).astype(np.uint64)).astype(np.int8)
        coarseness = np.minimum(coarseness, trailing_zeros)
    coarseness = coarseness if watched else np.maximum(coarseness, 3)
    slow = [key for key in plan.keys if key != "eta" and not key.startswith("solvers.")]
    return np.lexsort(np.stack([*map(plan.values, slow), -coarseness.ravel()]))


class Feed:
    """Hands out jobs in batches: long enough to hide the cost of asking, and short at the end."""

    def __init__(self, plan: Plan, points: Indices) -> None:
        self._plan, self._points = plan, points
        self._taken = self.done = 0
        self._first: tuple[float, int] | None = None  # when points first came back, and how many

    @property
    def waiting(self) -> int:
        return len(self._points) - self._taken

    @property
    def unfinished(self) -> int:
        return len(self._points) - self.done

    @property
    def pace(self) -> float:
        """Seconds per point, for all workers together. Starting them up does not count."""
        if self._first is None or self.done == self._first[1]:
            return math.nan
        return max(time.monotonic() - self._first[0], 1e-3) / (self.done - self._first[1])

    def batch_size(self, workers: int) -> int:
        timely = 1 if math.isnan(pace := self.pace) else int(_SECONDS / (pace * workers))
        # Workers' first answers come all at once, so the pace is not believed straight away.
        return max(1, min(timely, self.done // workers, self.waiting // (4 * workers), _MOST_JOBS))

    def take(self, workers: int) -> list[Job]:
        numbers = self._points[self._taken :][: self.batch_size(workers)].tolist()
        self._taken += len(numbers)
        return [(number, self._plan.changes(number)) for number in numbers]

    def count(self, finished: int) -> None:
        self.done += finished
        if finished and self._first is None:
            self._first = time.monotonic(), self.done
