"""Continuous time: the process, and the diffusions that share its engine."""

import math

import numpy as np
import pytest
from scipy import integrate, stats
from support import double_well, quadratic, session, solve

import sgdtui
from sgdtui.solvers.particles.flowing import Flowing

TWO = ["(x - 1)^2/2", "(x + 1)^2/2"]
THREE = ["(x + 2)^2/2", "(x - 3/2)^2/2", "(x - 2)^2/2"]


def disguised(losses):
    """The same losses, which the integrator must take since they are no longer quadratic."""
    return [f"{loss} + 1e-30*x^4" for loss in losses]


def sample(method, losses, eta, count=20_000, settings=None, **problem):
    solution = solve(
        method, losses, eta, {"count": count, "keep": True, **(settings or {})}, **problem
    )
    assert solution.status == "ok"
    return solution.kept["particles"][:, 0]


def averages_to(values, expected):
    return abs(values.mean() - expected) <= 5 * values.std() / math.sqrt(len(values))


@pytest.mark.parametrize(
    ("losses", "eta", "count"),
    [(TWO, eta, 100_000) for eta in (10, 1, 0.1)]
    + [(TWO, 0.001, 4000), (disguised(TWO), 10, 4000), (disguised(TWO), 0.01, 4000)],
)
def test_two_potentials_give_the_beta_law(losses, eta, count):
    solution = solve("process", losses, eta, {"count": count, "keep": True})
    x, true = solution.kept["particles"][:, 0], stats.beta(1 / eta, 1 / eta, -1, 2)
    points = np.array([-0.999999, -0.9, -0.5, -0.01, 0.1, 0.3])
    assert (
        np.abs(solution.laws[0].marginals[0].cdf(points) - true.cdf(points)).max()
        < 2.5 / count**0.5
    )
    assert all(averages_to(x**k, true.moment(k)) for k in (1, 2, 4))


@pytest.mark.parametrize(
    ("eta", "central"), [(1, (19 / 15, -6 / 7, 361 / 105)), (0.1, (19 / 96, -15 / 544, 361 / 3264))]
)
def test_three_potentials(eta, central):
    x = sample("process", THREE, eta, 100_000) - 0.5
    assert all(averages_to(x**k, value) for k, value in enumerate((0, *central), start=1))


@pytest.mark.parametrize("losses", [TWO, disguised(TWO), [*TWO, TWO[1]]])
def test_unequal_probabilities(losses):
    """Redrawing at the rate λ makes (x + 1)/2 Beta(λp, λ(1 − p))."""
    rate = len(losses) / (len(losses) - 1) / 0.5
    x = sample(
        "process",
        losses,
        0.5,
        5000,
        probabilities=[0.3, 0.7] if len(losses) == 2 else [0.3, 0.2, 0.5],
    )
    assert stats.kstest(x, stats.beta(0.3 * rate, 0.7 * rate, -1, 2).cdf).pvalue > 1e-5


@pytest.mark.parametrize("losses", [TWO, disguised(TWO)])
def test_a_batch_halves_the_variance(losses):
    assert averages_to(sample("process", losses, 1, 5000, batch=2) ** 2, 1 / 6)


def test_runs_rest_on_kinks():
    """At unit speed between ±1 the density is flat, and each end holds η/(4 + 2η)."""
    x = sample("process", ["abs(x - 1)", "abs(x + 1)"], 1, 4000)
    ends = [np.abs(x - end) < 1e-12 for end in (-1, 1)]
    assert all(averages_to(end, 1 / 6) for end in ends)
    assert stats.kstest(x[~(ends[0] | ends[1])], stats.uniform(-1, 2).cdf).pvalue > 1e-5


def test_a_stiff_loss():
    x = sample("process", disguised(["1e6*(x - 1)^2/2", TWO[1]]), 1, 4000)
    stiff = x > 1 - 1e-9
    assert averages_to(stiff, 1 / 2)
    assert stats.kstest(x[~stiff], stats.uniform(-1, 2).cdf).pvalue > 1e-5


def test_a_flow_to_a_time_that_is_no_whole_step():
    (x,) = sample("process", ["x^4/4"], 10, 1, {"time": 0.5}, start=3)
    assert x == pytest.approx(3 / math.sqrt(10), rel=1e-9)


