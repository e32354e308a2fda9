"""The stationary diffusions, against closed forms and independent quadrature."""

import math

import numpy as np
import pytest
from scipy import integrate, stats
from support import quadratic, solve

import sgdtui
from sgdtui.law import distances
from sgdtui.solvers.density import equation

FIG41 = ["x^6 + x^3 - x^2/2 + x", "7*x^6/3 - 4*x^5 + 7*x^4/4 + 2*x^3/3 - x^2 - x"]
FIG42 = ["x^6 - x^5/2 + 3*x^2/2 - x/2", "7*x^6/3 - 7*x^5/2 + 7*x^4/4 + 5*x^3/3 - 3*x^2 + x/2"]
FIG43 = [f"5*x^6/3 - 2*x^5 + 7*x^4/8 + 5*x^3/6 - 3*x^2/4 {sign} x" for sign in "+-"]


def only_law(*args, **kwargs):
    solution = solve(*args, **kwargs)
    assert solution.status == "ok", solution.message
    (law,) = solution.laws
    return law


@pytest.mark.parametrize(
    ("method", "b", "variance", "density_at_half"),
    [
        ("diffusion-markov", 0, 1 / 19, 0.1551820005635178),
        ("diffusion", 0.5, 4 / 83, 0.16729195052382512),
        ("diffusion-model", 0.5, 4 / 79, 0.17908669416684087),
        ("diffusion-markov", 0.5, 4 / 75, 0.17943760319758173),
    ],
)
def test_moments_and_density_of_the_quadratic_family(method, b, variance, density_at_half):
    law = only_law(method, quadratic(b), 0.1)
    cells = law.marginals[0]
    assert law.mean[0] == pytest.approx(0, abs=1e-12)
    assert law.covariance[0, 0] == pytest.approx(variance, abs=1e-12)
    assert cells.mass @ (cells.centres**2 + cells.widths**2 / 12) == pytest.approx(
        variance, abs=1e-6
    )
    assert np.interp(0.5, cells.centres, cells.density) == pytest.approx(density_at_half, rel=1e-4)


@pytest.mark.parametrize("seed", range(12))
def test_the_errors_cover_the_inverse_gamma_law(seed):
    rng = np.random.default_rng(seed)
    eta, b = 10 ** rng.uniform(-4, 0.5), rng.uniform(0.1, 4)
    count = [None, 7, 300][seed % 3]
    law = only_law("diffusion", quadratic(b), eta, {"cells": count} if count else {})
    beta, cells = (2 / eta + 1) / b**2, law.marginals[0]
    true = stats.invgamma(beta + 1, loc=-1 / b, scale=beta / b)
    x = np.interp(np.arange(8 * len(cells.mass) + 1) / 8, range(len(cells.edges)), cells.edges)
    gap = np.abs(cells.survival(x) - true.sf(x))
    assert len(cells.mass) == (count or 2048)
    assert gap.max() <= law.cdf_error <= 10 * gap.max()
    assert np.trapezoid(gap, x) <= law.error
    assert law.support[0] == pytest.approx([-1 / b, math.inf])
    assert law.tail_index == pytest.approx(beta + 1, rel=1e-6) or beta > 1e4
    assert law.covariance[0, 0] == pytest.approx(
        true.var() if beta > 1 else math.nan, rel=1e-6, nan_ok=True
    )


@pytest.mark.parametrize(
    ("losses", "eta", "masses"),
    [(FIG41, 0.01, (1.971e-6, 1.825e-6, 2.18e-5)), (FIG43, 0.2, (0.4326, 0.4118, 0.4685))],
)
def test_well_masses(losses, eta, masses):
    for method, mass in zip(("", "-model", "-markov"), masses, strict=True):
        assert only_law(f"diffusion{method}", losses, eta).wells[1] == pytest.approx(mass, rel=5e-4)


@pytest.mark.parametrize(
    ("losses", "support"),
    [
        (FIG41, [-math.inf, 2.143534151543364]),
        (FIG42, [0.12015604145454757, 1.300412998562635]),
        (["x^2/2 + sin(x)", "x^2/2 - sin(x)"], [-math.pi / 2, math.pi / 2]),
        (["cosh(x) + x", "cosh(x) - x"], [-math.inf, math.inf]),
        (["log(cosh(x-1))", "log(cosh(x+1))"], [-math.inf, math.inf]),
        ([f"min(abs(x{c}),1)*(abs(x{c}) - min(abs(x{c}),1)/2)" for c in ("-1", "+1")], [-2, 2]),
    ],
)
def test_roots_of_the_noise_are_doors_and_rounding_is_none(losses, support):
    law = only_law("diffusion-model", losses, 0.01, start=5)
    assert law.support[0] == pytest.approx(support, abs=1e-9)
    assert law.weight == 1


def test_a_deep_well_keeps_its_relative_mass():
    def weight(x):
        return math.exp(-(x**4 / 4 - x**2 / 2 + x / 10 + 0.25) * 2 / (0.005 * 0.25))

    left, right = (integrate.quad(weight, *ends, epsabs=0)[0] for ends in ((-2, 0), (0.2, 2)))
    law = only_law("diffusion-model", ["x^4/4 - x^2/2 + 0.6*x", "x^4/4 - x^2/2 - 0.4*x"], 0.005)
    assert right / left < 1e-130
    assert law.wells[1] == pytest.approx(right / left, rel=1e-6, abs=0)


