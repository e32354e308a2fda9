"""The function table: everything that the program knows about each operation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from scipy import special


@dataclass(frozen=True)
class Function:
    """One operation. The formulas call its arguments `u` and `v`."""

    numpy: Callable[..., Any]
    kernel: str  # numba source, with {0} and {1} for the arguments
    partials: tuple[str, ...]  # the derivative in each argument
    kink: str = ""  # it may jump, bend or blow up where this changes sign
    needs: str = ""  # it is undefined where this is negative
    typed: bool = True  # users may call it by name


def _special(function: str) -> Callable[..., Any]:
    """A function of scipy.special, which is too slow to import before a formula needs it."""
    return lambda u: getattr(special, function)(u)


def _inner(
    numpy: Callable[..., Any], kernel: str, *partials: str, kink: str = "", needs: str = ""
) -> Function:
    return Function(numpy, kernel, partials, kink, needs, typed=False)


FUNCTIONS: dict[str, Function] = {
    "add": _inner(np.add, "{0} + {1}", "1", "1"),
    "sub": _inner(np.subtract, "{0} - {1}", "1", "-1"),
    "neg": _inner(np.negative, "-{0}", "-1"),
    "mul": _inner(np.multiply, "{0} * {1}", "v", "u"),
    "div": _inner(np.divide, "{0} / {1}", "1/v", "-(u/v)/v", kink="v"),
    "pow": _inner(np.power, "inline.power({0}, {1})", "v*u^(v - 1)", "u^v*log(u)", kink="u"),
    "exp": Function(np.exp, "inline.exp({0})", ("exp(u)",)),
    "log": Function(np.log, "inline.log({0})", ("1/u",), kink="u", needs="u"),
    "sqrt": Function(np.sqrt, "math.sqrt({0})", ("0.5/sqrt(u)",), kink="u"),
    "sin": Function(np.sin, "inline.sin({0})", ("cos(u)",)),
    "cos": Function(np.cos, "inline.cos({0})", ("-sin(u)",)),
    "tan": Function(np.tan, "math.tan({0})", ("1 + tan(u)^2",), kink="cos(u)"),
    "atan": Function(np.arctan, "math.atan({0})", ("1/(1 + u^2)",)),
    "sinh": Function(np.sinh, "inline.sinh({0})", ("cosh(u)",)),
    "cosh": Function(np.cosh, "inline.cosh({0})", ("sinh(u)",)),
    "tanh": Function(np.tanh, "inline.tanh({0})", ("4*sigmoid(2*u)*sigmoid(-2*u)",)),
    "abs": Function(np.abs, "abs({0})", ("sign(u)",), kink="u"),
    "sign": Function(np.sign, "np.sign({0})", ("0",), kink="u"),
    "min": Function(
        np.minimum, "np.minimum({0}, {1})", ("positive(v - u)", "1 - positive(v - u)"), kink="u - v"
    ),
    "max": Function(
        np.maximum, "np.maximum({0}, {1})", ("positive(u - v)", "1 - positive(u - v)"), kink="u - v"
    ),
    "erf": Function(_special("erf"), "math.erf({0})", ("2/sqrt(pi)*exp(-u^2)",)),
    "sigmoid": Function(
        lambda u: 1 / (1 + np.exp(-u)),
        "1.0 / (1.0 + inline.exp(-{0}))",
        ("sigmoid(u)*sigmoid(-u)",),
    ),
    "softplus": Function(
        lambda u: np.logaddexp(u, 0.0),
        "max({0}, 0.0) + math.log1p(math.exp(-abs({0})))",
        ("sigmoid(u)",),
    ),
    "relu": Function(
        lambda u: np.maximum(u, 0.0), "np.maximum({0}, 0.0)", ("positive(u)",), kink="u"
    ),
    "gelu": Function(
        lambda u: u * _special("ndtr")(u),
        "0.5 * {0} * math.erfc(-{0} * math.sqrt(0.5))",
        ("(1 + erf(u/sqrt(2)))/2 + u*exp(-u^2/2)/sqrt(2*pi)",),
    ),
    "step": Function(lambda u: np.heaviside(u, 0.5), "0.5 + 0.5 * np.sign({0})", ("0",), kink="u"),
    "positive": _inner(
        lambda u: np.heaviside(u, 0.0), "select({0} > 0.0, 1.0, 0.0)", "0", kink="u"
    ),
    "logcosh": _inner(
        lambda u: np.logaddexp(u, -u) - np.log(2.0),
        "abs({0}) + math.log1p(math.exp(-2.0 * abs({0}))) - math.log(2.0)",
        "tanh(u)",
    ),
    # The derivative of log x has values at x < 0, where the loss has none. This takes them away.
    "provided": _inner(
        lambda u, v: np.where(v >= 0, u, np.nan),
        "select({1} >= 0.0, {0}, math.nan)",
        "provided(1, v)",
        "0",
        kink="v",
    ),
}
