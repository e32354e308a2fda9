"""The process on a grid, against closed forms and plain quadrature."""

import numpy as np
import pytest
from scipy import integrate, stats
from support import double_well, quadratic, session, solve

import sgdtui
from sgdtui import export

THREE = ["(x + 2)^2/2", "(x - 3/2)^2/2", "(x - 2)^2/2"]


def grid(losses, eta, settings=None, **problem):
    solution = solve("process-grid", losses, eta, settings, **problem)
    assert solution.status == "ok", solution.message
    return solution


@pytest.mark.parametrize("eta", [10, 1, 0.1, 0.001])
@pytest.mark.parametrize("method", ["process-grid", "exact"])
def test_the_beta_law(method, eta):
    settings = {"dynamics": "process"} if method == "exact" else {}
    (law,) = solve(method, quadratic(0), eta, settings).laws
    x = np.append(np.linspace(-1, 1, 4001), -1 + np.logspace(-15, -1, 199))
    off = np.abs(law.marginals[0].cdf(x) - stats.beta.cdf((x + 1) / 2, 1 / eta, 1 / eta))
    assert off[x > -1 + 1e-10].max() < 1e-4
    assert off.max() <= law.cdf_error < 1e-4 + 2 * stats.beta.cdf(1e-12, 1 / eta, 1 / eta)
    assert law.covariance[0, 0] == pytest.approx(eta / (2 + eta), rel=1e-4)
    # The loss that pulls towards −1 is active with chance (1 − x)/2.
    share = (1 - law.marginals[0].centres) / 2
    assert np.abs(law.by_loss[0] - share * law.marginals[0].mass).sum() < 1e-3


@pytest.mark.parametrize(
    ("eta", "moments"),
    [(1, (19 / 15, -6 / 7, 361 / 105)), (0.1, (19 / 96, -15 / 544, 361 / 3264))],
)
def test_three_losses_have_the_dirichlet_moments(eta, moments):
    powers = {f"m{order}": f"(x - 1/2)^{order}" for order in (2, 3, 4)}
    (law,) = grid(THREE, eta, observables=powers).laws
    assert law.support.tolist() == [[-2, 2]]
    for (value, error), exact in zip(law.observables.values(), moments, strict=True):
        assert abs(value - exact) <= min(error, 2e-4)


@pytest.mark.parametrize("eta", [0.01, 3])
def test_many_losses(eta):
    centres = np.random.default_rng(1).normal(size=60).round(3)
    (law,) = grid([f"(x - {centre})^2/2" for centre in centres], eta).laws
    assert law.mean[0] == pytest.approx(centres.mean(), abs=1e-4)
    assert law.covariance[0, 0] == pytest.approx(centres.var() / (1 + 60 / 59 / eta), rel=2e-3)


@pytest.mark.parametrize("b", [0.5, 1, 1.5])
@pytest.mark.parametrize("eta", [0.05, 3])
def test_the_grid_and_the_closed_form_agree_on_any_two_quadratics(b, eta):
    losses = [loss.replace("x", "((x - 70)/3)") for loss in quadratic(b)]
    made = session(losses, 9 * eta, {"process-grid": {}, "exact": {}}, probabilities=[3, 2])
    result = sgdtui.run(made)
    assert {solution.status for solution in result.solvers.values()} == {"ok"}
    assert result.checks[-1][::3][:2] == ("agreement", "pass")
    assert result.distances["exact"].ks < 1e-3
    assert "fail" not in {check.status for check in result.checks}


@pytest.mark.parametrize(("tilt", "eta"), [(0.002, 0.05), (0.0001, 0.004)])
def test_metastable_wells(tilt, eta):
    """With two losses, ρ ∝ (1/|g₁| + 1/|g₂|) exp ∫ (1/g₁ + 1/g₂)/η."""
    x = np.linspace(-1.185, 1.185, 400_001)
    one, two = (x**3 - x + tilt + noise for noise in (0.5, -0.5))
    logs = integrate.cumulative_trapezoid(1 / one + 1 / two, x, initial=0) / eta
    density = np.exp(logs.min() - logs) if logs[1] < 0 else np.exp(logs - logs.max())
    density *= 1 / one - 1 / two
    (law,) = grid(double_well(tilt, 0.5), eta).laws
    assert abs(law.wells[0] - density[x < 0].sum() / density.sum()) < 2e-4


@pytest.mark.parametrize("eta", [0.01, 10])
def test_losses_that_level_off_hold_a_law(eta):
    """The gradients are 2s²(1 − s) and −2s(1 − s)², so ∫ 1/g₁ + 1/g₂ is known."""
    x = np.linspace(-5, 5, 100_001)
    s = 1 / (1 + np.exp(-x))
    density = np.exp(-(np.cosh(2 * x) / 2 + 2 * np.cosh(x) - 2.5) / eta) / (s * (1 - s)) ** 2
    (law,) = grid(["sigmoid(x)^2", "(sigmoid(x) - 1)^2"], eta).laws
    true = integrate.cumulative_trapezoid(density, x, initial=0)
    assert np.abs(law.marginals[0].cdf(x) - true / true[-1]).max() <= law.cdf_error < 1e-4


