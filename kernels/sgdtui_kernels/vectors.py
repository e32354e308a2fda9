"""Loops written out in vector instructions, where the compiler would not find them itself."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from sgdtui_kernels.draws import BLOCK, LANES, NIBBLES, WORD

_VECTOR, _FUSE = ir.VectorType(ir.DoubleType(), LANES), ("contract",)
_WHOLE, _LANE = ir.IntType(64), ir.IntType(32)
_WORDS = ir.VectorType(_WHOLE, LANES)
# Vectors step together in tiles: of each width, so many. Two multiply-adds can start in each cycle
# and each takes four, so a tile is best over eight wide; but only if it then fits in the registers.
_WIDE, _NARROW = {9: 6, 10: 1}, {8: 8}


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
        begin, tiles = 0, _WIDE if len(common) <= 5 and len(tables) <= 2 else _NARROW
        for width, count in tiles.items():
            span = map(_WHOLE, (begin, begin := begin + count * width * LANES, width * LANES))
            with cgutils.for_range_slice(builder, *span) as (tile, _):
                places = _runs(builder, args[0], tile, width * LANES)
                offsets = _offsets(builder, builder.gep(args[1], [tile]), width)
                _step_tile(builder, places, offsets, args[2:4], common, tables)
        assert begin == BLOCK

    return types.void(block, draws, types.int64, types.int64, shared, heads, tails), build


def _step_tile(
    builder: Any, places: list[Any], offsets: Any, span: Any, common: list[Any], tables: list[Any]
) -> None:
    held = [cgutils.alloca_once_value(builder, builder.load(each, align=8)) for each in places]
    with cgutils.for_range_slice(builder, *span, _WHOLE(1)) as (step, _):
        first = _first_offset(builder, offsets, step)
        own = [builder.load(builder.gep(first, [_WHOLE(WORD * k)])) for k in range(len(held))]
        for byte, x in zip(own, held, strict=True):
            offset = builder.zext(byte, _WHOLE)
            terms = common + [_entry(builder, table, offset) for table in tables]
            builder.store(_horner(builder, terms, builder.load(x)), x)
    for place, x in zip(places, held, strict=True):
        builder.store(builder.load(x), place, align=8)


def _offsets(builder: Any, draws: Any, width: int) -> Any:
    """A byte for each vector and step: where its four coins' entry lies in a table of outcomes.

    Each vector has 32 bytes from its words' even nibbles, and then 32 from the odd ones.
    """
    offsets = cgutils.alloca_once(builder, _WORDS, 2 * width)
    two, mask = _WORDS([2] * LANES), _WORDS([0x3C3C3C3C3C3C3C3C] * LANES)
    for k in range(width):
        place = builder.gep(draws, [_WHOLE(NIBBLES + k * LANES)])
        words = builder.load(builder.bitcast(place, _WORDS.as_pointer()), align=8)
        for odd, shifted in enumerate((builder.shl(words, two), builder.lshr(words, two))):
            builder.store(builder.and_(shifted, mask), builder.gep(offsets, [_WHOLE(2 * k + odd)]))
    return offsets


def _first_offset(builder: Any, offsets: Any, step: Any) -> Any:
    """The first vector's byte for a step. Steps take a word's bits from the top."""
    bit = builder.sub(_WHOLE(WORD - 1), step)
    half_and_word = builder.shl(builder.and_(bit, _WHOLE(7)), _WHOLE(3))
    place = builder.or_(half_and_word, builder.lshr(bit, _WHOLE(3)))
    return builder.gep(builder.bitcast(offsets, ir.IntType(8).as_pointer()), [place])


def _entry(builder: Any, table: Any, offset: Any) -> Any:
    place = builder.gep(builder.bitcast(table, ir.DoubleType().as_pointer()), [offset])
    return builder.load(builder.bitcast(place, _VECTOR.as_pointer()))


def _horner(builder: Any, terms: list[Any], x: Any) -> Any:
    total, *lower = terms
    for term in lower:
        total = builder.fadd(builder.fmul(total, x, flags=_FUSE), term, flags=_FUSE)
    return total


dot, add_scaled = map(intrinsic(prefer_literal=True), (_dot, _add_scaled))  # for 4 or more values
iterate = intrinsic(_iterate)
