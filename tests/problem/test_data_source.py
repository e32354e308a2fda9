"""The generated step for data and for several variables, against the same step in NumPy."""

import numpy as np
import pytest

import sgdtui
from sgdtui.problem import gradient_source
from sgdtui.problem.polynomial import gradient_coefficients
from sgdtui.problem.source import step_program

ETA = 0.01
FEATURES = ["1", "u", "u^2", "sin(u)", "cos(u)"]
FITS = {
    "a polynomial in one weight": {"model": "a*u", "variables": ["a"]},
    "one weight": {"model": "tanh(a*u)", "variables": ["a"]},
    "a curve": {"model": "a*tanh(b*u)", "variables": ["a", "b"]},
    "interpreted": {"model": "a*u + b^2", "variables": ["a", "b"]},
    "linear": {"features": FEATURES},
    "a ridge": {
        "features": FEATURES,
        "loss": "softplus(-model*target)",
        "penalty": "pull*(w0^2 + w1^2 + w2^2 + w3^2 + w4^2)",
    },
    "a coupling": {"features": FEATURES, "penalty": "pull*(w0 - w1)^2 + w4^4"},
}


@pytest.fixture(params=FITS)
def fit(request, monkeypatch):
    if request.param == "interpreted":
        monkeypatch.setattr(gradient_source, "_LONGEST", -100)
    return request.param


def load(fit, solver=None, rows=7, **more):
    u = np.linspace(-0.7, 2, rows)
    data = {"u": u.tolist(), "y": np.sin(3 * u).tolist(), "part": (np.arange(rows) % 3).tolist()}
    problem = {"data": data, "target": "y", "start": {"uniform": [-1, 1]}, **FITS[fit], **more}
    solvers = {"runs": {"method": "particles", "count": 300, "keep": True, **(solver or {})}}
    parameters = {"eta": ETA} | ({"pull": 0.3} if "penalty" in problem else {})
    return sgdtui.load({"problem": problem, "parameters": parameters, "solvers": solvers})


def positions(fit, solver, **more):
    return sgdtui.run(load(fit, solver, **more)).solvers["runs"].kept["particles"].T


@pytest.mark.parametrize("batch", [1, "part"])
def test_a_step_is_that_of_some_loss_and_every_loss_is_drawn(fit, batch):
    problem, x = load(fit, batch=batch).problem, positions(fit, {"steps": 0}, batch=batch)
    moved = positions(fit, {"steps": 1}, batch=batch)
    misses = np.abs((x - moved)[:, None] - ETA * problem.partials(x)).max(axis=0)
    assert misses.min(axis=0).max() < 1e-13
    assert len(set(misses.argmin(axis=0))) == problem.size


@pytest.mark.parametrize("fit", ["linear", "a ridge"])
def test_batches_in_order_with_momentum_and_a_schedule(fit):
    solver = {"sampling": "cyclic", "momentum": 0.5, "schedule": "eta/(1 + k)"}
    problem, x = load(fit).problem, positions(fit, {**solver, "steps": 0}, batch=2)
    velocity = 0.0
    for k in range(9):
        velocity = 0.5 * velocity + problem.partials(x)[:, [2 * k % 7, (2 * k + 1) % 7]].mean(1)
        x = x - ETA / (1 + k) * velocity
    assert positions(fit, {**solver, "steps": 9}, batch=2) == pytest.approx(x, abs=1e-13)


@pytest.mark.parametrize("batch", [1, "part"])
def test_the_text_does_not_depend_on_the_data(fit, batch):
    problems = [load(fit, rows=rows, batch=batch).problem for rows in (2, 5, 300)]
    expanded = [gradient_coefficients(each) if each.dimension == 1 else None for each in problems]
    assert (
        len({step_program(a, 256, b).source for a, b in zip(problems, expanded, strict=True)}) == 1
    )
