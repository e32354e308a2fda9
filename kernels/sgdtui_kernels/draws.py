"""Random bits as a pure function of seed, particle and position, so that no order of work matters.

The word at a position is SplitMix64's finaliser, applied to the particle's key plus a hash of that
position. Hashing the position keeps one particle's stream from being a shifted copy of another's.
"""

import numpy as np
from numpy.typing import NDArray

from sgdtui_kernels.inline import abreast
from sgdtui_kernels.jit import helper, kernel

Words = NDArray[np.uint64]

WORD = 64
BLOCK = 256  # particles stepped together: enough to hide latency, and few enough to stay in L1
LANES = 4  # values in a vector
ROWS_AT_ONCE = 8  # draws of each particle
NIBBLES, KEYS = 2 * BLOCK, ROWS_AT_ONCE * BLOCK  # places among a block's draws
GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_FULL = np.uint64(0xFFFFFFFFFFFFFFFF)
_ONE, _TOP = np.uint64(1), np.uint64(WORD - 1)
_FEISTEL_TURNS = 8
_GUARD = 30  # bits
_DIGITS_IN_STEP = 10  # after these, only one word in sixteen still holds an undecided draw


@helper
def mix(z: np.uint64) -> np.uint64:
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@helper
def salt_at(position: int) -> np.uint64:
    return mix(np.uint64(position) * GOLDEN + GOLDEN)


@kernel("uint64[::1](int64, int64, int64)")
def particle_keys(seed: int, first: int, count: int) -> Words:
    """The keys of particles first, first + 1, …: all different, under any one seed."""
    keys, offset = np.empty(count, np.uint64), mix(salt_at(seed))
    for j in range(count):
        keys[j] = mix(np.uint64(first + j) * GOLDEN + offset)
    return keys


@kernel("float64[::1](uint64[::1], int64)")
def uniforms(keys: Words, stream: int) -> NDArray[np.float64]:
    """One number in (0, 1) for each key. Streams 0, 1, … lie at positions that no step uses."""
    values, salt = np.empty(len(keys)), salt_at(-1 - stream)
    for j in range(len(keys)):
        values[j] = (np.int64(mix(keys[j] + salt) >> np.uint64(12)) + 0.5) * 2.0**-52
    return values


@helper
def flip_coins(keys: Words, chunk: int, chance: np.uint64, heads: Words, tied: Words) -> None:
    """Fill `heads` with words whose bits are each 1 with probability chance / 2^64.

    Bit b of successive random words spells a uniform number, which is compared with the chance
    digit by digit, for all 64 bits at once. Each digit settles half of those still `tied`, and a
    fair coin has only one digit.
    """
    for j in range(len(keys)):
        heads[j], tied[j] = 0, _FULL
    for digit in range(_DIGITS_IN_STEP):
        if chance == 0:
            return
        salt, ones = salt_at(chunk * WORD + digit), _FULL * (chance >> _TOP)
        for j in range(len(keys)):
            settled = tied[j] & mix(keys[j] + salt)
            heads[j] |= settled & ones
            tied[j] ^= settled
            abreast()
        chance <<= _ONE
    for j in range(len(keys)):
        rest, position = chance, chunk * WORD + _DIGITS_IN_STEP
        while tied[j] != 0 and rest != 0:
            settled = tied[j] & mix(keys[j] + salt_at(position))
            heads[j] |= settled & _FULL * (rest >> _TOP)
            tied[j] ^= settled
            rest, position = rest << _ONE, position + 1


@helper
def _swapped(a: np.uint64, b: np.uint64, by: int, mask: int) -> tuple[np.uint64, np.uint64]:
    change = ((a >> np.uint64(by)) ^ b) & np.uint64(mask)
    return a ^ (change << np.uint64(by)), b ^ change


