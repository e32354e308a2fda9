"""The noise of a diffusion, which comes between the spans of its flow."""

import math

from sgdtui_kernels.clocks import KICKS, normals
from sgdtui_kernels.draws import BLOCK, Words
from sgdtui_kernels.inline import lean, select
from sgdtui_kernels.particles import Floats, Step


@lean
def begin(intensity: float, clocks: Floats, spare: Floats) -> None:
    """Turn the times in `spare[0]` into the sizes of their kicks, which the rest here read."""
    sizes, kicks, bridge = spare[0], clocks[KICKS], spare[1]
    for j in range(BLOCK):
        kicks[j] += select(sizes[j] > 0.0, 1.0, 0.0)
        sizes[j], bridge[j] = math.sqrt(sizes[j] * intensity), 0.0


@lean
def _add_scaled(factors: Floats, values: Floats, total: Floats) -> None:
    """Each particle's factor times its variables' values."""
    for low in range(0, len(total), BLOCK):
        own, out = values[low : low + BLOCK], total[low : low + BLOCK]
        for j in range(BLOCK):
            out[j] += select(factors[j] != 0.0, factors[j] * own[j], 0.0)


@lean
def by_heat(keys: Words, clocks: Floats, x: Floats, spare: Floats) -> None:
    for variable in range(len(x) // BLOCK):
        normals(variable, keys, clocks, spare[2:4])
        _add_scaled(spare[0], spare[2 + variable % 2], x[variable * BLOCK : (variable + 1) * BLOCK])


@lean
def _weigh(loss: int, p: Floats, rests: Floats, keys: Words, clocks: Floats, spare: Floats) -> None:
    """Put in `spare[4]` the weight of one loss's gradient in Σ √p_i (g_i − ∇F) dW_i.

    These are the steps of a Brownian bridge over the times p_i, so ∇F is never needed.
    `rests[i]` is the chance of the losses from i on.
    """
    sizes, bridge, normal, weights = spare[0], spare[1], spare[2 + loss % 2], spare[4]
    share = p[loss] / rests[loss]
    spread = math.sqrt(share * rests[loss + 1])
    if spread:
        normals(loss, keys, clocks, spare[2:4])
    for j in range(BLOCK):
        weights[j] = select(spread > 0.0, spread * sizes[j] * normal[j], 0.0) - share * bridge[j]
    for j in range(BLOCK):
        bridge[j] += weights[j]


@lean
def by_gradients(
    gradient: Step,
    table: Floats,
    p: Floats,
    rests: Floats,
    keys: Words,
    clocks: Floats,
    x: Floats,
    block: Floats,
    rows: Words,
    spare: Floats,
) -> None:
    """SGD's noise, for any losses. `block` begins with a copy of `x`."""
    for loss in range(len(p)):
        rows[:] = loss
        gradient(block.ctypes, rows.ctypes, table.ctypes, 0, 0, 1)
        _weigh(loss, p, rests, keys, clocks, spare)
        _add_scaled(spare[4], block[len(x) : 2 * len(x)], x)


@lean
def by_features(
    features: Floats,
    p: Floats,
    rests: Floats,
    keys: Words,
    clocks: Floats,
    x: Floats,
    before: Floats,
    spare: Floats,
) -> None:
    """The same for least squares, where a row of `features` holds a, and the offset and rate in
    g = (offset + rate·a·x) a. A penalty is the same in every loss, and adds no noise.
    """
    d, weights, u = len(x) // BLOCK, spare[4], spare[5]
    for loss in range(len(p)):
        a = features[loss]
        _weigh(loss, p, rests, keys, clocks, spare)
        u[:] = 0.0
        for k in range(d):
            own, feature = before[k * BLOCK :], a[k]
            for j in range(BLOCK):
                u[j] += feature * own[j]
        offset, rate = a[d], a[d + 1]
        for j in range(BLOCK):
            u[j] = select(weights[j] != 0.0, weights[j] * (offset + rate * u[j]), 0.0)
        for k in range(d):
            own, feature = x[k * BLOCK :], a[k]
            for j in range(BLOCK):
                own[j] += feature * u[j]
