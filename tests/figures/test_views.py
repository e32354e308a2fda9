from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from support import quadratic, session

import sgdtui
from sgdtui.figures import landscape, laws, motion, paths
from sgdtui.figures.figure import NothingToDraw, Viewport
from sgdtui.figures.shown import zoom_centre
from sgdtui.figures.views import VIEWS, extras
from sgdtui.law import Marginal

PORT = Viewport(pixels=100)
ULAM = {"ulam": {}}
SHIFTED = ["(x-1)^2/2", "(x+1)^2/2"]


def run(*args, **more):
    return sgdtui.run(session(*args, **more))


@cache
def thesis():
    solvers = {"ulam": {"frames": 12}, "particles": {"count": 4000, "paths": 3}}
    return run(quadratic(0.5), 0.1, solvers | {"diffusion": {"frames": 12}})


def with_marginal(marginal):
    solution = thesis().solvers["ulam"]
    law = replace(solution.laws[0], marginals=(marginal,))
    return replace(thesis(), solvers={"ulam": replace(solution, laws=(law,))})


def area(figure, series):
    return np.nansum(series.y) * (figure.x.high - figure.x.low) / len(series.x)


def marks(figure, kind):
    return [mark.x for mark in figure.marks if mark.kind == kind]


def test_density_has_a_curve_of_unit_area_for_each_solver():
    figure = laws.density(thesis(), PORT)
    assert [each.label for each in figure.series] == ["ulam", "particles", "diffusion"]
    assert [area(figure, each) for each in figure.series] == pytest.approx([1, 1, 1], abs=2e-3)
    assert marks(figure, "trap") == pytest.approx([-2 / 3, 2])
    assert marks(figure, "minimiser") == pytest.approx([0], abs=1e-9)


def test_a_small_sample_gets_wider_bins():
    ulam, particles, _ = laws.density(thesis(), PORT).series
    assert 16 <= len(particles.x) < len(ulam.x) == PORT.pixels


def test_a_peak_in_one_of_many_cells_survives():
    mass = np.full(200_000, 0.9 / 200_000)
    mass[123_457] += 0.1
    result = with_marginal(Marginal(np.linspace(0, 1, 200_001), mass))
    (curve,) = laws.density(result, replace(PORT, span=(0, 1))).series
    assert (curve.x[curve.y.argmax()], curve.y.max()) == pytest.approx((0.615, 10.9))


def test_an_atom_within_a_density_is_a_stem_of_its_mass():
    result = with_marginal(Marginal(np.array([0, 0.3, 0.3, 1]), np.array([0.15, 0.5, 0.35])))
    figure = laws.density(result, replace(PORT, span=(0, 1)))
    stem, curve = figure.series
    assert (stem.kind, *stem.x, *stem.y) == ("stems", pytest.approx(0.3), 0.5)
    assert curve.y == pytest.approx(0.5)
    assert figure.stems.high >= 0.5


def test_atoms_are_stems_for_particles_too():
    figure = laws.density(run(SHIFTED, 1.0, ULAM | {"particles": {"count": 4000}}), PORT)
    assert (figure.y.label, len(figure.series)) == ("mass", 2)
    for each in figure.series:
        assert each.kind == "stems"
        assert [*each.x, *each.y] == pytest.approx([-1, 1, 0.5, 0.5], abs=0.04)


def test_a_period_is_named():
    result = run(["3.2*x*(1-x)"], 1, ULAM, kind="maps", domain=[0, 1])
    assert laws.density(result, PORT).series[0].label == "ulam (period 2)"


def test_a_quasi_stationary_shape_is_called_so():
    figure = laws.density(run(quadratic(2.5), 0.5, ULAM), PORT)
    assert [each.label for each in figure.series] == ["ulam (quasi-stationary)"]


def test_several_laws_have_their_own_curves_and_basins():
    result = run([f"x^4/4 - x^2/2 {sign} 0.1*x" for sign in "+-"], 0.1, ULAM)
    figure = laws.density(result, PORT)
    assert [area(figure, each) for each in figure.series] == pytest.approx([1, 1], abs=2e-3)
    left, right = landscape.basins(result, replace(PORT, span=(-0.5, 0.5))).series
    assert left.y + right.y == pytest.approx(1, abs=1e-3)
    assert left.y == pytest.approx(right.y[::-1], abs=0.02)
    assert left.y[0] == pytest.approx(1)


@pytest.mark.parametrize(
    ("centre", "scale", "eta"), [(0, 1, 1e-4), (1e6, 1, 0.01), (0, 1e-6, 0.01)]
)
def test_the_range_follows_the_mass(centre, scale, eta):
    losses = [f"(x - {centre} {sign} {scale})^2/2" for sign in "+-"]
    axis = laws.density(run(losses, eta, {"diffusion": {}}), PORT).x
    deviation = scale * np.sqrt(eta / (2 + eta))
    assert 3 < (centre - axis.low) / deviation < 8
    assert 3 < (axis.high - centre) / deviation < 8


