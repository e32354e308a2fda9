"""Elementary functions without calls or branches, so that a loop around them still vectorises.

Each is within four units in the last place, and treats infinities and NaN as NumPy does.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from sgdtui_kernels.jit import OPTIONS, cached

_WHOLE = 1.5 * 2.0**52  # adding this rounds to a whole number, and leaves that in the low bits
_LOG2 = (0.6931471805599453, 2.3190468138462996e-17)  # each as a sum of doubles
_PI = (3.141592653589793, 1.2246467991473532e-16, -2.9947698097183397e-33)
_PHASELESS = 2.0**48  # from here on, a turn holds too few doubles for a sine to mean anything
_SQRT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))

# Taylor coefficients, highest first: of exp r, of (sin r − r)/r³ and of (atanh s − s)/s³.
_EXP = tuple(1 / math.factorial(k) for k in range(13, -1, -1))
_SIN = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(10, 0, -1))
_ATANH = tuple(1 / (2 * k + 1) for k in range(10, 0, -1))
_SINH = tuple(map(abs, _SIN))
# Of 2 atanh(s)/s in s². It is interpolated at Chebyshev's points, which needs fewer terms.
_SHORT_ATANH = (
    0.19607677323476227,
    0.2217425955872445,
    0.28572166593617393,
    0.39999994876821837,
    0.6666666667969944,
    1.9999999999999458,
)

_njit = partial(numba.njit, no_cfunc_wrapper=True, **OPTIONS)


def inlined[F: Callable[..., Any]](function: F) -> F:
    return cast(F, cached(lambda: _njit(cache=True, forceinline=True)(function)))


def lean[F: Callable[..., Any]](function: F) -> F:
    """A helper that makes no array, and so need not count references each time it takes a slice."""
    return cast(F, _njit(_nrt=False)(function))


def _fused(context: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c, rounded once on any processor."""
    return types.float64(a, b, c), lambda _, builder, __, args: builder.fma(*args)


def _chosen(context: Any, condition: Any, a: Any, b: Any) -> Any:
    """`a if condition else b` as one instruction, which leaves the compiler no branch to undo."""
    signature = types.float64(types.boolean, types.float64, types.float64)
    return signature, lambda _, builder, __, args: builder.select(*args)


def _abreast(context: Any) -> Any:
    """As the last line of a loop: work on four vectors at once, with their instructions in turn.

    An elementary function is a long chain of waits, and a processor looks too short a way ahead to
    overlap two of them. LLVM reads this wish from the jump that closes the loop, which comes next.
    """

    def build(_: Any, builder: Any, __: Any, ___: Any) -> None:
        wish = builder.module.add_metadata(["llvm.loop.interleave.count", ir.IntType(32)(4)])
        loop = builder.module.add_metadata([f"{builder.function.name} {builder.block.name}"])
        loop.operands = loop, wish

        def closing(target: Any) -> Any:
            del builder.branch
            jump = builder.branch(target)
            jump.set_metadata("llvm.loop", loop)
            return jump

        builder.branch = closing

    return types.void(), build


_fma, select, abreast = intrinsic(_fused), intrinsic(_chosen), intrinsic(_abreast)


@inlined
def updated(condition: bool, new: float, old: float) -> float:
    """`select`, for a result that goes back where `old` came from. Adding 0 keeps the compiler from
    making that a masked store, which some processors take ten times as long over.
    """
    return float(select(condition, new, old + 0.0))


@inlined
def to_bits(x: float) -> np.int64:
    return np.float64(x).view(np.int64)


@inlined
def from_bits(bits: Any) -> float:
    return np.int64(bits).view(np.float64)


@inlined
def polynomial(coefficients: tuple[float, ...], x: float) -> float:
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
    return polynomial(_EXP, r) * _power_of_two(half) * _power_of_two(rest)


@inlined
def cosh(x: float) -> float:
    root = exp(0.5 * abs(x))  # e^|x| itself would overflow too soon
    return 0.5 * root * root + 0.5 / (root * root)


@inlined
def sinh(x: float) -> float:
    root, near = exp(0.5 * abs(x)), x + x * (x * x) * polynomial(_SINH, x * x)
    far = math.copysign(0.5 * root * root - 0.5 / (root * root), x)
    return float(select(abs(x) < 1.5, near, far))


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
    x = select(x > 20.0, 20.0, x)
    scale, even, odd = _halves(select(x < -20.0, -20.0, x))
    less, more = scale - 1.0, scale + 1.0
    return (less * even + more * odd) / (more * even + less * odd)


@inlined
def decayed(rate: float, time: float) -> float:
    """∫ exp(−rate·s) ds from 0 to `time`. Growth past about e^700 overflows."""
    half = -0.5 * rate * time
    scale, even, odd = _halves(select(half < -20.0, -20.0, select(half < 354.0, half, 354.0)))
    value = ((1.0 - scale) * even - (1.0 + scale) * odd) / ((even - odd) * rate)
    return float(select(rate == 0.0, time, value))


@inlined
def _reduced(x: float, shift: float) -> tuple[float, float]:
    """k and s with log x = (k + shift) log 2 + 2 atanh s, for a positive x that is not tiny."""
    raised = np.uint64(to_bits(x) + (to_bits(1.0) - _SQRT_HALF))
    m = from_bits(np.int64(raised & np.uint64((1 << 52) - 1)) + _SQRT_HALF)
    k = from_bits(np.int64(raised >> np.uint64(52)) | to_bits(2.0**52)) - (2.0**52 + 1023 + shift)
    return k, (m - 1.0) / (m + 1.0)


@inlined
def log(x: float) -> float:
    tiny = x < 2.0**-1022
    k, s = _reduced(x * 2.0**54 if tiny else x, 54.0 if tiny else 0.0)
    rest = 2.0 * s * (s * s) * polynomial(_ATANH, s * s) + k * _LOG2[1]
    value = k * _LOG2[0] + (2.0 * s + rest)
    value = value if x < math.inf else x
    value = -math.inf if x == 0.0 else value
    return math.nan if x < 0.0 else value


@inlined
def power(u: float, v: float) -> float:
    """u^v. The rounding of the logarithm adds |v log u| units in the last place."""
    size = select((v == 0.0) | (abs(u) == 1.0), 1.0, exp(v * log(abs(u))))
    whole = np.floor(v) == v
    odd = whole & (np.floor(0.5 * v) != 0.5 * v)
    value = select((u < 0.0) & (u > -math.inf) & ~whole, math.nan, size)
    value = select(odd, math.copysign(size, u), value)
    return float(select(v == 0.5, math.sqrt(u), select(v == 1.0, u, value)))


@inlined
def rough_log(x: float) -> float:
    """To twelve digits, for x that is positive, finite and not tiny. It takes half as long."""
    k, s = _reduced(x, 0.0)
    return k * _LOG2[0] + s * polynomial(_SHORT_ATANH, s * s)


@inlined
def _sine(x: float, turns: float, rounded: float) -> float:
    """sin(x − turns·π), negated if `rounded` holds an odd number. It is 0 past _PHASELESS."""
    r = _fma(-turns, _PI[2], _fma(-turns, _PI[1], _fma(-turns, _PI[0], x)))
    value = r + r * (r * r) * polynomial(_SIN, r * r)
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