def test_a_flow_that_blows_up_has_diverged():
    solution = solve(
        "process", ["-x^3/3"], 1, {"time": 1, "count": 1000}, start={"uniform": [0, 2]}
    )
    assert solution.diverged == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize("losses", [TWO, disguised(TWO)])
def test_the_jump_rate_follows_the_schedule(losses):
    """With s = ±1 the active centre, (E x²)′ = 2 E xs − 2 E x² and (E xs)′ = 1 − (1 + 2/η) E xs."""

    def change(t, m):
        return 2 * m[1] - 2 * m[0], 1 - (1 + 2 * (1 + t) / 2) * m[1]

    x = sample("process", losses, 2, 20_000, {"schedule": "eta/(1 + t)", "time": 5}, start=0)
    assert averages_to(x**2, integrate.solve_ivp(change, (0, 5), (0, 0), rtol=1e-8).y[0, -1])


def test_a_schedule_that_reaches_zero_is_refused():
    solution = solve("process", TWO, 1, {"schedule": "eta*relu(1 - t)", "time": 2})
    assert (solution.status, "By time 1 " in solution.message) == ("not-applicable", True)


@pytest.mark.parametrize(("losses", "eta"), [(TWO, 10), (TWO, 1), (TWO, 0.1), (disguised(TWO), 1)])
def test_the_langevin_process(losses, eta):
    x = sample("sgld-process", losses, eta, 100_000 if losses == TWO else 10_000)
    assert averages_to(x**2, 1 + eta / (2 + eta))


def test_splitting_is_of_second_order(monkeypatch):
    """The variance under x²/2 and a time step h is h coth h."""

    def excess(h):
        def fixed(engine):
            engine.longest = h
            yield from ()

        monkeypatch.setattr(Flowing, "choose_time_step", fixed)
        return sample("sgld-process", disguised(["x^2/2"]), 1, 300_000, {"time": 4}).var() - 1

    assert math.log2(excess(1.0) / excess(0.5)) == pytest.approx(2, abs=0.3)


@pytest.mark.parametrize(("losses", "eta"), [(quadratic(0.5), 0.5), (quadratic(0), 10)])
def test_sde_has_the_law_of_its_equation(losses, eta):
    result = sgdtui.run(session(losses, eta, {"diffusion-model": {}, "sde": {"count": 10_000}}))
    (law,) = result.solvers["sde"].laws
    assert result.distances["sde"].ks < law.cdf_error < 0.04
    assert result.distances["sde"].w1 < law.error


def test_tails_and_escape_are_those_of_the_dynamics():
    few = {"count": 500}
    assert solve("process", ["x^2 + x", "-x^2/4 - x"], 0.5, few).laws[0].tail_index == 3
    assert solve("sde", quadratic(0.5), 1, few).laws[0].tail_index == 9
    assert solve("process", ["-x^2 + x", "x^2/4"], 1, few).status == "no-law"


def test_unmixed_runs_say_so():
    solution = solve("process", double_well(0.002, 0.5), 0.05, {"count": 500})
    assert (solution.status, "not mixed" in solution.message) == ("unconverged", True)


def test_a_path_follows_its_active_loss():
    settings = {"count": 10, "paths": 4, "time": 10}
    paths = solve("process", ["x^2", *TWO], 1, settings, probabilities=[0, 1, 1]).paths
    centre = np.where(paths.active[:, 1:] == 1, 1, -1)
    predicted = centre + (paths.x[:, :-1] - centre) * math.exp(-0.01)
    assert set(paths.active.ravel()) == {1, 2}
    assert np.mean(np.abs(predicted - paths.x[:, 1:]) < 1e-12) > 0.97
    assert paths.average[:, -1] == pytest.approx(np.trapezoid(paths.x, paths.steps) / 10)


def test_frames_close_in_on_the_stationary_law():
    frames = solve("process", TWO, 0.1, {"count": 20_000, "frames": 12}, start=5).frames
    early = [frame for frame in frames if frame.steps <= 20]
    assert len(early) > 3
    assert [f.distance for f in early] == pytest.approx(
        [5 * math.exp(-f.steps / 10) for f in early], abs=0.02
    )