@pytest.mark.parametrize("eta", [0.5, 0.55])
def test_a_variance_that_barely_exists(eta):
    """The tail index is 9/(8 eta). Given each loss, the moments obey linear equations."""
    a, b, rate = np.array([2, -0.5, 0]), np.array([0, 1, 1]), 1.5 / eta
    mixing = rate * (np.full((3, 3), 1 / 3) - np.eye(3))
    first = np.linalg.solve(mixing - np.diag(a), b)
    second = np.linalg.solve(mixing - np.diag(2 * a), 2 * b * first)
    result = sgdtui.run(session(["x^2", "x - x^2/4", "x"], eta, {"process-grid": {}}))
    (law,) = result.solvers["process-grid"].laws
    assert law.mean[0] == pytest.approx(first.mean(), rel=1e-4)
    assert law.covariance[0, 0] == pytest.approx(second.mean() - first.mean() ** 2, rel=2e-3)
    assert {check.status for check in result.checks} == {"pass"}


def test_each_trap_has_its_weight():
    laws = grid(double_well(0, 0.1), 0.5, start=0.05).laws
    random, x = np.random.default_rng(0), np.full(20_000, 0.05)
    noise = random.choice([-0.1, 0.1], len(x))
    for _ in range(1000):
        x -= 0.01 * (x**3 - x + noise)
        noise[random.random(len(x)) < 0.01 / 0.5] *= -1
    assert [law.weight for law in laws] == pytest.approx(
        [np.mean(x < 0), np.mean(x > 0)], abs=0.015
    )


def test_kinks_hold_atoms():
    """Runs move at speed 1 between ±1, and wait at each end for a time of mean eta."""
    (law,) = grid(["abs(x - 1)", "abs(x + 1)"], 1).laws
    marginal = law.marginals[0]
    assert marginal.mass[marginal.is_atom] == pytest.approx([1 / 6, 1 / 6], abs=1e-4)


def test_no_law_and_an_unmet_tolerance_are_said():
    assert solve("process-grid", ["-x^2", "x^2/4 + x"], 0.1).status == "no-law"
    rough = solve("process-grid", THREE, 10, {"cells": 64, "tolerance": 1e-5})
    assert (rough.status, len(rough.laws[0].marginals[0].mass)) == ("unconverged", 64)


@pytest.mark.parametrize(("eta", "time"), [(10, 0.5), (1, 1), (0.05, 1)])
def test_the_law_at_a_moment(eta, time):
    (law,) = grid(quadratic(0), eta, {"time": time}, start=0.5).laws
    rate = 2 / eta
    # The variance is ∫∫ exp(−u − v − λ|u − v|) over [0, t]².
    half = integrate.dblquad(lambda v, u: np.exp(-u - v - rate * (u - v)), 0, time, 0, lambda u: u)
    assert law.mean[0] == pytest.approx(0.5 * np.exp(-time), abs=law.error)
    assert law.covariance[0, 0] == pytest.approx(2 * half[0], rel=3e-3)
    marginal = law.marginals[0]
    assert marginal.mass[marginal.is_atom].sum() == pytest.approx(np.exp(-time / eta), rel=1e-9)


def test_a_moment_at_which_runs_crowd_before_the_ends():
    """F and the start are even, so the law is."""
    (law,) = grid(double_well(0, 0.6), 10, {"time": 5}, start=0).laws
    x = 1.2212 * (1 - np.logspace(-4, 0, 200))
    assert np.abs(law.marginals[0].cdf(-x) - law.marginals[0].survival(x)).max() < 2 * law.cdf_error
    assert law.cdf_error < 1e-3


def test_the_distance_falls_at_the_curvatures_rate_and_is_exported(tmp_path):
    made = session(["(x - 1)^2", "(x + 1)^2"], 0.1, {"process-grid": {"frames": 16}}, start=3)
    result = sgdtui.run(made)
    assert result.solvers["process-grid"].rate == pytest.approx(2, rel=0.02)
    export.write(made, result, tmp_path)
    split, frames = (
        np.genfromtxt(tmp_path / f"process-grid.{kind}.csv", delimiter=",", names=True)
        for kind in ("by-loss", "frames")
    )
    assert np.bincount(split["loss"].astype(int), split["mass"]) == pytest.approx([0.5, 0.5])
    assert len(np.unique(frames["steps"])) == 16


def test_a_law_too_narrow_for_the_cells_that_were_asked_for_gets_fewer():
    losses = ["(x^2-1)^2/4", "abs(x)/2"]  # the kink takes every run to 0, where both flows rest
    laws = solve("process-grid", losses, 0.02, {"cells": 64}, start=1).laws
    assert [law.mean[0] for law in laws] == pytest.approx([0, 0], abs=1e-11)


def test_a_beta_law_too_narrow_for_its_default_cells_gets_fewer():
    losses = ["(x - 1e6)^2/2", "(x - 1e6 - 1e-4)^2/2"]
    (law,) = solve("exact", losses, 1, {"dynamics": "process"}).laws
    assert len(law.marginals[0].mass) < 2048
    assert law.covariance[0, 0] == pytest.approx(1e-8 / 12, rel=1e-4)  # it is uniform
