"""The driver of the particle engine: it draws the losses, and a generated step does the rest.

A step is a C function `step(block, draws, table, origin, first, last)`. It makes the draws numbered
origin + first … origin + last − 1 for BLOCK particles. `block` holds a row of BLOCK values for each
row of the state or, if it is packed, each particle's values side by side; and then scratch space.
With coins, draw origin + t of particle j is bit 63 − t of `draws[j]`, and `interleave` has made a
copy; otherwise it is the row number `draws[t * BLOCK + j]`. Its key is `draws[KEYS + j]`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from sgdtui_kernels.draws import (
    BLOCK,
    KEYS,
    ROWS_AT_ONCE,
    WORD,
    Words,
    deal_rows,
    flip_coins,
    interleave,
    permute_rows,
    pick_rows,
    spell_rows,
)
from sgdtui_kernels.inline import updated
from sgdtui_kernels.jit import helper, kernel

Floats = NDArray[np.float64]
Step = Callable[..., None]

INDEPENDENT, RESHUFFLE, CYCLIC = range(3)
LARGEST_DECK = 256

_FLOATS, _WHOLE = types.CPointer(types.float64), types.int64
STEP = types.void(_FLOATS, types.CPointer(types.uint64), _FLOATS, _WHOLE, _WHOLE, _WHOLE)


def _claim(context: Any, queue: Any) -> Any:
    """The first particle of a block that no thread has taken. `queue` is the next and the end."""

    def build(inner: Any, builder: Any, _: Any, args: Any) -> Any:
        place = inner.make_array(queue)(inner, builder, args[0]).data
        return builder.atomic_rmw("add", place, inner.get_constant(_WHOLE, BLOCK), "monotonic")

    return _WHOLE(queue), build


claim = intrinsic(_claim)


@helper
def _strides(rows: int, packed: bool) -> tuple[int, np.uint64]:
    """In the block, from one row to the next and from one particle to the next."""
    return (1, np.uint64(rows)) if packed else (BLOCK, np.uint64(1))


@helper
def _halt(
    block: Floats,
    state: Floats,
    stops: NDArray[np.int64],
    low: int,
    size: int,
    steps: int,
    packed: bool,
) -> None:
    """Write back the particles that stop after this many steps. The block runs on without them."""
    down, along = _strides(len(state), packed)
    for row in range(len(state)):
        values, held, due = state[row, low : low + size], block[row * down :], stops[low:]
        for j in range(size):
            values[j] = updated(due[j] == steps, held[np.uint64(j) * along], values[j])


@kernel(
    _WHOLE(
        types.FunctionType(STEP),
        types.float64[::1],
        _WHOLE,
        types.boolean,
        types.uint64,
        types.uint64[::1],
        types.UniTuple(_WHOLE, 4),
        types.float64[:, ::1],
        types.uint64[::1],
        types.int64[::1],
        types.float64[:, ::1],
        types.UniTuple(_WHOLE, 2),
        types.int64[::1],
    )
)
def advance(
    step: Step,
    table: Floats,
    scratch: int,
    packed: bool,
    chance: np.uint64,
    aliases: Words,
    sampling: tuple[int, int, int, int],
    state: Floats,
    keys: Words,
    stops: NDArray[np.int64],
    totals: Floats,
    span: tuple[int, int],
    queue: NDArray[np.int64],
) -> int:
    """Make the draws in range(*span) for blocks claimed from `queue`, in place, and count them.

    `sampling` is the order, the number of losses, the draws in a step, and those that one word
    spells if the losses are equally likely. Otherwise independent losses are drawn from `aliases`
    or, if it is empty, by a coin. Unless they are empty, `stops` holds the step count at which each
    particle halts, and `totals` gains the first rows of the state after every step.
    """
    rows, watched = len(state), len(stops) > 0 or totals.size > 0
    order, losses, batch, digits = sampling
    down, along = _strides(rows, packed)
    length = ROWS_AT_ONCE if len(aliases) or order != INDEPENDENT else WORD
    decks = np.empty(
        (losses if order == RESHUFFLE and losses <= LARGEST_DECK else 0, BLOCK), np.uint8
    )
    block = np.zeros(rows * BLOCK + scratch)
    draws = np.zeros(KEYS + BLOCK, np.uint64)
    made = 0
    while True:
        low = claim(queue)
        if low >= queue[1]:
            return made
        size, made = min(BLOCK, queue[1] - low), made + span[1] - span[0]
        own = keys[low : low + size]
        for j in range(size):
            draws[KEYS + j] = own[j]
        for row in range(rows):
            values, held = state[row, low : low + size], block[row * down :]
            for j in range(size):
                held[np.uint64(j) * along] = values[j]
        for chunk in range(span[0] // length, (span[1] + length - 1) // length):
            origin = chunk * length
            first, last = max(span[0] - origin, 0), min(span[1] - origin, length)
            if length == WORD:
                flip_coins(own, chunk, chance, draws, draws[BLOCK:])
                interleave(draws)
            for t in range(first, first if length == WORD else last):
                draw, picked = origin + t, draws[t * BLOCK : (t + 1) * BLOCK]
                if order == INDEPENDENT and digits:
                    if t == first or t % digits == 0:
                        lead = t - t % digits
                        spell_rows(own, origin + lead, losses, digits, draws[lead * BLOCK :])
                elif order == INDEPENDENT:
                    pick_rows(own, draw, aliases, picked)
                elif order == CYCLIC:
                    picked[:] = draw % losses
                elif len(decks):
                    deal_rows(own, draw, draw == span[0], decks, picked)
                else:
                    permute_rows(own, draw, losses, picked)
            while first < last:
                until = min(last, first + batch - (origin + first) % batch) if watched else last
                step(block.ctypes, draws.ctypes, table.ctypes, origin, first, until)
                first = until
                if not watched or (origin + until) % batch:
                    continue
                for row in range(len(totals)):
                    values, held = totals[row, low : low + size], block[row * down :]
                    for j in range(size):
                        values[j] += held[np.uint64(j) * along]
                if len(stops):
                    _halt(block, state, stops, low, size, (origin + until) // batch, packed)
        for row in range(rows):
            values, held = state[row, low : low + size], block[row * down :]
            for j in range(size):
                if not len(stops) or stops[low + j] * batch > span[1]:
                    values[j] = held[np.uint64(j) * along]


@kernel(
    types.float64[:, ::1](
        types.FunctionType(STEP),
        types.float64[::1],
        _WHOLE,
        types.float64[:, ::1],
        types.uint64[::1],
    )
)
def gradients(step: Step, table: Floats, scratch: int, x: Floats, rows: Words) -> Floats:
    """Each particle's gradient under its own row, from a step that only works that out."""
    found, drawn = np.empty_like(x), np.zeros(BLOCK, np.uint64)
    block = np.zeros(2 * len(x) * BLOCK + scratch)
    for low in range(0, len(rows), BLOCK):
        size = min(BLOCK, len(rows) - low)
        for j in range(size):
            drawn[j] = rows[low + j]
            for variable in range(len(x)):
                block[variable * BLOCK + j] = x[variable, low + j]
        step(block.ctypes, drawn.ctypes, table.ctypes, 0, 0, 1)
        for j in range(size):
            for variable in range(len(x)):
                found[variable, low + j] = block[(len(x) + variable) * BLOCK + j]
    return found
