"""Flows that are known in closed form, since their gradients are affine. Each takes whole spans."""

import math

import numba
import numpy as np

from sgdtui_kernels import inline
from sgdtui_kernels.clocks import KICKS, ROW, SPAN, Motion, members, normals, take_spans
from sgdtui_kernels.draws import BLOCK, Words
from sgdtui_kernels.inline import abreast, inlined, lean, select, updated
from sgdtui_kernels.particles import Floats

_BRIEF = 0.25  # rate × time, up to which the series below is right to thirteen digits
_SERIES = tuple((-1) ** k / math.factorial(k + 1) for k in range(9, -1, -1))  # (1 − e^−z)/z


@inlined
def _briefly(rate: float, time: float) -> float:
    return time * inline.polynomial(_SERIES, rate * time)


@lean
def _decay(rate: Floats, time: Floats, out: Floats) -> None:
    """∫ exp(−rate·s) ds from 0 to `time`. Where jumps are many, a series does for all of them."""
    long = 0
    for j in range(BLOCK):
        out[j] = _briefly(rate[j], time[j])
        long += abs(rate[j] * time[j]) > _BRIEF
    for j in range(BLOCK if long else 0):
        out[j] = updated(abs(rate[j] * time[j]) > _BRIEF, inline.decayed(rate[j], time[j]), out[j])
        abreast()


@lean
def follow_lines(
    motion: Motion,
    lines: Floats,
    aliases: Words,
    keys: Words,
    clocks: Floats,
    x: Floats,
    rows: Words,
    spare: Floats,
) -> None:
    """Noise and all, where g = offset + rate·x in each variable."""
    span, offset, rate, time = spare[5], spare[0], spare[1], spare[2]
    longest = take_spans(clocks, span)
    for variable in range(len(lines)):
        here, line, row = x[variable * BLOCK : (variable + 1) * BLOCK], lines[variable], clocks[ROW]
        if len(line) == 4 and motion.batch == 1:
            b0, a0, b1, a1 = line[0], line[1], line[2], line[3]
            if max(abs(a0), abs(a1)) * longest <= _BRIEF and not motion.temperature:
                for j in range(BLOCK):  # all that follows, in one pass
                    b, a = select(row[j] == 0.0, b0, b1), select(row[j] == 0.0, a0, a1)
                    here[j] -= (b + a * here[j]) * _briefly(a, span[j])
                continue
            for j in range(BLOCK):
                offset[j], rate[j] = select(row[j] == 0.0, b0, b1), select(row[j] == 0.0, a0, a1)
        else:
            for j in range(BLOCK):
                offset[j], rate[j] = 0.0, 0.0
            share = 1 / motion.batch
            for member in range(motion.batch):
                members(member, aliases, keys, clocks, rows)
                for j in range(BLOCK):
                    offset[j] += share * line[rows[j] + rows[j]]
                    rate[j] += share * line[rows[j] + rows[j] + np.uint64(1)]
        _decay(rate, span, time)
        for j in range(BLOCK):
            here[j] -= (offset[j] + rate[j] * here[j]) * time[j]
        if motion.temperature:
            normals(variable, keys, clocks, spare[3:5])
            normal = spare[3 + variable % 2]
            for j in range(BLOCK):
                rate[j] *= 2
            _decay(rate, span, time)
            for j in range(BLOCK):
                here[j] += math.sqrt(2 * motion.temperature * time[j]) * normal[j]
    kicks = clocks[KICKS]
    for j in range(BLOCK if motion.temperature else 0):
        kicks[j] += select(span[j] > 0.0, 1.0, 0.0)


@lean
def follow_mean(lines: Floats, clocks: Floats, x: Floats, spare: Floats) -> None:
    """Through the spans that are open, where F′ = offset + rate·x in each variable."""
    span, rates, time = clocks[SPAN], spare[0], spare[1]
    for variable in range(len(lines)):
        here, offset, rate = x[variable * BLOCK :], lines[variable, 0], lines[variable, 1]
        rates[:] = rate
        _decay(rates, span, time)
        for j in range(BLOCK):
            here[j] -= (offset + rate * here[j]) * time[j]
    span[:] = 0.0


@numba.njit(_nrt=False, fastmath={"contract", "reassoc"})  # type: ignore[untyped-decorator]
def _dot(u: Floats, v: Floats) -> float:
    total = 0.0
    for k in range(len(u)):
        total += u[k] * v[k]
    return total


@lean
def follow_features(
    features: Floats, ridge: float, clocks: Floats, w: Floats, spare: Floats
) -> None:
    """Least squares, for weights `w` of shape (BLOCK, d). Only u = a·w feels the loss.

    A loss's row of `features` holds a, 1/|a|², and the offset and rate in u′ = −offset − rate·u.
    """
    span, row, d = spare[3], clocks[ROW], w.shape[1]
    rate, time, shrinking = spare[0], spare[1], spare[2]
    take_spans(clocks, span)
    for j in range(BLOCK):
        rate[j] = ridge
    _decay(rate, span, shrinking)
    for j in range(BLOCK):
        rate[j] = features[np.uint32(row[j]), d + 2]
    _decay(rate, span, time)
    for j in range(BLOCK):
        a, own, lost = features[np.uint32(row[j])], w[j], ridge * shrinking[j]
        u = _dot(own, a)
        along = (lost * u - (a[d + 1] + rate[j] * u) * time[j]) * a[d]
        for k in range(d):
            own[k] += along * a[k] - lost * own[k]
