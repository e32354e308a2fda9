"""The driver for continuous time. Each particle keeps its own clock, and jumps at its own times.

Time is cut into spans, which end at a jump, at the end of the run, or after the longest time step.
Noise comes between spans, half for each neighbour (Strang's splitting). All that a particle needs
is in its state, so the work can be broken off after any move without changing a bit.
"""

import math

import numpy as np
from numba import typeof, types
from numpy.typing import NDArray

from sgdtui_kernels import kicks
from sgdtui_kernels.clocks import (
    CLOCKS,
    LEFT,
    OWED,
    SPAN,
    STRIDE,
    Motion,
    jump,
    members,
    open_spans,
)
from sgdtui_kernels.closed_forms import follow_features, follow_lines, follow_mean
from sgdtui_kernels.draws import BLOCK, Words
from sgdtui_kernels.inline import lean, updated
from sgdtui_kernels.jit import kernel
from sgdtui_kernels.kinks import WALLS, confine, cross, enclose
from sgdtui_kernels.particles import STEP, Floats, Step, claim
from sgdtui_kernels.runge_kutta import combine, judge


@lean
def _add(weight: float, values: Floats, total: Floats) -> None:
    for j in range(len(total)):
        total[j] += weight * values[j]


@lean
def _copy(values: Floats, out: Floats) -> None:
    for j in range(len(values)):
        out[j] = values[j]


@lean
def _transpose(values: Floats, out: Floats) -> None:
    for i in range(values.shape[0]):
        for j in range(values.shape[1]):
            out[j, i] = values[i, j]


@lean
def _is_over(motion: Motion, clocks: Floats, x: Floats) -> bool:
    """Stop the clocks of runs that are lost, and say whether any run has time left."""
    left, span, owed, busy = clocks[LEFT], clocks[SPAN], clocks[OWED], 0
    for j in range(BLOCK):
        inside = (motion.lowest < x[j]) & (x[j] < motion.highest)
        x[j], left[j] = updated(not inside, math.nan, x[j]), updated(not inside, 0.0, left[j])
    for j in range(BLOCK):
        busy += left[j] + span[j] + owed[j] > 0.0
    return busy == 0


_VECTOR, _MATRIX, _WORDS = types.float64[::1], types.float64[:, ::1], types.uint64[::1]


@kernel(
    types.int64(
        types.FunctionType(STEP),
        _VECTOR,
        types.int64,
        typeof(Motion(0.0, 1, *[0.0] * 10)),
        _VECTOR,
        _WORDS,
        _VECTOR,
        _MATRIX,
        _MATRIX,
        _MATRIX,
        _MATRIX,
        _MATRIX,
        _WORDS,
        types.int64,
        types.int64[::1],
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
    features: Floats,
    tableau: Floats,
    kinks: Floats,
    state: Floats,
    all_keys: Words,
    moves: int,
    queue: NDArray[np.int64],
) -> int:
    """Make up to `moves` moves of each block claimed from `queue`, in place.

    Where runs jump, `lines` and `features` are those of `follow_lines` and `follow_features`. Under
    SGD's noise they are those of `follow_mean` and `kicks.by_features`. Without them, `tableau`
    integrates. Gives the moves made by whole blocks, which is 0 once every run is over.
    """
    variables, stages, made = len(state) - CLOCKS, len(tableau) - 1, 0
    width = variables * BLOCK
    held, block = np.zeros((len(state), BLOCK)), np.zeros(2 * width + scratch)
    x, clocks, found = held[:variables].reshape(width), held[variables:], block[width : 2 * width]
    slopes, spare, h = np.zeros((stages, width)), np.zeros((6, BLOCK)), np.zeros(BLOCK)
    keys, rows = np.zeros(BLOCK, np.uint64), np.zeros(BLOCK, np.uint64)
    span, stride = clocks[SPAN], clocks[STRIDE]
    closed = len(lines) + len(features) > 0 and not motion.sgd_noise
    weights, walls = (
        np.zeros((BLOCK, variables if closed and len(features) else 0)),
        np.zeros(WALLS),
    )
    rests = np.zeros(len(p) + 1 if motion.sgd_noise else 0)
    for loss in range(len(rests) - 2, -1, -1):
        rests[loss] = rests[loss + 1] + p[loss]
    tolerances = motion.relative, motion.absolute, motion.instant
    while True:
        low = claim(queue)
        if low >= queue[1]:
            return made
        size = min(BLOCK, queue[1] - low)
        for row in range(len(state)):
            held[row, size:] = 0.0
            _copy(state[row, low : low + size], held[row])
        for j in range(size):
            keys[j] = all_keys[low + j]
        _transpose(held[: weights.shape[1]], weights)
        for move in range(moves):
            # A move in closed form is so cheap that looking after each would show.
            if not (closed and move % 16) and _is_over(motion, clocks, x):
                break
            made += 1
            if closed and not move:
                clocks[OWED] = 0.0
            if motion.rate:
                jump(motion, p, aliases, times, keys, clocks, rows, spare)
            if closed and len(lines):
                follow_lines(motion, lines, aliases, keys, clocks, x, rows, spare)
                continue
            if closed:
                follow_features(features, motion.ridge, clocks, weights, spare)
                continue
            open_spans(motion.longest, clocks, spare[0])
            if motion.temperature:
                kicks.begin(2 * motion.temperature, clocks, spare)
                kicks.by_heat(keys, clocks, x, spare)
            elif motion.sgd_noise:
                kicks.begin(motion.sgd_noise, clocks, spare)
                _copy(x, block)
                if len(features):
                    kicks.by_features(features, p, rests, keys, clocks, x, block, spare)
                else:
                    kicks.by_gradients(
                        gradient, table, p, rests, keys, clocks, x, block, rows, spare
                    )
            if len(lines):
                follow_mean(lines, clocks, x, spare)
                continue
            if len(kinks):
                enclose(kinks, x, walls)
            for j in range(BLOCK):
                h[j] = min(span[j], abs(stride[j]))
            for stage in range(stages):
                combine(tableau[stage, :stage], slopes, h, x, block)
                if len(kinks):
                    confine(walls, block)
                slopes[stage] = 0.0
                for member in range(motion.batch if motion.rate else len(p)):
                    if not motion.rate:
                        rows[:] = member
                    elif motion.batch > 1 or not stage:
                        members(member, aliases, keys, clocks, rows)
                    gradient(block.ctypes, rows.ctypes, table.ctypes, 0, 0, 1)
                    _add(1 / motion.batch if motion.rate else p[member], found, slopes[stage])
            judge(tableau, slopes, tolerances, h, block, x, span, stride, spare)
            if len(kinks):
                cross(walls, slopes[stages - 1], h, clocks, x)
        _transpose(weights, held[: weights.shape[1]])
        for row in range(len(state)):
            _copy(held[row, :size], state[row, low : low + size])
