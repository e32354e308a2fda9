import math

import numpy as np
import pytest
from scipy.linalg import expm, solve_continuous_lyapunov
from scipy.special import ndtr
from space_support import LEAST_SQUARES, TWO_WELLS, load, regression

import sgdtui


def solve(method, problem, eta, settings=None, **more):
    result = sgdtui.run(load(problem, eta, {method: settings or {}}, **more))
    assert "fail" not in {check.status for check in result.checks}
    return result.solvers[method]


def test_gaussian_solves_the_lyapunov_equation():
    problem, design, targets = regression(50, 6)
    centre = np.linalg.lstsq(design, targets)[0]
    noise = np.cov((2 * design * (design @ centre - targets)[:, None]).T, bias=True) / 4
    (law,) = solve("gaussian", problem, 0.01, batch=4).laws
    expected = solve_continuous_lyapunov(2 * design.T @ design / 50, 0.01 * noise)
    assert law.covariance == pytest.approx(expected, rel=1e-9)
    x = centre[3] + math.sqrt(expected[3, 3]) * np.linspace(-4, 4, 99)
    assert law.marginals[3].cdf(x) == pytest.approx(ndtr(np.linspace(-4, 4, 99)), abs=law.cdf_error)


def test_a_singular_normal_law_lies_on_its_line():
    (law,) = solve("gaussian", ["(x - 1)^2 + (y + 1)^2", "(x + 1)^2 + (y - 1)^2"], 0.1).laws
    assert np.trace(law.planar.mass[::-1]) == pytest.approx(1)
    assert law.sample.sum(axis=0) == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize(
    "losses", [["abs(x + y)", "abs(x - y)"], ["(x*y - 1)^2"], ["(x + y)^4", "(x - y)^4"], ["x*y"]]
)
def test_gaussian_needs_a_paraboloid(losses):
    assert solve("gaussian", losses, 0.01).status == "not-applicable"


def test_the_bayesian_posterior():
    t = np.linspace(-2, 2, 10)
    y = 1 - t + np.random.default_rng(0).normal(size=10)
    design, prior = np.polynomial.hermite_e.hermevander(t, 6), 2.0 ** -np.arange(1, 8)
    problem = {
        "data": {"t": t, "y": y},
        "features": [f"hermite({k}, t)" for k in range(7)],
        "target": "y",
        "penalty": " + ".join(f"w{k}^2*2^{k + 1}/10" for k in range(7)),
    }
    (law,) = solve("gibbs", problem, 8e-5, {"temperature": "2/10"}).laws
    covariance = np.linalg.inv(design.T @ design + np.diag(1 / prior))
    assert law.covariance == pytest.approx(covariance, rel=1e-9, abs=1e-15)
    assert law.mean == pytest.approx(covariance @ design.T @ y, rel=1e-9)


def test_gibbs_on_a_grid_has_the_moments_of_a_banana():
    solution = solve("gibbs", ["(x - 1)^2/2 + 2*(y - x^2)^2"], 0.1, {"temperature": 0.25})
    (law,) = solution.laws  # x is normal, and so is y − x²
    assert solution.status == "ok"
    assert law.mean == pytest.approx([1, 1.25], abs=law.error)
    assert law.covariance == pytest.approx(np.array([[0.25, 0.5], [0.5, 1.1875]]), rel=2e-3)
    z = np.linspace(-4, 4, 999)
    assert np.abs(law.marginals[0].cdf(1 + z / 2) - ndtr(z)).max() < law.cdf_error < 1e-3


def test_gibbs_weighs_narrow_wells():
    (law,) = solve("gibbs", ["(x^2 - 1)^2 + (y - x)^2 + 1e-4*x"], 0.1, {"temperature": 2e-4}).laws
    assert law.marginals[0].cdf(np.zeros(1)) == pytest.approx(1 / (1 + math.exp(-1)), abs=1e-3)


@pytest.mark.parametrize(("power", "status", "index"), [(1, "no-law", None), (2, "ok", 2)])
def test_gibbs_finds_heavy_tails(power, status, index):
    solution = solve("gibbs", [f"{power}*log(1 + x^2 + y^2)"], 0.1)
    assert solution.status == status
    assert [(law.tail_index, np.isnan(law.covariance).all()) for law in solution.laws] == (
        [(index, True)] if index else []
    )


@pytest.mark.parametrize("method", ["gd", "flow"])
def test_descent_overfits_with_the_least_change(method):
    problem, design, targets = regression(4, 9)
    (law,) = solve(method, problem, 0.05, start=[0] * 9).laws
    assert law.mean == pytest.approx(np.linalg.pinv(design) @ targets, abs=1e-12)


