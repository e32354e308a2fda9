"""Elementary functions without calls or branches, so that a loop around them still vectorises.

Each is within four units in the last place, and treats infinities and NaN as NumPy does.
"""

import math
from typing import Any, cast

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from sgdtui_kernels.jit import OPTIONS, F, cached

_WHOLE = 1.5 * 2.0**52  # adding this rounds to a whole number, and leaves that in the low bits
_LOG2 = (0.6931471805599453, 2.3190468138462996e-17)  # each as a sum of doubles
_PI = (3.141592653589793, 1.2246467991473532e-16, -2.9947698097183397e-33)
_PHASELESS = 2.0**48  # from here on, a turn holds too few doubles for a sine to mean anything
_LANES, _FUSE = 4, ("contract",)
_SQRT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))

# Taylor coefficients, highest first: of exp r, of (sin r − r)/r³ and of (atanh s − s)/s³.
_EXP = tuple(1 / math.factorial(k) for k in range(13, -1, -1))
_SIN = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(10, 0, -1))
_ATANH = tuple(1 / (2 * k + 1) for k in range(10, 0, -1))
_SHORT_ATANH = _ATANH[4:]


def inlined(function: F) -> F:
    return cast(F, cached(lambda: numba.njit(cache=True, forceinline=True, **OPTIONS)(function)))


