"""Gauss–Seidel sweeps and aggregation for a Markov chain, without a subtraction.

Row j of the chain holds its moves to later states in `starts[j]:turns[j]` and those to earlier
states in `turns[j]:starts[j + 1]`. Staying put is left out.
"""

import math
from typing import Any

import numpy as np

from sgdtui_kernels.jit import helper, kernel

u: Any = np.uint32  # an unsigned index is not checked for counting from the end
_UNDERFLOW = 1e-290  # subnormal numbers are a hundred times slower
_BRISK = 0.4  # sweeps that converge at this rate do better alone than with groups


@helper
def _fill_from_nearest(place: Any) -> None:
    last = -1
    for cell in range(len(place) + 1):
        if cell == len(place) or place[cell] >= 0:
            for between in range(last + 1, cell):
                is_left = cell == len(place) or (last >= 0 and between - last < cell - between)
                place[between] = place[last if is_left else cell]
            last = cell


@kernel(
    "UniTuple(i8, 2)(i8[::1], i4[::1], f8[::1], f8[::1], i8[::1], b1,"
    " u4[::1], u4[::1], u4[::1], f8[::1], f8[::1], f8[::1])"
)
def restrict(
    rows: Any,
    columns: Any,
    entries: Any,
    leaks: Any,
    members: Any,
    absorb: bool,
    starts: Any,
    turns: Any,
    targets: Any,
    chances: Any,
    lost: Any,
    leaving: Any,
) -> tuple[int, int]:
    """Fill in the chain on `members`, in their order, and return its two bandwidths.

    A move elsewhere is `lost` if `absorb`, or else goes to the nearest of them. `targets` and
    `chances` need room for one more than all the entries.
    """
    size = len(members)
    place = np.empty(len(leaks), np.int32)
    for cell in range(len(place)):
        place[cell] = -1
    for state in range(size):
        place[u(members[state])] = state
    if not absorb and size < len(place):
        _fill_from_nearest(place)
    starts[0] = filled = lower = upper = 0
    for state in range(size):
        cell = u(members[state])
        row, leak, moving = range(u(rows[cell]), u(rows[cell + u(1)])), leaks[cell], 0.0
        # Every entry is written, and kept only if it goes the right way: branches cost more.
        for entry in row:
            target = place[u(columns[entry])]
            targets[u(filled)], chances[u(filled)] = target, entries[entry]
            filled, upper = filled + (target > state), max(upper, target - state)
            moving += entries[entry] if target >= 0 and target != state else 0.0
            leak += entries[entry] if target < 0 else 0.0
        turns[state] = filled
        for entry in row:
            target = place[u(columns[entry])]
            targets[u(filled)], chances[u(filled)] = target, entries[entry]
            earlier = u(target) < u(state)
            filled, lower = filled + earlier, max(lower, (state - target) * earlier)
        starts[state + 1], lost[state], leaving[state] = filled, leak, leak + moving
    return lower, upper


@helper
def _send(amount: float, entry: Any, stop: Any, targets: Any, chances: Any, inflow: Any) -> None:
    """Most rows have an entry or two each way, and for those a plain loop is a fifth slower."""
    while entry < stop and amount:
        inflow[targets[entry]] += amount * chances[entry]
        entry = u(entry + u(1))
        if entry == stop:
            break
        inflow[targets[entry]] += amount * chances[entry]
        entry = u(entry + u(1))


