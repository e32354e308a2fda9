"""Uniform and normal numbers without branches, as pure functions of a key and a position.

Box and Muller's transform is exact. Its radius comes from 52 bits, so it reaches 8.57 deviations.
"""

import math
from typing import Any

import numpy as np
from numba import types

from sgdtui_kernels import inline
from sgdtui_kernels.draws import BLOCK, GOLDEN, mix, salt_at
from sgdtui_kernels.inline import from_bits, inlined, to_bits
from sgdtui_kernels.jit import kernel
from sgdtui_kernels.particles import KEYS

_STEP_STREAMS = -(1 << 32)  # salts from here down are used by no draw of a loss or of a start


@inlined
def stream(number: int) -> np.uint64:
    return salt_at(_STEP_STREAMS - number)


@inlined
def word(key: np.uint64, salt: np.uint64, count: float) -> np.uint64:
    """Word number `count` of one of a particle's streams. The count is held in its float state."""
    return mix((key ^ salt) + np.uint64(to_bits(count + 2.0**52)) * GOLDEN)


@inlined
def uniform(bits: np.uint64) -> float:
    """In (0, 1). Vector units can do this, and cannot convert a 64-bit integer."""
    return from_bits(np.int64(bits >> np.uint64(12)) | to_bits(1.0)) - (1.0 - 2.0**-53)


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
    """Fill two rows of a step's block for each variable, from `place` on."""
    for variable in range(variables):
        number, at = 2 * (pair * variables + variable), place + 2 * variable * BLOCK
        radial, angular = stream(number), stream(number + 1)
        # Short loops let the processor overlap the long chains of neighbouring particles.
        for j in range(BLOCK):
            block[at + j] = uniform(mix(draws[KEYS + j] + radial))
            block[at + BLOCK + j] = 2 * math.pi * uniform(mix(draws[KEYS + j] + angular))
        for j in range(BLOCK):
            block[at + j] = -2.0 * inline.rough_log(block[at + j])
        for j in range(BLOCK):
            radius, angle = math.sqrt(block[at + j]), block[at + BLOCK + j]
            block[at + j] = radius * inline.cos(angle)
            block[at + BLOCK + j] = radius * inline.sin(angle)
