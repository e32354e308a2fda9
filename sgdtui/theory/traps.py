"""Traps: intervals that every step sends into themselves."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Literal

import numpy as np

from sgdtui.arrays import Array, Indices, Mask
from sgdtui.problem.envelope import envelope
from sgdtui.problem.steps import Steps
from sgdtui.theory.landscape import Landscape
from sgdtui.theory.roots import dips, lowest_points
from sgdtui.theory.tails import moment_limit, tail_index

Ends = tuple[float, float]

_FEW_LINES = 32


@dataclass(frozen=True, eq=False)
class Trap:
    """A smallest trap that holds a law.

    A "point" is an attracting common fixed point. On a "plateau" every point is at rest. A "ring"
    is a set of `parts` whose law jumps over what lies between them, so its hull may be no trap.
    """

    low: float
    high: float
    kind: Literal["interval", "point", "plateau", "ring"] = "interval"
    tail_index: float = math.inf
    parts: Array | None = None

    @property
    def pieces(self) -> Array:
        """[low, high] of each interval that it consists of."""
        return np.array([[self.low, self.high]]) if self.parts is None else self.parts

    @property
    def bounded(self) -> bool:
        return math.isfinite(self.high - self.low)

    def holds(self, x: Array, margin: float = 0.0) -> Mask:
        if self.parts is None:
            return np.asarray((x >= self.low - margin) & (x <= self.high + margin))
        pieces = self.parts
        piece = np.searchsorted(pieces[:, 0] - margin, x, "right") - 1
        return np.asarray((piece >= 0) & (x <= pieces[piece, 1] + margin))


@dataclass(frozen=True, eq=False)
class Images:
    """The images of intervals under the steps.

    A minibatch's step lies between those of its losses, so the losses alone decide.
    """

    land: Landscape
    steps: Steps  # of single losses

    def extremes(self, x: Array) -> Array:
        """The leftmost image of each x, and minus the rightmost: both are to be minimised."""
        flat, problem = np.ravel(x), self.steps.problem
        crowd = problem.crowd if self.steps.affine is None and len(self.steps.weights) > 1 else None
        with np.errstate(all="ignore"):
            images = flat - problem.eta * crowd.extremes(flat)[:2] if crowd else self.steps(flat)
        return np.stack([images.min(axis=0), -images.max(axis=0)]).reshape(2, *np.shape(x))

    @cached_property
    def on_scan(self) -> Array:
        land, eta = self.land, self.steps.problem.eta
        with np.errstate(all="ignore"):
            return np.stack([land.x - eta * land.highest, eta * land.lowest - land.x])

    @cached_property
    def folds(self) -> list[tuple[Array, Array]]:
        """The turning points of each of the two extremes, and its values there."""
        return [self._folds_of(0), self._folds_of(1)]

    def _folds_of(self, side: int) -> tuple[Array, Array]:
        turns = dips(self.on_scan[side])
        if self.steps.problem.crowd and self.land.kinks.size:
            # The scan has a point on either side of a kink, and here looking closer is dear.
            sharp = np.isin(self.land.x[turns], self.land.kinks)
            x, values = self._lowest(side, turns[~sharp])
            turns = turns[sharp]
            return np.append(x, self.land.x[turns]), np.append(values, self.on_scan[side][turns])
        return self._lowest(side, turns)

    def _lowest(self, side: int, turns: Indices) -> tuple[Array, Array]:
        return lowest_points(lambda x: self.extremes(x)[side], self.land.x, turns, rounds=4)

    def widened(self, low: float, high: float) -> Ends | None:
        """The hull of an interval and its images. None if it meets a point with no step."""
        if self.steps.affine is not None:
            return self._widened_by_lines(low, high)
        x = self.land.x
        inside = slice(np.searchsorted(x, low, "right"), np.searchsorted(x, high))
        ends = np.clip([low, high], x[0], x[-1])
        if (ends != [low, high])[~np.array(self.land.open_ends)].any():
            return None
        on_brink = (ends[:, None] == np.concatenate(self.land.brinks)).any(axis=1)
        ends = ends[on_brink | ~self.land.on_a_kink(ends)]
        reach = np.hstack([self.extremes(ends), self.on_scan[:, inside], [[low], [-high]]]).min(
            axis=1
        )
        if np.isnan(reach).any():
            return None
        for side, row in enumerate(self.on_scan):
            if len(dips(row[max(inside.start - 1, 0) : inside.stop + 1])):
                places, values = self.folds[side]
                reach[side] = values[(low < places) & (places < high)].min(initial=reach[side])
            for end, last, before in ((low, 0, 1), (high, -1, -2)):
                fall = float(row[before]) - float(row[last])  # NaN where both overflow
                if math.isinf(end) and fall > 1e-10 * abs(x[last] - x[before]):
                    reach[side] = -math.inf
        return self._beyond_rounding(low, high, float(reach[0]), float(-reach[1]))

    def _widened_by_lines(self, low: float, high: float) -> Ends:
        centre = self.steps.centre
        if len(self.steps.weights) > _FEW_LINES:
            slopes, shifts = self._outer_lines
            with np.errstate(all="ignore"):
                moved = np.where(slopes == 0, 0.0, np.outer([low - centre, high - centre], slopes))
                ends = centre + shifts + moved
            return self._beyond_rounding(low, high, float(ends.min()), float(ends.max()))
        images = [
            centre + shift + (slope * (end - centre) if slope else 0.0)
            for slope, shift in self._lines
            for end in (low, high)
        ]
        return self._beyond_rounding(low, high, min(images), max(images))

    @cached_property
    def _outer_lines(self) -> Array:
        """The slopes and shifts of the maps whose image is ever the leftmost or the rightmost."""
        lines = np.array(self.steps.affine)
        outer = [envelope(*(sign * lines[::-1])).lines for sign in (-1, 1)]
        return lines[:, np.union1d(*outer)]

    @cached_property
    def _lines(self) -> list[list[float]]:
        return [list(map(float, line)) for line in zip(*self.steps.affine or (), strict=True)]

    def _beyond_rounding(self, low: float, high: float, lowest: float, highest: float) -> Ends:
        slack = 4e-15 * max(
            self.land.scale, *(abs(end) for end in (low, high) if math.isfinite(end)), 0
        )
        return lowest if lowest < low - slack else low, highest if highest > high + slack else high

    def closure(self, low: float, high: float) -> Ends | None:
        """The smallest trap around an interval, grown by its images. None if there is none."""
        recent: list[Ends] = []
        hurry = 1 / 8
        for _ in range(4000):
            ends = self._out_to_where_steps_turn_back(low, high)
            grown = self.widened(*ends)
            if grown is None or grown == ends:
                return grown
            low, high = grown
            recent.append(grown)
            if len(recent) == 5:
                low, high, slowing = _extrapolated(recent[::2], hurry)
                recent, hurry = [], hurry if slowing else 2 * hurry
        return -math.inf, math.inf

    def _out_to_where_steps_turn_back(self, low: float, high: float) -> Ends:
        """No step may move left at a trap's low end, nor right at its high end."""
        lefts, rights = self._turning_runs
        low = min(low, max((last for first, last in lefts if first <= low), default=-math.inf))
        high = max(high, min((first for first, last in rights if last >= high), default=math.inf))
        first, last = self.land.x[0], self.land.x[-1]
        return -math.inf if low < first else low, math.inf if high > last else high

    @cached_property
    def _turning_runs(self) -> tuple[list[list[float]], list[list[float]]]:
        land = self.land
        lows, highs = (
            [[point, point] for point in np.append(land.fixed_points, ends).tolist()]
            for ends in land.brinks  # the scan cannot tell which way a step goes just there
        )
        return land.rightward.tolist() + lows, land.leftward.tolist() + highs


