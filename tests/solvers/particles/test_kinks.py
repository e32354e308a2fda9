"""Stopping at known kinks, against the integrator's own search for them under the same draws."""

import numpy as np
import pytest
from sgdtui_kernels import flows
from support import solve

from sgdtui.solvers.particles import roughness

ABS = ["abs(x - 1)", "abs(x + 1)"]


@pytest.mark.parametrize(
    ("losses", "problem"),
    [
        (ABS, {"start": 1, "batch": 2}),
        (["abs(x) + (x - 0.5)^2/2", "abs(x) + (x + 3)^2/2"], {"start": 0}),
        (["abs(x - 1e6)", "2*abs(x - 1000001)", "relu(x - 1000000.5)"], {"start": 1e6}),
        (["x^2/2 - abs(x)", "x^2 - 2*abs(x)"], {"start": 0}),  # balanced on a ridge
        (["abs(x - 1)^1.5", "abs(x + 1) + sin(x)/2"], {"start": 3}),
    ],
)
def test_runs_end_where_they_would_have(losses, problem, monkeypatch):
    def ends():
        settings = {"count": 300, "time": 7.3, "keep": True}
        return solve("process", losses, 1, settings, **problem).kept["particles"]

    stopping = ends()
    monkeypatch.setattr(roughness, "_MOST_KINKS", 0)
    np.testing.assert_allclose(stopping, ends(), rtol=0, atol=5e-3)


def test_a_flow_that_only_tends_to_a_kink_never_crosses_it():
    losses, settings = ["30*min(x, 0)^2 - relu(x)", "(x + 1)^2"], {"count": 2000, "time": 7.3}
    (law,) = solve("process", losses, 1, settings, start=-1).laws
    assert -1e-9 < law.support[0, 1] <= 0


def test_a_kink_costs_a_move_or_two(monkeypatch):
    made, advance = [], flows.advance
    monkeypatch.setattr(flows, "advance", lambda *args: made.append(advance(*args)) or made[-1])
    solve("process", ABS, 1, {"count": 256, "steps": 1000})
    assert 1000 < sum(made) < 3000
