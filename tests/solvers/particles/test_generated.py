"""Each way to write a step, against the same step in NumPy."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import sgdtui


def table(rows, features):
    names = [f"u{k}" for k in range(features)]
    columns = np.random.default_rng(0).normal(size=(features + 1, rows)).tolist()
    return {
        "data": dict(zip([*names, "y"], columns, strict=True)),
        "features": names,
        "target": "y",
    }


@pytest.mark.parametrize(
    "problem",
    [
        {"losses": ["cosh(x - 1) + x", "cosh(2*x) + x^2"]},
        {"losses": ["tanh(3*x) + sin(x - 1)", "tanh(x/2 + 1) + sin(x*x)"]},
        {"losses": ["exp(x - y) + y^2", "exp(y*x) + x^2"], "variables": ["x", "y"]},
        {**table(3, 4), "penalty": "0.2*(w0^2 + w1^2 + w2^2 + w3^2)"},
        {**table(3, 5), "penalty": "w0^4 + w1*w2"},
        table(3, 2),
    ],
)
def test_a_cold_step_of_ula_follows_the_mean_loss(problem):
    weights = [1, 2, 4][: len(problem.get("losses", "abc"))]
    start = np.linspace(0.3, 0.7, len(problem.get("features", problem.get("variables", "x"))))
    session = sgdtui.load(
        {
            "problem": {**problem, "probabilities": weights, "start": start.tolist()},
            "parameters": {"eta": 0.02},
            "solvers": {"ula": {"temperature": 1e-30, "steps": 5, "count": 1, "keep": True}},
        }
    )
    x = start[:, None]
    for _ in range(5):
        x = x - 0.02 * session.problem.mean_partials(x)
    np.testing.assert_allclose(sgdtui.run(session).solvers["ula"].kept["particles"], x.T, 1e-12)


@pytest.mark.parametrize(
    "problem",
    [
        {**table(5, 6), "loss": "softplus(-model*target)", "penalty": "w0^4 + w1*w2"},
        {"losses": [f"cosh(x - {k}/4)" if k % 2 else f"{k}*x^2 + sin(x)" for k in range(9)]},
    ],
)
def test_sde_with_a_tiny_step_size_is_the_gradient_flow(problem):
    start = np.linspace(0.3, 0.7, len(problem.get("features", "x")))
    session = sgdtui.load(
        {
            "problem": {**problem, "start": start.tolist()},
            "parameters": {"eta": 1e-12},
            "solvers": {"sde": {"time": 0.2, "count": 3, "keep": True}},
        }
    )
    flow = solve_ivp(
        lambda _, x: -session.problem.mean_partials(x[:, None])[:, 0], (0, 0.2), start, rtol=1e-9
    )
    ends = sgdtui.run(session).solvers["sde"].kept["particles"]
    assert np.abs(ends - flow.y[:, -1]).max() < 1e-4
