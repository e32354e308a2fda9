"""What a study produces. Plain frozen data; a figure that does not exist is NaN."""

import math
from typing import Literal, NamedTuple

from sgdtui.law import Marginal
from sgdtui.result import Progress, Regime, Status, Verdict

Measure = Literal["l1", "linf", "ks", "w1"]
MEASURES: tuple[Measure, ...] = ("l1", "linf", "ks", "w1")
BY_VARIABLE = ("mean", "variance", "low", "high", "trap_low", "trap_high", "minimiser", "bias")


class Row(NamedTuple):
    """One law of one solver at one point, or the solver's only row where it has no law.

    The gap, the distances and the other figures of a whole solver repeat in each of its rows.
    """

    solver: str
    status: Status
    laws: int = 0
    law: int | None = None  # from 0, left to right
    weight: float = math.nan
    mean: float = math.nan
    variance: float = math.nan
    low: float = math.nan  # of the support
    high: float = math.nan
    error: float = math.nan
    gap: float = math.nan
    l1: float = math.nan  # the four distances from the reference; NaN in its own rows
    linf: float = math.nan
    ks: float = math.nan
    w1: float = math.nan
    cdf_error: float = math.nan
    regime: Regime = "unknown"  # by theory, like `lyapunov` and the traps
    tail_index: float = math.nan  # of this law
    lyapunov: float = math.nan
    traps: int = 0  # how many
    trap_low: float = math.nan  # of the trap that is nearest to this law's median
    trap_high: float = math.nan
    minimiser: float = math.nan  # the nearest to this law's mean, or else to its median
    bias: float = math.nan  # mean − minimiser
    period: int | None = None
    mixing_time: float = math.nan
    escape_rate: float = math.nan
    diverged: float = math.nan
    reference: str = ""  # what the distances are measured from
    reference_error: float = math.nan  # its cdf_error
    detail: str = ""
    seconds: float = 0.0
    message: str = ""
    # These become a column per entry.
    others: tuple[float, ...] = ()  # the figures of BY_VARIABLE, for each variable after the first
    observables: tuple[float, ...] = ()  # in the session's order
    wells: tuple[float, ...] = ()  # the mass of each well, left to right
    checks: tuple[Verdict | Literal[""], ...] = ()  # in the order of `checks.HELP`


SCALARS = Row._fields.index("others")  # the fields before the tuples


class Point(NamedTuple):
    """A finished point. `marginals[k]` is the law of `rows[k]` on fewer cells, or None.

    With several variables, these and the traps and minimisers are those of the first.
    """

    number: int
    rows: tuple[Row, ...]  # in the session's order of solvers
    marginals: tuple[Marginal | None, ...]
    traps: tuple[tuple[float, float], ...] = ()  # an unbounded end is infinite
    minimisers: tuple[float, ...] = ()
    tail_index: float = math.nan  # SGD's, by theory: infinite where every moment exists
    surveyed: bool = False  # False where the point failed, or theory cannot list the traps


class Threshold(NamedTuple):
    """A value of the key at which something changes.

    For "laws", `below` and `above` count them. Otherwise they say whether some trap is bounded,
    or whether every law has a mean, or a variance.
    """

    key: str
    value: float
    what: Literal["laws", "trapping", "mean", "variance"]
    below: int | bool
    above: int | bool
    error: float = 0.0  # how far from `value` the change may lie


class Slope(NamedTuple):
    """A solver's distance from the reference is about `factor` · key^`slope`."""

    key: str
    solver: str
    measure: Measure
    slope: float
    factor: float
    error: float  # the standard error of the slope; NaN with two points
    points: int  # how many were fitted
    low: float  # the range of the key that they span
    high: float


class Update(NamedTuple):
    """What has happened since the last update. Only the final one has thresholds and slopes."""

    points: tuple[Point, ...]
    done: int
    total: int
    seconds_left: float  # NaN until it can be told
    progress: Progress  # the three above in words, or what else is being worked on
    thresholds: tuple[Threshold, ...] = ()
    slopes: tuple[Slope, ...] = ()
    final: bool = False
