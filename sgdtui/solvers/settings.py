"""Every setting that a [solvers.LABEL] table can hold. `table` says which method takes which."""

from pydantic import Field, StrictBool

from sgdtui.problem.by_variable import MAX_CELLS, ByVariable
from sgdtui.problem.dynamics import Kind, Sampling
from sgdtui.problem.fields import Formula, Interval, Real, Whole

MAX_COUNT = 10**12
MAX_STEPS = 10**12
DEFAULT_TOLERANCE = 1e-3  # of the CDF, on a line. Past it an answer is unconverged

COMMON = ("method", "enabled", "parameters", "max_seconds")


class Settings(ByVariable):
    method: str = Field(description="The method to run. By default, the solver's label.")
    enabled: StrictBool = Field(True, description="false keeps the settings but skips the solver.")
    parameters: dict[str, Real] = Field({}, description="Parameter values for this solver alone.")
    max_seconds: Real | None = Field(
        None, gt=0, description="Stop after this long, with the best answer so far."
    )
    cells: Whole | None = Field(
        None, ge=2, le=MAX_CELLS, description="Cells per law. By default, as many as it takes."
    )
    domain: Interval | None = Field(
        None, description="[low, high] of the grid. By default, wherever the mass is."
    )
    tolerance: Real | None = Field(
        None,
        gt=0,
        lt=1,
        description="The largest CDF error to accept; also the largest Wasserstein error, as a "
        "share of the law's spread. By default 1e-3 (1e-2 in the plane), unless cells is set.",
    )
    focus: Interval | None = Field(
        None, description="[low, high]: resolve this stretch as finely as the whole law."
    )
    count: Whole = Field(100_000, ge=1, le=MAX_COUNT, description="The number of particles.")
    seed: Whole = Field(
        0, ge=0, lt=1 << 63, description="The same seed gives the same bits on any thread count."
    )
    steps: Whole | None = Field(
        None, ge=0, le=MAX_STEPS, description="Give the law after this many steps from the start."
    )
    time: Real | None = Field(None, ge=0, description="The same as steps = time/eta, rounded.")
    frames: Whole = Field(
        0, ge=0, le=1000, description="Also give the law at up to this many moments on the way."
    )
    paths: Whole = Field(0, ge=0, le=100, description="Also give this many single runs.")
    follow: Whole = Field(
        0, ge=0, description="The variable that frames and paths show, counted from 0."
    )
    density: Formula | None = Field(
        None, description="The conjectured density, as a formula. It need not be normalised."
    )
    temperature: Real = Field(1, gt=0, description="T, in the noise √(2T) dW and in exp(−F/T).")
    momentum: Real = Field(0, ge=0, lt=1, description="μ, in v ← μv + f′(x) and x ← x − eta·v.")
    sampling: Sampling = Field(
        "independent", description="The order of the losses: independent, reshuffle or cyclic."
    )
    schedule: Formula | None = Field(
        None, description="The step size, as a formula in the step count k or the time t = k·eta."
    )
    dynamics: Kind | None = Field(
        None,
        description="The dynamics to stand for, such as sgd or process. "
        "By default, that of the first other solver that is no approximation.",
    )
    keep: StrictBool = Field(
        False, description="Also hand out the raw particles, or Ulam's matrix and eigenpairs."
    )

    def cells_by_variable(self, dimension: int) -> tuple[int, ...] | None:
        return self._for_each("cells", dimension)

    def moment(self, eta: float) -> int | None:
        """The step count at which the law is wanted; None for the stationary law."""
        return self.steps if self.time is None else round(self.time / eta)
