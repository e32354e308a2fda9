"""Stationary laws from particles, against closed forms and independently computed values."""

import math

import numpy as np
import pytest
from support import quadratic, session, solve

import sgdtui
from sgdtui.law import Marginal, distances

FEW = {"count": 10_000}
UNIT = {"kind": "maps", "domain": [0, 1]}
SEXTIC = "5*x^6/3 - 2*x^5 + 7*x^4/8 + 5*x^3/6 - 3*x^2/4"
DOUBLE_WELL = ["x^6 + x^3 - x^2/2 + x", "7*x^6/3 - 4*x^5 + 7*x^4/4 + 2*x^3/3 - x^2 - x"]


def split(loss, noise):
    return [f"{loss} + {noise}*x", f"{loss} - {noise}*x"]


def law_of(losses, eta, settings=None, **problem):
    """The one law, which must be `ok` and pass every check."""
    result = sgdtui.run(session(losses, eta, {"particles": settings or {}}, **problem))
    solution = result.solvers["particles"]
    assert solution.status == "ok", solution.message
    assert [check for check in result.checks if check.status == "fail"] == []
    (law,) = solution.laws
    assert law.marginals[0].mass.sum() == pytest.approx(1, abs=1e-12)
    assert (law.marginals[0].widths >= 0).all()
    return law


def atoms_of(law):
    marginal = law.marginals[0]
    return marginal.left[marginal.is_atom], marginal.mass[marginal.is_atom]


def evenly(edges):
    return Marginal(np.asarray(edges, float), np.full(len(edges) - 1, 1 / (len(edges) - 1)))


def cantor(depth=14):
    left = np.zeros(1)
    for level in range(1, depth + 1):
        left = np.add.outer(left, [0, 4 / 3**level]).ravel()
    edges = np.add.outer(left - 1, [0, 2 / 3**depth]).ravel()
    return Marginal(edges, np.tile([2.0**-depth, 0], 2**depth)[:-1])


ARCSINE = evenly(np.sin(np.linspace(0, np.pi / 2, 20_001)) ** 2)
KNOWN = {
    "uniform": (quadratic(0), 0.5, {}, evenly([-1, 1])),
    "uniform, flipping": (quadratic(0), 1.5, {}, evenly([-3, 3])),
    "cantor": (quadratic(0), 2 / 3, {}, cantor()),
    "far away": (["(x - 1e6 - 1)^2", "(x - 1e6 + 1)^2"], 0.25, {}, evenly([1e6 - 1, 1e6 + 1])),
    "tiny": (["(x - 1e-6)^2", "(x + 1e-6)^2"], 0.25, {}, evenly([-1e-6, 1e-6])),
    "logistic": (["4*x*(1 - x)"], 1, UNIT, ARCSINE),
    "logistic from a point": (["4*x*(1 - x)"], 1, {**UNIT, "start": 0.3}, ARCSINE),
    "tent": (["2*min(x, 1 - x)"], 1, UNIT, evenly([0, 1])),
}


@pytest.mark.parametrize("name", KNOWN)
def test_the_errors_cover_the_distance_from_a_known_law_without_being_useless(name):
    losses, eta, problem, exact = KNOWN[name]
    law = law_of(losses, eta, {"count": 40_000}, **problem)
    apart = distances(law.marginals[0], exact)
    assert apart.ks <= law.cdf_error < 0.017
    assert apart.w1 <= law.error < 0.014 * np.ptp(exact.edges)
    assert not law.marginals[0].is_atom.any()


def test_cells_are_even_for_a_smooth_law():
    widths = law_of(quadratic(0.5), 0.1).marginals[0].widths
    assert len(widths) == 316
    np.testing.assert_allclose(widths, widths[0], rtol=1e-9)


def test_no_particle_is_dropped_once_the_cells_are_fixed():
    count = 400_000
    solution = solve("particles", quadratic(3.5), 0.3, {"count": count, "keep": True})
    marginal, x = solution.laws[0].marginals[0], np.sort(solution.kept["particles"][:, 0])
    np.testing.assert_allclose(marginal.cumulative * count, np.searchsorted(x, marginal.edges))


@pytest.mark.parametrize(
    ("eta", "b", "batch", "start"),
    [(1e-4, 0.5, 1, 2), (1.995, 0, 1, 0), (0.1, 2, 1, 50), (0.1, 0.5, 5, 0), (0.8, 0.5, 1, 0)],
)
def test_mean_and_variance_of_the_quadratic_family(eta, b, batch, start):
    law = law_of(quadratic(b), eta, FEW, batch=batch, start=start)
    variance = eta / batch / (2 - eta * (1 + b**2 / batch))
    assert abs(law.mean[0]) < 0.05 * math.sqrt(variance)
    assert law.covariance[0, 0] == pytest.approx(variance, rel=0.15 if b > 1 else 0.07)


