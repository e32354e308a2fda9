"""Langevin steps, momentum, orders and schedules."""

import math

import numpy as np
import pytest
from scipy import stats
from support import double_well, session, solve

import sgdtui
from sgdtui.pipeline import stream
from sgdtui.result import Progress
from sgdtui.solvers.particles import engine

TWO = ["(x - 1)^2/2", "(x + 1)^2/2"]
WAVY = ["x^2/2 + cos(x) + x", "x^2/2 - x", "x^2 + abs(x)"]


def positions(method, losses, eta, settings, **problem):
    return solve(method, losses, eta, {"keep": True, **settings}, **problem).kept["particles"][:, 0]


@pytest.mark.parametrize("eta", [0.1, 0.7, 1.9])
@pytest.mark.parametrize(
    ("method", "settings", "variance"),
    [
        ("sgld", {"temperature": 0.3}, lambda eta: (eta + 0.6) / (2 - eta)),
        ("ula", {"temperature": 0.3}, lambda eta: 0.6 / (2 - eta)),
        ("particles", {"momentum": 0.9}, lambda eta: eta * 1.9 / (0.1 * (3.8 - eta))),
        ("particles", {"sampling": "reshuffle"}, lambda eta: eta**4 / (1 - (1 - eta) ** 4)),
    ],
)
def test_variances(method, settings, variance, eta):
    squares = positions(method, TWO, eta, settings) ** 2
    assert abs(squares.mean() - variance(eta)) < 5 * squares.std() / math.sqrt(len(squares))


def test_momentum_changes_what_is_stable():
    assert solve("particles", TWO, 2.5, {"momentum": 0.5, "count": 500}).status == "ok"
    assert solve("particles", TWO, 3.1, {"momentum": 0.5, "count": 500}).status == "no-law"


def test_ula_follows_the_weighted_mean_gradient():
    stated = {"probabilities": [0.2, 0.3, 0.5], "start": 2}
    x = positions("ula", WAVY, 0.1, {"steps": 1, "count": 9, "temperature": 1e-30}, **stated)
    assert x == pytest.approx(2 - 0.1 * (0.2 * (3 - math.sin(2)) + 0.3 + 0.5 * 5))


def test_cyclic_order_with_momentum_and_a_schedule():
    x, v, gradients = 2.0, 0.0, session(WAVY, 0.1).problem.gradients
    for k in range(100):
        v = 0.5 * v + gradients(np.array([x]))[[2 * k % 3, (2 * k + 1) % 3]].mean()
        x -= 0.1 / (1 + 0.1 * k + k**2 / 50) * v
    settings = {"sampling": "cyclic", "momentum": 0.5, "schedule": "eta/(1 + t + k^2/50)"}
    found = positions(
        "particles", WAVY, 0.1, {**settings, "steps": 100, "count": 3}, start=2, batch=2
    )
    assert found == pytest.approx(x, rel=1e-9)


def test_a_cycle_is_taken_at_its_end():
    (law,) = solve("particles", TWO, 0.3, {"sampling": "cyclic", "count": 100}).laws
    assert law.mean[0] == pytest.approx(-0.3 / 1.7)


@pytest.mark.parametrize("size", [3, 20, 300])
def test_each_epoch_is_a_new_order_of_all_the_losses(size):
    maps, settings = [f"0*x + {k}" for k in range(size)], {"sampling": "reshuffle", "count": 1}
    settings |= {"paths": 100, "steps": 900}
    drawn = solve("particles", maps, 1, settings, kind="maps", start=0).paths.x[:, 1:]
    epochs = drawn.round().astype(int).reshape(-1, size)
    assert (np.sort(epochs) == np.arange(size)).all()
    thirds = epochs * 3 // size
    assert (
        stats.chi2_contingency(
            stats.contingency.crosstab(thirds[1:, 0], thirds[:-1, 0]).count
        ).pvalue
        > 1e-5
    )
    rising = (epochs[:, 1:] > epochs[:, :-1]).mean()
    assert rising == pytest.approx(0.5, abs=0.008)


def test_a_schedule_states_its_default_length_and_compiles_once():
    def run(text, eta):
        return list(stream(session(TWO, eta, {"particles": {"schedule": text, "count": 100}})))

    solution = run("eta/(1 + t)", 0.3)[-1].solvers["particles"]
    assert (solution.status, f"after {solution.steps:,} steps" in solution.message) == ("ok", True)
    assert not any(isinstance(i, Progress) and i.compiling for i in run("eta/sqrt(2 + k)", 0.2))


def test_langevin_runs_cross_barriers_unless_they_are_too_cold():
    losses, few = double_well(0, 0.1), {"count": 10_000}
    (law,) = solve("sgld", losses, 0.02, {**few, "temperature": 0.1}, start=1).laws
    assert law.wells == pytest.approx([0.5, 0.5], abs=0.025)
    cold = solve("sgld", losses, 0.02, {**few, "temperature": 0.005}, start=1)
    assert (cold.status, cold.laws[0].cdf_error) == ("unconverged", 1)


@pytest.mark.parametrize(
    ("method", "losses", "settings", "problem"),
    [
        ("sgld", TWO, {}, {}),
        ("sgld", WAVY, {}, {"batch": 3}),
        ("particles", WAVY, {"sampling": "reshuffle", "schedule": "eta/(1 + t)"}, {"batch": 2}),
        ("process", TWO, {"schedule": "eta/(1 + t)"}, {}),
        ("process", WAVY, {}, {}),
        ("sgld-process", TWO, {}, {}),
        ("sde", TWO, {}, {}),
    ],
)
def test_neither_threads_nor_the_clock_change_a_bit(method, losses, settings, problem, monkeypatch):
    own = {"count": 1500, "steps": 11, "keep": True, **settings}
    stated = session(losses, 0.2, {method: own}, start=1, **problem)
    alone = sgdtui.run(stated, threads=1).solvers[method].kept["particles"]
    monkeypatch.setattr(engine, "_SLICE", 1e-9)
    monkeypatch.setattr(engine, "_WORTH_A_THREAD", 1e-12)
    np.testing.assert_array_equal(
        sgdtui.run(stated, threads=3).solvers[method].kept["particles"], alone
    )
