"""Least squares in closed form, against the integrator under the same draws."""

import numpy as np
import pytest

import sgdtui
from sgdtui.solvers.particles import affine, methods
from sgdtui.solvers.particles.flowing import Flowing


def stated(table, solvers, **more):
    problem = {
        "data": dict(zip("uvwy", table.tolist(), strict=True)),
        "variables": ["a", "b", "c"],
        "model": "a*u + b*v + c*w",
        "target": "y",
        "start": [1, -1, 2],
    }
    return sgdtui.load({"problem": problem | more, "parameters": {"eta": 0.1}, "solvers": solvers})


@pytest.mark.parametrize(
    ("penalty", "known"),
    [
        ("0", True),
        ("0.3*(a^2 + b^2 + c^2)", True),
        ("a^2", False),
        ("a^2 + b^2 + (c - 1)^2", False),
    ],
)
def test_the_closed_form_is_the_flow(penalty, known, monkeypatch):
    table = np.random.default_rng(0).normal(size=(4, 9))
    table[:3, 0] = 0  # a row that no weight can fit
    session = stated(table, {"process": {"count": 300, "steps": 20, "keep": True}}, penalty=penalty)
    found = []

    def ends(closed_form):
        monkeypatch.setattr(methods, "closed_form", closed_form)
        return sgdtui.run(session).solvers["process"].kept["particles"]

    exact = ends(lambda *args: found.append(affine.closed_form(*args)) or found[0])
    assert found[0].is_known == known
    np.testing.assert_allclose(exact, ends(lambda *_: affine.Affine()), atol=1e-3)


@pytest.mark.parametrize(
    ("rows", "penalty", "batch"), [(2, "0", 1), (9, "a^2 + a*b + b^2 + c", 1), (5, "0", 3)]
)
def test_sde_on_least_squares_is_the_integrators(rows, penalty, batch, monkeypatch):
    table = np.random.default_rng(0).normal(size=(4, rows))
    solvers, weights = {"sde": {"count": 300, "time": 1.03, "keep": True}}, [*range(1, rows + 1)]
    session = stated(table, solvers, penalty=penalty, batch=batch, probabilities=weights)
    turned = []

    def fixed(engine):
        engine.longest = 0.02
        turned.append(len(engine.affine.axes))
        yield from ()

    monkeypatch.setattr(Flowing, "choose_time_step", fixed)
    exact = sgdtui.run(session).solvers["sde"].kept["particles"]
    monkeypatch.setattr(methods, "closed_form", lambda *_: affine.Affine())
    integrated = sgdtui.run(session).solvers["sde"].kept["particles"]
    assert turned == [3, 0]
    np.testing.assert_allclose(exact, integrated, atol=1e-3)