def _fused(context: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c, rounded once on any processor."""
    return types.float64(a, b, c), lambda _, builder, __, args: builder.fma(*args)


def _chosen(context: Any, condition: Any, a: Any, b: Any) -> Any:
    """`a if condition else b` as one instruction, which leaves the compiler no branch to undo."""
    signature = types.float64(types.boolean, types.float64, types.float64)
    return signature, lambda _, builder, __, args: builder.select(*args)


def _runs(builder: Any, pointer: Any, first: Any, count: int) -> list[Any]:
    """Pointers to `count` values from `first` on: to vectors of four, and then to single ones."""
    wide, start = count - count % _LANES, builder.gep(pointer, [first])
    places = [builder.gep(start, [first.type(k)]) for k in range(count)]
    kind = ir.VectorType(ir.DoubleType(), _LANES).as_pointer()
    return [builder.bitcast(place, kind) for place in places[:wide:_LANES]] + places[wide:]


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
        wide = count.literal_value // _LANES
        vector = total(terms[:wide])
        lanes = [builder.extract_element(vector, ir.IntType(32)(n)) for n in range(_LANES)]
        return total(lanes + terms[wide:])

    return types.float64(u, types.int64, v, types.int64, count), build


def _add_scaled(context: Any, u: Any, i: Any, v: Any, k: Any, count: Any, factor: Any) -> Any:
    """u[i + n] += factor·v[k + n]. A short loop would be unrolled, and then not vectorised."""

    def build(_: Any, builder: Any, __: Any, args: Any) -> None:
        spread = ir.VectorType(ir.DoubleType(), _LANES)(ir.Undefined)
        for n in range(_LANES):
            spread = builder.insert_element(spread, args[5], ir.IntType(32)(n))
        left, right = (_runs(builder, args[n], args[n + 1], count.literal_value) for n in (0, 2))
        for pair in zip(left, right, strict=True):
            old, value = (builder.load(each, align=8) for each in pair)
            term = builder.fmul(
                spread if value.type == spread.type else args[5], value, flags=_FUSE
            )
            builder.store(builder.fadd(old, term, flags=_FUSE), pair[0], align=8)

    return types.void(u, types.int64, v, types.int64, count, types.float64), build


_fma, select = intrinsic(_fused), intrinsic(_chosen)
dot, add_scaled = map(
    intrinsic(prefer_literal=True), (_dot, _add_scaled)
)  # for a count of 4 or more


@inlined
def to_bits(x: float) -> np.int64:
    return np.float64(x).view(np.int64)


@inlined
def from_bits(bits: Any) -> float:
    return np.int64(bits).view(np.float64)


@inlined
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    """For an even number of coefficients. Taking them in pairs halves the chain of waits."""
    square, total = x * x, coefficients[0] * x + coefficients[1]
    for k in range(2, len(coefficients), 2):
        total = total * square + (coefficients[k] * x + coefficients[k + 1])
    return total


@inlined
def _power_of_two(rounded: float) -> float:
    """2^k, given k + _WHOLE."""
    return from_bits((to_bits(rounded) + 1023) << 52)


@inlined
def exp(x: float) -> float:
    x = 710.0 if x > 710.0 else x
    x = -746.0 if x < -746.0 else x
    rounded = x * (1 / _LOG2[0]) + _WHOLE
    k = rounded - _WHOLE
    r = _fma(-k, _LOG2[1], _fma(-k, _LOG2[0], x))
    half = k * 0.5 + _WHOLE  # 2^k comes in two factors, since it may be out of range itself
    rest = rounded - (half - _WHOLE)
    return _polynomial(_EXP, r) * _power_of_two(half) * _power_of_two(rest)


@inlined
def _halves(x: float) -> tuple[float, float, float]:
    """e^2x = scale·(even + odd)/(even − odd), Padé's approximant. The division is left to share."""
    rounded = x * (2 / _LOG2[0]) + _WHOLE
    r = _fma(_WHOLE - rounded, _LOG2[0] / 2, x)
    square = r * r
    even = ((square + 210.0) * square + 4725.0) * square + 10395.0
    odd = ((21.0 * square + 1260.0) * square + 10395.0) * r
    return _power_of_two(rounded), even, odd


@inlined
def tanh(x: float) -> float:
    scale, even, odd = _halves(20.0 if abs(x) > 20.0 else abs(x))
    less, more = scale - 1.0, scale + 1.0
    return math.copysign((less * even + more * odd) / (more * even + less * odd), x)


@inlined
def decayed(rate: float, time: float) -> float:
    """∫ exp(−rate·s) ds from 0 to `time`. Growth past about e^700 overflows."""
    half = -0.5 * rate * time
    scale, even, odd = _halves(select(half < -20.0, -20.0, select(half < 354.0, half, 354.0)))
    value = ((1.0 - scale) * even - (1.0 + scale) * odd) / ((even - odd) * rate)
    return float(select(rate == 0.0, time, value))


@inlined
def _log(bits: np.int64, shift: float, series: tuple[float, ...]) -> float:
    """The logarithm of a positive number that was scaled by 2^shift."""
    exponent = np.int64(np.uint64(bits - _SQRT_HALF + (1024 << 52)) >> np.uint64(52)) - 1024
    m = from_bits(bits - (exponent << 52))
    k = from_bits(to_bits(_WHOLE) + exponent) - (_WHOLE + shift)
    s = (m - 1.0) / (m + 1.0)
    return k * _LOG2[0] + (
        2.0 * s + (2.0 * s * (s * s) * _polynomial(series, s * s) + k * _LOG2[1])
    )


@inlined
def log(x: float) -> float:
    tiny = x < 2.0**-1022
    value = _log(to_bits(x * 2.0**54 if tiny else x), 54.0 if tiny else 0.0, _ATANH)
    value = value if x < math.inf else x
    value = -math.inf if x == 0.0 else value
    return math.nan if x < 0.0 else value


@inlined
def rough_log(x: float) -> float:
    """To twelve digits, for x that is positive, finite and not tiny. It takes half as long."""
    return _log(to_bits(x), 0.0, _SHORT_ATANH)


@inlined
def _sine(x: float, turns: float, rounded: float) -> float:
    """sin(x − turns·π), negated if `rounded` holds an odd number. It is 0 past _PHASELESS."""
    r = _fma(-turns, _PI[2], _fma(-turns, _PI[1], _fma(-turns, _PI[0], x)))
    value = r + r * (r * r) * _polynomial(_SIN, r * r)
    return from_bits(to_bits(value) ^ to_bits(rounded) << 63) if abs(x) < _PHASELESS else x - x


@inlined
def sin(x: float) -> float:
    rounded = x * (1 / _PI[0]) + _WHOLE
    return _sine(x, rounded - _WHOLE, rounded)


@inlined
def cos(x: float) -> float:
    rounded = (x * (1 / _PI[0]) + 0.5) + _WHOLE
    return _sine(x, (rounded - _WHOLE) - 0.5, rounded)


@inlined
def blur(x: float, middle: float, amount: float) -> float:
    """x with its last digits scrambled: moved towards `middle` by up to `amount` of the way."""
    scrambled = np.uint64(to_bits(x)) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(12)
    share = from_bits(np.int64(scrambled) | to_bits(1.0)) - 1.0
    return x + (middle - x) * (amount * share)
