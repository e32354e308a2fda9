"""Gradient descent, the gradient flow, and the integrator behind it."""

import numpy as np
import pytest
from support import double_well, quadratic, solve

from sgdtui.solvers.integrator import step


def test_the_integrator_has_order_five():
    errors = []
    for count in (64, 128):
        x = np.array([0.5])
        for _ in range(count):
            x = step(lambda at: at - at**2 / 1e3, x, np.array(4 / count))[0]
        errors.append(abs(x[0] - 1e3 / (1 + 1999 * np.exp(-4))))
    assert np.log2(errors[0] / errors[1]) == pytest.approx(5, abs=0.2)


@pytest.mark.parametrize(
    ("loss", "time", "place"),
    [
        ("x^4/4", 3.3, (1 / 4 + 6.6) ** -0.5),
        ("1e6*x^2/2", 1e3, 0),
        ("abs(x)", 1.5, 0.5),
        ("abs(x)", 4, 0),
    ],
)
def test_the_flow_at_a_time_between_steps(loss, time, place):
    solution = solve("flow", [loss], 10, {"time": time, "paths": 1}, start=2)
    (law,) = solution.laws
    assert abs(law.mean[0] - place) <= law.error < 1e-8
    assert solution.paths.x[0, [0, -1]] == pytest.approx([2, place], abs=1e-6)


@pytest.mark.parametrize("method", ["gd", "flow"])
def test_each_end_has_its_share_of_the_start(method):
    laws = solve(method, double_well(0, 0.5), 0.05, start={"uniform": [-2, 1]}).laws
    found = np.array([(law.mean[0], law.weight) for law in laws])
    assert found == pytest.approx(np.array([(-1, 2 / 3), (1, 1 / 3)]))


def test_the_flow_stops_at_an_inflection_or_diverges():
    solution = solve("flow", ["x^3/3"], 0.1, start={"points": [-1, 1]})
    (law,) = solution.laws
    assert (law.mean[0], law.weight, solution.diverged) == pytest.approx((0, 0.5, 0.5), abs=1e-7)


def test_descent_finds_a_cycle():
    (law,) = solve("gd", ["3.2*x*(1-x)"], 1, kind="maps", start=0.3).laws
    assert law.period == 2
    assert law.support[0] == pytest.approx((4.2 + np.array([-1, 1]) * 0.84**0.5) / 6.4)


def test_descent_owns_up_to_chaos_and_to_diverging():
    assert solve("gd", ["3.9*x*(1-x)"], 1, kind="maps", start=0.3).status == "unconverged"
    assert solve("gd", quadratic(0), 3, start=1).status == "no-law"
    assert solve("flow", quadratic(0), 3, start=1).status == "ok"


def test_descent_carries_a_spread_start():
    (law,) = solve("gd", quadratic(0.5), 0.5, {"steps": 3}, start={"uniform": [0, 8]}).laws
    assert (law.mean[0], law.covariance[0, 0]) == pytest.approx((1 / 2, 1 / 12))