@pytest.mark.parametrize("disguise", ["", " + 1e-30*cos(x*y)"])
def test_descent_at_a_moment(disguise):
    losses, start = [loss + disguise for loss in LEAST_SQUARES], np.array([2.0, -1.0])
    h, centre = np.array([[12, -8], [-8, 26]]) / 3, np.array([35 / 62, 3 / 31])
    for method, power in (
        ("gd", np.linalg.matrix_power(np.eye(2) - 0.05 * h, 7)),
        ("flow", expm(-0.35 * h)),
    ):
        (law,) = solve(method, losses, 0.05, {"steps": 7}, start=start.tolist()).laws
        assert law.mean == pytest.approx(centre + power @ (start - centre), abs=law.error)


def test_descent_shares_a_spread_start_among_the_wells():
    left, right = solve("gd", TWO_WELLS, 0.1, start={"uniform": [[-1, 2], [0, 0.1]]}).laws
    assert left.weight == pytest.approx(1 / 3, abs=left.cdf_error)
    assert right.mean == pytest.approx([1, -0.005], abs=1e-4)


def test_cycles_and_divergence():
    starts = {"points": [[0.5, 0], [9, 0]]}
    solution = solve("gd", ["x^4/4 - x^2/2 + (y - x/9)^2/4"], 1.15, start=starts)
    assert [(law.period, law.weight) for law in solution.laws] == [(2, 0.5)]
    assert solution.diverged == 0.5
    assert solve("gd", LEAST_SQUARES, 0.21).status == "no-law"
    assert solve("flow", ["(y - x)^2 - x^4"], 0.1, start=[1, 0]).status == "no-law"


def test_an_ill_conditioned_design_is_not_taken_for_a_deficient_one():
    t = np.linspace(0, 1, 50)
    design, y = np.vander(t, 11, True), np.sin(6 * t) + np.random.default_rng(0).normal(0, 0.1, 50)
    features = [f"t^{k}" for k in range(11)]
    problem = {"data": {"t": t, "y": y}, "features": features, "target": "y"}
    fit = np.linalg.lstsq(design, y)[0]
    assert solve("gd", problem, 0.01).laws[0].mean == pytest.approx(fit, rel=1e-5)
    spread = 25 * (np.linalg.pinv(design) ** 2).sum(axis=1)
    assert np.diag(solve("gibbs", problem, 0.01).laws[0].covariance) == pytest.approx(spread, 1e-5)


def test_gibbs_does_not_depend_on_the_units():
    loss = "softplus(X + Y) + softplus(X - 2*Y) + softplus(-3*X)"
    plain, scaled = (
        solve("gibbs", [loss.replace("X", x).replace("Y", y)], 0.1).laws[0]
        for x, y in (("x", "y"), ("(1e3*x)", "(y/1e3)"))
    )
    assert scaled.mean * [1e3, 1e-3] == pytest.approx(plain.mean, abs=2 * plain.error)


def test_gibbs_follows_thin_arms():
    x = np.linspace(-200, 200, 400_001)
    density = np.exp(-0.001 * x**2) / np.sqrt(x**2 + 0.001)
    (law,) = solve("gibbs", ["x^2*y^2 + 0.001*(x^2 + y^2)"], 0.1).laws
    assert law.covariance[0, 0] == pytest.approx(density @ x**2 / density.sum(), rel=0.01)


def test_gibbs_owns_up_to_a_ridge_that_is_thinner_than_its_cells():
    session = load(["1e8*(x - y)^2 + (x + y)^4"], 0.1, {"gibbs": {"cells": 128}})
    assert sgdtui.run(session).solvers["gibbs"].status == "unconverged"


@pytest.mark.parametrize("loss", ["x^2 - y^2", "x^2 - y^2 + y^4 + x*y^3"])
def test_a_descent_may_end_on_a_saddle(loss):
    (law,) = solve("gd", [loss], 0.1, start=[1, 0]).laws
    assert law.mean == pytest.approx([0, 0], abs=1e-9)


@pytest.mark.parametrize("losses", [["x + y", "-x - y"], ["0*x*y"]])
def test_a_level_f_leaves_a_descent_at_its_start(losses):
    assert solve("gd", losses, 0.1, start=[1, 2]).laws[0].mean == pytest.approx([1, 2])


def test_gaussian_keeps_a_variance_that_is_tiny_beside_the_mean():
    losses = [f"(x - 1e7)^2/2 + y^2/2 {sign} (x - 1e7 + y)" for sign in "+-"]
    (law,) = solve("gaussian", losses, 2e-12).laws
    assert law.covariance.ravel() / 1e-12 == pytest.approx(np.ones(4))


def test_a_descent_that_hops_across_kinks_is_given_up_on():
    problem, _, _ = regression(20, 4)
    found = solve("gd", problem, 0.01, loss="abs(model - target)")
    assert found.status == "unconverged"
    assert int(found.detail.split()[0]) < 20_000