@kernel("f8(u4[::1], u4[::1], u4[::1], f8[::1], f8[::1], f8, f8[::1], f8[:, ::1], i8, f8)")
def sweep(
    starts: Any,
    turns: Any,
    targets: Any,
    chances: Any,
    leaving: Any,
    rate: float,
    mass: Any,
    inflow: Any,
    count: int,
    enough: float,
) -> float:
    """Sweeps each way towards inflow + rate·mass = outflow, in place. `inflow` starts at zero.

    After `count` of them it goes on for as long as each moves far less mass than the last, and more
    than `enough`. Returns the share of the mass that the last one moved.

    A forward sweep uses up the inflow from earlier states as it makes it, and needs only the moves
    to later states; so a sweep each way costs one pass over the chain.
    """
    size, before, change = len(mass), math.inf, math.inf
    from_earlier, from_later = inflow[0], inflow[1]
    for state in range(size):
        _send(mass[state], turns[state], starts[state + 1], targets, chances, from_later)
    while True:
        for state in range(size):
            amount = (from_earlier[state] + from_later[state] + rate * mass[state]) / leaving[state]
            mass[state] = amount = amount if amount > _UNDERFLOW else 0.0
            from_later[state] = 0.0
            _send(amount, starts[state], turns[state], targets, chances, from_earlier)
        moved = total = 0.0
        for back in range(size):
            state = u(size - 1 - back)
            amount = (from_earlier[state] + from_later[state] + rate * mass[state]) / leaving[state]
            amount = amount if amount > _UNDERFLOW else 0.0
            moved, total = moved + abs(amount - mass[state]), total + amount
            mass[state], from_earlier[state] = amount, 0.0
            _send(amount, turns[state], starts[state + 1], targets, chances, from_later)
        earlier, before, change, count = before, change, moved / total, count - 1
        if count <= 0 and not enough < change < max(_BRISK * before, _BRISK**2 * earlier):
            return change


@kernel("f8[:, ::1](u4[::1], u4[::1], f8[::1], f8[::1], f8[::1], i8, f8[:, ::1], i8)")
def aggregate(
    starts: Any,
    targets: Any,
    chances: Any,
    leaks: Any,
    mass: Any,
    shift: int,
    band: Any,
    lower: int,
) -> Any:
    """Fill `band` with the chain between groups of 2^shift states. Returns their leaks and masses.

    States count by their `mass`, which is rescaled to sum to 1 in each group.
    """
    size, width = len(mass), band.shape[1]
    flat, found = band.reshape(-1), np.empty((2, len(band)))
    for group in range(len(band)):
        first, last, total, lost = group << shift, min((group + 1) << shift, size), 0.0, 0.0
        for state in range(u(first), u(last)):
            total += mass[state]
        row, scale = group * width + lower - group, 1.0 / total
        for state in range(u(first), u(last)):
            mass[state] = share = mass[state] * scale if scale < math.inf else 1.0 / (last - first)
            lost += share * leaks[state]
            for entry in range(starts[state], starts[state + 1]):
                flat[np.uint64(row + (np.int64(targets[entry]) >> shift))] += share * chances[entry]
        found[0, group], found[1, group] = lost, total
    return found


@kernel("f8[::1](u4[::1], u4[::1], f8[::1], f8[::1], i8)")
def tilt(starts: Any, targets: Any, chances: Any, levels: Any, shift: int) -> Any:
    """The chances for masses that are measured in units of exp(level) in each group."""
    tilted = np.empty(len(chances))
    for state in range(len(starts) - 1):
        for entry in range(starts[state], starts[state + 1]):
            rise = levels[state >> shift] - levels[np.int64(targets[entry]) >> shift]
            tilted[entry] = chances[entry] * math.exp(min(max(rise, -100.0), 100.0))
    return tilted


@kernel("f8(f8[::1], f8[::1], i8, f8[::1], f8[::1], b1)")
def disaggregate(
    shares: Any, groups: Any, shift: int, law: Any, importance: Any, also_shares: bool
) -> float:
    """Set `law` to the groups' masses times the `shares` within them, and return how far it moved.

    Moves count by `importance`, unless that is empty.
    """
    moved = total = 0.0
    for state in range(len(law)):
        amount = shares[state] * groups[np.uint64(state >> shift)]
        weight = importance[state] if len(importance) else 1.0
        moved, total = moved + weight * abs(amount - law[state]), total + weight * amount
        law[state] = amount
        if also_shares:
            shares[state] = amount
    return moved / total


@kernel("f8(f8[::1], f8[::1])")
def drift(before: Any, logs: Any) -> float:
    """The mean change, up to 1, in the logarithms of the inner groups that hold any mass."""
    total, count = 0.0, 0
    for group in range(len(logs) // 8, len(logs) - len(logs) // 8):
        if logs[group] > -math.inf:
            total, count = total + min(abs(logs[group] - before[group]), 1.0), count + 1
    return total / max(count, 1)
