"""The parser reads what Python and sympy read, and what people paste, and nothing else."""

import math
import random
from contextlib import suppress

import pytest
import sympy

from sgdtui.problem.evaluate import evaluate
from sgdtui.problem.formula import TYPED_FUNCTIONS, FormulaError, parse

PYTHON = {
    name: getattr(math, name)
    for name in ("exp", "log", "sqrt", "sin", "cos", "tan", "atan", "sinh", "cosh", "tanh", "erf")
} | {
    "abs": abs,
    "sign": lambda u: (u > 0) - (u < 0),
    "step": lambda u: 0.5 if u == 0 else float(u > 0),
    "relu": lambda u: max(u, 0),
    "sigmoid": lambda u: 1 / (1 + math.exp(-u)),
    "softplus": lambda u: math.log1p(math.exp(u)),
    "gelu": lambda u: u * math.erfc(-u / math.sqrt(2)) / 2,
}
SCOPE = {"x": 0.7, "b": -1.3, "eta": 0.25}


def value(text):
    return evaluate(parse(text), SCOPE)


def random_formula(rng, depth):
    if depth == 0:
        return rng.choice([*SCOPE, "0.", "1.", "2.", ".5", "3e-1", "pi"])
    a, b = (random_formula(rng, rng.randrange(depth)) for _ in range(2))
    function, operator = rng.choice(list(PYTHON)), rng.choice(["+", "-", "*", "/", "^", "**"])
    binary = [f"{a} {operator} {b}", f"({a}){operator}{b}", f"{a}{operator}({b})"]
    return rng.choice([*binary * 2, f"-{a}", f"{function}({a})", f"min({a},{b})", f"max({a}, {b})"])


def test_random_formulas_have_pythons_values():
    assert {*PYTHON, "min", "max", "hermite"} == TYPED_FUNCTIONS
    rng, compared = random.Random(0), 0
    for _ in range(3000):
        text = random_formula(rng, 5)
        try:
            expected = float(eval(text.replace("^", "**"), {**PYTHON, **SCOPE, "pi": math.pi}))
        except ArithmeticError, ValueError, TypeError:
            continue
        if not math.isnan(value(text)) or "abs" not in text:  # Python's abs takes complex powers
            assert value(text) == pytest.approx(expected, rel=1e-9, abs=1e-12), text
            compared += 1
    assert compared > 2000


@pytest.mark.parametrize("order", [0, 1, 2, 7, 50])
def test_hermite_is_the_probabilists(order):
    exact = sympy.hermite_prob(order, sympy.Rational(7, 10))
    assert value(f"hermite({order}, x)") == pytest.approx(float(exact), rel=1e-12)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("2x", 1.4),
        ("2(x+1)", 3.4),
        ("(x+1)(x-1)", -0.51),
        ("2b x", -1.82),
        ("3x²", 1.47),
        ("x²b", -0.637),
        ("-x²/2", -0.245),
        ("2⁻¹⁰", 1 / 1024),
        ("−x – 1", -1.7),
        ("2×x·3÷6", 0.7),
        ("η\u00a0+\u200b1", 1.25),
        ("2π", 2 * math.pi),
        ("2EXP(0)", 2),
        ("2^3^2", 512),
        ("1e2x", 70),
        ("max(x, b, 2)", 2),
        ("x +\n 1", 1.7),
        ("-".join(["x"] * 2001), -1999 * 0.7),
    ],
    ids=lambda each: str(each)[:20],
)
def test_forms_that_people_type(typed, meant):
    assert value(typed) == pytest.approx(meant)


def test_names_that_other_programs_reserve_are_free():
    assert parse("beta + gamma*lambda + E + N + I").names == {
        *("beta", "gamma", "lambda", "E", "N", "I")
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("x +", "ends too soon"),
        ("(x", "never closed"),
        ("x² + x)", "')' at character 7"),
        ("x 2", "is a * missing?"),
        ("1/2x", "could mean"),
        ("x^2b", "could mean"),
        ("2^-2x", "could mean"),
        ("ln(x)", "did you mean 'log'?"),
        ("4x(1-x)", "write x*(...)"),
        ("eta(1-x)", "write eta*(...)"),
        ("sin x", "write sin(...)"),
        ("exp(x, 1)", "one argument, not 2"),
        ("|x|", "abs"),
        ("x > 0", "step"),
        ("np.exp(x)", "no prefix"),
        ("hermite(x, 2)", "whole number"),
        ("hermite(51, x)", "0 to 50"),
        ("logcosh(x)", "unknown function"),
        ("__import__('os')", "unknown function"),
        ("1e999", "too large"),
        ("-" * 100 + "x", "nested"),
        ("x*" * 200 + "x", "group long products"),
        ("x^" * 5000 + "x", "nested"),
        ("x+" * 20_000 + "x", "at most 20,000 characters"),
    ],
    ids=lambda each: each[:20],
)
def test_what_is_not_a_formula_says_why(text, message):
    with pytest.raises(FormulaError) as caught:
        parse(text)
    assert message in str(caught.value)


def test_random_text_is_a_formula_or_is_refused():
    pieces = [*"xb0129.e+-*/^(((,))) ²⁻−η_½٣'\0", "exp(", "min(", "hermite(", "1e308", "pi"]
    rng, parsed = random.Random(0), 0
    for _ in range(20_000):
        with suppress(FormulaError):
            tree = parse("".join(rng.choices(pieces, k=rng.randint(1, 9))))
            evaluate(tree, dict.fromkeys(tree.names, 0.5))
            parsed += 1
    assert parsed > 1000
