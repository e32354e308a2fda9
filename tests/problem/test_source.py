"""The generated step, against the same step in NumPy."""

import numpy as np
import pytest
from support import session, solve

import sgdtui
from sgdtui.problem.polynomial import gradient_coefficients
from sgdtui.problem.source import step_program

EVERY_FUNCTION = (
    "exp(x/2) + x*log(2 + x) + sqrt(2 + x) + sin(x) + cos(x) + tan(x/2) + atan(x)^2 + sinh(x)"
    " + cosh(x) + tanh(x) + abs(x)*sign(x - 0.2) + min(x, x^2) + max(x, 0.3) + erf(x)^2"
    " + sigmoid(x) + softplus(x)^2 + relu(x) + gelu(x)^2 + x*step(x) + log(cosh(x))^2 + (2 + x)^1.5"
)
PROBLEMS = {
    "one polynomial": ["x^4/4 - x"],
    "a shared polynomial": ["x^4/4 + x", "x^4/4 - x"],
    "two polynomials": ["x^6 + x^3", "x^2 - x"],
    "three polynomials": ["x^4 + x", "x^4 - x^2", "x^4"],
    "one shape": ["cos(2*x + 1)", "cos(3*x + 1)"],
    "two shapes": ["log(cosh(x - 1)) + x^2", "log(cosh(x + 2)) - exp(x)"],
    "many polynomials": [f"x^4 + {k}*x^2 - x" for k in range(9)],
    "a few shapes": ["cos(2*x)", "abs(x)", "cos(3*x)", "x^2"],
    "many losses of a few shapes": [*(f"cos({k}*x)" for k in range(1, 7)), "abs(x)", "cosh(x)"],
    "branches": [*(f"cos({k}*x)" for k in range(1, 7)), "abs(x)", EVERY_FUNCTION],
    "interpreted": [EVERY_FUNCTION, *(f"abs(x - {k})^{1.5 + k / 100}" for k in range(60))],
}


def positions(losses, steps, **problem):
    settings = {"count": 600, "steps": steps, "keep": True}
    solution = solve("particles", losses, 0.1, settings, start={"uniform": [-1, 1]}, **problem)
    return solution.kept["particles"][:, 0]


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_step_is_that_of_some_loss_and_every_loss_is_drawn(name):
    losses = PROBLEMS[name]
    x = positions(losses, 0)
    images = x - 0.1 * session(losses, 0.1).problem.gradients(x)
    misses = np.abs(images - positions(losses, 1))
    assert misses.min(axis=0).max() < 1e-13
    assert len(set(misses.argmin(axis=0))) == len(losses)


@pytest.mark.parametrize("name", ["two polynomials", "three polynomials", "one shape"])
def test_a_batch_averages_its_draws(name):
    losses = PROBLEMS[name]
    x = positions(losses, 0)
    g = session(losses, 0.1).problem.gradients(x)
    images = x - 0.1 * (g[:, None] + g[None]).reshape(-1, len(x)) / 2
    assert np.abs(images - positions(losses, 1, batch=2)).min(axis=0).max() < 1e-13


@pytest.mark.parametrize("extra", ["", " + secret*tanh(weight)"])
@pytest.mark.parametrize("count", [2, 3])
def test_the_text_holds_no_name_and_no_value_of_the_users(extra, count):
    losses = [f"(1 + {k}*secret)*weight^2 + {k}.0625*weight{extra}" for k in range(count)]
    sources = set()
    for eta, secret in [(0.1, 0.5), (0.7, 0.0), (1.0, -1.0)]:
        problem = sgdtui.load(
            {
                "problem": {"losses": losses, "variables": ["weight"]},
                "parameters": {"eta": eta, "secret": secret},
            }
        ).problem
        sources.add(step_program(problem, 256, gradient_coefficients(problem)).source)
    (source,) = sources
    assert not any(word in source for word in ("secret", "weight", "0625"))


def test_the_text_does_not_grow_with_the_number_of_shapes():
    problems = [
        session([f"abs(x)^{1.5 + k / 1000}" for k in range(count)], 0.1).problem
        for count in (100, 400)
    ]
    assert len({step_program(each, 256).source.count("\n") for each in problems}) == 1
