"""Loops written out in vector instructions, where the compiler would not find them itself."""

from itertools import chain
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from sgdtui_kernels.draws import BLOCK, LANES, NIBBLES, WORD

_VECTOR, _FUSE = ir.VectorType(ir.DoubleType(), LANES), ("contract",)
_WHOLE, _LANE = ir.IntType(64), ir.IntType(32)
# Two multiply-adds can start in each cycle and each takes four, so over eight must be in flight.
_CHAINS, _ABREAST = 16, 4  # vectors that step together, and whose instructions take turns


def _runs(builder: Any, pointer: Any, first: Any, count: int) -> list[Any]:
    """Pointers to `count` values from `first` on: to vectors of four, and then to single ones."""
    wide, start = count - count % LANES, builder.gep(pointer, [first])
    places = [builder.gep(start, [first.type(k)]) for k in range(count)]
    kind = _VECTOR.as_pointer()
    return [builder.bitcast(place, kind) for place in places[:wide:LANES]] + places[wide:]


def _spread(builder: Any, value: Any) -> Any:
    vector = _VECTOR(ir.Undefined)
    for n in range(LANES):
        vector = builder.insert_element(vector, value, _LANE(n))
    return vector


def _dot(context: Any, u: Any, i: Any, v: Any, k: Any, count: Any) -> Any:
    """Σ u[i + n]·v[k + n] for n below a literal count. A loop's sum would not vectorise."""

    def build(_: Any, builder: Any, __: Any, args: Any) -> Any:
        def total(terms: list[Any]) -> Any:
            half = len(terms) // 2
            return (
                builder.fadd(total(terms[:half]), total(terms[half:]), flags=_FUSE)
                if half
                else terms[0]
            )

        left, right = (_runs(builder, args[n], args[n + 1], count.literal_value) for n in (0, 2))
        terms = [
            builder.fmul(*(builder.load(each, align=8) for each in pair), flags=_FUSE)
            for pair in zip(left, right, strict=True)
        ]
        wide = count.literal_value // LANES
        vector = total(terms[:wide])
        lanes = [builder.extract_element(vector, _LANE(n)) for n in range(LANES)]
        return total(lanes + terms[wide:])

    return types.float64(u, types.int64, v, types.int64, count), build


def _add_scaled(context: Any, u: Any, i: Any, v: Any, k: Any, count: Any, factor: Any) -> Any:
    """u[i + n] += factor·v[k + n]. A short loop would be unrolled, and then not vectorised."""

    def build(_: Any, builder: Any, __: Any, args: Any) -> None:
        spread = _spread(builder, args[5])
        left, right = (_runs(builder, args[n], args[n + 1], count.literal_value) for n in (0, 2))
        for pair in zip(left, right, strict=True):
            old, value = (builder.load(each, align=8) for each in pair)
            term = builder.fmul(
                spread if value.type == spread.type else args[5], value, flags=_FUSE
            )
            builder.store(builder.fadd(old, term, flags=_FUSE), pair[0], align=8)

    return types.void(u, types.int64, v, types.int64, count, types.float64), build


def _outcomes(builder: Any, heads: Any, tails: Any) -> Any:
    """A table of vectors: in entry k, lane n holds `heads` if bit n of k is set."""
    table = cgutils.alloca_once(builder, _VECTOR, 1 << LANES)
    pair = builder.insert_element(_spread(builder, tails), heads, _LANE(1))
    for k in range(1 << LANES):
        picks = ir.VectorType(_LANE, LANES)([k >> n & 1 for n in range(LANES)])
        builder.store(builder.shuffle_vector(pair, pair, picks), builder.gep(table, [_WHOLE(k)]))
    return table


def _iterate(
    context: Any, block: Any, draws: Any, first: Any, last: Any, shared: Any, heads: Any, tails: Any
) -> Any:
    """Apply one of two polynomials to the block, by the coins from `first` up to `last`.

    Their coefficients, highest first, are `shared` and then `heads` or `tails`. Four coins pick a
    vector of coefficients from memory. So nothing but Horner's rule is left for the units that
    multiply, which would otherwise also do the choosing.
    """

    def build(_: Any, builder: Any, __: Any, args: Any) -> None:
        common, ones, others = (cgutils.unpack_tuple(builder, each) for each in args[4:])
        common = [_spread(builder, each) for each in common]
        tables = [_outcomes(builder, *pair) for pair in zip(ones, others, strict=True)]
        held = [cgutils.alloca_once(builder, _VECTOR) for _ in range(_CHAINS)]
        tiles = map(_WHOLE, (0, BLOCK, _CHAINS * LANES))
        with cgutils.for_range_slice(builder, *tiles) as (tile, _):
            places = _runs(builder, args[0], tile, _CHAINS * LANES)
            for place, x in zip(places, held, strict=True):
                builder.store(builder.load(place, align=8), x)
            with cgutils.for_range_slice(builder, args[2], args[3], _WHOLE(1)) as (t, _):
                bit = builder.sub(_WHOLE(WORD - 1), t)
                word, shift = (builder.and_(bit, _WHOLE(mask)) for mask in (LANES - 1, -LANES))
                words = builder.gep(args[1], [builder.add(tile, word)])
                for low in range(0, _CHAINS, _ABREAST):
                    groups = range(low, low + _ABREAST)
                    entries = [_nibble(builder, words, group, shift) for group in groups]
                    _horner(builder, common, tables, entries, held[low : low + _ABREAST])
            for place, x in zip(places, held, strict=True):
                builder.store(builder.load(x), place, align=8)

    return types.void(block, draws, types.int64, types.int64, shared, heads, tails), build


def _nibble(builder: Any, words: Any, group: int, shift: Any) -> Any:
    coins = builder.load(builder.gep(words, [_WHOLE(NIBBLES + group * LANES)]))
    return builder.and_(builder.lshr(coins, shift), _WHOLE((1 << LANES) - 1))


def _horner(
    builder: Any, common: list[Any], tables: list[Any], entries: list[Any], held: list[Any]
) -> None:
    """Replace each vector that is `held` by a polynomial's value, with its own entry's terms."""
    terms = chain(
        ([term] * len(held) for term in common),
        ([builder.load(builder.gep(table, [entry])) for entry in entries] for table in tables),
    )
    xs, totals = [builder.load(x) for x in held], next(terms)
    for lower in terms:
        totals = [
            builder.fadd(builder.fmul(total, x, flags=_FUSE), term, flags=_FUSE)
            for total, x, term in zip(totals, xs, lower, strict=True)
        ]
    for total, x in zip(totals, held, strict=True):
        builder.store(total, x)


dot, add_scaled = map(intrinsic(prefer_literal=True), (_dot, _add_scaled))  # for 4 or more values
iterate = intrinsic(_iterate)
