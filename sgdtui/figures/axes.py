"""Ranges that fit the data, and round ticks for them."""

import itertools
import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sgdtui.arrays import Array
from sgdtui.figures.figure import Axis, Series, Span

_HUGE = 1e300
_MOST_DIGITS = 5  # ticks that would need more are given from an offset


class Ticks(NamedTuple):
    values: list[float]
    labels: list[str]
    title: str  # the axis's label, less any offset


def padded(low: float, high: float, share: float = 0.04) -> Span:
    """A little more than [low, high], and always wide enough for floats to tell apart."""
    size = max(abs(low), abs(high))
    margin = max(share * (high - low), 1e-13 * size, 1 / _HUGE) if high > low else size / 2 or 1.0
    return low - margin, high + margin


def fitted(label: str, series: Iterable[Series], log: bool = False, zero: bool = False) -> Axis:
    """A vertical axis for all of the series. With `zero`, a linear one takes in 0."""
    values = np.concatenate([np.empty(0), *(each.y for each in series)])
    values = values[np.abs(values) < _HUGE]
    if log and (positive := values[values > 1 / _HUGE]).size:
        return Axis(label, float(positive.min()) / 1.5, float(positive.max()) * 1.5, log=True)
    if zero or not values.size:
        values = np.append(values, 0.0)
    low, high = padded(float(values.min()), float(values.max()))
    return Axis(label, 0.0 if zero and values.min() == 0 else low, high)


def shares(axis: Axis, values: Array) -> Array:
    """How far along the axis each value lies: 0 at its low end and 1 at its high end."""
    with np.errstate(all="ignore"):
        if axis.log:
            low, high = math.log(axis.low), math.log(axis.high)
            return np.asarray((np.log(values) - low) / (high - low))
        return (values - axis.low) / (axis.high - axis.low)


def values_at(axis: Axis, along: Array) -> Array:
    """The inverse of `shares`."""
    with np.errstate(all="ignore"):
        if axis.log:
            low, high = math.log(axis.low), math.log(axis.high)
            return np.exp(low + along * (high - low))
        return axis.low + along * (axis.high - axis.low)


def part(axis: Axis, low: float, high: float) -> Span:
    """The stretch between two shares of the axis; the axis's own, if floats cannot hold that."""
    low, high = values_at(axis, np.array([low, high])).tolist()
    return (low, high) if is_span(low, high) else (axis.low, axis.high)


def is_span(low: float, high: float) -> bool:
    """Whether floats can hold an axis with these ends."""
    size = max(abs(low), abs(high))
    return 1e-100 < size < 1e100 and high - low > 1e-12 * size


@lru_cache(maxsize=32)  # axes hold still while a key is held
def ticks(axis: Axis, most: int) -> Ticks:
    """Up to `most` round values on the axis."""
    most = max(most, 2)
    if axis.log and axis.high > 6 * axis.low:
        low, high = math.log10(axis.low), math.log10(axis.high)
        decades = range(math.floor(low), math.ceil(high))
        values = [lead * 10.0**power for power in decades for lead in (1, 2, 5)]
        values = [value for value in values if axis.low <= value <= axis.high]
        if high - low > 2:
            values = [10.0**power for power in _multiples(low, high, most, least=1)[0]]
        values = values[:: math.ceil(len(values) / most)]
        return Ticks(values, [number(value) for value in values], axis.label)
    values, step = _multiples(axis.low, axis.high, most, least=axis.whole)
    offset, title = 0.0, axis.label
    if max(abs(axis.low), abs(axis.high)) > step * 10**_MOST_DIGITS:
        offset = _roundest(axis.low, axis.high)
        title += f" {'−' if offset > 0 else '+'} {number(abs(offset), 15)}"
    return Ticks(values, [number(round((v - offset) / step) * step, 7) for v in values], title)


def number(value: float, digits: int = 3) -> str:
    """A figure in few characters: 0.25, 1e-4, 2.5e6."""
    if not math.isfinite(value):
        return "–" if math.isnan(value) else "∞" if value > 0 else "-∞"
    mantissa, power = f"{value:.{digits - 1}e}".split("e")
    scientific = f"{float(mantissa):.{digits}g}e{int(power)}"
    plain = np.format_float_positional(float(f"{mantissa}e{power}") + 0.0, trim="-")
    return plain if -3 <= int(power) < 5 or len(plain) <= len(scientific) else scientific


def place(value: float, spread: float, digits: int = 4) -> str:
    """A position, which is 0 if it is lost in `spread`."""
    return number(0.0 if abs(value) < 1e-9 * spread else value, digits_for(value, spread, digits))


def digits_for(value: float, spread: float, digits: int) -> int:
    """More than `digits`, if it takes them to show a difference of `spread`."""
    ratio = abs(value) / spread if spread > 0 else 1.0
    return min(15, digits - 2 + math.ceil(math.log10(ratio))) if 100 < ratio < math.inf else digits


def hull(spans: Sequence[Span]) -> Span:
    return min(low for low, _ in spans), max(high for _, high in spans)


def _multiples(low: float, high: float, most: int, least: float = 0) -> tuple[list[float], float]:
    """The multiples in [low, high] of the smallest round step that gives few enough."""
    power = math.floor(math.log10(max((high - low) / most, least)))
    steps = (lead * 10.0**each for each in itertools.count(power) for lead in (1, 2, 5))
    finer: tuple[list[float], float] | None = None
    while True:
        step = next(steps)
        counts = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
        found = [count * step for count in counts], step
        if len(counts) <= most:
            return finer if len(counts) < 2 and finer else found  # one tick gives no scale
        finer = found


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits in or beside [low, high]."""
    middle = (low + high) / 2
    candidates = (float(f"{middle:.{digits}e}") for digits in range(17))
    return next(value for value in candidates if abs(value - middle) <= 5 * (high - low))
