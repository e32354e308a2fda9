"""The clocks of runs in continuous time, and what they draw when they jump or are kicked."""

import math
from typing import NamedTuple

import numpy as np

from sgdtui_kernels import inline, noise
from sgdtui_kernels.draws import BLOCK, Words, aliased, mix
from sgdtui_kernels.inline import abreast, inlined, lean, select, updated
from sgdtui_kernels.particles import Floats

# The rows of the state after the variables.
LEFT = 0  # time from the end of this span to the end of the run
WAIT = 1  # and to the next jump
SPAN = 2  # time left in this span
OWED = 3  # the whole length of this span, half of whose noise is still to come
STRIDE = 4  # the length of move that the error control proposes
JUMPS, KICKS = 5, 6  # how many so far
HAZARD, JUMPED = 7, 8  # under a schedule: the integral of the rate up to the next jump; its time
ROW = 9  # the active loss, or the first of the active batch
CROSSED = 10  # 1 if the last move ended by crossing a kink
CLOCKS = 11
# The same as places in one flat array, which lets the compiler see that no two rows overlap.
_LEFT, _WAIT, _SPAN, _OWED, _JUMPS, _ROW = (BLOCK * k for k in (LEFT, WAIT, SPAN, OWED, JUMPS, ROW))
_WAITS, _NORMALS, _MEMBERS = 0, 1, 1 << 40  # streams


class Motion(NamedTuple):
    rate: float  # of drawing the loss afresh; 0 to follow F
    batch: int
    temperature: float
    sgd_noise: float  # the multiple of the gradients' covariance in the noise
    longest: float  # span
    relative: float  # tolerances
    absolute: float
    instant: float
    lowest: float  # a run ends where its first variable leaves these
    highest: float
    hazard: float  # at the end of `times`, which are evenly spaced in its square root
    ridge: float  # the penalty's curvature, in least squares


@inlined
def _is_due(at: Floats, j: int) -> float:
    return float(select(at[_WAIT + j] + at[_SPAN + j] <= 0.0, 1.0, 0.0))


@lean
def _draw(member: int, aliases: Words, keys: Words, clocks: Floats, rows: Words) -> None:
    salt, jumps = noise.stream(_MEMBERS + member), clocks[JUMPS]
    for j in range(BLOCK):
        rows[j] = noise.word(keys[j], salt, jumps[j])
        abreast()
    for j in range(BLOCK):
        rows[j] = aliased(rows[j], aliases)


@lean
def jump(
    motion: Motion,
    p: Floats,
    aliases: Words,
    times: Floats,
    keys: Words,
    clocks: Floats,
    rows: Words,
    spare: Floats,
) -> None:
    """Draw the next loss and wait where one is due. Two losses just take turns."""
    at, gap, salt = clocks.reshape(-1), spare[0], noise.stream(_WAITS)
    mean = 1.0 if len(times) else 1 / motion.rate  # a schedule counts in hazard, not in time
    turns = 1.0 if len(p) == 2 and motion.batch == 1 else 0.0
    from_first = -mean / p[1] if turns else -mean
    # Short loops let the processor overlap the long chains of neighbouring particles.
    for j in range(BLOCK):
        due = _is_due(at, j)
        at[_JUMPS + j] += due
        at[_ROW + j] = turns * abs(at[_ROW + j] - due)
        rows[j] = noise.counter(keys[j], salt, at[_JUMPS + j])
    for j in range(BLOCK):
        gap[j] = noise.uniform(mix(rows[j]))
        abreast()
    for j in range(BLOCK):
        gap[j] = inline.rough_log(gap[j]) * from_first
        abreast()
    odds = p[1] / p[0] if turns else 1.0
    for j in range(BLOCK if odds != 1.0 else 0):
        gap[j] *= select(at[_ROW + j] == 0.0, 1.0, odds)
    if not turns:
        _draw(0, aliases, keys, clocks, rows)
        for j in range(BLOCK):
            at[_ROW + j] = np.int32(rows[j])
    if len(times):
        hazard, last, cells = clocks[HAZARD], clocks[JUMPED], len(times) - 2
        scale = cells**2 / motion.hazard
        for j in range(BLOCK):
            hazard[j] += _is_due(at, j) * gap[j]
            gap[j] = min(math.sqrt(hazard[j] * scale), cells)
        for j in range(BLOCK):
            cell = np.uint32(gap[j])
            time = times[cell] + (gap[j] - cell) * (times[cell + 1] - times[cell])
            gap[j], last[j] = select(gap[j] < cells, time - last[j], math.inf), time
    for j in range(BLOCK):
        at[_WAIT + j] = updated(_is_due(at, j) > 0.0, gap[j], at[_WAIT + j])


@lean
def open_spans(longest: float, clocks: Floats, noisy: Floats) -> None:
    """Begin a span where the last has ended. `noisy` gets the time whose noise is now due."""
    at = clocks.reshape(-1)
    for j in range(BLOCK):
        left, wait, span, owed = at[_LEFT + j], at[_WAIT + j], at[_SPAN + j], at[_OWED + j]
        length = select(span > 0.0, 0.0, min(longest, min(wait, left)))
        at[_LEFT + j], at[_WAIT + j], at[_SPAN + j] = left - length, wait - length, span + length
        at[_OWED + j] = updated(span <= 0.0, length, owed)
        noisy[j] = select(span > 0.0, 0.0, (owed + length) / 2)


@lean
def take_spans(clocks: Floats, lengths: Floats) -> float:
    """For flows in closed form, pass all the time up to the next jump or the end of the run.

    Gives the longest of these spans.
    """
    at, longest = clocks.reshape(-1), np.int64(0)
    for j in range(BLOCK):
        left, wait = at[_LEFT + j], at[_WAIT + j]
        lengths[j] = length = select(wait < left, wait, left)
        at[_LEFT + j], at[_WAIT + j] = left - length, wait - length
        longest = max(longest, inline.to_bits(length))  # a maximum of floats would not vectorise
    return inline.from_bits(longest)


@lean
def members(member: int, aliases: Words, keys: Words, clocks: Floats, rows: Words) -> None:
    """The losses at one place in the active batches. They are drawn again rather than stored."""
    row = clocks[ROW]
    if member:
        _draw(member, aliases, keys, clocks, rows)
    else:
        for j in range(BLOCK):
            rows[j] = np.int32(row[j])


@lean
def normals(number: int, keys: Words, clocks: Floats, pair: Floats) -> None:
    """Put a normal number for each run in `pair[number % 2]`. Ask in the order 0, 1, 2, …."""
    first, second, kicks = pair[0], pair[1], clocks[KICKS]
    if number % 2:
        return
    radial, angular = noise.stream(_NORMALS + number), noise.stream(_NORMALS + number + 1)
    for j in range(BLOCK):
        first[j] = noise.uniform(noise.word(keys[j], radial, kicks[j]))
        abreast()
    for j in range(BLOCK):
        second[j] = inline.from_bits(noise.word(keys[j], angular, kicks[j]))
        abreast()
    noise.box_muller(pair.reshape(-1), 0)
