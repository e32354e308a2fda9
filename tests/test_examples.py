"""The examples export cleanly, and show what their notes say."""

import json
import math

import pytest

import sgdtui
from sgdtui.cli import main
from sgdtui.session import examples

# Variances in closed form or by an independent computation, and the leftmost law's weight.
KNOWN = {
    "cantor": (1 / 2, 1),
    "double-well-1": (0.122217, 1),
    "double-well-2": (0.0344161, 1),
    "double-well-3": (0.168008, 1),
    "heavy-tail": (3 / 5, 1),
    "logistic": (1 / 8, 1),
    "quadratic": (4 / 75, 1),
    "respawn": (4 / 7, 1),
    "two-laws": (0.00285726, 0.510574),
    "uniform": (1 / 3, 1),
}


def test_every_example_has_a_title_and_notes():
    sampled = {"two-potentials", "three-potentials", "decreasing-step", "langevin"}
    studies = {"phase-diagram", "bifurcation", "convergence", "logistic-convergence", "regimes"}
    several = {"least-squares", "network", "diagonal", "hermite", "deblurring"}
    others = {"metastable", "approximations", "diffusion-shapes", "quadratic-model"}
    assert examples().keys() == {*KNOWN, *sampled, *studies, *several, *others}
    assert all(session.title and session.notes for session in map(sgdtui.load, examples()))


@pytest.mark.parametrize("name", KNOWN)
def test_an_example_exports_strictly(name, tmp_path):
    assert main([name, "--export", str(tmp_path), "--format", "npz", "--strict"]) == 0
    solvers = json.loads((tmp_path / "summary.json").read_text())["solvers"]
    assert {solver["status"] for solver in solvers.values()} == {"ok"}
    law = solvers["ulam"]["laws"][0]
    assert (law["covariance"][0][0], law["weight"]) == pytest.approx(KNOWN[name], rel=1e-3)


def test_only_the_particles_miss_the_metastable_law():
    result = sgdtui.run(sgdtui.load("metastable"))
    assert result.solvers["ulam"].laws[0].wells[0] == pytest.approx(0.866594, abs=1e-3)
    assert [label for label, each in result.solvers.items() if each.status != "ok"] == ["particles"]
    assert "fail" not in {check.status for check in result.checks}


def laws(name, **changes):
    solvers = sgdtui.run(sgdtui.load(name, **changes)).solvers
    return {label: solution.laws for label, solution in solvers.items()}


def test_only_one_approximation_has_the_variance_and_one_the_support():
    found = {label: law for label, (law,) in laws("approximations").items()}
    variance, support = pytest.approx(4 / 35, rel=1e-3), pytest.approx([-2 / 3, 2])
    assert [k for k, law in found.items() if law.covariance[0, 0] == variance] == [
        "ulam",
        "diffusion-markov",
    ]
    assert [k for k, law in found.items() if law.support[0] == support] == ["ulam", "wkb"]


def test_the_diffusions_shapes_are_inverse_gamma():
    for b, (law,) in zip((0, 0.5, 1, 2), laws("diffusion-shapes").values(), strict=True):
        assert law.covariance[0, 0] == pytest.approx(1 / (5 - b**2))
        assert law.support[0, 0] == pytest.approx(-1 / b if b else -math.inf)


def test_the_quadratic_models_traps_end_where_a_row_fits():
    left, right = ((-1 + sign * math.sqrt(33)) / 8 for sign in (-1, 1))
    found = laws("quadratic-model", **{"solvers.particles.enabled": False})
    assert [end for law in found["ulam"] for end in law.support[0]] == pytest.approx(
        [-1, left, right, 1]
    )
    assert len(found["diffusion"]) == 2