def _extrapolated(recent: list[Ends], hurry: float) -> tuple[float, float, bool]:
    """Skip most of a slow approach to a limit, or speed up a growth that shows none."""
    ends, slowing = list(recent[-1]), True
    most = (ends[1] - ends[0]) / 4
    for side, (first, second, third) in enumerate(zip(*recent, strict=True)):
        if math.isfinite(third) and first != second:
            change, ratio = third - second, (third - second) / (second - first)
            if ratio < 1 - 1e-9:
                ends[side] += min(max(0.9 * change * ratio / (1 - ratio), -most), most)
            else:
                ends[side] += change * math.floor(hurry) ** 2
                slowing = False
    return ends[0], ends[1], slowing


def smallest_traps(images: Images, steps: Steps) -> list[Trap]:
    """The smallest traps in which runs stay for good, left to right."""
    land = images.land
    found = [Trap(low, high, "plateau") for low, high in land.plateaus.tolist()]
    found += [Trap(z, z, "point") for z in land.fixed_points.tolist() if _attracts(steps, land, z)]
    grown = filter(None, (images.closure(*seed) for seed in _seeds(land)))
    for low, high in sorted(grown, key=lambda ends: ends[1] - ends[0]):
        resolved = high - low > 4 * _nudge(land, low if math.isfinite(low) else land.centre)
        if resolved and not any(_overlap(trap, low, high, land) for trap in found):
            found.append(Trap(low, high, tail_index=tail_index(steps, land, low, high)))
    domain = land.domain
    wanted = (
        trap
        for trap in found
        if (trap.high > domain[0] and trap.low < domain[1]) or trap.low == trap.high in domain
    )
    return sorted((trap for trap in wanted if trap.tail_index > 0), key=lambda trap: trap.low)


