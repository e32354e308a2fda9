"""The examples export cleanly, and show what their notes say."""

import json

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
    studies = {"phase-diagram", "bifurcation", "convergence", "logistic-convergence"}
    several = {"least-squares", "network", "diagonal", "hermite", "deblurring"}
    assert examples().keys() == {*KNOWN, *sampled, *studies, *several, "metastable"}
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
