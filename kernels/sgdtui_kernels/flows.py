"""The driver for continuous time. Each particle keeps its own clock, and jumps at its own times.

Time is cut into spans, which end at a jump, at the end of the run, or after the longest time step.
Noise comes between spans, half for each neighbour (Strang's splitting). All that a particle needs
is in its state, so the work can be broken off after any move without changing a bit.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import typeof, types

from sgdtui_kernels import inline, noise
from sgdtui_kernels.draws import BLOCK, Words, aliased
from sgdtui_kernels.inline import inlined, select
from sgdtui_kernels.jit import helper, kernel
from sgdtui_kernels.particles import STEP, Floats, Step
from sgdtui_kernels.runge_kutta import combine, judge

# The rows of the state after the variables.
LEFT = 0  # time from the end of this span to the end of the run
WAIT = 1  # and to the next jump
SPAN = 2  # time left in this span
OWED = 3  # the whole length of this span, half of whose noise is still to come
STRIDE = 4  # the length of move that the error control proposes
JUMPS, KICKS = 5, 6  # how many so far
HAZARD, JUMPED = 7, 8  # under a schedule: the integral of the rate up to the next jump; its time
ROW = 9  # the active loss, or the first of the active batch
CLOCKS = 10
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


@inlined
def _is_due(at: Floats, j: int) -> float:
    return float(select(at[_WAIT + j] + at[_SPAN + j] <= 0.0, 1.0, 0.0))


@helper
def _jump(
    motion: Motion,
    p: Floats,
    aliases: Words,
    times: Floats,
    keys: Words,
    clocks: Floats,
    spare: Floats,
) -> None:
    """Draw the next loss and wait where one is due. Two losses just take turns."""
    at, gap, salt = clocks.reshape(-1), spare[0], noise.stream(_WAITS)
    for j in range(BLOCK):
        at[_JUMPS + j] += _is_due(at, j)
        gap[j] = noise.uniform(noise.word(keys[j], salt, at[_JUMPS + j]))
    mean = 1.0 if len(times) else 1 / motion.rate  # a schedule counts in hazard, not in time
    if len(p) == 2 and motion.batch == 1:
        from_first, from_second = -mean / p[1], -mean / p[0]
        for j in range(BLOCK):
            at[_ROW + j] = row = abs(at[_ROW + j] - _is_due(at, j))
            gap[j] = inline.rough_log(gap[j]) * select(row == 0.0, from_first, from_second)
    else:
        salt = noise.stream(_MEMBERS)
        for j in range(BLOCK):
            gap[j] = -mean * inline.rough_log(gap[j])
        for j in range(BLOCK):
            at[_ROW + j] = np.int64(aliased(noise.word(keys[j], salt, at[_JUMPS + j]), aliases))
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
        at[_WAIT + j] = select(_is_due(at, j) > 0.0, gap[j], at[_WAIT + j])


@helper
def _open_spans(longest: float, clocks: Floats, noisy: Floats) -> None:
    """Begin a span where the last has ended. `noisy` gets the time whose noise is now due."""
    at = clocks.reshape(-1)
    for j in range(BLOCK):
        left, wait, span, owed = at[_LEFT + j], at[_WAIT + j], at[_SPAN + j], at[_OWED + j]
        length = select(span > 0.0, 0.0, min(longest, min(wait, left)))
        at[_LEFT + j], at[_WAIT + j], at[_SPAN + j] = left - length, wait - length, span + length
        at[_OWED + j] = select(span > 0.0, owed, length)
        noisy[j] = select(span > 0.0, 0.0, (owed + length) / 2)


@helper
def _member(member: int, aliases: Words, keys: Words, clocks: Floats, rows: Words) -> None:
    """The losses at one place in the active batches. They are drawn again rather than stored."""
    salt, row, jumps = noise.stream(_MEMBERS + member), clocks[ROW], clocks[JUMPS]
    if member:
        for j in range(BLOCK):
            rows[j] = aliased(noise.word(keys[j], salt, jumps[j]), aliases)
    else:
        for j in range(BLOCK):
            rows[j] = np.int32(row[j])


@helper
def _normals(number: int, keys: Words, clocks: Floats, out: Floats) -> None:
    radial, angular = noise.stream(_NORMALS + 2 * number), noise.stream(_NORMALS + 2 * number + 1)
    kicks = clocks[KICKS]
    for j in range(BLOCK):
        out[j] = noise.uniform(noise.word(keys[j], radial, kicks[j]))
    for j in range(BLOCK):
        out[j] = math.sqrt(-2.0 * inline.rough_log(out[j]))
    for j in range(BLOCK):
        out[j] *= inline.sin(2 * math.pi * noise.uniform(noise.word(keys[j], angular, kicks[j])))


@helper
def _solve(
    motion: Motion,
    lines: Floats,
    aliases: Words,
    keys: Words,
    clocks: Floats,
    x: Floats,
    rows: Words,
    spare: Floats,
) -> None:
    """Whole spans in closed form, noise and all, where g = offset + rate·x in each variable."""
    span, offset, rate, normal = clocks[SPAN], spare[0], spare[1], spare[2]
    for variable in range(len(lines)):
        here, line, row = x[variable * BLOCK : (variable + 1) * BLOCK], lines[variable], clocks[ROW]
        if len(line) == 4 and motion.batch == 1:
            b0, a0, b1, a1 = line[0], line[1], line[2], line[3]
            for j in range(BLOCK):
                offset[j], rate[j] = select(row[j] == 0.0, b0, b1), select(row[j] == 0.0, a0, a1)
        else:
            spare[:2] = 0.0
            share = 1 / motion.batch
            for member in range(motion.batch):
                _member(member, aliases, keys, clocks, rows)
                for j in range(BLOCK):
                    offset[j] += share * line[2 * np.int64(rows[j])]
                    rate[j] += share * line[2 * np.int64(rows[j]) + 1]
        for j in range(BLOCK):
            here[j] -= (offset[j] + rate[j] * here[j]) * inline.decayed(rate[j], span[j])
        if motion.temperature:
            _normals(variable, keys, clocks, normal)
            for j in range(BLOCK):
                variance = 2 * motion.temperature * inline.decayed(2 * rate[j], span[j])
                here[j] += math.sqrt(variance) * normal[j]
    kicks = clocks[KICKS]
    for j in range(BLOCK if motion.temperature else 0):
        kicks[j] += select(span[j] > 0.0, 1.0, 0.0)
    span[:] = 0.0


@helper
def _add(weight: float, values: Floats, total: Floats) -> None:
    for j in range(len(total)):
        total[j] += weight * values[j]


@helper
def _add_scaled(factors: Floats, values: Floats, total: Floats) -> None:
    """Each particle's factor times its variables' values."""
    for low in range(0, len(total), BLOCK):
        own, out = values[low : low + BLOCK], total[low : low + BLOCK]
        for j in range(BLOCK):
            out[j] += select(factors[j] != 0.0, factors[j] * own[j], 0.0)


@helper
def _copy(values: Floats, out: Floats) -> None:
    for j in range(len(values)):
        out[j] = values[j]


@helper
def _kick(
    gradient: Step,
    table: Floats,
    motion: Motion,
    p: Floats,
    keys: Words,
    clocks: Floats,
    x: Floats,
    block: Floats,
    rows: Words,
    mean: Floats,
    spare: Floats,
) -> None:
    """The noise of the times in `spare[0]`: √(2T) dW, or √η Σ √p_i (g_i − ∇F) dW_i."""
    noisy, normal, common, kicks = spare[0], spare[1], spare[2], clocks[KICKS]
    for j in range(BLOCK):
        kicks[j] += select(noisy[j] > 0.0, 1.0, 0.0)
        noisy[j] = math.sqrt(noisy[j] * (2 * motion.temperature + motion.sgd_noise))
    if motion.temperature:
        for variable in range(len(x) // BLOCK):
            _normals(variable, keys, clocks, normal)
            _add_scaled(noisy, normal, x[variable * BLOCK : (variable + 1) * BLOCK])
        return
    found = block[len(x) : 2 * len(x)]
    _copy(x, block)
    mean[:], common[:] = 0.0, 0.0
    for loss in range(len(p)):
        rows[:] = loss
        gradient(block.ctypes, rows.ctypes, table.ctypes, 0, 0, 1)
        _normals(loss, keys, clocks, normal)
        root = math.sqrt(p[loss])
        for j in range(BLOCK):
            normal[j] *= root * noisy[j]
        _add(-1.0, normal, common)
        _add(p[loss], found, mean)
        _add_scaled(normal, found, x)
    _add_scaled(common, mean, x)


@helper
def _is_over(motion: Motion, clocks: Floats, x: Floats) -> bool:
    """Stop the clocks of runs that are lost, and say whether any run has time left."""
    left, span, owed, busy = clocks[LEFT], clocks[SPAN], clocks[OWED], 0
    for j in range(BLOCK):
        inside = (motion.lowest < x[j]) & (x[j] < motion.highest)
        x[j], left[j] = select(inside, x[j], math.nan), select(inside, left[j], 0.0)
    for j in range(BLOCK):
        busy += left[j] + span[j] + owed[j] > 0.0
    return busy == 0


_VECTOR, _MATRIX, _WORDS = types.float64[::1], types.float64[:, ::1], types.uint64[::1]


@kernel(
    types.int64(
        types.FunctionType(STEP),
        _VECTOR,
        types.int64,
        typeof(Motion(0.0, 1, *[0.0] * 9)),
        _VECTOR,
        _WORDS,
        _VECTOR,
        _MATRIX,
        _MATRIX,
        _MATRIX,
        _WORDS,
        types.int64,
        types.UniTuple(types.int64, 2),
    )
)
def advance(
    gradient: Step,
    table: Floats,
    scratch: int,
    motion: Motion,
    p: Floats,
    aliases: Words,
    times: Floats,
    lines: Floats,
    tableau: Floats,
    state: Floats,
    all_keys: Words,
    moves: int,
    particles: tuple[int, int],
) -> int:
    """Make up to `moves` moves of the particles in range(*particles), in place.

    `lines` holds for each variable every loss's offset and rate, or is empty: then `tableau`
    integrates. Gives the moves made by whole blocks, which is 0 once every run is over.
    """
    variables, stages, made = len(state) - CLOCKS, len(tableau) - 1, 0
    width = variables * BLOCK
    held, block = np.zeros((len(state), BLOCK)), np.zeros(2 * width + scratch)
    x, clocks, found = held[:variables].reshape(width), held[variables:], block[width : 2 * width]
    slopes, spare, h = np.zeros((stages, width)), np.zeros((5, BLOCK)), np.zeros(BLOCK)
    keys, rows = np.zeros(BLOCK, np.uint64), np.zeros(BLOCK, np.uint64)
    span, stride = clocks[SPAN], clocks[STRIDE]
    tolerances = motion.relative, motion.absolute, motion.instant
    for low in range(particles[0], particles[1], BLOCK):
        size = min(BLOCK, particles[1] - low)
        for row in range(len(state)):
            held[row, size:] = 0.0
            _copy(state[row, low : low + size], held[row])
        for j in range(size):
            keys[j] = all_keys[low + j]
        for move in range(moves):
            # A move in closed form is so cheap that looking after each would show.
            if not (len(lines) and move % 8) and _is_over(motion, clocks, x):
                break
            made += 1
            if motion.rate:
                _jump(motion, p, aliases, times, keys, clocks, spare)
            _open_spans(motion.longest, clocks, spare[0])
            if len(lines):
                _solve(motion, lines, aliases, keys, clocks, x, rows, spare)
                continue
            if motion.temperature or motion.sgd_noise:
                _kick(gradient, table, motion, p, keys, clocks, x, block, rows, slopes[0], spare)
            for j in range(BLOCK):
                h[j] = min(span[j], abs(stride[j]))
            for stage in range(stages):
                combine(tableau[stage, :stage], slopes, h, x, block)
                slopes[stage] = 0.0
                for member in range(motion.batch if motion.rate else len(p)):
                    if not motion.rate:
                        rows[:] = member
                    elif motion.batch > 1 or not stage:
                        _member(member, aliases, keys, clocks, rows)
                    gradient(block.ctypes, rows.ctypes, table.ctypes, 0, 0, 1)
                    _add(1 / motion.batch if motion.rate else p[member], found, slopes[stage])
            judge(tableau, slopes, tolerances, h, block, x, span, stride, spare)
        for row in range(len(state)):
            _copy(held[row, :size], state[row, low : low + size])
    return made
