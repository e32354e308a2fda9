"""Default settings against answers that were found another way."""

import math

import numpy as np
import pytest
from support import known, quadratic, session, solve

import sgdtui


@pytest.mark.parametrize("case", known("f"))
def test_known_case(case):
    result = sgdtui.run(session(case["f"], case["eta"], {"ulam": {}}))
    ulam = result.solvers["ulam"]
    count = case.get("measure_count", int(case.get("has_stationary_law", 1)))
    assert (ulam.status, len(ulam.laws)) == ("ok" if count else "no-law", count)
    assert not [check for check in result.checks if check.status == "fail"]
    for index, law in enumerate(ulam.laws):
        check_law(law, case, index)
    if "spectral_gap" in case:
        assert ulam.gap == pytest.approx(case["spectral_gap"], rel=0.02)
    if not count:
        rate = case.get("loss_per_step", math.nan)
        assert ulam.escape_rate == pytest.approx(rate, rel=0.02, nan_ok=True)
        assert ulam.quasi_stationary.mass.sum() == pytest.approx(1)
    if "period_of_left_measure" in case:
        assert [law.period for law in ulam.laws] == [case["period_of_left_measure"], 1]
        ends = np.ravel(case["cyclic_intervals"]) + np.array([-1e-5, 1e-5] * 2)
        halves = pytest.approx([0.5, 0, 0.5], abs=ulam.laws[0].cdf_error)
        assert ulam.laws[0].marginals[0].mass_between(ends) == halves


def check_law(law, case, index):
    marginal, zero = law.marginals[0], np.array(0.0)
    if "cdf" in case:
        off = np.abs(marginal.cdf(np.array(case["cdf_x"])) - case["cdf"]).max()
        assert off <= law.cdf_error <= 1e-3
    if "moments" in case:
        mean, variance = [*case["moments"], math.nan, math.nan][:2]
        assert law.mean[0] == pytest.approx(mean, abs=np.nan_to_num(law.error), nan_ok=True)
        assert math.isnan(law.error) == math.isnan(mean)
        assert law.covariance[0, 0] == pytest.approx(variance, rel=1e-3, nan_ok=True)
    if "variance" in case:
        assert law.covariance[0, 0] == pytest.approx(case["variance"][index], rel=1e-3)
    if "mass_left_of_zero" in case:
        assert marginal.cdf(zero) == pytest.approx(case["mass_left_of_zero"][index], abs=1e-3)
    if "mass_right_of_zero" in case:
        expected = pytest.approx(case["mass_right_of_zero"][index], rel=0.02, abs=0)
        assert marginal.survival(zero) == expected
        assert law.wells[1] == expected
    if "atoms" in case:
        heaviest = np.argsort(-marginal.mass, kind="stable")[: len(case["atoms"])]
        assert marginal.is_atom[heaviest].all()
        assert marginal.left[heaviest] == pytest.approx(case["atoms"], rel=1e-12)
        assert marginal.mass[heaviest] == pytest.approx(case["weights"], rel=1e-9)


@pytest.mark.parametrize("case", known("basin_start"))
def test_known_basins(case):
    chances = case["basin_chance_of_last_measure"]
    for start, chance in list(zip(case["basin_start"], chances, strict=True))[::2]:
        ulam = solve("ulam", case["f"], case["eta"], {"tolerance": 0.05}, start=start)
        assert ulam.laws[-1].weight == pytest.approx(chance, abs=2e-3)
        if len(ulam.laws) > 1:
            drawn = np.interp(start, ulam.basins.x, ulam.basins.chances[-1])
            assert drawn == pytest.approx(chance, abs=0.03)


@pytest.mark.parametrize(
    ("cells", "l1"),
    [(256, 0.07115111546687411), (2048, 0.02931347138559887), (16384, 0.0117859152)],
)
def test_the_logistic_map_on_an_even_grid(cells, l1):
    ulam = solve("ulam", ["4*x*(1-x)"], 1, {"cells": cells}, kind="maps", domain=[0, 1])
    (law,) = ulam.laws
    marginal = law.marginals[0]
    cdf = 2 / np.pi * np.arcsin(np.sqrt(marginal.edges))
    assert np.abs(marginal.mass - np.diff(cdf)).sum() == pytest.approx(l1, rel=1e-5)
    assert np.abs(marginal.cumulative - cdf).max() <= law.cdf_error


def test_a_uniform_law_on_cells_that_do_not_fit_it():
    settings = {"cells": 512, "domain": [-1.2, 1.3]}
    marginal = solve("ulam", quadratic(0), 0.5, settings).laws[0].marginals[0]
    np.testing.assert_allclose(marginal.edges, np.linspace(-1.2, 1.3, 513))
    np.testing.assert_allclose(marginal.mass, np.diff(marginal.edges.clip(-1, 1)) / 2, atol=1e-10)