def test_many_losses_with_unequal_probabilities():
    rng = np.random.default_rng(0)
    centres, p = rng.normal(size=200).round(3), rng.dirichlet(np.ones(200))
    law = law_of([f"(x - ({c}))^2/2" for c in centres], 0.2, FEW, probabilities=p.tolist())
    variance = 0.2 / 1.8 * (p @ centres**2 - (p @ centres) ** 2)
    assert law.mean[0] == pytest.approx(p @ centres, abs=0.05 * math.sqrt(variance))
    assert law.covariance[0, 0] == pytest.approx(variance, rel=0.07)


def test_respawn_gives_atoms():
    places, masses = atoms_of(law_of(quadratic(0.5), 2 / 3))
    np.testing.assert_allclose(places[:3], [-2 / 3, 2 / 9, 22 / 27], atol=1e-12)
    np.testing.assert_allclose(masses[:3], [0.5, 0.25, 0.125], atol=0.008)
    assert masses.sum() == pytest.approx(1)


@pytest.mark.parametrize("losses", [["(x - 0.3)^2"], ["4.5*(x - 0.3)^2", "-2.5*(x - 0.3)^2"]])
def test_runs_collapse_onto_a_common_fixed_point(losses):
    places, masses = atoms_of(law_of(losses, 0.1, FEW, start=2))
    assert (places, masses) == (pytest.approx([0.3], abs=1e-14), pytest.approx([1]))


def test_a_plateau_keeps_what_starts_on_it_and_collects_the_rest_at_its_ends():
    law = law_of(["relu(x - 1)^2", "relu(-x - 1)^2"], 0.1, FEW, start={"uniform": [-3, 3]})
    places, masses = atoms_of(law)
    assert (places, masses) == (pytest.approx([-1, 1]), pytest.approx([1 / 3, 1 / 3], abs=0.025))


@pytest.mark.parametrize(("rate", "period"), [(3.2, 2), (3.835, 3), (3.702, 7), (3.566, 16)])
def test_a_cycle_is_averaged_over_its_phases(rate, period):
    _, masses = atoms_of(law_of([f"{rate}*x*(1 - x)"], 1, FEW, start=0.3, **UNIT))
    assert masses == pytest.approx(np.full(period, 1 / period), abs=0.05 / math.sqrt(period))


def test_a_slow_drift_from_a_wide_start_is_not_taken_for_rest():
    losses = ["log(cosh(x - 1))", "log(cosh(x + 1))"]
    law = law_of(losses, 0.1, {"count": 2000}, start={"uniform": [-300, 300]})
    assert np.abs(law.marginals[0].edges).max() <= 1


def test_wells_far_apart_keep_their_digits():
    losses = [f"(x^2 - 1e8)^2*(x - {1e4 + side})^2/8e16" for side in (-1e-3, 1e-3)]
    settings = {"count": 300, "steps": 1, "keep": True}
    x = solve("particles", losses, 1e7, settings, start=1e4 + 0.01).kept["particles"]
    steps = -1e7 * session(losses, 1e7).problem.gradients(np.array([1e4 + 0.01]))
    np.testing.assert_allclose(np.unique(x) - (1e4 + 0.01), np.sort(steps[:, 0]), rtol=1e-5)


def test_two_traps_share_the_particles():
    law = law_of(split(SEXTIC, 0.1), 0.1, FEW, start={"points": [-0.5, 0.5, 0.5, 0.5]})
    assert law.wells == pytest.approx([0.25, 0.75], abs=0.022)


def test_wells_that_mix_get_their_masses():
    law = law_of(DOUBLE_WELL, 0.07, FEW, start=-0.5)
    assert law.marginals[0].cdf(np.array(0.0)) == pytest.approx(0.23207, abs=0.021)


@pytest.mark.parametrize("tilt", [0.002, 0.2])  # two wells in the trap; one well outside it
def test_wells_that_do_not_mix_are_reported(tilt):
    solution = solve("particles", split(f"x^4/4 - x^2/2 + {tilt}*x", 0.5), 0.02, FEW, start=1)
    assert solution.status == "unconverged"
    assert "have not mixed" in solution.message
    assert "would need about" in solution.message
    assert solution.laws[0].wells == (0, 1)
    assert solution.laws[0].cdf_error == 1


