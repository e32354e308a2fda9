"""The examples of continuous time show the variances that their notes give."""

import pytest

import sgdtui

SPREAD = 19 / 6  # the variance of the three potentials' centres
SIZES = {"one": 1, "tenth": 0.1, "hundredth": 0.01, "thousandth": 0.001}
VARIANCES = {
    "two-potentials": {"process": 1 / 3, "tenth": 1 / 21, "hundredth": 1 / 201},
    "three-potentials": {f"sgd-{name}": SPREAD * eta / (2 - eta) for name, eta in SIZES.items()}
    | {f"process-{name}": SPREAD * 2 * eta / (3 + 2 * eta) for name, eta in SIZES.items()},
    "decreasing-step": {"constant": 1.27, "process": 0.021, "particles": 0.032},
    "langevin": {"gibbs": 1, "sgld": 5 / 3, "ula": 4 / 3, "sgld-process": 1.2, "particles": 1 / 3},
}


@pytest.mark.parametrize("name", VARIANCES)
def test_an_example(name):
    result = sgdtui.run(sgdtui.load(name))
    assert {solution.status for solution in result.solvers.values()} == {"ok"}
    assert [check for check in result.checks if check.status == "fail"] == []
    found = {label: result.solvers[label].laws[0].covariance[0, 0] for label in VARIANCES[name]}
    assert found == pytest.approx(VARIANCES[name], rel=0.07)
