"""Uniform and normal numbers without branches, as pure functions of a key and a position.

Box and Muller's transform is exact. Its radius comes from 52 bits, so it reaches 8.57 deviations.
"""

import math
from typing import Any

import numpy as np
from numba import types

from sgdtui_kernels import inline
from sgdtui_kernels.draws import BLOCK, GOLDEN, KEYS, mix, salt_at
from sgdtui_kernels.inline import abreast, from_bits, inlined, lean, to_bits
from sgdtui_kernels.jit import kernel

PADDING = 8  # values. Rows a power of two apart would crowd one another out of the cache
_STEP_STREAMS = -(1 << 32)  # salts from here down are used by no draw of a loss or of a start
# Taylor coefficients in a², highest first: of sin(a)/a and of (cos a − 1)/a².
_SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(5, -1, -1))
_COSINE = tuple((-1) ** k / math.factorial(2 * k) for k in range(6, 0, -1))


@inlined
def stream(number: int) -> np.uint64:
    return salt_at(_STEP_STREAMS - number)


@inlined
def counter(key: np.uint64, salt: np.uint64, count: float) -> np.uint64:
    return (key ^ salt) + np.uint64(np.uint32(to_bits(count + 2.0**52))) * GOLDEN


@inlined
def word(key: np.uint64, salt: np.uint64, count: float) -> np.uint64:
    """Word number `count` of one of a particle's streams. The count is held in its float state."""
    return mix(counter(key, salt, count))


@inlined
def uniform(bits: np.uint64) -> float:
    """In (0, 1). Vector units can do this, and cannot convert a 64-bit integer."""
    return from_bits(np.int64(bits >> np.uint64(12)) | to_bits(1.0)) - (1.0 - 2.0**-53)


@inlined
def _direction(bits: np.uint64) -> tuple[float, float]:
    """A point of the unit circle, to eleven digits: twice an angle within π/4, and a sign."""
    angle = (uniform(bits) - 0.5) * (math.pi / 2)
    square = angle * angle
    sine = angle * inline.polynomial(_SINE, square)
    cosine = 1.0 + square * inline.polynomial(_COSINE, square)
    across = to_bits(1.0 - 2.0 * sine * sine) ^ np.int64(bits) << 63
    return from_bits(across), 2.0 * sine * cosine


@lean
def box_muller(values: Any, at: int) -> None:
    """Turn a row of uniform numbers and a row of random bits into two rows of normal numbers."""
    # Short loops let the processor overlap the long chains of neighbouring particles.
    for j in range(BLOCK):
        values[at + j] = -2.0 * inline.rough_log(values[at + j])
        abreast()
    for j in range(BLOCK):
        radius = math.sqrt(values[at + j])
        u, v = _direction(np.uint64(to_bits(values[at + BLOCK + j])))
        values[at + j], values[at + BLOCK + j] = radius * u, radius * v
        abreast()


@kernel(
    types.void(
        types.CPointer(types.uint64),
        types.int64,
        types.int64,
        types.CPointer(types.float64),
        types.int64,
    )
)
def normal_pairs(draws: Any, pair: int, variables: int, block: Any, place: int) -> None:
    """Fill two rows of a step's block for each variable, from `place` on, with padding."""
    for variable in range(variables):
        number, at = 2 * (pair * variables + variable), place + variable * (2 * BLOCK + PADDING)
        radial, angular = stream(number), stream(number + 1)
        for j in range(BLOCK):
            block[at + j] = uniform(mix(draws[KEYS + j] + radial))
            block[at + BLOCK + j] = from_bits(mix(draws[KEYS + j] + angular))
            abreast()
        box_muller(block, at)