def test_runs_that_never_settle_are_reported():
    solution = solve("particles", ["x^4"], 0.1, {"count": 100}, start=1)
    assert (solution.status, "have not settled" in solution.message) == ("unconverged", True)


@pytest.mark.parametrize(("eta", "b", "moments"), [(0.3, 3.5, 0), (0.4, 2.2, 1), (0.1, 2, 2)])
def test_only_moments_that_exist_are_given(eta, b, moments):
    law = law_of(quadratic(b), eta, FEW, observables={"mean": "x", "right": "step(x)"})
    mean, right = law.observables.values()
    assert np.isfinite([law.mean[0], law.error, mean.value]).tolist() == [moments > 0] * 3
    assert np.isfinite([law.covariance[0, 0], mean.error]).tolist() == [moments > 1] * 2
    assert 0 < right.error < 0.03


def test_diverged_runs_are_counted_and_not_averaged():
    solution = solve("particles", DOUBLE_WELL, 0.07, {**FEW, "keep": True}, start=-1.05)
    assert solution.diverged == pytest.approx(0.5, abs=0.025)
    assert solution.diverged == np.isnan(solution.kept["particles"]).mean()
    assert solution.laws[0].mean[0] == pytest.approx(0.22723, abs=0.025)


@pytest.mark.parametrize(
    ("losses", "eta", "problem", "rate"),
    [(DOUBLE_WELL, 0.1, {}, 0.0069209), (["3*min(x, 1 - x)"], 1, UNIT, 1 / 3)],
)
def test_the_escape_rate_where_there_is_no_law(losses, eta, problem, rate):
    solution = solve("particles", losses, eta, **problem)
    assert (solution.status, solution.laws) == ("no-law", ())
    assert solution.escape_rate == pytest.approx(rate, rel=0.02)
    assert solution.quasi_stationary.mass.sum() == pytest.approx(1)


def test_no_rate_is_given_where_it_would_depend_on_the_window():
    solution = solve("particles", quadratic(2.5), 0.5, FEW)
    assert (solution.status, solution.diverged) == ("no-law", 1)
    assert "Lyapunov" in solution.message
    assert math.isnan(solution.escape_rate)


def test_a_rare_event_that_was_never_seen_still_has_an_error_bar():
    observables = {"far": "step(x - 0.999999)"}
    far = law_of(quadratic(0), 0.5, FEW, observables=observables).observables["far"]
    assert far.value == 0
    assert 5e-7 < far.error < 2e-3


@pytest.mark.parametrize(("count", "b"), [(1, 0.5), (10, 0.5), (10, 2), (300, 2), (3000, 2.2)])
def test_no_check_fails_on_a_small_or_skewed_sample(count, b):
    for seed in range(25):
        law_of(quadratic(b), 0.1, {"count": count, "seed": seed})


def test_the_moments_are_those_of_the_particles_even_far_from_zero():
    losses = ["(x - 1e6 - 1e-3)^2", "(x - 1e6 + 1e-3)^2"]
    solution = solve("particles", losses, 0.1, {"count": 30_000, "keep": True})
    offsets = solution.kept["particles"][:, 0] - 1e6
    assert solution.laws[0].mean[0] - 1e6 == pytest.approx(offsets.mean(), abs=1e-9)
    assert solution.laws[0].covariance[0, 0] == pytest.approx(offsets.var(ddof=1), rel=1e-6)


def test_no_check_fails_on_random_affine_problems():
    rng = np.random.default_rng(5)
    for _ in range(25):
        size = rng.integers(2, 4)
        losses = [f"{rng.uniform(0.05, 1):.3f}*(x - ({rng.normal():.3f}))^2" for _ in range(size)]
        weights = rng.uniform(0.02, 1, size).tolist()
        law_of(losses, 10 ** rng.uniform(-2, 0), FEW, probabilities=weights)


def test_an_observable_allows_for_a_loss_that_no_run_drew():
    losses, settings = ["(x - 1)^2/2", "(x + 1)^2/2", "(x - 1e4)^2/2"], {"count": 10_000}
    more = {"probabilities": [1, 1, 1e-8], "observables": {"square": "x^2"}, "start": 0}
    (law,) = solve("particles", losses, 0.1, settings, **more).laws
    value, error = law.observables["square"]
    assert 0.02 < 1.5 * 0.1 / 1.9 - value < error < 1
