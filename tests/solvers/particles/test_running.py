"""How particles run: to a moment, on threads, in batches, and along single paths."""

import math
import tracemalloc
from itertools import islice

import numpy as np
import pytest
from support import quadratic, session, solve

import sgdtui
from sgdtui.pipeline import stream
from sgdtui.result import Progress, Result
from sgdtui.solvers.particles import engine


@pytest.mark.parametrize(
    ("losses", "eta", "problem"),
    [
        (quadratic(0.5), 0.1, {"probabilities": [0.3, 0.7]}),
        ([*quadratic(0.5), "x^2"], 0.3, {"batch": 3}),
        (["3.9*x*(1 - x)"], 1, {"kind": "maps", "domain": [0, 1]}),
    ],
)
def test_the_same_bits_on_any_thread_count(losses, eta, problem):
    stated = session(losses, eta, {"particles": {"count": 50_001, "keep": True}}, **problem)
    one, many = (sgdtui.run(stated, threads=n).solvers["particles"] for n in (1, 130))
    np.testing.assert_array_equal(one.kept["particles"], many.kept["particles"])
    (a,), (b,) = one.laws, many.laws
    np.testing.assert_array_equal(a.marginals[0].edges, b.marginals[0].edges)
    assert (a.mean, a.covariance, a.error) == (b.mean, b.covariance, b.error)
    assert a.expectations == b.expectations


def test_a_new_step_size_or_parameter_compiles_nothing():
    def compiles(**values):
        items = stream(sgdtui.load("quadratic", **values))
        return [i for i in items if isinstance(i, Progress) and i.compiling and "step" in i.text]

    compiles()
    assert compiles(eta=0.5, b=0) == compiles(eta=2 / 3) == compiles(b=2) == []


@pytest.mark.parametrize("settings", [{"steps": 2}, {"time": 1.0}])
def test_the_law_at_a_moment(settings):
    solution = solve("particles", quadratic(0), 0.5, settings, start=4)
    marginal = solution.laws[0].marginals[0]
    assert solution.steps == 2
    assert marginal.left[marginal.is_atom].tolist() == [0.25, 0.75, 1.25, 1.75]
    np.testing.assert_allclose(marginal.mass[marginal.is_atom], 0.25, atol=0.007)


def test_a_moment_needs_no_stationary_law():
    (law,) = solve("particles", ["x", "-x"], 1, {"steps": 100}, start=0).laws
    assert law.covariance[0, 0] == pytest.approx(100, rel=0.025)


def test_a_run_that_leaves_the_domain_has_diverged():
    solution = solve("particles", ["x - log(x)", "9*x - log(x)"], 0.5, {"steps": 1}, start=1)
    assert solution.diverged == pytest.approx(0.5, abs=0.008)
    assert solution.laws[0].mean[0] == 1


def test_a_run_does_not_come_back_from_where_some_loss_is_undefined():
    maps = ["-x", "sqrt(x)"]  # only the draws (sqrt, sqrt) never visit −1
    solution = solve("particles", maps, 1, {"steps": 2}, kind="maps", start=1)
    assert solution.diverged == pytest.approx(0.75, abs=0.008)


def test_endless_wells_need_a_moment():
    losses = ["cos(x) + 0.1*x", "cos(x) - 0.1*x"]
    assert solve("particles", losses, 0.1).status == "not-applicable"
    assert solve("particles", losses, 0.1, {"steps": 5, "count": 100}).status == "ok"


def test_memory_does_not_grow_with_the_count():
    def peak(count):
        stated = session(quadratic(0.5), 0.1, {"particles": {"count": count, "steps": 20}})
        tracemalloc.start()
        sgdtui.run(stated, threads=1)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    peak(10)
    assert peak(1_600_000) < 1.2 * peak(400_000)


@pytest.mark.parametrize("settings", [{"count": 10**12}, {"steps": 10**12}])
def test_endless_work_reports_progress_and_can_be_stopped(settings):
    items = stream(session(quadratic(0.5), 0.1, {"particles": settings}))
    running = (i for i in items if isinstance(i, Progress) and not math.isnan(i.fraction))
    fractions = [progress.fraction for progress in islice(running, 4)]
    items.close()
    assert 0 < fractions[0] <= fractions[-1] < 1e-3


def test_the_first_answer_is_rougher_than_the_last():
    items = stream(session(quadratic(0.5), 0.1, {"particles": {}}))
    first, *_, last = (i.solvers["particles"] for i in items if isinstance(i, Result) and i.solvers)
    assert first.laws[0].cdf_error > 3 * last.laws[0].cdf_error
    assert last.detail == f"100k × {last.steps}"


def test_keep_refuses_more_than_memory_should_hold():
    solution = solve("particles", quadratic(0.5), 0.1, {"count": 10**11, "keep": True})
    assert (solution.status, "Lower count" in solution.message) == ("failed", True)


@pytest.mark.parametrize("batch", [1, 3])
def test_paths_are_the_first_particles_with_their_exact_averages(batch):
    def run(steps):
        settings = {"count": 10, "paths": 3, "steps": steps, "keep": True}
        return solve("particles", quadratic(0.5), 0.1, settings, batch=batch)

    short, long = run(1000), run(4000).paths
    x = short.paths.x
    np.testing.assert_array_equal(x[:, -1], short.kept["particles"][:3, 0])
    np.testing.assert_allclose(short.paths.average, x.cumsum(1) / np.arange(1, 1002), atol=1e-14)
    assert long.steps.tolist() == list(range(0, 4001, 4))
    np.testing.assert_array_equal(long.average[:, :251], short.paths.average[:, ::4])


@pytest.mark.parametrize("method", ["particles", "sde"])
def test_a_solver_that_can_be_stopped_has_a_law_before_its_pilot_ends(method, monkeypatch):
    monkeypatch.setattr(engine, "_SLICE", 0.0)  # report at every chance

    def solutions(**settings):
        stated = session(quadratic(0.5), 0.1, {method: {"count": 2000, **settings}}, start=1)
        items = stream(stated)
        return [i.solvers[method] for i in items if isinstance(i, Result) and i.solvers]

    first, *_, last = solutions(max_seconds=1e6)
    assert (first.status, first.laws[0].cdf_error) == ("unconverged", 1)
    assert first.laws[0].mean[0] == pytest.approx(0.9**first.steps, abs=0.05)
    assert (last.status, last.laws[0].mean) == ("ok", solutions()[-1].laws[0].mean)
