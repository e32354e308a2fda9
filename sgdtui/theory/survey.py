"""Everything that theory knows of one problem, worked out once for all its solvers."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sgdtui.arrays import Array
from sgdtui.problem.model import Problem
from sgdtui.problem.steps import Steps
from sgdtui.result import Theory
from sgdtui.theory import affine
from sgdtui.theory.landscape import Landscape, landscape
from sgdtui.theory.regime import regime
from sgdtui.theory.rings import find_ring
from sgdtui.theory.tails import far_slopes, tail_index, walk_reach
from sgdtui.theory.traps import Ends, Images, Trap, smallest_traps

_MOST_VALUES = 1 << 21


@dataclass(frozen=True, eq=False)
class Survey:
    """The solvers' view of the theory. `theory` is the part that results carry."""

    problem: Problem
    land: Landscape

    @property
    def centre(self) -> float:
        return self.land.centre

    @property
    def scale(self) -> float:
        return self.land.scale

    @property
    def centres(self) -> Array:
        return np.array([self.centre])

    @property
    def scales(self) -> Array:
        return np.array([self.scale])

    @property
    def has_law(self) -> bool | None:
        return bool(self.traps)

    @cached_property
    def origin(self) -> float:
        """The point to expand about: 0, unless the problem lies far from it."""
        return self.centre if abs(self.centre) > 8 * self.scale else 0.0

    @cached_property
    def steps(self) -> Steps:
        return Steps(self.problem, self.origin, self.problem.spec.batch, merged=True)

    @cached_property
    def images(self) -> Images:
        single = self.steps if self.steps.batch == 1 else Steps(self.problem, self.origin, 1, True)
        return Images(self.land, single)

    @cached_property
    def traps(self) -> tuple[Trap, ...]:
        """The smallest traps that hold a law, left to right. None means that there is no law."""
        traps = smallest_traps(self.images, self.steps)
        ring = find_ring(self.images, traps, self.problem.spec.domain or self.runaway)
        return tuple(sorted([*traps, ring], key=lambda trap: trap.low) if ring else traps)

    @cached_property
    def repellers(self) -> Array:
        """The points in a trap that every step keeps, though runs do not end there."""
        points = np.concatenate([self.land.fixed_points, *self.land.brinks])
        if not len(points):
            return points
        on_brink = np.arange(len(points)) >= len(self.land.fixed_points)
        stays = ~on_brink | (self.step_length(points) <= 1e-13 * self.scale)
        traps = (trap for trap in self.traps if trap.kind == "interval")
        inside = np.any([trap.holds(points, 1e-10 * self.scale) for trap in traps], axis=0)
        return np.unique(points[stays & inside])

    @cached_property
    def near_scale(self) -> float:
        """The scale, unless features far from a trap make that too coarse to resolve it by."""
        widths = (trap.high - trap.low for trap in self.traps if trap.kind == "interval")
        return min(self.scale, 1e3 * min(widths, default=math.inf))

    @cached_property
    def obstacle(self) -> str:
        """Why the stationary laws cannot be listed, if they cannot."""
        if self.land.endless and not self.problem.spec.domain:
            return "The wells go on for ever. Set problem.domain to the stretch that you want."
        if self._dwarfs_a_well:
            return (
                "Some feature lies so far off that a well is lost beside it. Leave that part out."
            )
        lines, rests = self.steps.affine, self.land.fixed_points
        if not self.traps and lines and len(rests) and (np.abs(lines[0]) == 1).all():
            return f"Every step keeps its distance from {rests[0]:.6g}: each start has its own law."
        ends = [self.land.x[-side] for side in (0, 1) if self.land.open_ends[side]]
        if not self.traps and ends and (len(ends) == 2 or self.images.closure(*self.defined)):
            slopes = np.array([far_slopes(self.steps, self.land, end) for end in ends])
            if (slopes == 0).all(axis=0).any():
                return "A step resets every run, so there is a law, but its tail outruns floats."
        return ""

    @property
    def _dwarfs_a_well(self) -> bool:
        """Whether runs may be held, by steps that differ, in a trap too narrow to be listed."""
        wells, narrow = self.wells_in(Trap(*self.land.domain)), 1e-10 * self.scale
        for trap in self.traps:
            if trap.kind != "ring":  # which is what a trap that was not resolved looks like
                wells = wells[~trap.holds(wells, narrow)]
        if not len(wells) or not len(wells := wells[self.step_length(wells) < narrow]):
            return False
        ends = [self.images.closure(x, x) for x in wells[self.problem.noise(wells) > 0].tolist()]
        return any(high - low < narrow for low, high in filter(None, ends))

    @property
    def features(self) -> Ends:
        return self.land.features

    @cached_property
    def runaway(self) -> Ends:
        """Outside this interval, which may be unbounded, every run is sure to blow up."""
        return (-math.inf, math.inf) if self.steps.affine else self.no_return(math.inf)

    def no_return(self, least_slope: float) -> Ends:
        """Outside this interval every step leads further out, in the end at least so steeply."""
        land, steps = self.land, self.images.steps
        slopes = [np.abs(far_slopes(steps, land, land.x[-side])).min() for side in (0, 1)]
        fatal = [land.open_ends[side] and slopes[side] >= least_slope for side in (0, 1)]
        gain = (
            min((min(slopes[side] for side in (0, 1) if fatal[side]) - 1) / 2, 0.5)
            if any(fatal)
            else 0
        )
        with np.errstate(invalid="ignore"):
            distance = np.where(land.x == self.centre, np.nan, land.x - self.centre)
            rates = self.problem.eta * np.stack([land.lowest, land.highest]) / distance
        # A step that throws a run across is only fatal if the other side is fatal too.
        outward, across = rates.max(axis=0) <= -gain, rates.min(axis=0) >= 2 + gain
        tame = np.flatnonzero(~(outward | across & all(fatal)))
        if not len(tame):
            return self.features
        low = min(float(land.x[max(tame[0] - 1, 0)]), self.features[0])
        high = max(float(land.x[min(tame[-1] + 1, len(land.x) - 1)]), self.features[1])
        if all(fatal):
            radius = max(high - self.centre, self.centre - low)
            low, high = self.centre - radius, self.centre + radius
        return (
            low if fatal[0] and tame[0] > 0 else -math.inf,
            high if fatal[1] and tame[-1] < len(land.x) - 1 else math.inf,
        )

    @cached_property
    def lyapunov(self) -> float:
        """E log|slope|, where the slopes are constant; otherwise NaN."""
        if self.steps.affine is None or not self.steps.complete:
            return math.nan
        return affine.lyapunov(self.steps.weights, self.steps.affine[0])

    @cached_property
    def pivot(self) -> float | None:
        """The minimiser, if there is just one and some step swings runs far across it."""
        wells = self.land.minimisers
        if len(wells) != 1:
            return None
        swings = self.problem.size > 1 and self.steps.slopes(wells).min() < -0.75
        return float(wells[0]) if swings else None

    @cached_property
    def settling_steps(self) -> int:
        """About how many steps a run takes to leave a barrier and settle into a well."""
        slopes = self.steps.slopes(np.concatenate([self.land.minimisers, self.land.barriers]))
        with np.errstate(all="ignore"):
            rates = np.abs(self.steps.weights @ np.log(np.maximum(np.abs(slopes), 0.1))).tolist()
        rate = min((each for each in rates if each > 1e-12), default=min(self.problem.eta, 1 / 8))
        return int(min(max(8 / rate, 16), 1e9))

    @cached_property
    def start(self) -> Array:
        """Equally likely intervals, each filled evenly. A point is an interval of no length."""
        typed = self.problem.spec.start
        if typed:
            return typed.boxes(1)[:, 0]
        bounded = [trap.pieces[0] for trap in self.traps if trap.bounded]
        if bounded:
            return np.array(bounded)
        if not self.traps and self.problem.spec.domain:
            return np.array([self.problem.spec.domain])
        points = self.land.minimisers if len(self.land.minimisers) else np.array([self.centre])
        # A run would stay for ever on a fixed point, however strongly it repels, and rounding
        # would decide its fate on a kink.
        margin = 1e-9 * self.scale
        on_fixed, on_kink = (
            (np.abs(points[:, None] - special) < margin).any(axis=1)
            for special in (self.land.fixed_points, self.land.kinks.ravel())
        )
        step = np.nan_to_num(self.step_length(points + margin))
        reach = np.maximum(1e-3 * self.scale * on_fixed, step * on_kink)
        return np.stack([points - reach, points + reach], axis=1)

    @cached_property
    def theory(self) -> Theory:
        kind, summary = regime(self)
        traps = np.array([(trap.low, trap.high) for trap in self.traps]).reshape(-1, 2)
        shown = [*self.features, *filter(math.isfinite, traps.ravel().tolist())]
        margin = 0.0 if max(shown) - min(shown) > 1e-3 * self.scale else self.scale / 2
        index = min((trap.tail_index for trap in self.traps), default=math.nan)
        return Theory(
            problem=self.problem,
            minimisers=self.land.minimisers[:, None],
            barriers=self.land.barriers,
            traps=traps[:, None],
            start=self.start[:, None],
            windows=np.array([[min(shown) - margin, max(shown) + margin]]),
            lyapunov=self.lyapunov,
            tail_index=index if self.steps.complete or math.isinf(index) else math.nan,
            regime=kind,
            summary=summary,
        )

    @cached_property
    def enclosure(self) -> Trap | None:
        """The smallest trap that holds every well, transient ones too; None if runs escape."""
        if len(self.traps) == 1 and self.traps[0].holds(np.array(self.features)).all():
            return self.traps[0] if self.traps[0].kind != "ring" else None
        ends, closed = self.range_from(self.features)
        return Trap(*ends, tail_index=tail_index(self.steps, self.land, *ends)) if closed else None

    def range_from(self, ends: Ends) -> tuple[Ends, bool]:
        """Where runs from an interval can be short of blowing up, and whether they stay there."""
        grown = self.images.closure(*ends)
        if grown is not None and tail_index(self.steps, self.land, *grown) > 0:
            return grown, True
        low, high = grown or self.defined
        low, high = max(low, self.runaway[0]), min(high, self.runaway[1])
        return (min(low, ends[0]), max(high, ends[1])), False

    @property
    def defined(self) -> Ends:
        """The hull of where every loss is defined."""
        x = self.land.x[~np.isnan(self.land.lowest)]
        low, high = x[[0, -1]] if len(x) else self.land.x[[0, -1]]
        is_open = self.land.open_ends
        return -math.inf if is_open[0] else float(low), math.inf if is_open[1] else float(high)

    def step_length(self, x: Array) -> Array:
        """The root mean square of the step from each x."""
        return self.problem.eta * np.sqrt(self.steps.gradient_moments(x)[1])

    @cached_property
    def typical_step(self) -> float:
        return self.problem.eta * self.land.typical_gradient

    def bulk(self, trap: Trap) -> Ends:
        """The trap, with each end at which runs walk brought in to where the mass ends."""
        ends, wells = [trap.low, trap.high], self.wells_in(trap)
        for side, way in enumerate((-1, 1)):
            far = self.land.x[-side]
            if (
                math.isinf(ends[side])
                and len(wells)
                and (far_slopes(self.steps, self.land, far) == 1).all()
            ):
                ends[side] = walk_reach(self.steps, self.land, float(wells[-side]), way)
        return ends[0], ends[1]

    def sharpest_kinks(self, low: float, high: float, most: int) -> Array:
        """Both sides of those that matter most in an interval. The rest are lost in the crowd."""
        kinks = self.land.kinks
        kinks = kinks[(kinks[:, 1] >= low) & (kinks[:, 0] <= high)]
        if len(kinks) > most:
            with np.errstate(all="ignore"):
                sizes = np.abs(np.diff(self.problem.gradient_moments(kinks))).sum(axis=(0, 2))
            kinks = kinks[np.sort(np.argsort(sizes)[-most:])]
        return np.asarray(kinks)

    def wells_in(self, trap: Trap) -> Array:
        wells = self.land.minimisers
        return wells[(wells >= trap.low) & (wells <= trap.high)]

    def points_in(self, trap: Trap) -> Array:
        """Some hundreds of points that stand for a trap, its finite ends among them."""
        if trap.bounded and self.steps.affine:  # there is nothing for the scan to resolve
            return np.linspace(trap.low, trap.high, 129)
        x = self.land.x[(self.land.x > trap.low) & (self.land.x < trap.high)]
        if trap.bounded:
            x = np.union1d(x[::8], np.linspace(trap.low, trap.high, 129))
        else:
            x = np.union1d(x[::8], [end for end in (trap.low, trap.high) if math.isfinite(end)])
        x = x[~self.land.on_a_kink(x)]
        # Callers take a value for every step at each, so very many steps get some dozens.
        count = max(_MOST_VALUES // len(self.steps.weights), 33)
        return x if len(x) <= count else x[np.linspace(0, len(x) - 1, count).astype(int)]


def survey(problem: Problem) -> Survey:
    return Survey(problem, landscape(problem))
