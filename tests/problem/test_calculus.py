import numpy as np
import pytest
import sympy
from support import session

from sgdtui.problem.formula import parse
from sgdtui.problem.lowering import lower
from sgdtui.problem.polynomial import gradient_coefficients
from sgdtui.problem.steps import Steps

x = sympy.Symbol("x", real=True)
u = x**2 / 3 + x / 5 + sympy.Rational(1, 7)
U = "(x^2/3 + x/5 + 1/7)"
POINTS = np.array([-1.3, -0.45, 0.2, 0.9, 1.7])
SAME = ("exp", "log", "sqrt", "sin", "cos", "tan", "atan", "sinh", "cosh", "tanh", "erf")
FORMULAS = {
    **{f"{name}{U}": getattr(sympy, name)(u) for name in SAME},
    f"sigmoid{U}": 1 / (1 + sympy.exp(-u)),
    f"softplus{U}": sympy.log(1 + sympy.exp(u)),
    f"gelu{U}": u * (1 + sympy.erf(u / sympy.sqrt(2))) / 2,
    f"log(cosh{U}) + x/(1 + exp{U})": sympy.log(sympy.cosh(u)) + x / (1 + sympy.exp(u)),
    f"{U}^x / {U}^-2.5": u**x * u**2.5,
    "hermite(5, x)": sympy.hermite_prob(5, x),
    "abs(x)^3 + relu(x)^2": sympy.Piecewise((x**3 + x**2, x > 0), (-(x**3), True)),
    "max(x^2, 1) + min(x^3, 0)": sympy.Piecewise((x**2, x**2 > 1), (1, True))
    + sympy.Piecewise((x**3, x < 0), (0, True)),
    "step(x)*x^2 + sign(x)*x": sympy.Piecewise((x**2 + x, x > 0), (-x, True)),
}


@pytest.mark.parametrize(("text", "expected"), FORMULAS.items(), ids=list(FORMULAS))
def test_values_and_two_derivatives_agree_with_sympy(text, expected):
    problem = session([text], 0.1).problem
    for order, ours in enumerate([problem.losses, problem.gradients, problem.curvatures]):
        theirs = [float(expected.diff(x, order).subs(x, point)) for point in POINTS]
        np.testing.assert_allclose(ours(POINTS)[0], theirs, rtol=1e-12, atol=1e-14)


def test_a_gradient_is_undefined_where_its_loss_is():
    gradients = session(["x - log(x)"], 0.1).problem.gradients(np.array([-1.0, 2.0]))
    np.testing.assert_equal(gradients, [[np.nan, 0.5]])


def test_losses_that_differ_in_numbers_share_a_shape():
    problem = session([f"{k + 2}*(x - {k + 1})^2" for k in range(300)], 0.1).problem
    assert len(problem.shapes) == 1
    k = np.arange(300)[:, None]
    np.testing.assert_allclose(problem.gradients(POINTS), 2 * (k + 2) * (POINTS - k - 1))


def test_a_new_parameter_value_is_neither_parsed_nor_lowered():
    first = session(["eta*x^4 + x", "x^2 - x"], 0.1)
    before = parse.cache_info().misses, lower.cache_info().misses
    changed = first.edit({"eta": 0.3})
    assert changed.problem.gradients(np.ones(1))[0, 0] == pytest.approx(2.2)
    assert (parse.cache_info().misses, lower.cache_info().misses) == before


def test_an_expansion_far_from_zero_keeps_its_digits():
    problem = session(["(x - 1e6)^4/4 + x/3"], 0.1).problem
    np.testing.assert_allclose(gradient_coefficients(problem, 1e6), [[1 / 3, 0, 0, 1]], rtol=1e-15)


@pytest.mark.parametrize(("count", "batch"), [(2, 7), (5, 2), (3, 3)])
def test_batches_have_the_mean_gradient_and_a_share_of_the_noise(count, batch):
    losses = [f"(x - {k})^2*{k + 1}" for k in range(count)]
    problem = session(losses, 0.1, batch=batch, probabilities=list(range(1, count + 1))).problem
    steps = Steps(problem, 0.0, batch)
    gradients, mean = steps.gradients(POINTS), problem.mean_gradient(POINTS)
    np.testing.assert_allclose(steps.weights @ gradients, mean)
    np.testing.assert_allclose(steps.weights @ (gradients - mean) ** 2, problem.noise(POINTS))
