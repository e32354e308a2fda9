"""The Gibbs law, the linearised law, and the dynamics that `exact` stands for."""

import numpy as np
import pytest
from scipy import stats
from support import double_well, quadratic, session, solve


@pytest.mark.parametrize(
    ("losses", "true"),
    [
        (quadratic(0.5), stats.norm(0, 0.5**0.5)),
        (["abs(x - 3)"], stats.laplace(3, 0.5)),
        (["x - log(x)", "3*x - log(x)"], stats.gamma(3, scale=1 / 4)),
        (["log(1 + x^2/3)"], stats.t(3)),
    ],
)
def test_gibbs(losses, true):
    (law,) = solve("gibbs", losses, 7, {"temperature": 0.5}).laws
    x = true.ppf(np.linspace(0.001, 0.999, 999))
    assert np.abs(law.marginals[0].cdf(x) - true.cdf(x)).max() <= law.cdf_error < 1e-4
    assert law.covariance[0, 0] == pytest.approx(true.var(), rel=1e-6)


def test_gibbs_has_no_law_when_too_hot():
    assert solve("gibbs", ["log(1 + x^2)"], 0.1, {"temperature": 2.5}).status == "no-law"


def test_the_gaussians_share_the_mass_as_the_diffusion_does():
    losses = double_well(0.001, 0.5)
    laws = solve("gaussian", losses, 0.02).laws
    assert [law.covariance[0, 0] for law in laws] == pytest.approx([0.02 / 16] * 2, rel=0.01)
    (diffusion,) = solve("diffusion-model", losses, 0.02).laws
    assert [law.weight for law in laws] == pytest.approx(diffusion.wells, abs=2e-3)


@pytest.mark.parametrize("loss", ["abs(x)", "x^4", "x"])
def test_the_gaussian_needs_a_parabola(loss):
    assert solve("gaussian", [loss, f"2*({loss})"], 0.1).status == "not-applicable"


def test_exact_follows_the_first_solver_that_could_judge_it():
    others = {"diffusion": {}, "ulam": {"enabled": False}, "ula": {"temperature": 2}}
    found = session(quadratic(0), 0.1, {"exact": {}} | others).solvers
    assert found["exact"].dynamics == found["ula"].dynamics
    assert session(quadratic(0), 0.1, {"exact": {}}).solvers["exact"].dynamics.kind == "sgd"
    (law,) = solve("exact", quadratic(0), 0.1, {"dynamics": "ula", "temperature": 2}).laws
    assert law.covariance[0, 0] == pytest.approx(4 / 1.9)


@pytest.mark.parametrize("rest", ["", " + x^2"])
def test_a_parabola_that_is_typed_in_two_halves_has_its_own_curvature(rest):
    losses = [f"relu(x)^2 + relu(-x)^2{rest} {sign} x" for sign in "+-"]
    (law,) = solve("gaussian", losses, 0.1).laws
    assert law.covariance[0, 0] == pytest.approx(0.1 / (2 * (4 if rest else 2)))