def _nudge(land: Landscape, x: float) -> float:
    return max(1e-11 * land.scale, 64 * math.ulp(x))


def _overlap(trap: Trap, low: float, high: float, land: Landscape) -> bool:
    if trap.kind != "interval":  # what reaches these stays there, so touching is enough
        margin = 2 * _nudge(land, trap.low if trap.bounded else land.centre)
        return low - margin <= trap.high and trap.low <= high + margin
    return max(low, trap.low) < min(high, trap.high)


def _attracts(steps: Steps, land: Landscape, point: float) -> bool:
    beside = point + np.array([-1.0, 1.0]) * _nudge(land, point)
    slopes = np.nan_to_num(steps.slopes(beside).T)
    if np.abs(np.abs(slopes) - 1).max() > 1e-8 or steps.affine is not None:
        return moment_limit(steps.weights, slopes) > 0
    # The slopes do not decide, as for x^4: see whether runs that start a little way off close in.
    away = np.array([-1e-3, 1e-3]) * land.scale
    twice = np.stack([steps.weights @ np.abs(steps(x) - point) for x in steps(point + away)[:64]])
    weights = steps.weights[:64] / steps.weights[:64].sum()
    closer = (1 - 1e-13) * np.abs(away) - 8 * math.ulp(point)
    return bool((weights @ twice < closer).any()) or bool(
        (np.sign(away) * steps.gradients(point + away) > 0).all(axis=0).any() and slopes.min() > 0
    )


@lru_cache(maxsize=4)  # a new step size has the same ones
def _seeds(land: Landscape) -> list[Ends]:
    """From each place where no step moves left to the next where none moves right.

    Every trap holds one of these.
    """
    lows = [-math.inf, *land.rightward[:, 1], *land.fixed_points, *land.brinks[0]]
    highs = [*land.leftward[:, 0], *land.fixed_points, *land.brinks[1], math.inf]
    marks = sorted([(float(x), 1) for x in lows] + [(float(x), 0) for x in highs])
    seeds = [(a, b) for (a, is_low), (b, is_too) in pairwise(marks) if is_low and not is_too]
    # Where the two meet, as at a fixed point that repels or at a jump, start just either side.
    meeting = np.intersect1d(land.rightward[:, 1], land.leftward[:, 0])
    meeting = meeting[np.isfinite(meeting)].tolist()
    seeds += [(x, x) for x in meeting]
    return [
        (low - _nudge(land, low), high + _nudge(land, low))
        if math.isfinite(low) and high - low < _nudge(land, low)
        else (low, high)
        for low, high in seeds
    ]