def test_a_heavy_tail_has_the_predicted_slope_and_does_not_set_the_range():
    result = run(quadratic(2), 0.3, {"ulam": {"cells": 4096}})
    index = result.theory.tail_index
    assert (0.1**index + 1.3**index) / 2 == pytest.approx(1)
    assert laws.density(result, PORT).x.high < 10
    figure = laws.tail(result, replace(PORT, span=(30.0, 1000.0)))
    assert figure.x.log
    assert figure.y.log
    slopes = [np.polyfit(np.log(each.x), np.log(each.y), 1)[0] for each in figure.series]
    assert slopes == pytest.approx([-index, -index], rel=0.05)


def test_the_cdf_of_a_uniform_law_is_a_line():
    (curve,) = laws.cdf(run(SHIFTED, 0.5, ULAM), PORT).series
    assert curve.y == pytest.approx(np.clip((curve.x + 1) / 2, 0, 1), abs=1e-3)


def test_the_error_peaks_at_the_ks_distance():
    *curves, _ = laws.cdf_error(thesis(), PORT).series
    assert [each.label for each in curves] == ["particles", "diffusion"]
    for each in curves:
        assert np.abs(each.y).max() == pytest.approx(thesis().distances[each.label].ks, rel=0.01)


def test_the_landscape_of_the_quadratic_family():
    port = Viewport(101, (-3.0, 2.0))
    x = np.linspace(-3, 2, 101)
    mean, first, _ = landscape.losses(thesis(), port).series
    assert (mean.y, first.y) == (pytest.approx(x**2 / 2), pytest.approx(0.75 * x**2 + x))
    noise = landscape.noise(thesis(), port)
    assert noise.series[0].y == pytest.approx((1 + x / 2) ** 2)
    assert marks(noise, "root of D") == pytest.approx([-2])
    assert landscape.drift(thesis(), port).series[0].y == pytest.approx(1.05 * x)
    assert landscape.maps(thesis(), port).series[0].y == pytest.approx(0.85 * x - 0.1)


def test_the_potential_gives_the_inverse_gamma_law():
    (curve,) = landscape.potential(thesis(), Viewport(100, (-0.8, 1.5))).series
    u, beta = 1 + curve.x[1:] / 2, 84
    expected = 0.05 * ((beta + 2) * np.log(u) + beta / u)
    assert curve.y[1:] == pytest.approx(expected - expected.min(), abs=1e-5)


def test_time_runs_from_the_start_to_the_stationary_law():
    first, last = (motion.laws(thesis(), replace(PORT, moment=share)) for share in (0, 1))
    assert first.title.startswith("step 0 ")
    assert (first.x, first.y) == (last.x, last.y)
    assert np.nanmedian(first.series[0].y) == pytest.approx(3 / 8)
    assert np.nanmax(np.abs(last.series[0].y - last.series[-1].y)) < 0.05
    assert all(each.y[-1] < 0.02 * each.y[0] for each in motion.distance(thesis(), PORT).series)
    (energy,) = motion.free_energy(thesis(), PORT).series
    assert np.nanmax(np.diff(energy.y)) <= 1e-9


def test_paths_show_the_chosen_run_and_its_average():
    runs = thesis().solvers["particles"].paths
    average, path, *_ = paths.paths(thesis(), Viewport(10_000, moment=1.0)).series
    assert np.array_equal(path.y, runs.x[2])
    assert np.array_equal(average.y, runs.average[2])


@pytest.mark.parametrize(
    ("draw", "reason"),
    [
        (laws.tail, "bounded"),
        (laws.cdf_error, "two solvers"),
        (landscape.losses, "maps"),
        (paths.paths, "Turn on particles"),
    ],
)
def test_a_view_that_does_not_apply_says_why(draw, reason):
    with pytest.raises(NothingToDraw, match=reason):
        draw(run(["x/2", "x/2 + 1"], 1, ULAM, kind="maps"), PORT)


def test_zooming_into_a_gap_finds_the_mass():
    result = with_marginal(Marginal(np.array([0, 1, 8, 9.0]), np.array([0.5, 0, 0.5])))
    assert 0 < zoom_centre(result, (0, 9)) < 1
    assert zoom_centre(thesis(), (-1, 1)) == pytest.approx(0)


def test_views_ask_only_the_solvers_that_can_answer():
    base, views = session(SHIFTED, 0.1), {view.name: view for view in VIEWS}
    assert extras(base, views["Density"], None) == {}
    assert extras(base, views["CDF"], (0, 1)) == {"solvers.ulam.focus": [0, 1]}
    assert set(extras(base, views["Time"], None)) == {
        "solvers.ulam.frames",
        "solvers.particles.frames",
        "solvers.diffusion.frames",
    }
    assert extras(base.edit({"solvers.particles.paths": 2}), views["Paths"], None) == {}