@pytest.mark.parametrize(("centre", "unit"), [(1e6, 1), (0, 1e-6), (-3e3, 1e3)])
def test_shift_scale_and_batch(centre, unit):
    losses = [f"(x - {centre} {sign} {unit})^2/2" for sign in "+-"]
    law = only_law("diffusion-model", losses, 1e-4, batch=4)
    assert law.mean[0] == pytest.approx(centre, abs=1e-9 * unit)
    assert law.covariance[0, 0] / unit**2 == pytest.approx(1e-4 / 8, rel=1e-6)


def test_a_loss_on_half_the_line_gives_a_gamma_law():
    law = only_law("diffusion-model", ["x - log(x) + x/2", "x - log(x) - x/2"], 0.1)
    assert law.support[0] == pytest.approx([0, math.inf])
    assert (law.mean[0], law.covariance[0, 0]) == pytest.approx((81 / 80, 81 / 80**2), rel=1e-10)


def test_a_law_that_lies_beyond_the_underflow_of_one_gradient():
    """Far out g = (−x², 0), so with M = x⁴/4 the law of 1/x is gamma with shape 3 and rate 4/η."""
    law = only_law("diffusion-model", ["-x^3/3", "softplus(-x)"], 0.002)
    assert law.mean[0] == pytest.approx(1000, rel=1e-7)
    assert law.tail_index == pytest.approx(3, rel=1e-4)


def test_a_pole_parts_two_laws():
    laws = solve("diffusion", ["1/x^2 + x^2 + x", "1/x^2 + x^2 - x"], 0.05, start=2).laws
    assert [(*law.support[0], law.weight) for law in laws] == [(-math.inf, 0, 0), (0, math.inf, 1)]


def test_noise_that_stops_abruptly_leaves_atoms_that_balance_the_drift():
    law = only_law("diffusion-model", ["abs(x-1)", "abs(x+1)"], 0.1)
    cells = law.marginals[0]
    assert cells.mass[cells.is_atom] == pytest.approx([0.05 / 2.1] * 2)
    assert law.covariance[0, 0] == pytest.approx((2 / 3 + 0.1) / 2.1)


@pytest.mark.parametrize(("eta", "count"), [(0.02, 2), (0.025, 1)])
def test_a_common_zero_holds_an_atom_only_if_it_attracts(eta, count):
    """Near 0 the motion is geometric, and log|x| drifts at 0.2 − 17.64 η/2."""
    laws = solve("diffusion-model", ["2*x^2 + x^4", "-2.2*x^2 + x^4"], eta, start=1).laws
    assert len(laws) == count
    assert laws[-1].marginals[0].is_atom.any() == (count == 1)
    assert laws[-1].weight == 1


def test_weights_follow_the_scale_function():
    def scale_density(x):
        ratio = lambda y: 4 * y * (y**2 - 1) / ((y**2 - 1) * (5 * y**2 - 1) / 2) ** 2  # noqa: E731
        return math.exp(2 / 0.1 * integrate.quad(ratio, 0, x)[0])

    below, above = (integrate.quad(scale_density, *ends)[0] for ends in ((-0.4, 0.02), (0.02, 0.4)))
    losses = ["(x^2-1)^2*(1 + x/2)", "(x^2-1)^2*(1 - x/2)"]
    laws = solve("diffusion-model", losses, 0.1, start=0.02).laws
    assert [law.mean[0] for law in laws] == pytest.approx([-1, 1])
    assert [law.weight for law in laws] == pytest.approx(
        np.array([above, below]) / (below + above), abs=1e-7
    )


def test_runs_stop_at_the_edge_of_a_flat_stretch():
    law = only_law("diffusion", ["relu(x-1)^2", "relu(-1-x)^2"], 0.1, start=3)
    assert (law.mean[0], law.covariance[0, 0], law.weight) == pytest.approx((1, 0, 1))


@pytest.mark.parametrize(
    ("losses", "status", "words"),
    [
        (["x^2"], "not-applicable", "D ≡ 0"),
        (["x", "-x"], "no-law", "not integrable"),
        (["x", "-2*x"], "no-law", "towards +∞"),
        (["sqrt(x) + x", "sqrt(x) - x"], "no-law", "domain at 0"),
        (["cos(x) + x/2", "cos(x) - x/2"], "not-applicable", "problem.domain"),
    ],
)
def test_says_why_there_is_no_law(losses, status, words):
    solution = solve("diffusion-model", losses, 0.1)
    assert (solution.status, solution.laws) == (status, ())
    assert words in solution.message


def test_fewer_panels_on_many_kinked_rows_own_up_to_their_error(monkeypatch):
    random = np.random.default_rng(0)
    columns = {"a": random.normal(size=1000), "y": random.normal(size=1000)}
    problem = {"data": columns, "features": ["a"], "target": "y", "loss": "abs(model - target)"}
    made = sgdtui.load(
        {"problem": problem, "parameters": {"eta": 0.05}, "solvers": {"diffusion": {}}}
    )
    (full,) = sgdtui.run(made).solvers["diffusion"].laws
    monkeypatch.setattr(equation, "_MOST_WORK", 0)
    (sparing,) = sgdtui.run(made).solvers["diffusion"].laws
    apart = distances(full.marginals[0], sparing.marginals[0]).ks
    assert full.cdf_error < sparing.cdf_error < 0.01
    assert 0 < apart <= full.cdf_error + sparing.cdf_error