@helper
def interleave(draws: Words) -> None:
    """Regroup the coins of each four particles, so that those of one step lie side by side.

    Bit 4q + r of particle 4g + n goes to bit 4q + n of the word at NIBBLES + 4g + r.
    """
    for group in range(BLOCK // LANES):
        j = LANES * group
        a, b = _swapped(draws[j], draws[j + 1], 1, 0x5555555555555555)
        c, d = _swapped(draws[j + 2], draws[j + 3], 1, 0x5555555555555555)
        draws[NIBBLES + j], draws[NIBBLES + j + 2] = _swapped(a, c, 2, 0x3333333333333333)
        draws[NIBBLES + j + 1], draws[NIBBLES + j + 3] = _swapped(b, d, 2, 0x3333333333333333)


@helper
def aliased(word: np.uint64, aliases: Words) -> np.uint64:
    """A row by Walker's alias method, from a table that `alias_table` made."""
    low = np.uint64(len(aliases) - 1)
    slot = word & low
    entry = aliases[slot]
    keep = _FULL * np.uint64(word | low < entry)  # a branch here would be a coin toss
    return np.uint64((slot & keep) | (entry & low & ~keep))


@helper
def pick_rows(keys: Words, draw: int, aliases: Words, rows: Words) -> None:
    salt = salt_at(draw)
    for j in range(len(keys)):
        rows[j] = mix(keys[j] + salt)
        abreast()
    for j in range(len(keys)):
        rows[j] = aliased(rows[j], aliases)


@helper
def spell_rows(keys: Words, draw: int, size: int, digits: int, rows: Words) -> None:
    """Equally likely rows for several draws from `draw` on: a random fraction's digits in base
    `size`. `rows` holds BLOCK values for each.
    """
    salt, base, spare = salt_at(draw), np.uint64(np.uint32(size)), _ONE
    while base >> spare:
        spare += _ONE
    point, rest = np.uint64(WORD) - spare, _FULL >> spare
    for j in range(len(keys)):
        rows[j] = (mix(keys[j] + salt) & rest) * base
        abreast()
    for digit in range(digits - 1):
        own = rows[digit * BLOCK :]
        for j in range(BLOCK):
            own[BLOCK + j], own[j] = (own[j] & rest) * base, own[j] >> point
    own = rows[(digits - 1) * BLOCK :]
    for j in range(BLOCK):
        own[j] >>= point


def even_digits(size: int) -> int:
    """How many equally likely rows one word can spell, with every chance right to nine digits."""
    fits = (k for k in (8, 4, 2, 1) if size**k << _GUARD <= 1 << WORD - size.bit_length())
    return next(fits, 0)


@helper
def deal_rows(keys: Words, draw: int, fresh: bool, decks: NDArray[np.uint8], rows: Words) -> None:
    """Fill `rows` from an order that is new each epoch, by Fisher and Yates's shuffle.

    `decks[:, j]` is particle j's order so far. If it is `fresh`, the epoch is dealt over again.
    """
    size = len(decks)
    place = draw % size
    for card in range(0 if fresh else place, place + 1):
        for other in range(size if card == 0 else 0):
            for j in range(len(keys)):
                decks[other, j] = other
        salt, left = salt_at(draw - place + card), np.uint64(size - card)
        for j in range(len(keys)):
            pick = card + np.int64((mix(keys[j] + salt) >> np.uint64(9)) * left >> np.uint64(55))
            rows[j] = decks[pick, j]
            decks[pick, j] = decks[card, j]


@helper
def permute_rows(keys: Words, draw: int, size: int, rows: Words) -> None:
    """The same without memory, for many rows: a Feistel network, repeated until it gives a row."""
    half = _ONE
    while np.int64(_ONE << (half + half)) < size:
        half += _ONE
    salt, low = salt_at(draw // size), (_ONE << half) - _ONE
    for j in range(len(keys)):
        key, row = mix(keys[j] + salt), np.uint64(draw % size)
        while True:
            for turn in range(_FEISTEL_TURNS):
                scrambled = mix(key + ((row & low) + (np.uint64(turn) << half)) * GOLDEN)
                row = (row & low) << half | ((row >> half) ^ scrambled) & low
            if np.int64(row) < size:
                break
        rows[j] = row


@kernel("uint64[::1](float64[::1])")
def alias_table(probabilities: NDArray[np.float64]) -> Words:
    """A word per slot: the chance of keeping the slot in the high bits, its alias in the low.

    There are 2^k slots, so that k random bits choose among them exactly evenly.
    """
    size = 2
    while size < len(probabilities):
        size *= 2
    shares = np.zeros(size)
    for row in range(len(probabilities)):
        shares[row] = probabilities[row] * size
    table = np.empty(size, np.uint64)
    light, heavy = np.empty(size, np.int64), np.empty(size, np.int64)
    lights = heavies = 0
    for slot in range(size):
        table[slot] = min(slot, len(probabilities) - 1)
        if shares[slot] < 1:
            light[lights], lights = slot, lights + 1
        else:
            heavy[heavies], heavies = slot, heavies + 1
    while lights and heavies:
        slot, donor = light[lights - 1], heavy[heavies - 1]
        table[slot] = np.uint64(shares[slot] * 2.0**64) & ~np.uint64(size - 1) | np.uint64(donor)
        shares[donor] -= 1 - shares[slot]
        if shares[donor] < 1:
            light[lights - 1], heavies = donor, heavies - 1
        else:
            lights -= 1
    return table
